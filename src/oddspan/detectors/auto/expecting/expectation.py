"""What is expected of one channel: seasons or modes, plus a level, within a spread."""

from typing import NamedTuple

import numpy as np

from oddspan.core.durations import DAY, WEEK
from oddspan.core.types import Bools, Floats
from oddspan.detectors.auto.expecting.calendar import Calendar
from oddspan.detectors.auto.expecting.counters import increases, is_counter
from oddspan.detectors.auto.expecting.extremes import Extremes, fit_extremes
from oddspan.detectors.auto.expecting.idling import Idling, find_idling
from oddspan.detectors.auto.expecting.level import Level, fit_level, follow_level
from oddspan.detectors.auto.expecting.modes import (
    MODE_SHARE,
    Follower,
    Modes,
    find_follower,
    find_modes,
)
from oddspan.detectors.auto.expecting.noise import (
    Noise,
    innovations,
    is_plain,
    quantum,
    restless_rows,
    routine_jump,
    smallest_change,
)
from oddspan.detectors.auto.expecting.seasons import Season, fit_seasons, seasonal_part
from oddspan.detectors.auto.expecting.spread import Spread, fit_spread
from oddspan.detectors.auto.robust import (
    in_blocks,
    median,
    ordered,
    quantiles,
    row_quantile,
    sampled,
    trimmed,
)

SEASON_MISMATCH = 0.4
"""The share of its range by which a found season can be out, beside all of it for a rhythm."""

UNEXPLAINED = 0.3
"""A channel keeps to a timetable if its seasons leave less than this share of its variance."""

SETTLING_SHARE = 0.1
SETTLING_ERROR = 0.04
"""A channel that is between modes for that share of its rows hardly reaches them. They are known
only to this share of their range."""

_LARGEST_RESIDUAL = 1e9


class Forecast(NamedTuple):
    """Some rows beside what was expected of them. A counter's readings are its increases."""

    readings: Floats
    expected: Floats
    spread: Floats

    def residuals(self) -> Floats:
        """In spreads."""
        residuals = (self.readings - self.expected) / self.spread
        return np.clip(residuals, -_LARGEST_RESIDUAL, _LARGEST_RESIDUAL, out=residuals)


class Expectation(NamedTuple):
    counter: bool
    offset: float
    """If not 0, seasons and level are those of log(reading + offset), and so they multiply."""
    seasons: list[Season]
    modes: Modes | Follower | None
    level: Level
    spread: Spread
    noise: Noise
    extremes: Extremes | None
    idling: Idling | None
    end: float | None
    """When training ended, by the clock."""

    def forecast(self, values: Floats, calendar: Calendar | None, guide: Floats | None) -> Forecast:
        readings = increases(values) if self.counter else values
        scaled = scaled_by(readings, self.offset)
        if self.modes:
            base = self.modes.expected(scaled, guide)
        else:
            base = seasonal_part(self.seasons, scaled, calendar, self.level.latest)
        gap = None
        if calendar and self.end is not None:
            gap = (calendar.clock.seconds[0] - self.end) / calendar.clock.step - 1
        expected = unscaled_by(
            base
            + follow_level(
                self.level, scaled - base, gap, any(season.name for season in self.seasons)
            ),
            self.offset,
        )
        readings = self.idling.active(readings, expected) if self.idling else readings
        return Forecast(readings, expected, self.spread.at(expected, calendar))

    def has_been_at(self, reading: float) -> bool:
        """Whether the level passed this reading, and moved far more than any season does."""
        (low, high), value = self.level.visited, scaled_by(np.array([reading]), self.offset)[0]
        swing, slack = sum(np.ptp(season.profile) for season in self.seasons), (high - low) / 10
        moved = bool(self.level.wander or self.level.drift) and swing < 2 * slack
        return bool(moved and low - slack <= value <= high + slack)


def fit_expectation(
    values: Floats, calendar: Calendar | None, guide: Floats | None = None
) -> tuple[Expectation, Forecast, Bools]:
    """The expectation, its forecast of these very rows, and those that left their level."""
    counter = is_counter(values)
    readings = increases(values) if counter else values
    offset = _logarithm_offset(readings, calendar)
    scaled = scaled_by(readings, offset)
    seasons, base, rhythm = fit_seasons(scaled, calendar)
    modes: Modes | Follower | None = None
    if not rhythm or 15 * rhythm > len(values):
        modes = (guide is not None and find_follower(readings, guide)) or find_modes(readings)
    if modes:
        # Switches that keep a timetable are a season, so that a missed one is an event.
        by_mode, by_season = modes.expected(readings, guide), base + median(scaled - base)
        mistaken = np.mean(np.abs(by_mode - unscaled_by(by_season, offset)) > np.ptp(by_mode) / 4)
        if mistaken > MODE_SHARE / (2 if any(season.name for season in seasons) else 8):
            seasons, rhythm, offset, scaled, base = [], 0.0, 0.0, readings, by_mode
        else:
            modes = None
    few_days = bool(calendar and DAY <= np.ptp(calendar.clock.seconds) < WEEK)
    level, by_row, held = fit_level(scaled - base, cyclic=few_days and not seasons)
    expected = unscaled_by(base + by_row, offset)
    errors = readings - expected
    idling = find_idling(readings, expected) if any(season.name for season in seasons) else None
    active = idling.active(readings, expected) if idling else readings
    change = smallest_change(active, active - expected)

    def spread_without(skipped: Bools) -> tuple[Spread, Forecast]:
        counted = np.where(skipped, np.nan, errors)
        spread = fit_spread(counted, expected, calendar, change, offset, bool(level.drift))
        return spread, Forecast(active, expected, spread.at(expected, calendar))

    spread, forecast = spread_without(held)
    if (restless := restless_rows(forecast.residuals(), rhythm)).any():
        held |= restless
        spread, forecast = spread_without(held)
    unruly = restless | spread.jitter.rows(calendar) if calendar and spread.jitter else restless
    noise = _noise(
        forecast._replace(readings=np.where(unruly, np.nan, active)),
        spread.unit,
        change,
        rhythm,
        seasons,
    )
    if modes:
        noise = _between_modes(noise, base / spread.unit)
    elif noise.patterned and offset and not (noise.waveform or noise.timetabled):
        # Bursts that are linear noise on the scale of their logarithm hold no pattern.
        noise = noise._replace(patterned=not is_plain(innovations(scaled - base - by_row)))
    end = float(calendar.clock.seconds[-1]) if calendar else None
    extremes = fit_extremes(readings, change)
    fitted = Expectation(
        counter, offset, seasons, modes, level, spread, noise, extremes, idling, end
    )
    return fitted, forecast, held


def _noise(
    forecast: Forecast, unit: float, change: float, rhythm: float, seasons: list[Season]
) -> Noise:
    readings, expected, spread = forecast
    residuals, errors = forecast.residuals(), readings - expected
    mismatch = 1.0 if rhythm else SEASON_MISMATCH * any(not season.name for season in seasons)
    plain, jump = is_plain(residuals), routine_jump(residuals)
    if plain:
        rhythm = mismatch = 0.0
    elif mismatch:
        jump = max(jump, routine_jump(readings / spread))
    rounding = 1.5 * quantum(readings) if seasons and not rhythm else 0.0
    rounding *= quantiles(np.abs(errors), [0.99])[0] < rounding
    patterned = not (plain or rounding) and bool(mismatch or not is_plain(innovations(residuals)))
    lowest, low, under, over, high = quantiles(readings, [0.001, 0.005, 0.05, 0.95, 0.995])
    # On and off are not rounded.
    rounding *= rounding < high - low
    level = (
        median((expected / spread)[~np.isnan(readings)]) if lowest >= 0 and not mismatch else 0.0
    )
    resolution, waveform = max(change / unit, jump / 2), mismatch * (high - low) / unit
    timetabled = patterned and any(season.name for season in seasons)
    timetabled = timetabled and _variance(errors) < UNEXPLAINED * _variance(readings)
    swing, rounding = (over - under) / unit, rounding / unit
    return Noise(resolution, swing, level, plain, patterned, rhythm, waveform, rounding, timetabled)


def _between_modes(noise: Noise, by_mode: Floats) -> Noise:
    """The noise of a channel with modes, whose expected values are given in spreads."""
    if not noise.plain and np.mean(np.diff(by_mode) != 0) > SETTLING_SHARE:
        error = SETTLING_ERROR * np.ptp(by_mode)
        noise = noise._replace(resolution=max(noise.resolution, error), rounding=3 * error)
    return noise._replace(patterned=False)


def _variance(values: Floats) -> float:
    return float(ordered(trimmed(values)).var())


def scaled_by(readings: Floats, offset: float) -> Floats:
    return np.log(np.maximum(readings, 0) + offset) if offset else readings


def unscaled_by(scaled: Floats, offset: float) -> Floats:
    return np.exp(np.minimum(scaled, 230)) - offset if offset else scaled


def _logarithm_offset(readings: Floats, calendar: Calendar | None) -> float:
    """Not 0 if the readings are positive, and vary more where they are higher."""
    low, usual = quantiles(readings, [0.02, 0.5])
    if low < 0 or usual <= 0:
        return 0.0
    # Where zero is a common reading, its logarithm must not lie far from the others.
    offset = (max(low, usual / 50) if low else usual / 3) / 4
    return offset if _noise_grows(readings) or _swing_grows(readings, calendar) else 0.0


def _noise_grows(readings: Floats) -> bool:
    rows = np.arange(1, len(readings) - 1)[sampled(len(readings))]
    before, at, after = (readings[rows + shift] for shift in (-1, 0, 1))
    # For even noise, these two are independent.
    levels, bends = before + at + after, np.abs(before - 2 * at + after)
    low, high = quantiles(levels, [0.2, 0.8])
    quiet, busy = median(bends[levels <= low]), median(bends[levels >= high])
    return len(rows) > 100 and high > 1.5 * low > 0 and busy > quiet * (high / low) ** 0.6 > 0


def _swing_grows(readings: Floats, calendar: Calendar | None) -> bool:
    day = round(DAY / calendar.clock.step) if calendar and "day" in calendar.seasons else 0
    table = in_blocks(readings, day if 0 < 6 * day < len(readings) else max(len(readings) // 16, 6))
    lows, middles, highs = row_quantile(table[:, :: table.shape[1] // 256 | 1], [0.15, 0.5, 0.85])
    usable = (middles > 0) & (highs > lows) & (lows >= 0)
    levels, swings = np.log((lows + middles + highs)[usable]), np.log((highs - lows)[usable])
    order, count = np.argsort(levels), len(levels) // 4
    if not count:
        return False
    rise, growth = (median(x[order[-count:]]) - median(x[order[:count]]) for x in (levels, swings))
    return rise > 0.05 and growth > rise / 2
