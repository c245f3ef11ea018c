"""Jitter: the times near which most days have a peak, as an unpunctual job does."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.special import bdtrc

from oddspan.core.types import Bools, Floats
from oddspan.detectors.auto.expecting.calendar import Calendar
from oddspan.detectors.auto.robust import row_quantile
from oddspan.detectors.auto.tails import ALARM

BINS = 96
FEWEST_DAYS = 5

LEEWAYS = {0.25: 0.4, 1.0: 0.15}
"""A job may be so many hours early or late, and further out or absent on that share of the days."""

CHANCE = 0.002
"""Bursts that keep no time pass for a job in this share of series."""


class Jitter(NamedTuple):
    by_time: Floats
    """A factor of the spread for each quarter of an hour."""

    def factors(self, calendar: Calendar) -> Floats:
        return self.by_time[calendar.bins("day", len(self.by_time))]

    def rows(self, calendar: Calendar) -> Bools:
        """The rows near a job, which say nothing of the noise, unless they are most of the day."""
        return (self.factors(calendar) > 1) & (np.mean(self.by_time > 1) < 0.5)


def find_jitter(sizes: Floats, calendar: Calendar) -> Jitter | None:
    """From the sizes of the residuals, in spreads."""
    if "day" not in calendar.seasons:
        return None
    cycles, _, size, _ = calendar.phases("day")
    days, count, large = cycles.max() + 1, min(size, BINS), np.flatnonzero(sizes > ALARM * 0.75)
    if days < FEWEST_DAYS or len(large) < days / 2:
        return None
    peaks, factors = np.zeros((count, days)), np.ones(count)
    np.maximum.at(peaks, (calendar.bins("day", count)[large], cycles[large]), sizes[large])
    for hours, absent in LEEWAYS.items():
        width = 2 * max(round(hours * count / 24), 1) + 1
        near = maximum_filter1d(peaks, width, axis=0, mode="wrap")
        usual = row_quantile(near, absent)
        if usual.any():
            reached = np.count_nonzero(near >= usual[:, None], axis=1)
            anywhere = 1 - np.sort(near, axis=None).searchsorted(usual) / near.size
            elsewhere = np.clip(anywhere - width * reached / near.size, 0, 1)
            usual *= bdtrc(reached - 1, days, elsewhere) * count / width < CHANCE
            factors = np.maximum(factors, maximum_filter1d(usual, width, mode="wrap") / 1.5)
    return Jitter(factors) if factors.max() > 1 else None
