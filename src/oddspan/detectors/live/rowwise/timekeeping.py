"""A series' clock, and the rings of rows and cells that move on with it."""

import numpy as np

from oddspan.core.jit import helper, inlined
from oddspan.detectors.live.memory import CELL_SECONDS, CELLS, FEWEST_ROWS, NORMAL, RECENT_ROWS
from oddspan.detectors.live.records import Record, Records
from oddspan.prepare.feed import LONGEST_GAP

_LONGEST_CELLED_STEP = 1.1 * CELL_SECONDS
_LARGEST_CELL = float(np.finfo(np.float32).max)


@inlined
def enter_time(series: Record, channels: Records, seconds: float) -> None:
    """Add a row to the recent ones, after an empty one for each slot that it skips."""
    slots, time = min(series.slot - series.read_slot, LONGEST_GAP), seconds
    if not series.rows:
        series.clocked, series.step, slots = not np.isnan(seconds), 1.0, 1
    elif not (series.clocked or np.isnan(seconds)):
        _take_up_clock(series, channels, seconds)
    has_time = series.clocked and not np.isnan(seconds)
    if series.is_broken:
        steps = np.rint((time - series.time) / series.step) if has_time else 0.0
        slots, series.is_broken = int(steps) if 0 < steps < LONGEST_GAP else LONGEST_GAP, False
    if not has_time:
        time = series.time + series.step * slots
    interval = (time - series.time) / slots
    for slot in range(slots):
        place = series.rows & (RECENT_ROWS - 1)
        series.intervals[place], series.rows = interval, series.rows + 1
        if slot + 1 < slots:
            for column in range(len(channels)):
                channels[column].recent[place], channels[column].marks[place] = np.nan, NORMAL
    series.time, series.read_slot = time, series.slot
    if series.clocked and 1 < series.rows <= FEWEST_ROWS:
        _measure_step(series)
    if series.clocked and series.step <= _LONGEST_CELLED_STEP:
        # The small excess keeps a time on a cell's edge from rounding into the one before.
        cell = int(np.floor(time * (1 / CELL_SECONDS) + 1e-6))
        if cell != series.cell:
            _enter_cell(series, channels, cell)


@helper
def _enter_cell(series: Record, channels: Records, cell: int) -> None:
    """Close the cell that time has left, and empty those that it skips."""
    passed = cell - series.cell
    is_near = abs(passed) < CELLS
    series.cell_count = min(max(series.cell_count + passed, 0), CELLS) if is_near else 0
    for column in range(len(channels)):
        channel = channels[column]
        mean = channel.cell_sum / channel.cell_rows
        channel.cells[series.cell % CELLS] = np.sign(mean) * min(abs(mean), _LARGEST_CELL)
        channel.cell_sum, channel.cell_rows = 0.0, 0
        for skipped in range(1, passed if is_near else 0):
            channel.cells[(series.cell + skipped) % CELLS] = np.nan
    series.cell = cell


@helper
def _measure_step(series: Record) -> None:
    """The median of the first intervals."""
    intervals, rows = series.intervals, series.rows
    for row in range(1, rows):
        shorter = equal = 0
        for other in range(1, rows):
            shorter += intervals[other] < intervals[row]
            equal += intervals[other] == intervals[row]
        if shorter <= (rows - 2) // 2 < shorter + equal:
            series.step = max(abs(intervals[row]), 1e-9)


@helper
def _take_up_clock(series: Record, channels: Records, seconds: float) -> None:
    """A series that learned without times starts on the calendar once it knows its step."""
    interval = seconds - series.dated_at
    if series.dated_rows and interval > 0:
        series.dated_step = min(series.dated_step, interval) if series.dated_step else interval
    series.dated_rows, series.dated_at = series.dated_rows + 1, seconds
    if series.dated_rows < FEWEST_ROWS or not series.dated_step:
        return
    step = series.dated_step
    origin = seconds - step * (series.time + series.slot - series.read_slot)
    for place in range(RECENT_ROWS):
        series.intervals[place] *= step
    series.clocked, series.step, series.time = True, step, origin + step * series.time
    for column in range(len(channels)):
        channels[column].last_time = origin + step * channels[column].last_time
