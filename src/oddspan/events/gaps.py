"""Gaps in a series that is otherwise complete: absent rows, or empty cells in some channels."""

from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np
import pandas as pd

from oddspan.core.durations import DAY, HOUR, MONTH, WEEK
from oddspan.core.series import Series
from oddspan.core.ticks import ticks_of, ticks_per_second
from oddspan.core.types import Bools, Floats, Ints
from oddspan.prepare.calendar import wall_seconds
from oddspan.prepare.grid import Grid, in_order

FEWEST_STEPS, FEWEST_SLOW_STEPS = 6, 3
"""A few readings are lost everywhere. Where a step is an hour or more, fewer make a gap."""

TIMES_ROUTINE = 3
"""An unusual gap is more than this many times as long as the series' routine ones."""

FEW_GAPS, STEPS_PER_GAP = 5, 1000
"""A length is routine once more gaps reach it than this, and than one in so many steps."""

MOST_MISSING = 0.1
"""A series that lacks more than this share besides its unusual gaps is not complete."""

STRAY_ROWS = 10
"""Fewer rows than this, far from the rest, have wrong times. No gap leads to them."""


class Gap(NamedTuple):
    """The ticks of the first and last missing step, and how many times its limit it lasts."""

    start: float
    end: float
    steps: int
    score: float
    columns: tuple[int, ...]


class _Gaps(NamedTuple):
    """The gaps of the channels that lack the same rows. Each lies between two of the rows."""

    columns: tuple[int, ...]
    before: Ints
    after: Ints
    """The number of rows, for a gap that runs to the end."""
    steps: Ints
    limits: Floats
    closes: bool
    """Whether the channels have closed hours."""


class GapFinder:
    """Finds the gaps of one series. Rows count in time order, one for each slot that has any."""

    def __init__(self, series: Series, grid: Grid) -> None:
        self._channels = len(series.channels)
        self._found: list[_Gaps] = []
        intervals = np.diff(in_order(ticks_of(series.times), grid.order))
        if grid.size < 2 or (
            intervals.max() < 1.5 * intervals.min() and not np.isnan(series.values.min())
        ):
            return
        firsts = np.flatnonzero(np.diff(grid.slots, prepend=-1))
        self._times, self._slots = series.times[grid.order[firsts]], grid.slots[firsts]
        self._ticks, self._seconds = ticks_of(self._times), wall_seconds(self._times)
        self._step = np.sort(np.diff(self._ticks))[(len(firsts) - 2) // 2].item()
        self._step_seconds = self._step / (ticks_per_second(self._times) or np.inf)
        self._segments = grid.segments[:, 1].searchsorted(self._slots, side="right")
        if self._step <= 0:
            return
        present = np.logical_or.reduceat(~np.isnan(series.values)[grid.order], firsts)
        alike: dict[bytes, list[int]] = {}
        for column, packed in enumerate(np.packbits(present.T, axis=1)):
            alike.setdefault(packed.tobytes(), []).append(column)
        self._found = [self._gaps(present[:, some[0]], tuple(some)) for some in alike.values()]

    def routine_steps(self) -> Floats:
        """Each channel's longest gap that is not unusual. A model learns it from training data."""
        longest = np.zeros(self._channels)
        for gaps in self._found:
            longest[list(gaps.columns)] = gaps.steps[gaps.steps < gaps.limits].max(initial=0)
        return longest

    def unusual(self, learned: Floats | None = None) -> list[Gap]:
        """The unusual gaps in time order, joined where they overlap."""
        joined: list[Gap] = []
        for gap in sorted(self._each_unusual(learned)):
            if joined and gap.start <= (last := joined[-1]).end:
                columns = tuple(sorted({*last.columns, *gap.columns}))
                end, score = max(last.end, gap.end), max(last.score, gap.score)
                steps = round((end - last.start) / self._step) + 1
                joined[-1] = Gap(last.start, end, steps, score, columns)
            else:
                joined.append(gap)
        return joined

    def _each_unusual(self, learned: Floats | None) -> Iterator[Gap]:
        for gaps in self._found:
            for place in np.flatnonzero(gaps.steps >= gaps.limits):
                steps, columns = int(gaps.steps[place]), gaps.columns
                if learned is not None and not gaps.closes:
                    # The data may be too short to show the nights that the training data shows.
                    columns = tuple(one for one in columns if steps > 1.5 * learned[one])
                if columns:
                    start = self._beside(gaps.before[place], 1)
                    end = max(self._beside(gaps.after[place], -1), start)
                    yield Gap(start, end, steps, steps / gaps.limits[place], columns)

    def _gaps(self, present: Bools, columns: tuple[int, ...]) -> _Gaps:
        """A channel that starts late has no gap before its first reading."""
        before = np.flatnonzero(present)
        after = np.append(before[1:], len(present))[: len(before)]
        ticks = np.append(self._ticks, self._ticks[-1] + self._step)
        steps = np.rint((ticks[after] - ticks[before]) / self._step).astype(np.int64) - 1
        # The grid leaves out closed hours and clock changes, but also the gaps between segments.
        empty = np.append(self._slots, self._slots[-1] + 1)[after] - self._slots[before] - 1
        crosses = self._segments[np.minimum(after, len(present) - 1)] > self._segments[before]
        empty = np.where(crosses, steps, empty)
        rows, found = len(before), (steps > 0) | (empty > 0)
        strays = np.minimum(after, len(present) - after) < min(STRAY_ROWS, len(present) // 100)
        found &= ~(crosses & strays & (steps > len(present)))
        before, after, steps, empty = before[found], after[found], steps[found], empty[found]

        closed = self._closed(before, after, steps)
        lengths = np.sort(empty[~closed])[::-1]
        few = max(FEW_GAPS, rows // STEPS_PER_GAP)
        fewest = FEWEST_SLOW_STEPS if self._step_seconds >= HOUR else FEWEST_STEPS
        limit = max(fewest, TIMES_ROUTINE * lengths[few] + 1 if len(lengths) > few else 0)
        complete = lengths[lengths < limit].sum() <= MOST_MISSING * rows and rows > len(lengths) * 4
        limits = np.where(complete & ~closed & (empty >= limit), float(limit), np.inf)
        return _Gaps(columns, before, after, np.maximum(steps, empty), limits, bool(closed.any()))

    def _closed(self, before: Ints, after: Ints, steps: Ints) -> Bools:
        """Gaps that come back most days or weeks, weekends, and the holidays that join them."""
        closed = np.zeros(len(steps), dtype=bool)
        if self._seconds is None or not len(steps):
            return closed
        step = self._step_seconds
        seconds = np.append(self._seconds, self._seconds[-1] + step)
        for cycle in (cycle for cycle in (DAY, WEEK) if cycle > 1.5 * step > 0):
            length = round(cycle / step)
            phases = np.rint((seconds[[before, after]] - seconds[0]) / step).astype(int) % length
            pairs, which, counts = np.unique(
                phases, axis=1, return_inverse=True, return_counts=True
            )
            recurs = counts >= max(2, (seconds[-1] - seconds[0]) / cycle / 3)
            if recurs.any():
                joins = np.isin(phases[0], pairs[0, recurs]) | np.isin(phases[1], pairs[1, recurs])
                longest = steps[recurs[which.ravel()]].max()
                closed |= joins & (steps <= max(TIMES_ROUTINE * longest, 4 * DAY / step))
        # One weekend cannot recur. Weeks count from Saturday 3 January 1970.
        weekdays_only = ((self._seconds - 2 * DAY) % WEEK >= 2 * DAY).all()
        until_weekend = -(seconds[before] - 2 * DAY) % WEEK
        weekend = (until_weekend <= DAY) & (steps * step >= 2 * DAY - step)
        return closed | (weekdays_only & weekend & (steps * step < 4 * DAY))

    def _beside(self, row: int, side: int) -> float:
        """The tick one step after or before a row: that of an empty row, if one is there."""
        ticks = self._ticks
        if row == len(ticks) or abs(ticks[row + side] - ticks[row]) < 1.5 * self._step:
            tick = ticks[row + side]
        elif isinstance(self._times, pd.DatetimeIndex) and self._step_seconds > 27 * DAY:
            time, count = self._times[row : row + 1], side * round(self._step_seconds / MONTH)
            at_end = self._times[:3].is_month_end.all()
            offset = pd.offsets.MonthEnd(count) if at_end else pd.DateOffset(months=count)
            tick = ticks_of(time + offset)[0]
        else:
            tick = ticks[row] + side * self._step
        return cast(float, tick.item())
