"""Seasons: profiles that repeat by the calendar, or at a period found in the data."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import irfft, rfft

from oddspan.core.types import Floats
from oddspan.detectors.auto.calendar import DAY, Calendar, Phases
from oddspan.detectors.auto.periods import (
    aligned,
    cycle_mean,
    find_period,
    period_phases,
    without_extremes,
)
from oddspan.detectors.auto.robust import (
    ONE_DEVIATION,
    bridged,
    deviation,
    in_blocks,
    median,
    quantiles,
    trimmed,
    usual_size,
    zeroed,
)
from oddspan.detectors.auto.tails import ALARM

SIGNIFICANT = 4.0
"""A harmonic is kept at this many times the power of noise, a single bin at as many deviations."""

STRICT = 0.9
"""A found period is a season if one profile explains this share of what the last cycle does."""

DOMINANT = 0.3
"""A cycle with this share of a channel's variance is what the channel is about."""

YEARLY_HARMONICS = 4
"""In daily rows the year is only a slow wave, so that a holiday stays an event."""

_MEDIAN_VARIANCE = math.pi / 2


class Season(NamedTuple):
    name: str
    """Of a cycle of the calendar, or empty for a found period."""
    period: float
    """In rows, or 0 if only the clock can tell a row's phase."""
    profile: Floats


def fit_seasons(values: Floats, calendar: Calendar | None) -> tuple[list[Season], Floats, float]:
    """The seasons that the values show, and their sum at each row.

    Last comes the period of a rhythm too loose to be a season, such as a heartbeat, or 0.
    """
    search = _Search(values)
    day = DAY / calendar.clock.step if calendar and "day" in calendar.seasons else 0
    if day:
        # Times may be made up, and then a short cycle could pass for a harmonic of the day.
        search.add_period(math.inf, DOMINANT, day)
    if calendar and not search.rhythm:
        search.add_calendar(calendar)
    daily = any(season.name == "day" for season in search.seasons)
    for _ in range(2):
        if not search.add_period(day / 2 if daily else math.inf):
            break
    rhythm = search.rhythm or search.beat()
    # What keeps to the hour, day or week is people's doing, however loosely.
    by_the_clock = any(abs(rhythm - cycle) < 0.03 * cycle for cycle in (day / 24, day, 7 * day))
    return search.seasons, search.total, 0.0 if by_the_clock else rhythm


class _Search:
    """Seasons are fitted in turn, each to what those before it leave."""

    def __init__(self, values: Floats) -> None:
        self.seasons: list[Season] = []
        self.total, self.rhythm = np.zeros(len(values)), 0.0
        self._values, self._whole = values, _variance(without_extremes(values))
        self._period: tuple[float, float] | None = None

    def add_calendar(self, calendar: Calendar) -> None:
        trends: dict[float, Floats] = {}
        for name in calendar.seasons:
            phases, left = calendar.phases(name), self._values - self.total
            # One or two low weekends could be chance, unless the days keep a rhythm too.
            few = name == "weekend" and phases.cycles.max() < 5
            if few and "day" in calendar.seasons and not self.seasons:
                continue
            if phases.rows not in trends:
                trends[phases.rows] = (cycle_mean if name == "year" else _trend)(left, phases.rows)
            left -= trends[phases.rows]
            left -= median(left)
            profile = _profile(left, phases)
            if name == "month":
                # Some days of a month are counted from its end.
                backwards = calendar.phases("month end")
                other = _profile(left, backwards)
                if _misfit(left, other, backwards) < _misfit(left, profile, phases):
                    name, phases, profile = "month end", backwards, other
            if profile is not None:
                if name == "year" and calendar.clock.step < 2 * DAY:
                    profile = irfft(rfft(profile)[: YEARLY_HARMONICS + 1], len(profile))
                self._add(Season(name, float(phases.size) * (name == "day"), profile), phases)

    def add_period(self, longest: float, weakest: float = 0.0, day: float = 0.0) -> bool:
        left = self._values - self.total
        self._period = self._period or _period_of(left)
        period, correlation = self._period
        if not 2 <= period <= min(longest, len(left) / 3.9) or correlation < weakest or self.rhythm:
            return False
        if (
            day
            and period > 0.9 * day
            and (correlation < 0.8 or abs(period / day - round(period / day)) < 0.05)
        ):
            return False
        phases = period_phases(len(left), period)
        left -= cycle_mean(left, period)
        profile, cycles = _profile(left, phases), without_extremes(left)
        if profile is not None:
            unexplained = cycles - profile[phases.bins] * (cycles != 0)
            if _variance(unexplained, period) <= _variance(cycles, period) * (
                1 - STRICT * correlation
            ):
                self._add(Season("", period, profile), phases)
                return True
        if self._dominates(cycles) and 6 * period < len(left):
            self.rhythm = period
        return False

    def beat(self) -> float:
        """The period of many sharp pulses, whose uneven spacing hides it in the values."""
        left = self._values - self.total
        if not self._dominates(without_extremes(left)):
            return 0.0
        steps = np.abs(np.diff(left))
        period = find_period(np.minimum(steps, quantiles(steps, [0.99])[0]))[0]
        return period if 30 * period < len(left) else 0.0

    def _dominates(self, values: Floats) -> bool:
        return _variance(values) > DOMINANT * self._whole

    def _add(self, season: Season, phases: Phases) -> None:
        self.seasons.append(season)
        self.total += _laid(season.profile, phases)
        self._period = None


def seasonal_part(
    seasons: list[Season], values: Floats, calendar: Calendar | None, level: float
) -> Floats:
    """The sum of learned seasons at new rows. Without a clock, the values tell the phase."""
    total = np.zeros(len(values))
    for name, period, profile in seasons:
        if name and calendar:
            total += _laid(profile, calendar.phases(name))
        elif period:
            total += aligned(profile, period, values - total, level)
    return total


def _period_of(values: Floats) -> tuple[float, float]:
    found = find_period(values - _trend(values, len(values) / 3))
    if found[0] or len(values) < 2048:
        return found
    # Long shifts can drown a cycle that is far shorter than they are.
    found = find_period(values - cycle_mean(values, len(values) // 64))
    return found if found[1] > 0.5 else (0.0, 0.0)


def _variance(values: Floats, period: float = 0) -> float:
    """In a typical stretch of the series, so that long incidents do not count."""
    length = min(max(round(2 * period), len(values) // 32, 32), len(values))
    return median(values[: len(values) // length * length].reshape(-1, length).var(axis=1))


def _misfit(values: Floats, profile: Floats | None, phases: Phases) -> float:
    errors = values if profile is None else values - _laid(profile, phases)
    return float(np.abs(zeroed(errors)).sum())


def _laid(profile: Floats, phases: Phases) -> Floats:
    bins = phases.bins if len(profile) == phases.size else phases.bins * len(profile) // phases.size
    return np.where(phases.cycles >= 0, profile[bins], 0)


def _trend(values: Floats, rows: float) -> Floats:
    """A running median of seven block means that span ``rows``, so that a season cancels."""
    length = max(round(rows / 7), 1)
    table = in_blocks(trimmed(values, 0.01), length)
    counts = np.count_nonzero(~np.isnan(table), axis=1)
    whole = counts > 0.7 * median(counts)
    means = bridged(np.where(whole, zeroed(table).sum(axis=1) / np.maximum(counts, 1), np.nan))
    blocks = np.arange(len(means))
    lag = 7 if len(means) > 10 else max(len(means) // 2, 1)
    drift = median(means[lag:] - means[:-lag]) / lag
    if lag < 7 and abs(drift) < 2 * deviation(np.diff(means) - drift):
        drift = 0
    means = means - drift * blocks
    if len(means) > 7:
        medians = np.sort(sliding_window_view(means, 7), axis=1)[:, 3]
        blocks = blocks[3:-3]
    else:
        medians = np.full(len(means), median(means))
    places = (np.arange(len(values)) + 0.5) / length - 0.5
    return np.interp(places, blocks, medians) + drift * places


def _profile(values: Floats, phases: Phases) -> Floats | None:
    """The median over cycles, less whatever chance could explain. None if that is all."""
    table = _by_bin_and_cycle(values, phases)
    size, count = table.shape
    seen = count - np.isnan(table).sum(axis=1)
    if not (seen > 1).any():
        return None
    table[seen < 2] = np.nan
    ranked, bins = np.sort(table, axis=1), np.arange(size)
    low, high = (bridged(ranked[bins, rank]) for rank in ((seen - 1) // 2, seen // 2))
    medians, cycles = (low + high) / 2, float(seen[seen > 1].mean())
    if cycles < 5:
        # Among so few cycles one incident would be half the median.
        agreed = 1.2 * np.abs(np.clip(0, low, high)) + 2 * median(high - low)
        medians = np.clip(medians, -agreed, agreed)
    errors = (table - medians[:, None]) * math.sqrt(cycles / (cycles - 1))
    sizes = np.abs(errors)
    odd = sizes > 2 * ALARM * usual_size(sizes)
    # Many incidents meet in a few bins by chance, where the other cycles disagree.
    disputed = 4 * odd.sum(axis=1) >= np.maximum(seen, 3)
    if disputed.any() and 2 * odd.sum() > seen[disputed].sum():
        medians, low, high = (bridged(np.where(disputed, np.nan, x)) for x in (medians, low, high))
        errors = (table - medians[:, None]) * math.sqrt(cycles / (cycles - 1))

    # The size that most cycles could reach together in some bin, by chance.
    most = int(cycles) // 2 + 1
    chance = min((0.1 / size / math.comb(min(int(cycles), 200), min(most, 101))) ** (1 / most), 0.5)
    noise, lucky = quantiles(np.abs(errors).ravel(), [ONE_DEVIATION, 1 - chance])
    cap = max(3 * noise, np.ptp(medians))
    errors = zeroed(np.clip(errors, -cap, cap))
    lucky = max(lucky, SIGNIFICANT * (noise or errors.std()) * math.sqrt(_MEDIAN_VARIANCE / cycles))

    spectrum, some = rfft(medians), errors[:, :: count // 64 + 1]

    def over_noise(errors: Floats) -> Floats:
        power = (np.abs(rfft(errors, axis=0)) ** 2).mean(axis=1) * count / cycles
        floor = np.maximum(power, max(median(power), 1e-20 * cap**2, 1e-300))
        return np.abs(spectrum) ** 2 / (_MEDIAN_VARIANCE * floor / cycles * (1 + 4 / cycles))

    # Odd cycles cast doubt on a season as a whole, but cost one that is shown no harmonics.
    ratios = over_noise(some)[int(phases.cycles.min() >= 0) :]
    shown = ratios.max(initial=0) > math.log(size) + 2 * SIGNIFICANT
    smooth = np.zeros(size)
    if shown:
        kept = over_noise(np.clip(some, -2 * noise, 2 * noise) if noise else some) > SIGNIFICANT
        smooth = irfft(spectrum * kept, size)
    beyond = np.abs(smooth - np.clip(smooth, low, high))
    if not shown and not (beyond > 1.5 * lucky).any():
        return None
    return np.where(beyond > lucky, medians, smooth)


def _by_bin_and_cycle(values: Floats, phases: Phases) -> Floats:
    """The mean of each bin in each cycle that has a reading."""
    known = (phases.cycles >= 0) & ~np.isnan(values)
    cycles = phases.cycles[known]
    numbers = np.cumsum(np.bincount(cycles, minlength=1) > 0)
    count = int(numbers[-1])
    cells = phases.bins[known] * count + numbers[cycles] - 1
    sums, counts = (np.bincount(cells, part, phases.size * count) for part in (values[known], None))
    with np.errstate(invalid="ignore"):
        return (sums / counts).reshape(phases.size, count)
