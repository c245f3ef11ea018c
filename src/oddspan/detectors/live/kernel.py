"""The loop over rows. Each sum is sequential, so no result depends on where a chunk ends."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from oddspan.core.jit import compiled
from oddspan.core.types import Bools, Floats, Ints
from oddspan.detectors.live.channel import take_reading
from oddspan.detectors.live.memory import DOWN, FOUND, RECENT_ROWS, SLOW, UP
from oddspan.detectors.live.records import Records
from oddspan.detectors.live.seasons import DAY, choose_seasons, seasonal_part
from oddspan.detectors.live.tails import renew_limits

FEWEST_WARM_ROWS = 48.0
CONSTANT_SHARE = 0.005
MOST_WARM_ROWS = 256.0
WARM_DAYS = 2.0
FEWEST_LEVEL_ROWS = 128.0
MOST_LEVEL_ROWS = 2048.0
LEVEL_DAYS = 1.0
TOLERATED_SHARE = 0.1
TOLERATED_WIDTHS = 3.0
YOUNG_PATIENCE = 2.0
FEWEST_PATIENT_ROWS = 32.0

STEP_ROWS = 16
LONGEST_GAP = 100
LARGEST_READING = 1e100


@compiled(error_model="numpy")
def advance(
    all_series: Records,
    all_channels: Records,
    all_profiles: Records,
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
    for row in range(first, len(values)):
        number = numbers[row]
        series, channels, profiles = all_series[number], all_channels[number], all_profiles[number]
        series.slot += min(advances[row], LONGEST_GAP)
        any_due = any_read = False
        for column in range(len(channels)):
            any_read |= not np.isnan(values[row, column])
        if advances[row] and any_read:
            place = _enter_time(series, channels, profiles, seconds[row])
            for column in range(len(channels)):
                channel = channels[column]
                reading = min(max(values[row, column], -LARGEST_READING), LARGEST_READING)
                channel.recent[place] = np.nan if np.isnan(values[row, column]) else reading
                if not np.isnan(values[row, column]):
                    accepted[row] |= _follow(series, channel, profiles[column], settings[0])
                    any_due |= channel.due
        for column in range(len(channels)):
            channel = channels[column]
            ratio, absent = channel.ratio, series.slot - channel.last_slot
            if absent:
                ratio = 1.0 if channel.event_rows and absent <= LONGEST_GAP else 0.0
            # A change in a constant channel is infinitely far out, and a score must stay readable.
            scores[row, column] = 1 + np.log(min(ratio, 1e200)) if ratio > 1 else ratio
            tests[row, column] = channel.test
            for part in range(3):
                bands[part, row, column] = channel.band[part]
        if any_due:
            return row + 1, True
    return len(values), False


@njit(inline="always")
def _enter_time(series: np.record, channels: Records, profiles: Records, seconds: float) -> int:
    """Give a row its time and its place among the recent rows."""
    if not series.rows:
        series.clocked = not np.isnan(seconds)
    elif not (series.clocked or np.isnan(seconds)):
        _take_up_clock(series, channels, profiles, seconds)
    last = series.times[(series.rows - 1) % RECENT_ROWS]
    time = seconds
    if np.isnan(seconds) or not series.clocked:
        time = last + series.step * (
            series.slot - series.read_slot + LONGEST_GAP * series.is_broken
        )
    place = series.rows % RECENT_ROWS
    series.times[place], series.read_slot, series.is_broken = time, series.slot, False
    series.rows += 1
    if series.rows <= STEP_ROWS:
        _measure_step(series)
    return place


@njit
def _take_up_clock(series: np.record, channels: Records, profiles: Records, seconds: float) -> None:
    """A series that learned without times starts on the calendar once it knows its step."""
    interval = seconds - series.dated_at
    if series.dated_rows and interval > 0:
        series.dated_step = min(series.dated_step, interval) if series.dated_step else interval
    series.dated_rows, series.dated_at = series.dated_rows + 1, seconds
    if series.dated_rows < STEP_ROWS or not series.dated_step:
        return
    step = series.dated_step
    now = series.times[(series.rows - 1) % RECENT_ROWS] + series.slot - series.read_slot
    origin = seconds - step * now
    series.times[:] = origin + step * series.times
    series.clocked, series.step = True, step
    for column in range(len(channels)):
        channel = channels[column]
        channel.last_time = origin + step * channel.last_time
        channel.first_time = origin + step * channel.first_time
        channel.periods[FOUND] *= step
        channel.phase = channel.phase * step - origin
        choose_seasons(channel, step, True)
        if not channel.bins[FOUND]:
            channel.centred, channel.first_time = False, seconds
            channel.first_level = channel.levels[SLOW]


@njit
def _measure_step(series: np.record) -> None:
    series.step = 1.0
    if series.clocked and series.rows > 1:
        times = series.times[: series.rows]
        series.step = max(_quantile(np.abs(times[1:] - times[:-1]), 0.5), 1e-9)


@njit
def _quantile(values: Floats, share: float) -> float:
    return np.sort(values)[round(share * (len(values) - 1))]


@njit(inline="always")
def _follow(
    series: np.record, channel: np.record, profiles: np.ndarray, settings: np.record
) -> bool:
    """Take the newest reading. Returns whether a lasting change became the new normal."""
    channel.readings, channel.last_slot = channel.readings + 1, series.slot
    warm_up = settings.warm_up
    if np.isnan(warm_up):
        warm_up = WARM_DAYS * DAY / series.step if series.clocked else MOST_WARM_ROWS
        warm_up = min(max(warm_up, FEWEST_WARM_ROWS), MOST_WARM_ROWS)
    if not channel.started:
        channel.band[:] = channel.recent[(series.rows - 1) % RECENT_ROWS]
        channel.due = channel.readings >= min(max(warm_up, STEP_ROWS), RECENT_ROWS)
        return False
    _take(series, channel, profiles, series.rows - 1, settings.margin)
    channel.due = channel.falls >= 3
    if not channel.event_rows:
        channel.readings_before = channel.readings
        channel.due |= channel.searched_at < RECENT_ROWS <= channel.readings
        return False
    patience = settings.accept_rows
    if series.clocked and not np.isnan(settings.accept_seconds):
        patience = settings.accept_seconds / series.step
    if not settings.is_stated:
        patience = max(min(patience, YOUNG_PATIENCE * channel.readings_before), FEWEST_PATIENT_ROWS)
    if channel.event_steps < patience or channel.event_rows < min(patience, STEP_ROWS):
        return False
    ratio, test, expected, lower, upper = (
        channel.ratio,
        channel.test,
        channel.band[0],
        channel.band[1],
        channel.band[2],
    )
    _accept(series, channel, profiles, settings.margin)
    channel.ratio, channel.test = ratio, test
    channel.band[:] = expected, lower, upper
    return True


@njit(error_model="numpy")
def _find_phase(
    series: np.record, channel: np.record, profiles: Records, row: int, value: float
) -> None:
    """After a break, judge by the found period's range until a cycle shows where it stands."""
    bins, period, level = channel.bins[FOUND], channel.periods[FOUND], channel.levels[SLOW]
    means = np.array([profiles[place].mean for place in range(bins)])
    reach = np.abs(means).max() + channel.limits[SLOW].max() + 3 * np.sqrt(channel.spread_sums[2])
    channel.band[:] = level, level - reach, level + reach
    channel.ratio, channel.test = abs(value - level) / reach, SLOW
    channel.unphased_rows -= 1
    if channel.unphased_rows:
        return
    rows, values = _latest(series, channel, min(max(bins, STEP_ROWS), series.rows), row + 1)
    least = np.inf
    for shift in range(2 * bins):
        misfit, phase = 0.0, shift * period / (2 * bins)
        for each in range(len(rows)):
            place = int((series.times[rows[each] % RECENT_ROWS] + phase) / period % 1 * bins + 0.25)
            misfit += min(abs(values[each] - level - means[place % bins]), reach)
        if misfit < least:
            least, channel.phase = misfit, phase
    channel.unlearned = LONGEST_GAP


@njit(error_model="numpy")
def _take(
    series: np.record, channel: np.record, profiles: np.ndarray, row: int, margin: float
) -> None:
    """Hand one of the recent readings to the channel: for a counter, its rise over a step."""
    time, reading = series.times[row % RECENT_ROWS], channel.recent[row % RECENT_ROWS]
    elapsed = max(np.rint((time - channel.last_time) / series.step), 1.0)
    last = channel.last_reading
    if elapsed > LONGEST_GAP or time < channel.last_time - LONGEST_GAP * series.step:
        last, elapsed = np.nan, LONGEST_GAP + 1.0
        if channel.bins[FOUND] and channel.centred:
            channel.unphased_rows = max(channel.bins[FOUND], STEP_ROWS)
    channel.last_time, channel.last_reading = time, reading
    if reading == last:
        channel.repeats += 1
    else:
        channel.most_repeats = max(channel.most_repeats, channel.repeats)
        channel.changes += 1
        channel.repeats = 0
        if not np.isnan(last) and not channel.is_counter:
            step = 1.0 if reading % 1 == 0 and last % 1 == 0 else abs(reading - last)
            channel.least_step = min(channel.least_step, step) if channel.least_step else step
    value = reading
    if channel.is_counter:
        if np.isnan(last) or 0 <= reading <= last / 2:
            channel.band[:] = reading
            channel.ratio = 1.0 if channel.event_rows else 0.0
            return
        value = (reading - last) / elapsed
        channel.falls += value < 0
    if channel.unphased_rows:
        _find_phase(series, channel, profiles, row, value)
    else:
        take_reading(channel, profiles, value, time, min(elapsed, LONGEST_GAP), 0.0, margin)
    if not channel.event_rows:
        channel.quantum = (
            channel.least_step if channel.learned < MOST_WARM_ROWS else channel.quantum
        )
    if channel.is_counter:
        for part in range(3):
            channel.band[part] = last + elapsed * channel.band[part]


@njit
def _latest(series: np.record, channel: np.record, rows: int, stop: int) -> tuple[Ints, Floats]:
    """The rows with a reading among so many before ``stop``, and the value modelled of each."""
    numbers, values = np.empty(rows, np.int64), np.empty(rows)
    count, last = 0, np.nan
    for row in range(stop - rows, stop):
        reading = channel.recent[row % RECENT_ROWS]
        if not np.isnan(reading):
            numbers[count] = row
            values[count] = reading
            if channel.is_counter:
                values[count] = reading - last if reading >= last else 0.0
            count, last = count + 1, reading
    return numbers[:count], values[:count]


@njit(error_model="numpy")
def _replay(
    series: np.record,
    channel: np.record,
    profiles: np.ndarray,
    rows: Ints,
    values: Floats,
    level: float,
    margin: float,
) -> None:
    """Learn the level, spread and tails afresh from recent rows. Wild ones are left out."""
    low, high = _quantile(values, TOLERATED_SHARE), _quantile(values, 1 - TOLERATED_SHARE)
    middle = _quantile(values, 0.5)
    channel.resolution = max(
        1e-6 * (high - low),
        (1e-12 if high > low else CONSTANT_SHARE) * abs(middle),
        channel.resolution,
        1e-150,
    )
    tolerated_up, tolerated_down = channel.tolerated[UP], channel.tolerated[DOWN]
    tolerates, channel.tolerates = channel.tolerates, True
    channel.tolerated[DOWN] = low - TOLERATED_WIDTHS * (high - low)
    channel.tolerated[UP] = high + TOLERATED_WIDTHS * (high - low)
    channel.levels[:] = channel.previous = level
    if not channel.started:
        channel.unit = (high - low) or abs(middle) or 1.0
        channel.learned, channel.centre = 1.0, middle
        channel.limits[:] = channel.tolerated[UP] - channel.tolerated[DOWN] + channel.resolution
    channel.unlearned = channel.slope = channel.event_steps = 0.0
    channel.event_rows = channel.closed_at = channel.repeats = channel.changes = 0
    channel.statistics[:] = 0.0
    channel.last_time, channel.last_reading = series.times[rows[0] % RECENT_ROWS], np.nan
    for row in rows:
        _take(series, channel, profiles, row, margin)
    channel.tolerated[UP], channel.tolerated[DOWN] = tolerated_up, tolerated_down
    channel.tolerates = tolerates


@compiled(error_model="numpy")
def start(
    all_series: Records,
    all_channels: Records,
    all_profiles: Records,
    settings: Records,
    number: int,
    column: int,
) -> None:
    """Learn a blank channel from its recent rows."""
    series, channel = all_series[number], all_channels[number, column]
    profiles, margin = all_profiles[number, column], settings[0].margin
    channel.last_slot = series.slot
    rows, values = _latest(series, channel, min(series.rows, RECENT_ROWS), series.rows)
    choose_seasons(channel, series.step, series.clocked)
    per_day = DAY / series.step if series.clocked else 512.0
    channel.level_rows = min(max(LEVEL_DAYS * per_day, FEWEST_LEVEL_ROWS), MOST_LEVEL_ROWS)
    channel.first_time = series.times[rows[0] % RECENT_ROWS]
    channel.first_level = _quantile(values[:STEP_ROWS], 0.5)
    channel.readings_before = channel.readings
    _replay(series, channel, profiles, rows, values, channel.first_level, margin)
    channel.started = True


@njit(error_model="numpy")
def _accept(series: np.record, channel: np.record, profiles: np.ndarray, margin: float) -> None:
    """Make the open event the new normal: its level, its share of the seasons, and its noise."""
    count = min(channel.event_rows * 3 // 4, RECENT_ROWS - 1)
    rows, values = _latest(series, channel, max(count, 1), series.rows)
    if not len(rows):
        return
    channel.bin_sums[:] = 0.0
    seasons = np.empty(len(rows))
    for each in range(len(rows)):
        time = series.times[rows[each] % RECENT_ROWS]
        seasons[each] = seasonal_part(channel, profiles, time, 1.25 * channel.errors[1])
    centred = seasons - seasons.mean()
    prior = len(rows) * channel.errors[SLOW] ** 2 + 1e-300
    scale = ((centred * values).sum() + prior) / ((centred * centred).sum() + prior)
    scale = min(max(scale, 0.1), 10.0)
    for place in range(len(profiles)):
        profiles[place].mean *= scale
        profiles[place].streak = 0
    level = _quantile(values - scale * seasons, 0.5)
    channel.first_level += level - channel.levels[SLOW]
    _replay(series, channel, profiles, rows, values, level, margin)
    renew_limits(channel, margin)
    channel.readings_before = channel.readings
