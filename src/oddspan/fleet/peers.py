"""Comparing one channel of each series with its group at the same time.

A series is expected to follow the group's median, in proportion or at a fixed distance, so hosts
may differ in size. Three things make it unlike its peers:

- its level stands clear of all but a few of theirs;
- it leaves its usual place in the group, by more than the others ever do;
- it follows the group far less closely than they do.

Every limit comes from the spread among the peers, so it suits their noise, whatever that is.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from oddspan.core.events import flags_of, spans_of
from oddspan.core.types import Bools, Floats, Ints

FEWEST_SERIES = 3
"""Of two series that disagree, neither is the odd one."""

FEWEST_ROWS = 12

WIDTHS = (5, 25, 125)
"""Rows in each running median. Shorter spikes are left to the series' own detector."""

USUAL_SHARE = 2 / 3
"""The first part of a series tells its usual place. Of two equal halves, the later is odd."""

CROWD_SHARE = 0.2
"""What happens to more of the group at once is the group's incident, and no peer event."""

SERIES_TO_AN_OUTLIER = 15
"""More series than one in this many at a level of their own are another kind of host."""

FALSE_ALARM = 0.002
"""The chance that a clean series leaves its place."""

FALSE_OUTLIER = 0.01
"""The chance that any series stands clear in a clean group."""

LEAST_CHANGE = 0.1
"""A smaller share of the level does not matter, unless it exceeds the series' whole swing."""

_MAD_TO_SIGMA = 1.4826
_PEAK_FACTORS = (2, 8)
"""The least and the most times the typical peak that a limit may be: few peers tell it badly."""
_OWN_SIGMAS = 2.5
"""More than any cycle reaches, so a rhythm of a series' own is not an event every day."""


class Member(NamedTuple):
    """One channel of one series, in time order."""

    slots: Ints
    """Rows of different series that share a slot were read at the same time."""
    readings: Floats
    flagged: Bools
    """The rows in the series' own events."""

    def take(self, rows: Bools) -> "Member":
        return Member(self.slots[rows], self.readings[rows], self.flagged[rows])


class Departure(NamedTuple):
    """The rows from ``start`` up to ``stop`` in which a member is unlike its peers."""

    member: int
    start: int
    stop: int
    score: float
    expected: Floats
    margin: float
    """How far from ``expected`` a series may lie."""
    standing: bool
    """Whether the series is unlike its peers as a rule, and has no usual place to leave."""


class Comparison(NamedTuple):
    departures: list[Departure]
    compared: list[int]
    """The members that had enough peers for long enough."""


def compare(members: Sequence[Member], sensitivity: float = 1.0) -> Comparison:
    """Everything that sets a member apart. A higher ``sensitivity`` narrows the margins."""
    slots = 1 + max(int(member.slots.max()) for member in members)
    present = _count(members, [~np.isnan(member.readings) for member in members], slots)
    crowded = _crowded(_count(members, [each.flagged for each in members], slots), present)
    usable = (present >= FEWEST_SERIES) & ~crowded
    rows = [usable[each.slots] & ~np.isnan(each.readings) for each in members]
    numbers = [number for number, kept in enumerate(rows) if kept.sum() >= FEWEST_ROWS]
    if len(numbers) < FEWEST_SERIES:
        return Comparison([], [])
    compared = [members[number].take(rows[number]) for number in numbers]

    # The median of hosts of all sizes follows one or two of them. At one size, it follows all.
    centre = _medians(compared, [member.readings for member in compared], slots)
    places = [_Place.of(member.readings, centre[member.slots]) for member in compared]
    resized = [place.undo(each.readings) for place, each in zip(places, compared, strict=True)]
    centre = _medians(compared, resized, slots)
    del resized
    profiles = [_Profile.of(member, centre[member.slots]) for member in compared]

    found = []
    stretches = _stretches(compared, profiles, centre, sensitivity)
    for number, start, stop, score, margin, place in stretches:
        member, own = members[numbers[number]], np.flatnonzero(rows[numbers[number]])
        first, last = int(own[start]), int(own[stop - 1]) + 1
        expected = (place or _Place()).expected(centre[member.slots[first:last]])
        expected = pd.Series(expected).interpolate().to_numpy()
        found.append(Departure(numbers[number], first, last, score, expected, margin, not place))
    return Comparison(_without_crowds(found, members, present), numbers)


@dataclass(frozen=True)
class _Place:
    """A series' usual place in its group: ``factor`` times the median, plus ``offset``."""

    factor: float = 1.0
    offset: float = 0.0

    @classmethod
    def of(cls, readings: Floats, centre: Floats) -> "_Place":
        """In proportion or at a fixed distance, whichever fits the first rows better."""
        usual = slice(math.ceil(USUAL_SHARE * len(readings)))
        readings, centre = readings[usual], centre[usual]
        places = [cls(offset=_middle(readings - centre))]
        if centre.min() > 0 and (factor := _middle(readings / centre)) > 0:
            places.append(cls(factor))
        return min(places, key=lambda place: _middle(np.abs(readings - place.expected(centre))))

    def expected(self, centre: Floats) -> Floats:
        return self.factor * centre + self.offset

    def undo(self, readings: Floats) -> Floats:
        return (readings - self.offset) / self.factor


@dataclass(frozen=True)
class _Profile:
    """What is compared across the group, of one series."""

    place: _Place
    scatter: float
    """The usual distance from the expected value."""
    noise: float
    """The usual change in that distance from row to row, which no lasting fault inflates."""
    least: float
    """The smallest change that matters."""
    peaks: tuple[float, ...]
    """The furthest that each running median of the distance gets from 0."""

    @classmethod
    def of(cls, member: Member, centre: Floats) -> "_Profile":
        place = _Place.of(member.readings, centre)
        expected = place.expected(centre)
        residual = member.readings - expected
        moves = np.abs(np.diff(residual))
        # Readings that seldom change have no middle move, and a wild one inflates the mean.
        noise = _middle(moves) or float(moves.mean())
        least = LEAST_CHANGE * _middle(np.abs(expected))
        least = min(least, float(np.ptp(expected)) or least) or LEAST_CHANGE * noise
        if FEWEST_ROWS <= np.count_nonzero(moves) < len(moves) / 2:
            # Rare counts: a few of them in a row are chance.
            least = max(least, 1.5 * _middle(moves[moves > 0]))
        peaks = tuple(float(np.abs(smooth).max()) for _, smooth in _smoothed(residual))
        return cls(place, _middle(np.abs(residual)), noise, least, peaks)


def _stretches(
    members: Sequence[Member], profiles: Sequence[_Profile], centre: Floats, sensitivity: float
) -> Iterator[tuple[int, int, int, float, float, _Place | None]]:
    """The member, rows, score and margin of each departure, and the place that was left."""
    typical = _middle(centre[~np.isnan(centre)])
    levels = np.array(
        [profile.place.factor * typical + profile.place.offset for profile in profiles]
    )
    scatters = np.array([profile.scatter / profile.place.factor for profile in profiles])
    leasts = [profile.least for profile in profiles]
    least = float(np.median(leasts)) or max(leasts)
    usual_scatter = float(np.median(scatters))
    highest, lowest = _outlier_limit(levels), -_outlier_limit(-levels, logarithmic=False)
    most_scatter = max(_outlier_limit(scatters), _PEAK_FACTORS[0] * usual_scatter, least)
    most_scatter /= sensitivity
    limits = _peak_limits(profiles)

    for number, (member, profile) in enumerate(zip(members, profiles, strict=True)):
        rows, offset = len(member.readings), levels[number] - typical
        # A short or noisy series tells its level less surely than the others.
        doubt = _PEAK_FACTORS[1] * profile.scatter / math.sqrt(USUAL_SHARE * rows)
        clear = highest - typical if offset > 0 else typical - lowest
        margin = max(clear, least, doubt, profile.noise / 2) / sensitivity
        if abs(offset) > margin > 0:
            residual = np.sign(offset) * (member.readings - centre[member.slots])
            yield number, *_tightened(residual, 0, rows), abs(offset) / margin, margin, None
        elif left := list(_moves(member, profile, centre, limits, sensitivity)):
            yield from ((number, *move, profile.place) for move in left)
        elif scatters[number] > most_scatter > 0 and profile.scatter > profile.least:
            margin = most_scatter * profile.place.factor
            yield number, 0, rows, profile.scatter / margin, margin, profile.place


def _moves(
    member: Member, profile: _Profile, centre: Floats, limits: Sequence[float], sensitivity: float
) -> Iterator[tuple[int, int, float, float]]:
    """The rows, score and margin of each time that a series leaves its usual place."""
    margins = [max(limit * profile.noise, profile.least) / sensitivity for limit in limits]
    if not any(peak > margin > 0 for peak, margin in zip(profile.peaks, margins, strict=False)):
        return
    residual = member.readings - profile.place.expected(centre[member.slots])
    rows = len(residual)
    for sign in (1, -1):
        scores, widest = np.zeros(rows), np.zeros(rows)
        for (width, smooth), margin in zip(_smoothed(sign * residual), margins, strict=False):
            own = _MAD_TO_SIGMA * np.median(np.abs(smooth[: math.ceil(USUAL_SHARE * rows)]))
            margin = max(margin, _OWN_SIGMAS * float(own))
            for start, stop in _runs_above(smooth, margin, width):
                own_rows = slice(*_tightened(sign * residual, start, stop))
                scores[own_rows] = np.maximum(scores[own_rows], smooth[start:stop].max() / margin)
                widest[own_rows] = margin
        for start, stop in spans_of(scores > 0).tolist():
            yield start, stop, float(scores[start:stop].max()), float(widest[start:stop].min())


def _runs_above(smooth: Floats, margin: float, width: int) -> Iterator[tuple[int, int]]:
    """Runs that pass the margin. Each lasts until it falls to half of that for ``width`` rows."""
    runs = spans_of(smooth > margin / 2) + np.array([-(width // 2), width // 2])
    for start, stop in spans_of(flags_of(runs.clip(0, len(smooth)), len(smooth))).tolist():
        if smooth[start:stop].max() > margin:
            yield start, stop


def _tightened(residual: Floats, start: int, stop: int) -> tuple[int, int]:
    """The rows within a range that lie nearer to its raised level than to 0, on the whole."""
    own = residual[start:stop]
    level = float(np.quantile(own, 0.75))
    totals = np.cumsum(np.r_[0, own.clip(-level, 2 * level) - level / 3])
    last = int(np.argmax(totals - np.minimum.accumulate(totals)))
    return (start + int(totals[:last].argmin()), start + last) if last else (start, stop)


def _smoothed(residual: Floats) -> Iterator[tuple[int, Floats]]:
    for width in WIDTHS:
        if 2 * width <= len(residual):
            yield width, median_filter(residual, width, mode="mirror")


def _peak_limits(profiles: Sequence[_Profile]) -> list[float]:
    """For each width, in units of noise, a peak that a clean series seldom reaches.

    The logarithm of a peak is taken to follow Gumbel's law, which allows for heavy tails. It is
    fitted without the highest peaks, which may be faults.
    """
    shares = np.array([0.25, 0.5, 1 - CROWD_SHARE])
    *fitted, rare = -np.log(-np.log([*shares, 1 - FALSE_ALARM]))
    limits = []
    for width in range(len(WIDTHS)):
        peaks = [
            each.peaks[width] / each.noise if each.noise else 0.0
            for each in profiles
            if width < len(each.peaks)
        ]
        if len(peaks) < FEWEST_SERIES:
            break
        low, middle, high = quantiles = np.quantile(peaks, shares, method="lower")
        slope = np.max(np.diff(np.log(quantiles)) / np.diff(fitted)) if low else math.inf
        factor = np.exp(np.clip(slope * (rare - fitted[1]), *np.log(_PEAK_FACTORS)))
        limits.append(float(middle * factor or _PEAK_FACTORS[0] * high))
    return limits


def _outlier_limit(values: Floats, logarithmic: bool = True) -> float:
    """The level above which the few highest values stand clear of the rest.

    In an exponential tail, the gap below the highest value is as long, on average, as the mean
    excess of the values below it. Sizes have such a tail, or a lighter one, on a log scale.
    """
    ordered = np.sort(values)[::-1]
    outliers = min(math.ceil(len(values) / SERIES_TO_AN_OUTLIER), (len(values) - 1) // 2)
    tail = min(max(len(values) // 5, 10), len(values) - outliers - 1)
    ordered = ordered[: outliers + tail + 1]
    logarithmic = logarithmic and ordered[-1] > 0
    ordered = np.log(ordered) if logarithmic else ordered
    limit = math.inf
    for count in range(1, outliers + 1):
        excess = ordered[count : count + tail].mean() - ordered[count + tail]
        clear = ordered[count] + excess * tail * (FALSE_OUTLIER ** (-1 / tail) - 1)
        if ordered[count - 1] > clear:
            limit = clear
    return math.exp(limit) if logarithmic else float(limit)


def _without_crowds(
    found: list[Departure], members: Sequence[Member], present: Ints
) -> list[Departure]:
    """Drops what many series did together, though it was too slight for their own detectors."""
    slots = [members[each.member].slots[each.start : each.stop] for each in found]
    departed = np.zeros(len(present), dtype=np.int64)
    for own in slots:
        departed[own] += 1
    crowded = _crowded(departed, present)
    return [each for each, own in zip(found, slots, strict=True) if crowded[own].mean() < 0.5]


def _crowded(some: Ints, present: Ints) -> Bools:
    return (some >= FEWEST_SERIES) & (some > CROWD_SHARE * present)


def _count(members: Sequence[Member], chosen: Sequence[Bools], slots: int) -> Ints:
    """How many members have a chosen row in each slot."""
    counts = np.zeros(slots, dtype=np.int64)
    for member, rows in zip(members, chosen, strict=True):
        counts[member.slots[rows]] += 1
    return counts


def _medians(members: Sequence[Member], values: Sequence[Floats], slots: int) -> Floats:
    """The median in each slot. Only rows are stored, so series may come and go at no cost."""
    codes = np.concatenate([member.slots for member in members])
    keys = pd.Categorical.from_codes(codes, range(slots), validate=False)
    by_slot = pd.Series(np.concatenate(values), copy=False).groupby(keys, observed=False)
    return by_slot.median().to_numpy()


def _middle(values: Floats) -> float:
    """The mean of the middle half: as robust as the median needs to be, and finer on counts."""
    quarter = len(values) // 4
    return float(np.sort(values)[quarter : len(values) - quarter].mean())
