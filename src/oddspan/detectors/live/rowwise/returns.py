"""Jumps that are no events, since they go back to a level that the channel is known to have."""

from oddspan.core.jit import helper
from oddspan.detectors.live.memory import (
    CALENDAR,
    CENTRE,
    CHANGING,
    DAY_PROFILE,
    DOUBTED,
    DOWN,
    FAST,
    FEWEST_ROWS,
    FOUND,
    LONG_RANGE,
    MEDIUM,
    RECENT_ROWS,
    SLOW,
    UP,
)
from oddspan.detectors.live.records import Record
from oddspan.detectors.live.rowwise.expectation import move_levels
from oddspan.detectors.live.rowwise.limits import limit_for

JUMP_ERRORS = 4.0
NEARER = 3.0
"""A reading has returned if it jumps by so many mean errors, or half a limit, and is so many
times nearer the former level than the present one."""


@helper
def weigh_return(channel: Record, part: float, rows: int) -> None:
    """Move the levels if the latest value returns. Its seasons add ``part``."""
    if channel.resumes:
        _resume(channel)
    elif channel.returned_at and channel.readings > channel.returned_at + FEWEST_ROWS:
        _undo_change(channel, rows)
    elif channel.readings >= channel.former_until:
        channel.former_until = channel.returned_at = 0
    else:
        _weigh_former(channel, part)


@helper
def _resume(channel: Record) -> None:
    """A channel with no season may start anywhere among its training rows, not only at the last."""
    channel.resumes, residual = False, channel.value - channel.levels[SLOW]
    is_familiar = channel.trained_range[DOWN] <= channel.value <= channel.trained_range[UP]
    is_seasonal = channel.bins[CALENDAR] + channel.bins[DAY_PROFILE] + channel.bins[FOUND] > 0
    is_far = abs(residual) > limit_for(channel, SLOW, residual) / 2
    if is_familiar and is_far and not (is_seasonal or channel.has_modes):
        move_levels(channel, channel.value)
        channel.levels[CENTRE], channel.accepted_at = channel.value, channel.learned


@helper
def _weigh_former(channel: Record, part: float) -> None:
    """A jump back to what was normal before an accepted change is a recovery.

    The two normals change places, so that a jump that was only a spike can be undone.
    """
    levels, level = channel.levels, channel.former_level
    height = (channel.factor - 1) * (level + channel.offset) if channel.offset else part
    now = channel.value - channel.base - levels[SLOW]
    then = channel.value - channel.former_amplitude * height - level
    limit = min(limit_for(channel, FAST, now), limit_for(channel, MEDIUM, now))
    least = min(limit / 2, max(JUMP_ERRORS * channel.errors[FAST], channel.floors[UP, FAST]))
    reach = channel.spread * channel.former_reach / channel.growth
    if abs(now) > channel.spread * least and abs(then) < min(abs(now) / NEARER, reach):
        channel.former_reach = limit * channel.growth
        channel.former_level, centre = levels[SLOW], levels[CENTRE]
        move_levels(channel, level)
        channel.previous = levels[FAST] = levels[MEDIUM] = level + then / channel.factor
        levels[CENTRE], channel.former_centre = channel.former_centre, centre
        channel.amplitude, channel.former_amplitude = channel.former_amplitude, channel.amplitude
        channel.returned_at = 0 if channel.returned_at else channel.readings
        channel.roughness[0] = channel.roughness[1]
        channel.repeats = channel.changes = 0


@helper
def _undo_change(channel: Record, rows: int) -> None:
    """The recovery has held, so the accepted change was an incident, or else a season."""
    returned = rows - FEWEST_ROWS - 1
    for row in range(max(channel.changed_row, rows - RECENT_ROWS), returned):
        channel.marks[row & (RECENT_ROWS - 1)] = DOUBTED if row < returned - 2 else CHANGING
    for test in (CENTRE, LONG_RANGE):
        for side in range(2):
            channel.records[0, side, test] = channel.records[1, side, test] = 0.0
    channel.former_until = channel.returned_at = channel.changed_row = 0
    channel.due_row = channel.surveyed_row = 0
