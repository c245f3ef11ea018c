"""Seasons: profiles that repeat by the calendar, or at a period found in the data."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import irfft, rfft

from oddspan.core.durations import DAY, WEEK
from oddspan.core.types import Floats
from oddspan.detectors.auto.expecting.calendar import Calendar, Phases
from oddspan.detectors.auto.expecting.jitter import Jitter, find_jitter
from oddspan.detectors.auto.expecting.periods import (
    aligned,
    cycle_mean,
    find_period,
    period_phases,
    without_extremes,
)
from oddspan.detectors.auto.expecting.profiles import fit_profile
from oddspan.detectors.auto.robust import (
    bridged,
    deviation,
    in_blocks,
    median,
    quantiles,
    row_quantile,
    trimmed,
    usual_size,
    zeroed,
)

STRICT = 0.9
"""A found period is a season if one profile explains this share of what the last cycle does."""

DOMINANT = 0.3
"""A cycle with this share of a channel's variance is what the channel is about."""

SLIPPED_SHARE = 0.1
"""A cycle that is out of phase for more of the series keeps no clock, as a thermostat does not."""

WAVERING_SHARE = 0.2
WAVERING_SIZE = 0.05
"""Nor does one whose timing explains that share of its errors, if they are this large beside it."""

BIASED_TREND = 4.0
"""Seasons are fitted again if taking them out moves their trend by this many deviations."""

YEARLY_HARMONICS = 4
"""In daily rows the year is only a slow wave, so that a holiday stays an event."""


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
        # Times may be made up, and then another cycle could pass for one of the calendar.
        period, correlation = search.period()
        whole_days = abs(period / day - round(period / day)) < 0.05
        if (
            correlation >= DOMINANT
            if period <= 0.9 * day
            else correlation >= 0.8 and not whole_days
        ):
            search.add_period()
    if calendar and not search.rhythm:
        search.add_calendar(calendar)
    daily = any(season.name == "day" for season in search.seasons)
    for _ in range(2):
        if not search.add_period(day / 2 if daily else math.inf):
            break
    rhythm = search.rhythm or search.beat()
    # What keeps to the hour, day or week is people's doing, however loosely.
    cycles = day * np.array([1 / 24, 1, 7, *range(2, 7 * (day >= 24))])
    by_the_clock = (np.abs(rhythm - cycles) < 0.03 * cycles).any()
    return search.seasons, search.total, 0.0 if by_the_clock else rhythm


class _Search:
    """Seasons are fitted in turn, each to what those before it leave."""

    def __init__(self, values: Floats) -> None:
        self.seasons: list[Season] = []
        self.total, self.rhythm = np.zeros(len(values)), 0.0
        self._values, self._whole = values, _variance(without_extremes(values))
        self._period: tuple[float, float] | None = None

    def add_calendar(self, calendar: Calendar) -> None:
        seasons, total, week = list(self.seasons), self.total.copy(), WEEK / calendar.clock.step
        trends: dict[float, Floats] = {}
        self._add_calendar(calendar, trends)
        names = {season.name for season in self.seasons}
        few_days = names == {"day"} and "week" not in calendar.seasons
        if "week" in names or few_days:
            # Where weekdays differ, an incident makes another of them the week's median.
            # Among a few days, a step passes for a drift.
            left = self._values - self.total
            trend = _trend(left, week / 7 if few_days else week)
            if np.ptp(trend - trends[week]) > BIASED_TREND * deviation(left - trend):
                self.seasons, self.total = seasons, total
                self._add_calendar(calendar, {week: trend})

    def _add_calendar(self, calendar: Calendar, trends: dict[float, Floats]) -> None:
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
            if name in ("weekend", "week") and (jitter := _jitter_of(left, calendar)):
                # An unpunctual job meets itself a week later by chance.
                left[jitter.rows(calendar)] = np.nan
            profile = fit_profile(left, phases)
            if name == "month":
                # Some days of a month are counted from its end.
                backwards = calendar.phases("month end")
                other = fit_profile(left, backwards)
                if _misfit(left, other, backwards) < _misfit(left, profile, phases):
                    name, phases, profile = "month end", backwards, other
            if profile is not None:
                if name == "year" and calendar.clock.step < 2 * DAY:
                    profile = irfft(rfft(profile)[: YEARLY_HARMONICS + 1], len(profile))
                self._add(Season(name, float(phases.size) * (name == "day"), profile), phases)

    def period(self) -> tuple[float, float]:
        """The period of what is left, and its autocorrelation there."""
        self._period = self._period or _period_of(self._values - self.total)
        return self._period

    def add_period(self, longest: float = math.inf) -> bool:
        period, correlation = self.period()
        if self.rhythm or not 2 <= period <= min(longest, len(self._values) / 3.9):
            return False
        left = self._values - self.total
        left -= cycle_mean(left, period)
        cycles, fits = without_extremes(left), []
        # Most periods are whole rows, and an estimate that is nearly whole may just be off.
        nearly_whole = abs(period - round(period)) * len(left) < period**2 / 8
        for length in {period, float(round(period))} if nearly_whole else {period}:
            phases = period_phases(len(left), length)
            if (profile := fit_profile(left, phases)) is not None:
                errors = cycles - profile[phases.bins] * (cycles != 0)
                if not (_slips(cycles, errors, period) or _wavers(cycles, errors, period)):
                    fits.append((_variance(errors, period), Season("", length, profile), phases))
        best = min(fits, key=lambda fit: fit[0], default=None)
        if best and best[0] <= _variance(cycles, period) * (1 - STRICT * correlation):
            self._add(*best[1:])
            return True
        # A cycle that only an incident has is no rhythm.
        throughout = _typical_correlation(cycles, round(period)) > correlation / 4
        if self._dominates(cycles) and throughout and 6 * period < len(left):
            self.rhythm = period
        return False

    def beat(self) -> float:
        """The period of many sharp pulses, whose uneven spacing hides it in the values."""
        left = self._values - self.total
        if not self._dominates(without_extremes(left)):
            return 0.0
        steps = np.abs(np.diff(left))
        period = find_period(np.minimum(steps, quantiles(steps, [0.99])[0]))[0]
        return period if 8 <= period < len(left) / 30 else 0.0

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


def _jitter_of(values: Floats, calendar: Calendar) -> Jitter | None:
    size = usual_size(values)
    return find_jitter(np.abs(values) / size, calendar) if size else None


def _period_of(values: Floats) -> tuple[float, float]:
    found = find_period(values - _trend(values, len(values) / 3))
    if found[0] or len(values) < 2048:
        return found
    slow = cycle_mean(values, len(values) // 64)
    if np.var(slow) <= DOMINANT * np.var(zeroed(trimmed(values) - slow)):
        return found
    # Long shifts can drown a cycle that is far shorter than they are.
    found = find_period(values - slow)
    return found if found[1] > 0.5 else (0.0, 0.0)


def _variance(values: Floats, period: float = 0) -> float:
    """In a typical stretch of the series, so that long incidents do not count."""
    return median(_stretches(values, period).var(axis=1))


def _slips(cycles: Floats, errors: Floats, period: float) -> bool:
    """Whether a profile fits most stretches, but misses others that are usual in all but phase."""
    parts = cycles, errors, np.gradient(cycles)
    sizes, misses, paces = (row_quantile(np.abs(_stretches(x, period)), 0.5) for x in parts)
    usual = np.all([np.abs(x - median(x)) < median(x) / 3 for x in (sizes, paces)], axis=0)
    missed = misses > np.clip(2 * median(misses), 0.3 * sizes, 0.7 * sizes)
    slipped = int(np.count_nonzero(usual & missed))
    return median(misses) < median(sizes) / 2 and slipped > max(SLIPPED_SHARE * len(sizes), 2)


def _wavers(cycles: Floats, errors: Floats, period: float) -> bool:
    """Whether most cycles miss a profile mainly by being a little early or late."""
    length = max(round(period), 16)
    misses, slopes = (in_blocks(x, length)[:-1] for x in (errors, np.gradient(cycles - errors)))
    squares = (misses**2).sum(axis=1)
    shares = (misses * slopes).sum(axis=1) ** 2 / (squares * (slopes**2).sum(axis=1) + 1e-300)
    least = WAVERING_SIZE**2 * _variance(cycles, period)
    return median(shares) > WAVERING_SHARE and median(squares) / length > least


def _typical_correlation(values: Floats, lag: int) -> float:
    """The autocorrelation in a typical stretch of the series."""
    early, late = (_stretches(part, 2 * lag) for part in (values[:-lag], values[lag:]))
    return median(2 * (early * late).sum(axis=1) / ((early**2 + late**2).sum(axis=1) + 1e-300))


def _stretches(values: Floats, period: float) -> Floats:
    length = min(max(round(2 * period), len(values) // 32, 32), len(values))
    return values[: len(values) // length * length].reshape(-1, length)


def _misfit(values: Floats, profile: Floats | None, phases: Phases) -> float:
    errors = values if profile is None else values - _laid(profile, phases)
    return float(np.abs(zeroed(errors)).sum())


def _laid(profile: Floats, phases: Phases) -> Floats:
    bins = phases.bins if len(profile) == phases.size else phases.bins * len(profile) // phases.size
    return np.where(phases.cycles >= 0, profile[bins], 0)


def _trend(values: Floats, rows: float) -> Floats:
    """A running median of seven block means that span ``rows``, so that a season cancels."""
    length = max(round(rows / 7), 1)
    table = in_blocks(trimmed(values), length)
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
