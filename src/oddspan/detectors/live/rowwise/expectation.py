"""What a channel is expected to read next: its seasons and level, within a spread."""

import numpy as np

from oddspan.core.jit import helper, inlined
from oddspan.detectors.auto.scoring.statistics import STILL
from oddspan.detectors.live.memory import (
    CENTRE,
    DOWN,
    FAST,
    FOUND,
    LEVEL_OF,
    LEVELS,
    MEDIUM,
    SLOW,
    SPAN_OF,
    TESTS,
    UP,
    VARIANCE,
)
from oddspan.detectors.live.records import Record
from oddspan.detectors.live.rowwise.limits import clipped, limit_for, wander_of
from oddspan.detectors.live.rowwise.lookup import found_part, keep_phase, mode_part, spread_at

FAST_ROWS = 2.0
MEDIUM_ROWS = 16.0
"""The rows that these levels average."""

ERROR_LEVELS, CENTRE_LEVELS = 4.0, 16.0
"""The errors and the centre average so many times the rows of the slow level."""

LEARN_CLIP = 0.6
"""A reading moves a level by at most this share of the limit."""

WANDER_GROWTH = 10.0
"""How fast a wandering channel may leave its slow level while that learns nothing."""

LEAST_GROWTH = 0.02
"""Noise that is in proportion to the level shrinks to this share at least."""


@inlined
def expect(
    channel: Record, calendar: float, guide: float, time: float, steps: float, slots: float
) -> float:
    """Move on to a reading that comes ``steps`` after the last. Returns what its seasons add."""
    channel.unlearned += steps - 1
    rise = channel.slope * steps * channel.growth
    for level in range(CENTRE):
        channel.levels[level] += rise
    if channel.has_trend:
        channel.levels[CENTRE] += rise
    part = calendar + found_part(channel, slots)
    if channel.has_modes:
        part += mode_part(channel, guide)
    set_seasons(channel, part, time)
    return part


@inlined
def set_seasons(channel: Record, part: float, time: float) -> None:
    """Set what the seasons add to the level, and the spread there."""
    height, channel.factor, channel.growth = part, 1.0, 1.0
    if channel.offset:
        level = max(channel.levels[SLOW] + channel.offset, 0.0)
        channel.factor = np.exp(part)
        height = (channel.factor - 1) * level
        if channel.reference:
            channel.growth = max(level / channel.reference, LEAST_GROWTH)
    channel.base = channel.amplitude * height
    channel.spread = channel.growth * spread_at(channel, channel.amplitude * part, time)


@inlined
def measure(channel: Record) -> float:
    """Set the band of the latest value, and each test's statistic. Returns its change."""
    levels, limits, statistics = channel.levels, channel.limits, channel.statistics
    least, lower, upper, narrowest = np.inf, -np.inf, np.inf, SLOW
    adjusted, inverse = channel.value - channel.base, 1 / channel.spread
    for level in range(CENTRE):
        scale, statistic = channel.spread, (adjusted - levels[level]) * inverse
        if channel.unlearned:
            doubt = _doubt(channel, level)
            scale, statistic = scale * doubt, statistic / doubt
        statistics[level] = statistic
        below, above = scale * limits[DOWN, level], scale * limits[UP, level]
        lower, upper = max(lower, levels[level] - below), min(upper, levels[level] + above)
        if below + above < least:
            narrowest, least = level, below + above
    statistics[CENTRE] = (channel.value - levels[CENTRE]) / channel.growth
    middle, channel.narrowest = levels[narrowest], narrowest
    channel.band[0] = channel.base + middle
    channel.band[1] = channel.base + min(lower, middle)
    channel.band[2] = channel.base + max(upper, middle)
    change, channel.previous = abs(adjusted - channel.previous) * inverse, adjusted
    return min(change, max(limits[UP, FAST], limits[DOWN, FAST])) * (channel.repeats == 0)


@inlined
def update_spans(channel: Record, change: float) -> None:
    """Average the newest residuals and change in. No row counts as beyond its own limit."""
    statistics, roughness = channel.statistics, channel.roughness
    for test in range(LEVELS, VARIANCE):
        newest = clipped(channel, LEVEL_OF[test], statistics[LEVEL_OF[test]], 1.0)
        statistics[test] += (newest - statistics[test]) * (2 / (SPAN_OF[test] + 1))
    roughness[0] += (change - roughness[0]) * max(2 / (SPAN_OF[VARIANCE] + 1), 1 / channel.learned)
    still = STILL * roughness[1] + channel.resolution
    statistics[VARIANCE] = np.log((roughness[0] + still) / (roughness[1] + still))


@inlined
def learn(channel: Record, change: float) -> None:
    """Move the levels, the trend, the phases and the noise towards a normal value."""
    channel.learned += 1
    levels, learned, spread = channel.levels, channel.learned, channel.spread
    slowly = 1 / min(learned / 2 + 1, ERROR_LEVELS * channel.level_rows)
    adjusted, inverse, held = channel.previous, 1 / spread, 0.0
    # A reading says less of the level where seasons multiply it, or its spread is far wider.
    weight = max(channel.factor, spread / channel.growth / 2, 1.0)
    for level in range(CENTRE):
        rows, residual = _level_rows(channel, level), (adjusted - levels[level]) * inverse
        is_stale = channel.unlearned > 0 and level != SLOW
        if is_stale and abs(residual) > limit_for(channel, level, residual) / 2:
            levels[level] += spread * residual * min(channel.unlearned / rows, 1.0)
            residual = (adjusted - levels[level]) * inverse
        held = clipped(channel, level, residual, LEARN_CLIP)
        channel.errors[level] += (abs(held) - channel.errors[level]) * slowly
        pace = 1 / (min(learned - channel.seated_at, rows) * weight)
        if level == SLOW:
            # Seasons multiply this level, so an error in a trough would grow at the peaks.
            pace *= min(channel.factor, 1.0)
        levels[level] += spread * (residual if level == FAST else held) * pace
    held *= spread
    if learned > channel.level_rows:
        # Holt's trend, with half the gain at which it would overshoot.
        channel.slope += held / (
            8 * channel.level_rows**2 * channel.growth * (1 + channel.unlearned)
        )
    if channel.bins[FOUND]:
        keep_phase(channel, held / (abs(levels[SLOW]) + channel.offset) if channel.offset else held)
    pace = 1 / min(learned, CENTRE_LEVELS * channel.level_rows)
    offset = clipped(channel, CENTRE, channel.statistics[CENTRE], 1.0)
    levels[CENTRE] += channel.growth * offset * pace
    channel.roughness[1] += (change - channel.roughness[1]) * pace
    channel.unlearned = 0.0


@helper
def move_levels(channel: Record, level: float) -> None:
    """Start again from another level."""
    shift = level - channel.levels[SLOW]
    channel.levels[FAST] = channel.levels[MEDIUM] = channel.levels[SLOW] = channel.previous = level
    channel.levels[CENTRE] += shift
    channel.anchor += shift
    channel.seated_at = channel.learned - MEDIUM_ROWS
    for test in range(TESTS):
        channel.statistics[test] = 0.0


@inlined
def _level_rows(channel: Record, level: int) -> float:
    return FAST_ROWS if level == FAST else MEDIUM_ROWS if level == MEDIUM else channel.level_rows


@helper
def _doubt(channel: Record, level: int) -> float:
    """How much less certain a level has become since it last learned, in an event or a gap."""
    rate = WANDER_GROWTH * wander_of(channel) if level == SLOW else 1.0
    rows = min(_level_rows(channel, level), channel.learned)
    return np.sqrt(1 + rate * channel.unlearned / rows)
