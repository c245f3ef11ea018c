"""The loop over rows. Each sum is sequential, so no result depends on where a chunk ends."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from oddspan.core.durations import DAY
from oddspan.core.jit import compiled
from oddspan.core.types import Bools, Floats, Ints
from oddspan.detectors.live.history import FEWEST_ROWS, accept, quantile, start, take_row
from oddspan.detectors.live.memory import FOUND, RECENT_ROWS, RELATION, SLOW
from oddspan.detectors.live.records import Record, Records
from oddspan.detectors.live.relations import distance, learn_products
from oddspan.detectors.live.seasons import choose_seasons
from oddspan.prepare.feed import LONGEST_GAP

WARM_DAYS = 2.0
FEWEST_WARM_ROWS = 32.0
MOST_WARM_ROWS = 256.0
"""By default a channel warms up for two days, within these rows."""

YOUNG_PATIENCE = 2.0
FEWEST_PATIENT_ROWS = 32.0
"""By default no event lasts over twice as long as all before it, but each may last these rows."""

MOST_FALLS = 3
"""A counter that has fallen this often, and not back to its start, is surveyed again."""

LARGEST_READING = 1e100
"""Larger ones count as this, so that their squares are finite."""


@compiled(error_model="numpy")
def advance(
    all_series: Records,
    all_channels: Records,
    all_profiles: Records,
    all_pairs: Records,
    settings: Records,
    numbers: Ints,
    advances: Ints,
    seconds: Floats,
    values: Floats,
    scores: Floats,
    tests: NDArray[np.int8],
    bands: Floats,
    accepted: Bools,
    first: int,
) -> tuple[int, bool]:
    """Take rows from ``first``. Returns the next, and whether a channel is ``due`` for a survey."""
    width = values.shape[1]
    for row in range(first, len(values)):
        number = numbers[row]
        series, channels, profiles = all_series[number], all_channels[number], all_profiles[number]
        series.slot += min(advances[row], LONGEST_GAP)
        read, any_due = 0, False
        for column in range(width):
            read += not np.isnan(values[row, column])
        if advances[row] and read:
            _enter_time(series, channels, seconds[row])
            for column in range(len(channels)):
                channel = channels[column]
                if column < width:
                    reading = values[row, column]
                else:
                    reading = _relate(series, channels, all_pairs[number])
                accepted[row] |= _follow(series, channel, profiles[column], settings[0], reading)
                any_due |= channel.due
        _report(series, channels, scores[row], tests[row], bands[:, row])
        if any_due:
            return row + 1, True
    return len(values), False


@compiled(error_model="numpy")
def restart(
    all_series: Records,
    all_channels: Records,
    all_profiles: Records,
    settings: Records,
    number: int,
    column: int,
) -> None:
    """Learn a blank channel from its recent rows."""
    channel, profiles = all_channels[number, column], all_profiles[number, column]
    start(all_series[number], channel, profiles, settings[0].margin)


@njit(inline="always")
def _follow(
    series: Record, channel: Record, profiles: Records, settings: Record, reading: float
) -> bool:
    """Take the newest reading. Returns whether a lasting change became the new normal."""
    place = (series.rows - 1) % RECENT_ROWS
    if np.isnan(reading):
        channel.recent[place] = np.nan
        return False
    channel.recent[place] = min(max(reading, -LARGEST_READING), LARGEST_READING)
    channel.readings, channel.last_slot = channel.readings + 1, series.slot
    if not channel.started:
        channel.band[:] = channel.recent[place]
        channel.due |= channel.readings >= _warm_up(series, settings)
        return False
    take_row(series, channel, profiles, series.rows - 1, settings.margin)
    channel.due |= channel.falls >= MOST_FALLS
    if not channel.event_rows:
        channel.normal_readings = channel.readings
        channel.due |= channel.surveyed_at < RECENT_ROWS <= channel.readings
        return False
    patience = _patience(series, channel, settings)
    if channel.event_steps < patience or channel.event_rows < min(patience, FEWEST_ROWS):
        return False
    verdict, band = (channel.ratio, channel.test), channel.band.copy()
    accept(series, channel, profiles, settings.margin)
    (channel.ratio, channel.test), channel.band[:] = verdict, band
    series.related_rows = series.related_at = 0.0
    return True


@njit
def _warm_up(series: Record, settings: Record) -> float:
    if not np.isnan(settings.warm_up):
        return min(max(settings.warm_up, FEWEST_ROWS), RECENT_ROWS)
    rows = WARM_DAYS * DAY / series.step if series.clocked else MOST_WARM_ROWS
    return min(max(rows, FEWEST_WARM_ROWS), MOST_WARM_ROWS)


@njit
def _patience(series: Record, channel: Record, settings: Record) -> float:
    """The steps for which an event may last."""
    patience = settings.accept_rows
    if series.clocked and not np.isnan(settings.accept_seconds):
        patience = settings.accept_seconds / series.step
    if not settings.is_stated:
        patience = max(min(patience, YOUNG_PATIENCE * channel.normal_readings), FEWEST_PATIENT_ROWS)
    return patience


@njit(error_model="numpy")
def _relate(series: Record, channels: Records, pairs: Records) -> float:
    """The distance of a row in which every channel is normal on its own, and NaN otherwise."""
    own = channels[len(pairs)]
    for column in range(len(pairs)):
        channel = channels[column]
        is_judged = channel.started and not (channel.event_rows or channel.unphased_rows)
        if channel.readings and not (is_judged and channel.last_slot == series.slot):
            return np.nan
    found = distance(series, channels, pairs) if series.related_at else np.nan
    if not (own.event_rows or (own.started and found > own.band[2])):
        own.due |= learn_products(series, channels, pairs)
    return found


@njit(inline="always")
def _report(
    series: Record, channels: Records, scores: Floats, tests: NDArray[np.int8], band: Floats
) -> None:
    for column in range(len(channels)):
        channel = channels[column]
        ratio, absent = channel.ratio, series.slot - channel.last_slot
        if absent:
            is_held = channel.event_rows and not channel.is_excused and absent <= LONGEST_GAP
            ratio = 1.0 if is_held else 0.0
        # A change in a constant channel is infinitely far out, and a score must stay readable.
        score = 1 + np.log(min(ratio, 1e200)) if ratio > 1 else ratio
        if column < len(scores):
            scores[column], tests[column] = score, channel.test
            for part in range(3):
                band[part, column] = channel.band[part]
        elif score > scores[series.blamed]:
            blamed = series.blamed
            scores[blamed], tests[blamed] = score, RELATION
            if score >= 1 and not (absent or channels[blamed].is_counter):
                middle, reach = series.prediction[0], series.prediction[1] * channel.band[2]
                band[:, blamed] = middle, middle - reach, middle + reach


@njit(inline="always")
def _enter_time(series: Record, channels: Records, seconds: float) -> None:
    """Give a row its time among the recent rows. One with no clock follows on from the last."""
    if not series.rows:
        series.clocked, series.step = not np.isnan(seconds), 1.0
    elif not (series.clocked or np.isnan(seconds)):
        _take_up_clock(series, channels, seconds)
    time = seconds
    if np.isnan(seconds) or not series.clocked:
        slots = series.slot - series.read_slot + LONGEST_GAP * series.is_broken
        time = series.times[(series.rows - 1) % RECENT_ROWS] + series.step * slots
    series.times[series.rows % RECENT_ROWS] = time
    series.rows, series.read_slot, series.is_broken = series.rows + 1, series.slot, False
    if series.clocked and 1 < series.rows <= FEWEST_ROWS:
        times = series.times[: series.rows]
        series.step = max(quantile(np.abs(times[1:] - times[:-1]), 0.5), 1e-9)


@njit
def _take_up_clock(series: Record, channels: Records, seconds: float) -> None:
    """A series that learned without times starts on the calendar once it knows its step."""
    interval = seconds - series.dated_at
    if series.dated_rows and interval > 0:
        series.dated_step = min(series.dated_step, interval) if series.dated_step else interval
    series.dated_rows, series.dated_at = series.dated_rows + 1, seconds
    if series.dated_rows < FEWEST_ROWS or not series.dated_step:
        return
    step = series.dated_step
    now = series.times[(series.rows - 1) % RECENT_ROWS] + series.slot - series.read_slot
    origin = seconds - step * now
    for place in range(RECENT_ROWS):
        series.times[place] = origin + step * series.times[place]
    series.clocked, series.step = True, step
    for column in range(len(channels)):
        channel = channels[column]
        channel.last_time = origin + step * channel.last_time
        channel.first_time = origin + step * channel.first_time
        channel.periods[FOUND] *= step
        channel.phase = channel.phase * step - origin
        channel.bin_sums[:] = 0.0
        choose_seasons(channel, step, not channel.is_distance)
        if not channel.bins[FOUND]:
            channel.centred, channel.first_time = False, seconds
            channel.first_level = channel.levels[SLOW]
