"""The loop over rows. Each sum is sequential, so no result depends on where a chunk ends."""

import numpy as np
from numpy.typing import NDArray

from oddspan.core.durations import DAY
from oddspan.core.jit import compiled, helper, inlined
from oddspan.core.types import Bools, Floats, Ints
from oddspan.detectors.auto.survey import LARGEST_READING
from oddspan.detectors.live.memory import (
    CENTRE,
    DOUBTED,
    DOWN,
    FEWEST_ROWS,
    FOUND,
    NORMAL,
    RECENT_ROWS,
    RELATION,
    UNJUDGED,
    UP,
)
from oddspan.detectors.live.records import Record, Records
from oddspan.detectors.live.rowwise.expectation import expect, set_seasons
from oddspan.detectors.live.rowwise.lookup import calendar_part
from oddspan.detectors.live.rowwise.returns import weigh_return
from oddspan.detectors.live.rowwise.timekeeping import enter_time
from oddspan.detectors.live.rowwise.verdict import judge
from oddspan.prepare.feed import LONGEST_GAP

WARM_DAYS = 2.0
FEWEST_WARM_ROWS = 32.0
MOST_WARM_ROWS = 256.0
"""By default a channel warms up for two days, within these rows."""

YOUNG_PATIENCE = 2.0
FEWEST_PATIENT_ROWS = 32.0
"""By default no event lasts over twice as long as all before it, but each may last these rows."""


@compiled(error_model="numpy", _nrt=False)
def advance(
    all_series: Records,
    all_channels: Records,
    all_pairs: Records,
    all_settings: Records,
    numbers: Ints,
    advances: Ints,
    seconds: Floats,
    values: Floats,
    scores: Floats,
    tests: NDArray[np.int8],
    bands: Floats,
    accepted: Bools,
    first: int,
    stamp: Records,
) -> tuple[int, bool]:
    """Take rows from ``first``. Returns the next, and whether the last's series needs upkeep."""
    width, settings = values.shape[1], all_settings[0]
    for row in range(first, len(values)):
        number = numbers[row]
        series, channels = all_series[number], all_channels[number]
        series.slot += min(advances[row], LONGEST_GAP)
        is_read, needs_upkeep = False, False
        for column in range(width):
            is_read |= not np.isnan(values[row, column])
        if advances[row] and is_read:
            enter_time(series, channels, seconds[row])
            place = (series.rows - 1) & (RECENT_ROWS - 1)
            for column in range(len(channels)):
                channel = channels[column]
                if column < width:
                    reading = values[row, column]
                else:
                    reading = _distance(series, channels, all_pairs[number])
                channel.marks[place] = DOUBTED if channel.started else UNJUDGED
                if not np.isnan(reading):
                    reading = min(max(reading, -LARGEST_READING), LARGEST_READING)
                    guide = values[row, channel.leader] if channel.leader >= 0 else reading
                    _follow(series, channel, settings, reading, guide, place)
                    accepted[row] |= channel.is_accepted
                    needs_upkeep |= channel.needs_upkeep
                channel.recent[place] = reading
        for column in range(len(channels)):
            channel = channels[column]
            score = _score(series, channel)
            if column < width:
                scores[row, column], tests[row, column] = score, channel.test
                for part in range(3):
                    bands[part, row, column] = channel.band[part]
            elif score > scores[row, series.blamed]:
                blamed = series.blamed
                scores[row, blamed], tests[row, blamed] = score, RELATION
                if channel.ratio >= 1 and not channels[blamed].is_counter:
                    middle, reach = series.prediction[0], series.prediction[1] * channel.band[2]
                    bands[0, row, blamed] = middle
                    bands[1, row, blamed], bands[2, row, blamed] = middle - reach, middle + reach
        if needs_upkeep:
            return row + 1, True
    return len(values), False


@inlined
def _follow(
    series: Record, channel: Record, settings: Record, reading: float, guide: float, place: int
) -> None:
    """Take the newest reading, which has this place among the recent ones."""
    time, last, slots = series.time, channel.last_reading, series.rows - channel.last_row
    steps = np.rint((time - channel.last_time) / series.step)
    if abs(steps) > LONGEST_GAP or slots >= LONGEST_GAP or not channel.readings:
        last, steps = np.nan, LONGEST_GAP
        if channel.bins[FOUND] and slots >= LONGEST_GAP:
            period, channel.is_lost = channel.bins[FOUND] / channel.paces[FOUND], True
            channel.unphased_rows, channel.first_row = max(period, FEWEST_ROWS), series.rows - 1
    steps = max(steps, 1.0)
    channel.readings, channel.last_row = channel.readings + 1, series.rows
    channel.last_time, channel.last_reading, channel.value = time, reading, reading
    if reading == last:
        channel.repeats += 1
    else:
        channel.most_repeats, channel.repeats = max(channel.most_repeats, channel.repeats), 0
        channel.changes += 1
    if channel.is_counter:
        is_reset = reading < min(last, last / 2 + steps * channel.levels[CENTRE])
        channel.value = np.nan if is_reset else (reading - last) / steps
        guide = guide if channel.leader >= 0 else channel.value
    is_known = not np.isnan(channel.value)
    if is_known:
        channel.cell_sum, channel.cell_rows = (
            channel.cell_sum + channel.value,
            channel.cell_rows + 1,
        )
    if not (channel.started and is_known):
        channel.band[0] = channel.band[1] = channel.band[2] = reading
        channel.ratio = 1.0 if channel.event_rows and not channel.excused_steps else 0.0
        if not (channel.started or channel.is_distance):
            channel.needs_upkeep = channel.readings >= _warm_up(series, settings)
        return

    if channel.unphased_rows:
        _judge_by_range(channel)
    else:
        part = expect(channel, calendar_part(channel, time), guide, time, steps, slots)
        if channel.resumes or channel.former_until:
            weigh_return(channel, part, series.rows)
            set_seasons(channel, part, time)
        judge(series, channel, steps, settings.margin)
    if channel.is_counter:
        for edge in range(3):
            channel.band[edge] = last + steps * channel.band[edge]
    if channel.event_rows:
        channel.is_accepted = _has_lasted(series, channel, settings)
        channel.needs_upkeep = channel.is_accepted or channel.needs_phase
    else:
        channel.normal_readings, channel.marks[place] = channel.readings, NORMAL
        channel.needs_upkeep = series.rows >= channel.due_row or channel.needs_phase


@helper
def _judge_by_range(channel: Record) -> None:
    """After a break, the whole range is the band until a cycle shows where the channel stands."""
    centre, value = channel.levels[CENTRE], channel.value
    up, down = channel.limits[UP, CENTRE], channel.limits[DOWN, CENTRE]
    channel.band[0], channel.band[1], channel.band[2] = centre, centre - down, centre + up
    channel.ratio, channel.test = max((value - centre) / up, (centre - value) / down), CENTRE
    channel.unphased_rows -= 1
    channel.needs_phase, channel.unlearned = not channel.unphased_rows, LONGEST_GAP


@inlined
def _warm_up(series: Record, settings: Record) -> float:
    if not np.isnan(settings.warm_up):
        return max(settings.warm_up, FEWEST_ROWS)
    rows = WARM_DAYS * DAY / series.step if series.clocked else MOST_WARM_ROWS
    return min(max(rows, FEWEST_WARM_ROWS), MOST_WARM_ROWS)


@inlined
def _has_lasted(series: Record, channel: Record, settings: Record) -> bool:
    """Whether the open event is to be the new normal."""
    patience = settings.accept_rows
    if series.clocked and not np.isnan(settings.accept_seconds):
        patience = settings.accept_seconds / series.step
    if not settings.is_stated:
        patience = max(min(patience, YOUNG_PATIENCE * channel.normal_readings), FEWEST_PATIENT_ROWS)
    has_rows = channel.event_rows >= min(patience, FEWEST_ROWS)
    return channel.event_steps >= patience and has_rows and not channel.excused_steps


@helper
def _distance(series: Record, channels: Records, pairs: Records) -> float:
    """The largest residual of a channel given the others. NaN unless each is normal on its own."""
    largest = np.nan
    for column in range(len(pairs)):
        if channels[column].event_rows or channels[column].unphased_rows:
            return np.nan
    for column in range(len(pairs)):
        own = pairs[column, column].weight
        if own:
            residual = 0.0
            for other in range(len(pairs)):
                channel, weight = channels[other], pairs[column, other].weight
                if weight:
                    if channel.last_row != series.rows or np.isnan(channel.value):
                        return np.nan
                    residual += weight * (channel.value - channel.anchor)
            if not abs(residual) <= largest:
                largest, series.blamed = abs(residual), column
                series.prediction[0] = channels[column].last_reading - residual / own
                series.prediction[1] = 1 / own
    return largest


@inlined
def _score(series: Record, channel: Record) -> float:
    ratio, absent = channel.ratio, series.rows - channel.last_row + series.slot - series.read_slot
    if absent:
        is_held = channel.event_rows and not channel.excused_steps and absent <= LONGEST_GAP
        ratio = 1.0 if is_held else 0.0
    # A change in a constant channel is infinitely far out, and a score must stay readable.
    return 1 + np.log(min(ratio, 1e200)) if ratio > 1 else ratio
