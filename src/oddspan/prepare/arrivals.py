"""The compiled loop of a `Feed`: what each arriving row's time means for its series.

A row that is not later than the one before it is one of four things. It was sent again, if its
fingerprint is remembered. It follows a daylight-saving change. It shows that the clock was wrong
or has been set back. Otherwise it is late.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddspan.core.jit import compiled
from oddspan.core.types import Bools, Floats, Ints

MEASURED_INTERVALS = 32
"""The step is measured on this many intervals. No gap is recognised among a series' first."""

REMEMBERED_ROWS = 2**16
"""Fingerprints kept for all series together. An older row always counts as sent again."""

NEAR_STEPS = 10
"""A time within this many steps of the latest is not a jump of the clock."""

ROWS_TO_BELIEVE = 3
"""This many unknown rows in order, well behind the latest, show that the clock was set back."""

ROWS_TO_DOUBT = 100
"""For this many rows after a jump ahead, one row can show that the jump was a mistake."""

LATE, NEXT, CLOCK_CHANGE, CORRECTED, SET_BACK = range(5)

_TIMES = ("first", "latest", "highest", "before_jump", "left_at", "late", "forgotten", "fading")
_COUNTS = ("intervals_seen", "collected", "since_jump", "late_run", "was_resent")
PROGRESS = np.dtype(
    [(name, float) for name in (*_TIMES, "step", "longest")]
    + [(name, np.int64) for name in _COUNTS]
    + [("intervals", float, MEASURED_INTERVALS), ("open_hours", np.int32, 7)]
)
"""One series' times so far, NaN where there is none yet.

``left_at`` is the time from which the clock last went back, and ``late`` that of the last late
row. Rows up to ``forgotten`` have no fingerprint, and those up to ``fading`` lose theirs next.
``open_hours`` has a bit for each hour of the week that has had a row.
"""

_HOUR, _DAY, _WEEK = 3600, 86_400, 604_800


@compiled(nogil=True)
def advance(
    progress: NDArray[Any],
    fingerprints: NDArray[np.int32],
    cursors: Ints,
    series: Ints,
    ticks: Floats,
    wall_seconds: Floats,
    may_change: Bools,
    values: Floats,
    second: float,
    start: int,
    advances: Ints,
    verdicts: Ints,
) -> int:
    """Judge rows from ``start`` on. Stops after a row whose series has a step to measure.

    ``cursors`` counts the fingerprints written, and says where the last was found. ``second`` is
    in ticks, and NaN if they have no unit. Returns the next row.
    """
    for row in range(start, len(ticks)):
        own, tick = progress[series[row]], ticks[row]
        fingerprint = _fingerprint(series[row], tick, values[row])
        verdict = _verdict(own, tick, may_change[row], second)
        is_revisit = own["longest"] < tick - own["latest"] and tick <= own["highest"]
        if verdict != LATE and (verdict != NEXT or is_revisit or own["was_resent"]):
            own["was_resent"] = _is_remembered(fingerprint, fingerprints, cursors)
            if own["was_resent"]:
                verdict, own["late_run"] = LATE, 0
        verdicts[row] = verdict
        if verdict == LATE:
            continue
        advances[row] = _steps_to(own, tick, wall_seconds[row], second) if verdict == NEXT else 1
        _move(own, tick, wall_seconds[row], verdict)
        fingerprints[cursors[0] % REMEMBERED_ROWS] = fingerprint
        cursors[0] += 1
        if cursors[0] % (REMEMBERED_ROWS // 2) == 0:
            for each in progress:
                each["forgotten"], each["fading"] = each["fading"], each["latest"]
        if own["collected"] == MEASURED_INTERVALS:
            return row + 1
    return len(ticks)


@compiled(nogil=True)
def _verdict(own: Any, tick: float, may_change: bool, second: float) -> int:
    step, behind, hour = own["step"], own["latest"] - tick, _HOUR * second
    if may_change and step <= 1.1 * hour and abs(abs(behind + step) - hour) < step / 2:
        return CLOCK_CHANGE
    if not behind >= 0:
        return NEXT
    stride = tick - own["late"]
    own["late"], own["late_run"] = tick, own["late_run"] + 1 if stride > 0 else 1
    if behind == 0 or own["first"] <= tick <= own["forgotten"]:
        return LATE
    if own["intervals_seen"] == 0 and np.isnan(own["left_at"]):
        return CORRECTED
    if own["since_jump"] < ROWS_TO_DOUBT and 0 < NEAR_STEPS * (tick - own["before_jump"]) < behind:
        return CORRECTED
    if own["late_run"] >= ROWS_TO_BELIEVE and behind > NEAR_STEPS * stride:
        return SET_BACK
    return LATE


@compiled(nogil=True)
def _steps_to(own: Any, tick: float, wall_seconds: float, second: float) -> int:
    """How many slots a row lies past the latest. Intervals off the step are kept to measure."""
    interval, step = tick - own["latest"], own["step"]
    if not interval <= NEAR_STEPS * step:
        own["before_jump"], own["since_jump"] = own["latest"], 0
    if np.isnan(interval) or 0 < tick - own["left_at"] <= NEAR_STEPS * step < interval:
        return 1
    own["intervals_seen"] += 1
    if step / 2 <= interval <= own["longest"]:
        own["collected"] = 0
        return 1
    own["intervals"][own["collected"]] = interval
    own["collected"] += 1
    if np.isnan(own["longest"]) and not interval > step:
        own["step"] = interval
    if not interval > own["longest"]:
        return 1
    if step <= _DAY * second and interval < _WEEK * second <= own["latest"] - own["first"]:
        # Nights and weekends that have never had a row are no gap.
        probe, end = wall_seconds - (interval - step) / second, wall_seconds - step / second / 2
        while probe < end and not own["open_hours"][_day(probe)] & _hour_bit(probe):
            probe += max(step / second, _HOUR)
        if probe >= end:
            return 1
    return int(min(np.rint(interval / step), 2.0**53))


@compiled(nogil=True)
def _move(own: Any, tick: float, wall_seconds: float, verdict: int) -> None:
    if verdict in (CORRECTED, SET_BACK):
        own["left_at"], own["before_jump"] = own["latest"], np.nan
    if verdict == CORRECTED or not tick <= own["highest"]:
        own["highest"] = tick
    if not tick >= own["first"]:
        own["first"] = tick
    own["latest"], own["late_run"] = tick, 0
    own["since_jump"] += 1
    if not np.isnan(wall_seconds):
        own["open_hours"][_day(wall_seconds)] |= _hour_bit(wall_seconds)


@compiled(nogil=True)
def _day(seconds: float) -> int:
    return int(np.floor(seconds / _DAY)) % 7


@compiled(nogil=True)
def _hour_bit(seconds: float) -> int:
    return 1 << int(np.floor(seconds / _HOUR)) % 24


@compiled(nogil=True)
def _fingerprint(series: int, tick: float, values: Floats) -> np.int32:
    mixed = _mix(series, tick)
    for value in values:
        mixed = _mix(mixed, np.inf if np.isnan(value) else value)
    return np.int32(mixed >> 32)


@compiled(nogil=True)
def _mix(mixed: Any, value: float) -> Any:
    """One round of a multiplicative hash over a float's bits."""
    mixed = (mixed ^ np.float64(value).view(np.int64)) * 0x2545F4914F6CDD1D
    return (mixed ^ (mixed >> 31)) * 0x2545F4914F6CDD1D


@compiled(nogil=True)
def _is_remembered(fingerprint: np.int32, fingerprints: NDArray[np.int32], cursors: Ints) -> bool:
    """Rows are sent again in their first order, so the search starts at the last one found."""
    for start, stop in ((cursors[1], min(cursors[0], REMEMBERED_ROWS)), (0, cursors[1])):
        for at in range(start, stop):
            if fingerprints[at] == fingerprint:
                cursors[1] = at
                return True
    return False
