"""A series' usual place in its group, and how closely it keeps to it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from oddspan.core.types import Floats

FEWEST_ROWS = 12

WIDTHS = (5, 25, 125)
"""Rows in each running median. Shorter spikes are left to the series' own detector."""

USUAL_SHARE = 2 / 3
"""The first part of a series tells its usual place. Of two equal halves, the later is odd."""

LEAST_CHANGE = 0.1
"""A smaller share of the level does not matter, unless it exceeds the series' whole swing."""


@dataclass(frozen=True)
class Place:
    """A series' usual place in its group: ``factor`` times the median, plus ``offset``."""

    factor: float = 1.0
    offset: float = 0.0

    @classmethod
    def of(cls, readings: Floats, centre: Floats) -> "Place":
        """In proportion or at a fixed distance, whichever fits the first rows better."""
        usual = slice(math.ceil(USUAL_SHARE * len(readings)))
        readings, centre = readings[usual], centre[usual]
        places = [cls(offset=middle_mean(readings - centre))]
        if centre.min() > 0 and (factor := middle_mean(readings / centre)) > 0:
            places.append(cls(factor))
        return min(places, key=lambda place: middle_mean(np.abs(readings - place.expected(centre))))

    def expected(self, centre: Floats) -> Floats:
        return self.factor * centre + self.offset

    def undo(self, readings: Floats) -> Floats:
        return (readings - self.offset) / self.factor


@dataclass(frozen=True)
class Profile:
    """What is compared across the group, of one series."""

    place: Place
    scatter: float
    """The usual distance from the expected value."""
    noise: float
    """The usual change in that distance from row to row, which no lasting fault inflates."""
    least: float
    """The smallest change that matters."""
    peaks: tuple[float, ...]
    """The furthest that each running median of the distance gets from 0."""

    @classmethod
    def of(cls, readings: Floats, centre: Floats) -> "Profile":
        place = Place.of(readings, centre)
        expected = place.expected(centre)
        residual = readings - expected
        moves = np.abs(np.diff(residual))
        # Readings that seldom change have no middle move, and a wild one inflates the mean.
        noise = middle_mean(moves) or float(moves.mean())
        least = LEAST_CHANGE * middle_mean(np.abs(expected))
        least = min(least, float(np.ptp(expected)) or least) or LEAST_CHANGE * noise
        if FEWEST_ROWS <= np.count_nonzero(moves) < len(moves) / 2:
            # Rare counts: a few of them in a row are chance.
            least = max(least, 1.5 * middle_mean(moves[moves > 0]))
        peaks = tuple(float(np.abs(smooth).max()) for _, smooth in smoothed(residual))
        return cls(place, middle_mean(np.abs(residual)), noise, least, peaks)


def smoothed(residual: Floats) -> Iterator[tuple[int, Floats]]:
    for width in WIDTHS:
        if 2 * width <= len(residual):
            yield width, median_filter(residual, width, mode="mirror")


def middle_mean(values: Floats) -> float:
    """The mean of the middle half: as robust as the median needs to be, and finer on counts."""
    quarter = len(values) // 4
    return float(np.sort(values)[quarter : len(values) - quarter].mean())
