"""What a channel is expected to read next: its seasons and level, within a spread."""

import numpy as np
from numba import njit

from oddspan.detectors.auto.tails import ALARM
from oddspan.detectors.live.memory import (
    CENTRE,
    DOWN,
    FAST,
    FOUND,
    LONG,
    MEDIUM,
    SHORT,
    SLOW,
    UP,
)
from oddspan.detectors.live.records import Record, Records
from oddspan.detectors.live.seasons import (
    MEAN_TO_DEVIATION,
    allowed_shift,
    end_first_cycle,
    first_gain,
    scale_profiles,
    seasonal_part,
)
from oddspan.detectors.live.tails import clipped, limit_for, set_range, wander_of

FAST_ROWS = 2.0
MEDIUM_ROWS = 16.0
CENTRE_LEVELS = 16.0
"""The rows that each level averages. The centre averages so many times those of the slow one."""

LEARN_CLIP = 0.6
"""A reading moves a level by at most this share of the limit."""

WANDER_GROWTH = 10.0
"""How fast a wandering channel may leave its slow level while that learns nothing."""

LEAST_SPREAD = 0.3
"""Where a channel is quiet, its spread is still this share of its usual one."""

ALLOWED_FROM = 0.7
"""From this share of its limit, a residual may be put down to what else the profiles allow."""

RETURN_ROWS = 16


@njit
def noise_of(channel: Record) -> float:
    """The standard deviation of the noise, or what stands for it under a heavy tail."""
    limit = max(channel.limits[MEDIUM, UP], channel.limits[MEDIUM, DOWN])
    return max(MEAN_TO_DEVIATION * channel.errors[MEDIUM], limit / ALARM)


@njit
def profile_level(channel: Record) -> float:
    """What profiles are measured from. Until a whole cycle is seen, that is a fixed guess."""
    return channel.levels[SLOW] if channel.centred else channel.first_level


@njit(error_model="numpy")
def expect(channel: Record, profiles: Records, value: float, time: float, steps: float) -> None:
    """Set the band of a reading that comes ``steps`` after the last, and its residuals."""
    levels = channel.levels
    channel.unlearned += steps - 1
    for level in range(CENTRE):
        levels[level] += channel.slope * steps
    if not channel.centred:
        _centre_seasons(channel, profiles, time)
    amplitude, season = channel.amplitude, seasonal_part(channel, profiles, time, noise_of(channel))
    if channel.resumes:
        _resume(channel, profiles, value)
    if channel.former_until and not (channel.event_rows or channel.is_replaying):
        _weigh_former(channel, profiles, value, season)
    channel.season = season * (channel.amplitude if channel.former_until else amplitude)
    channel.spread = _spread_at(channel, channel.parts[SHORT] + channel.parts[LONG])

    least = np.inf
    for level in range(CENTRE):
        width = _growth(channel, level) * (channel.limits[level, UP] + channel.limits[level, DOWN])
        if width < least or level == FAST:
            channel.narrowest, least = level, width
    middle = levels[channel.narrowest]
    residual = value - channel.season - middle
    if abs(residual) > ALLOWED_FROM * channel.spread * least / 2:
        channel.season += channel.amplitude * allowed_shift(channel, profiles, residual)

    lower, upper = -np.inf, np.inf
    for level in range(CENTRE):
        scale = channel.spread * _growth(channel, level)
        channel.statistics[level] = (value - channel.season - levels[level]) / scale
        lower = max(lower, levels[level] - scale * channel.limits[level, DOWN])
        upper = min(upper, levels[level] + scale * channel.limits[level, UP])
    channel.statistics[CENTRE] = value - levels[CENTRE]
    channel.band[0] = channel.season + middle
    channel.band[1] = channel.season + min(lower, middle)
    channel.band[2] = channel.season + max(upper, middle)


@njit(error_model="numpy")
def learn_levels(channel: Record, value: float) -> None:
    """Move the levels, the trend and the spread towards a normal reading."""
    slowly = 1 / min(channel.learned / 2 + 1, 4 * channel.level_rows)
    adjusted, spread, error = value - channel.season, channel.spread, 0.0
    for level in range(CENTRE):
        rows, residual = _level_rows(channel, level), adjusted - channel.levels[level]
        is_stale = channel.unlearned > 0 and level != SLOW
        if is_stale and abs(residual) > limit_for(channel, level, residual) / 2:
            channel.levels[level] += residual * min(channel.unlearned / rows, 1.0)
            residual = adjusted - channel.levels[level]
        held = spread * clipped(channel, level, residual / spread, LEARN_CLIP)
        channel.errors[level] += (abs(held) - channel.errors[level]) * slowly
        channel.levels[level] += (residual if level == FAST else held) / min(channel.learned, rows)
        if level == MEDIUM:
            error = abs(held)
        if level == SLOW and channel.learned > rows:
            channel.slope += held / (8 * rows * rows)
    rows = min(channel.learned, CENTRE_LEVELS * channel.level_rows)
    channel.levels[CENTRE] += clipped(channel, CENTRE, value - channel.levels[CENTRE], 1.0) / rows
    channel.unlearned = 0.0

    calendar, sums = channel.parts[SHORT] + channel.parts[LONG], channel.spread_sums
    sums[0] += (error - sums[0]) * slowly
    sums[1] += (calendar - sums[1]) * slowly
    sums[2] += (calendar * calendar - sums[2]) * slowly
    sums[3] += (calendar * error - sums[3]) * slowly


@njit
def _level_rows(channel: Record, level: int) -> float:
    return FAST_ROWS if level == FAST else MEDIUM_ROWS if level == MEDIUM else channel.level_rows


@njit(error_model="numpy")
def _growth(channel: Record, level: int) -> float:
    """How much less certain a level has become since it last learned, in an event or a gap."""
    if not channel.unlearned:
        return 1.0
    rate = WANDER_GROWTH * wander_of(channel) if level == SLOW else 1.0
    rows = min(_level_rows(channel, level), channel.learned)
    return np.sqrt(1 + rate * channel.unlearned / rows)


@njit(error_model="numpy")
def _spread_at(channel: Record, calendar: float) -> float:
    """The error where the seasons stand, over the usual error: a line through past errors."""
    sums = channel.spread_sums
    error, mean, variance = sums[0], sums[1], sums[2] - sums[1] * sums[1]
    if error <= 0 or variance <= 0:
        return 1.0
    slope = (sums[3] - mean * error) / (variance + error * error)
    return max(1 + slope * (calendar - mean) / error, LEAST_SPREAD)


@njit
def _centre_seasons(channel: Record, profiles: Records, time: float) -> None:
    season = FOUND if channel.bins[FOUND] else SHORT
    if not channel.bins[season]:
        channel.centred = True
    elif time - channel.first_time >= channel.periods[season]:
        channel.levels[SLOW] = channel.first_level + end_first_cycle(channel, profiles, season)
        channel.centred = True
        gain = first_gain(channel, profiles, season)
        # The quick levels already hold the season's present value.
        part = seasonal_part(channel, profiles, time, noise_of(channel))
        channel.levels[FAST] -= part
        channel.levels[MEDIUM] += gain * (channel.levels[FAST] - channel.levels[MEDIUM])


@njit
def _resume(channel: Record, profiles: Records, value: float) -> None:
    """A channel with no season may start anywhere among its training rows, not only at the last."""
    channel.resumes, residual = False, value - channel.levels[SLOW]
    is_familiar = channel.trained_range[DOWN] <= value <= channel.trained_range[UP]
    is_seasonal = channel.spread_sums[2] > channel.errors[SLOW] ** 2 or channel.bins[FOUND] > 0
    if is_familiar and not is_seasonal and abs(residual) > limit_for(channel, SLOW, residual) / 2:
        forget_former(channel, profiles)
        channel.levels[:] = channel.previous = value
        channel.statistics[:], channel.accepted_at = 0.0, channel.learned


@njit
def forget_former(channel: Record, profiles: Records) -> None:
    """Give up what an accepted change replaced, so that the profiles learn again."""
    if channel.returned_at:
        set_range(channel, 0.0)
    elif channel.former_until:
        scale_profiles(profiles, channel.amplitude)
    channel.amplitude, channel.former_until, channel.returned_at = 1.0, 0, 0


@njit(error_model="numpy")
def _weigh_former(channel: Record, profiles: Records, value: float, season: float) -> None:
    """A jump back to what was normal before an accepted change is a recovery, and no event.

    For a few rows it can be undone in the same way.
    """
    has_held = channel.returned_at and channel.readings > channel.returned_at + RETURN_ROWS
    if has_held or channel.readings >= channel.former_until:
        forget_former(channel, profiles)
        return
    levels = channel.levels
    now = value - channel.amplitude * season - levels[SLOW]
    then = value - channel.former_amplitude * season - channel.former_level
    limit = min(limit_for(channel, FAST, now), limit_for(channel, MEDIUM, now))
    if abs(now) > channel.spread * limit / 2 and abs(then) < abs(now) / 3:
        levels[CENTRE], channel.former_centre = channel.former_centre, levels[CENTRE]
        channel.resolution, channel.former_resolution = (
            channel.former_resolution,
            channel.resolution,
        )
        levels[SLOW], channel.former_level = channel.former_level, levels[SLOW]
        channel.amplitude, channel.former_amplitude = channel.former_amplitude, channel.amplitude
        levels[FAST] = levels[MEDIUM] = levels[SLOW] + then
        channel.returned_at = 0 if channel.returned_at else channel.readings
        channel.slope, channel.previous, channel.roughness[0] = 0.0, value, channel.roughness[1]
        channel.repeats = channel.changes = 0
