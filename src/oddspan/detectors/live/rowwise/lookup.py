"""Reading the tables that a survey laid out: the seasons, the modes and the spread."""

import numpy as np

from oddspan.core.durations import WEEK
from oddspan.core.jit import helper, inlined
from oddspan.detectors.live.memory import (
    FIRST_BIN,
    FOUND,
    PROFILES,
    SLOW,
    SPREAD_BINS,
    SPREAD_KNOTS,
)
from oddspan.detectors.live.records import Record

LARGEST_SHIFT = 0.25
"""One row moves the phase of a found period by at most this share of a bin."""


@inlined
def _profile_at(channel: Record, profile: int, position: float) -> tuple[float, float]:
    """A profile's value at a position in bins, and its rise over a bin there.

    Between the middles of bins it follows the gentler slope, which keeps an edge sharp.
    """
    bins, first, whole = channel.bins[profile], FIRST_BIN[profile], np.floor(position + 0.5)
    place = int(whole)
    if not 0 <= place < bins:
        place %= bins
    before = np.float64(channel.profiles[first + (place if place else bins) - 1])
    at = np.float64(channel.profiles[first + place])
    after = np.float64(channel.profiles[first + (place + 1 if place + 1 < bins else 0)])
    left, right, size = at - before, after - at, channel.sizes[profile]
    slope = max(min(left, right), min(max(left, right), 0.0))
    return size * (at + slope * (position - whole)), size * (left + right) / 2


@inlined
def calendar_part(channel: Record, time: float) -> float:
    """What the calendar adds at a time. Its positions are the times of its profiles' first bins."""
    total = 0.0
    for profile in range(FOUND):
        if channel.bins[profile]:
            position = (time - channel.positions[profile]) * channel.paces[profile]
            total += _profile_at(channel, profile, position)[0]
    return total


@inlined
def found_part(channel: Record, slots: float) -> float:
    """Move the found periods on by some slots, and return what they add there."""
    total = 0.0
    for profile in range(FOUND, PROFILES):
        bins = channel.bins[profile]
        if bins:
            position = channel.positions[profile] + slots * channel.paces[profile]
            if position >= bins - 0.5:
                position -= bins * np.floor((position + 0.5) / bins)
            part, channel.rises[profile] = _profile_at(channel, profile, position)
            channel.positions[profile], total = position, total + part
    return total


@inlined
def keep_phase(channel: Record, residual: float) -> None:
    """No clock holds a found period in place, so a phase-locked loop does, critically damped."""
    for profile in range(FOUND, PROFILES):
        if channel.bins[profile]:
            shift = residual * channel.rises[profile] * channel.pulls[profile]
            shift = min(max(shift, -LARGEST_SHIFT), LARGEST_SHIFT)
            channel.positions[profile] += shift
            channel.paces[profile] += shift * channel.gains[profile] / 4


@helper
def mode_part(channel: Record, guide: float) -> float:
    """The level of the mode that the guide shows, or on the way to it any value between."""
    target, levels = guide, channel.mode_levels
    if channel.modes:
        target = levels[0]
        for mode in range(1, channel.modes):
            if abs(guide - levels[mode]) < abs(guide - target):
                target = levels[mode]
    target = channel.mode if np.isnan(guide) else target * channel.mode_scale
    own = channel.value - channel.levels[SLOW]
    if target != channel.mode:
        has_settled = channel.settled_rows > channel.settling_rows
        if has_settled or abs(channel.mode - target) > abs(channel.former_mode - target):
            channel.former_mode = channel.mode
        channel.mode, channel.settled_rows, channel.adrift_rows = target, 0, 0
    channel.settled_rows += 1
    if channel.settled_rows <= channel.settling_rows:
        return min(max(own, min(target, channel.former_mode)), max(target, channel.former_mode))
    # A channel that shows its own mode sets out before it is nearer to the next.
    is_adrift = channel.leader < 0 and abs(own - target) > channel.mode_tolerance
    channel.adrift_rows = channel.adrift_rows + 1 if is_adrift else 0
    if channel.modes and 0 < 2 * channel.adrift_rows <= channel.settling_rows:
        return min(max(own, levels[0]), levels[channel.modes - 1])
    return target


@inlined
def spread_at(channel: Record, part: float, time: float) -> float:
    """The spread where the seasons or modes add ``part``, over the usual one."""
    spread = 1.0
    if channel.knot_pace:
        position = (part - channel.first_knot) * channel.knot_pace
        position = min(position, SPREAD_KNOTS - 1.0) if position > 0 else 0.0
        knot, knots = int(position), channel.spread_by_season
        spread = knots[knot] + (position - knot) * (knots[knot + 1] - knots[knot])
    if channel.has_timed_spread:
        spread *= channel.spread_by_time[int(time * (SPREAD_BINS / WEEK) + 1e-3) % SPREAD_BINS]
    return spread + channel.slip * abs(channel.rises[FOUND])
