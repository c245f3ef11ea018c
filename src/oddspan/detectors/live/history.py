"""A channel's recent readings: taking the newest, and learning afresh from those before it."""

import numpy as np
from numba import njit

from oddspan.core.durations import DAY, WEEK
from oddspan.core.types import Floats, Ints
from oddspan.detectors.live.expectation import forget_former, noise_of
from oddspan.detectors.live.memory import CENTRE, DOWN, FOUND, LONG, RECENT_ROWS, SLOW, UP
from oddspan.detectors.live.records import Record, Records
from oddspan.detectors.live.seasons import (
    choose_seasons,
    place_in,
    seasonal_part,
)
from oddspan.detectors.live.tails import renew_limits, set_range
from oddspan.detectors.live.verdict import take_value
from oddspan.prepare.feed import LONGEST_GAP

FEWEST_LEVEL_ROWS = 128.0
MOST_LEVEL_ROWS = 2048.0
"""The slow level averages a day within these bounds, and the most rows with no clock."""

TOLERATED_SHARE = 0.1
TOLERATED_WIDTHS = 3.0
"""Rows taken to be normal are learned unless they lie this far outside their middle 80%."""

CONSTANT_SHARE = 0.005
"""A constant channel has no noise to judge by, and may move by this share of its value."""

FORMER_SPANS = 8.0
"""What an accepted change replaced is remembered for this many times as long as it took."""

FEWEST_ROWS = 16


@njit
def quantile(values: Floats, share: float) -> float:
    """The value at a share of the sorted values."""
    return np.sort(values)[round(share * (len(values) - 1))]


@njit
def tolerated_range(low: float, high: float) -> tuple[float, float]:
    """The highest and lowest value to learn from, given the quantiles at ``TOLERATED_SHARE``."""
    return high + TOLERATED_WIDTHS * (high - low), low - TOLERATED_WIDTHS * (high - low)


@njit(error_model="numpy")
def take_row(series: Record, channel: Record, profiles: Records, row: int, margin: float) -> None:
    """Judge one of the recent readings: of a counter, its rise over a step."""
    time, reading = series.times[row % RECENT_ROWS], channel.recent[row % RECENT_ROWS]
    elapsed, last = np.rint((time - channel.last_time) / series.step), channel.last_reading
    if abs(elapsed) > LONGEST_GAP:
        last, elapsed = np.nan, LONGEST_GAP
        if channel.bins[FOUND] and channel.centred:
            channel.unphased_rows = max(channel.bins[FOUND], FEWEST_ROWS)
    elapsed, channel.last_time, channel.last_reading = max(elapsed, 1.0), time, reading
    _count_repeats(channel, reading, last)
    value = reading
    if channel.is_counter:
        channel.lowest = min(channel.lowest, reading)
        if np.isnan(last) or (reading < last and reading <= (last + channel.lowest) / 2):
            channel.band[:] = reading
            channel.ratio = 1.0 if channel.event_rows else 0.0
            return
        value = (reading - last) / elapsed
        channel.falls += value < 0
    if channel.unphased_rows:
        _find_phase(series, channel, profiles, row, value)
    else:
        take_value(channel, profiles, value, time, elapsed, margin)
    if channel.is_counter:
        for part in range(3):
            channel.band[part] = last + elapsed * channel.band[part]


@njit(error_model="numpy")
def start(series: Record, channel: Record, profiles: Records, margin: float) -> None:
    """Learn a blank channel from its recent rows."""
    rows, values = _latest(series, channel, min(series.rows, RECENT_ROWS), series.rows)
    choose_seasons(channel, series.step, series.clocked and not channel.is_distance)
    channel.level_rows = MOST_LEVEL_ROWS
    if series.clocked:
        channel.level_rows = min(max(DAY / series.step, FEWEST_LEVEL_ROWS), MOST_LEVEL_ROWS)
    channel.amplitude, channel.spread = 1.0, 1.0
    channel.first_time = series.times[rows[0] % RECENT_ROWS]
    channel.first_level = quantile(values[:FEWEST_ROWS], 0.5)
    _replay(series, channel, profiles, rows, values, channel.first_level, margin)
    channel.started, channel.last_slot = True, series.slot


@njit(error_model="numpy")
def accept(series: Record, channel: Record, profiles: Records, margin: float) -> None:
    """Make the open event the new normal: its level, its share of the seasons, and its noise."""
    count = min(int(channel.event_steps * 3 / 4) + 1, RECENT_ROWS, series.rows)
    rows, values = _latest(series, channel, count, series.rows)
    forget_former(channel, profiles)
    seasons = np.empty(len(rows))
    for each in range(len(rows)):
        time = series.times[rows[each] % RECENT_ROWS]
        seasons[each] = seasonal_part(channel, profiles, time, noise_of(channel))
    up, down = tolerated_range(
        quantile(values, TOLERATED_SHARE), quantile(values, 1 - TOLERATED_SHARE)
    )
    middle, products = seasons.mean(), len(rows) * channel.errors[SLOW] ** 2 + 1e-300
    squares = products
    for each in range(len(rows)):
        products += (seasons[each] - middle) * min(max(values[each], down), up)
        squares += (seasons[each] - middle) ** 2
    amplitude, former = min(max(products / squares, 0.0), 10.0), channel.levels[SLOW]
    level = quantile(values - amplitude * seasons, 0.5)
    channel.first_level += level - former
    channel.former_centre, channel.former_resolution = channel.levels[CENTRE], channel.resolution
    channel.levels[CENTRE] += level - former
    channel.former_level, channel.former_amplitude, channel.amplitude = former, 1.0, amplitude
    kept = FORMER_SPANS * channel.event_steps
    if channel.periods[LONG] == WEEK:
        # A change that came round again would pass for a weekly one.
        kept = min(kept, max(WEEK / series.step - channel.event_steps - 1, 1))
    channel.former_until = channel.readings + kept
    set_range(channel, max(abs(level - former), channel.records[CENTRE, :, 1].min()))
    channel.accepted_at, channel.is_replaying = channel.learned, True
    _replay(series, channel, profiles, rows, values, level, margin)
    channel.is_replaying = False


@njit
def _count_repeats(channel: Record, reading: float, last: float) -> None:
    if reading == last:
        channel.repeats += 1
        return
    channel.most_repeats, channel.repeats = max(channel.most_repeats, channel.repeats), 0
    channel.changes += 1
    if not np.isnan(last):
        step = 1.0 if reading % 1 == 0 and last % 1 == 0 else abs(reading - last)
        if not channel.is_counter or step == 1:
            channel.least_step = min(channel.least_step, step) if channel.least_step else step


@njit(error_model="numpy")
def _find_phase(series: Record, channel: Record, profiles: Records, row: int, value: float) -> None:
    """After a break, judge by the channel's whole range until a cycle shows where it stands."""
    bins, period, centre = channel.bins[FOUND], channel.periods[FOUND], channel.levels[CENTRE]
    up, down = channel.limits[CENTRE, UP], channel.limits[CENTRE, DOWN]
    channel.band[:] = centre, centre - down, centre + up
    channel.ratio, channel.test = max((value - centre) / up, (centre - value) / down), CENTRE
    channel.unphased_rows -= 1
    if channel.unphased_rows:
        return
    rows, values = _latest(series, channel, min(max(bins, FEWEST_ROWS), row + 1), row + 1)
    least = np.inf
    for shift in range(2 * bins):
        misfit, phase = 0.0, shift * period / (2 * bins)
        for each in range(len(rows)):
            place = place_in(
                period, bins, series.times[rows[each] % RECENT_ROWS] + channel.jitter + phase
            )
            misfit += min(
                abs(values[each] - channel.levels[SLOW] - profiles[place].mean), up + down
            )
        if misfit < least:
            least, channel.phase = misfit, phase
    channel.unlearned = LONGEST_GAP


@njit
def _latest(series: Record, channel: Record, rows: int, stop: int) -> tuple[Ints, Floats]:
    """The rows with a reading among so many before ``stop``, and the value modelled of each."""
    numbers, values = np.empty(rows, np.int64), np.empty(rows)
    count, last = 0, np.nan
    for row in range(stop - rows, stop):
        reading = channel.recent[row % RECENT_ROWS]
        if not np.isnan(reading):
            numbers[count], values[count] = row, reading
            if channel.is_counter:
                values[count] = reading - last if reading >= last else 0.0
            count, last = count + 1, reading
    return numbers[:count], values[:count]


@njit(error_model="numpy")
def _replay(
    series: Record,
    channel: Record,
    profiles: Records,
    rows: Ints,
    values: Floats,
    level: float,
    margin: float,
) -> None:
    """Learn from recent rows at a given level, as normal ones. Wild ones are left out."""
    low, high = quantile(values, TOLERATED_SHARE), quantile(values, 1 - TOLERATED_SHARE)
    middle = quantile(values, 0.5)
    rounding = max(1e-6 * (high - low), 1e-12 * abs(middle), 1e-150)
    constant = CONSTANT_SHARE * abs(middle) if high == low else 0.0
    channel.resolution = max(rounding, constant if not channel.started else channel.resolution)
    before = channel.tolerates, channel.tolerated[UP], channel.tolerated[DOWN]
    channel.tolerates = True
    channel.tolerated[UP], channel.tolerated[DOWN] = tolerated_range(low, high)
    if not channel.started:
        channel.levels[CENTRE], channel.learned = middle, 1.0
        channel.unit = (high - low) or abs(middle) or 1.0
        channel.limits[:] = channel.tolerated[UP] - channel.tolerated[DOWN] + channel.resolution
    channel.levels[:CENTRE] = channel.previous = level
    channel.unlearned = channel.slope = channel.event_steps = 0.0
    channel.event_rows = channel.closed_at = channel.repeats = channel.changes = 0
    channel.statistics[:] = 0.0
    channel.last_time, channel.last_reading = series.times[rows[0] % RECENT_ROWS], np.nan
    for row in rows:
        take_row(series, channel, profiles, row, margin)
    renew_limits(channel, margin)
    channel.tolerates, channel.tolerated[UP], channel.tolerated[DOWN] = before
    channel.normal_readings, channel.closed_at = channel.readings, 0
