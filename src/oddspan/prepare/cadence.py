"""The step between times, and the jumps of local time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from oddspan.core.errors import InputError
from oddspan.core.ticks import is_timed, ticks_per_second
from oddspan.core.types import Bools, Floats, Ints

HOUR = 3600 * 10**9
DAY = 24 * HOUR
_FIRST_SUNDAY = 3 * DAY
_CLOCK_CHANGE_MONTHS = (3, 4, 9, 10, 11)


def step_in_ticks(step: str | float, times: pd.Index) -> float:
    """A user's step: a duration such as ``10min``, or a number in the times' own unit.

    Beside datetimes a number counts seconds; a duration takes numbers of no known unit as seconds.
    """
    try:
        length = float(step) * (1e9 if is_timed(times) else 1)
    except ValueError:
        try:
            length = pd.Timedelta(step).total_seconds() * (ticks_per_second(times) or 1)
        except ValueError:
            length = np.nan
    if not 0 < length < np.inf:
        raise InputError(f"The step {step!r} is not a positive number or a duration such as 10min.")
    return length


@dataclass(frozen=True)
class Cadence:
    """How rows are spaced: their step, and the longest interval that is still one step."""

    step: float
    longest: float

    @classmethod
    def of(cls, intervals: Ints | Floats) -> "Cadence":
        """Measure the positive intervals between consecutive times."""
        if len(intervals) == 0:
            return cls(1.0, 1.5)
        ranks = [(len(intervals) - 1) // 20, (len(intervals) - 1) // 2]
        short, typical = np.partition(intervals, ranks)[ranks]
        # Jitter lengthens intervals as much as it shortens them, while gaps only lengthen.
        longest = typical + max(0.5 * typical, 2.5 * (typical - short))
        return cls(float(np.mean(intervals[intervals <= longest])), float(longest))

    def steps(self, intervals: Ints | Floats, most: int) -> Ints:
        """How many steps each interval spans, up to ``most``: 0 for a repeated time."""
        across_gap = np.rint(np.minimum(intervals / self.step, most))
        return np.where(intervals > self.longest, across_gap, intervals > 0).astype(np.int64)


def may_change_clocks(local_ticks: Ints | Floats) -> Bools:
    """Which local times are early on a Sunday in spring or autumn."""
    early: Bools = (local_ticks - _FIRST_SUNDAY) % (7 * DAY) < 5 * HOUR
    if early.any():
        months = (local_ticks[early] // DAY).astype(np.int64).astype("M8[D]").astype("M8[M]")
        early[early] = np.isin(months.astype(np.int64) % 12 + 1, _CLOCK_CHANGE_MONTHS)
    return early


def undo_clock_changes(times: pd.Index, ticks: Ints | Floats) -> tuple[Ints | Floats, int]:
    """Ticks without the daylight-saving jumps of local time, and how many jumps there were.

    A jump is a step that is off by one hour, at a time when clocks may change.
    """
    if not isinstance(times, pd.DatetimeIndex) or times.tz is not None or len(times) < 3:
        return ticks, 0
    intervals = np.diff(ticks)
    step = np.median(intervals)
    if not 0 < step <= 1.1 * HOUR or np.mean(intervals < 0) > 0.05:
        return ticks, 0
    jumps = np.flatnonzero(np.abs(np.abs(intervals - step) - HOUR) < step / 2)
    if not len(jumps):
        return ticks, 0
    after = ticks[jumps + 1]
    jumps = jumps[may_change_clocks(after) & ((after + step / 2) % HOUR < 1.5 * step)]
    # Rows that are merely out of order jump away and back again within the night.
    nights = ticks[jumps] // DAY
    jumps = jumps[np.sum(nights[:, None] == nights, axis=1) == 1]
    shifts = np.zeros(len(ticks), dtype=np.int64)
    shifts[jumps + 1] = np.where(intervals[jumps] > step, -HOUR, HOUR)
    return ticks + np.cumsum(shifts), len(jumps)
