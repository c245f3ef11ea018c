"""One reading of one channel: what was expected, the verdict, and what is learned from it."""

import numpy as np
from numba import njit

from oddspan.detectors.live.memory import (
    DOWN,
    FAST,
    FOUND,
    LEVEL_OF,
    LEVELS,
    MEDIUM,
    RANGE,
    RELATION,
    RESIDUALS,
    SHORT,
    SLOW,
    SPAN_OF,
    STUCK,
    TESTS,
    UP,
    VARIANCE,
)
from oddspan.detectors.live.seasons import (
    end_first_cycle,
    learn_seasons,
    other_reading,
    seasonal_part,
)
from oddspan.detectors.live.tails import CLOSING_RATIO, count_size, renew_limits

FAST_ROWS = 2.0
MEDIUM_ROWS = 24.0
GROWTH = 1.0
WANDER_GROWTH = 4.0
SEASON_NOISE = 1.0
SINGLE_RECORD_ROWS = 300.0
SPAN_RECORD_ROWS = 4.0
FEWEST_CHANGES = 16.0
RECOVERY_EVIDENCE = 8.0
LIMIT_DEVIATIONS = 6.0
BRIEF_ROWS = 3.0
FLAP_ROWS = 16.0
SPREAD_BY_LEVEL = 1.0
ROUGHNESS_FLOOR = 0.03
RANGE_SUPPORT = 3.0
RAW_CHANGE = 1.0
LINGER = 2.0
LINGER_SHARE = 0.01
LEAST_SPREAD = 0.4
STUCK_FACTOR = 2.5
FEWEST_STUCK_ROWS = 16.0
LEARN_CLIP = 0.6
SPAN_CLIP = 1.0
OTHER_FROM = 3.0

LONGEST_RENEWAL = 128


@njit(inline="always")
def _limit(channel: np.record, test: int, statistic: float) -> float:
    return channel.limits[test, UP if statistic > 0 else DOWN]


@njit(inline="always")
def _clipped(channel: np.record, test: int, statistic: float, share: float) -> float:
    limit = share * _limit(channel, test, statistic)
    return min(max(statistic, -limit), limit)


@njit(inline="always")
def _level_rows(channel: np.record, level: int) -> float:
    return FAST_ROWS if level == FAST else MEDIUM_ROWS if level == MEDIUM else channel.level_rows


@njit(inline="always")
def _growth(channel: np.record, level: int) -> float:
    """How much less certain a level has become since it last learned."""
    if not channel.unlearned:
        return 1.0
    rate = GROWTH
    if level == SLOW:
        still = channel.errors[MEDIUM] / channel.errors[SLOW] if channel.errors[SLOW] else 1.0
        rate = WANDER_GROWTH * max(1 - still * still, 0.0)
    return np.sqrt(1 + rate * channel.unlearned / min(_level_rows(channel, level), channel.learned))


@njit(inline="always")
def _spread_by_level(channel: np.record, season: float) -> float:
    """The error where the season stands, over the usual error: a line through past errors."""
    error, mean, square, product = channel.spread_sums
    variance = square - mean * mean
    if error <= 0 or variance <= 0:
        return 1.0
    slope = (product - mean * error) / (variance + error * error)
    return max(1 + SPREAD_BY_LEVEL * slope * (season - mean) / error, LEAST_SPREAD)


@njit(error_model="numpy")
def take_reading(
    channel: np.record,
    profiles: np.ndarray,
    value: float,
    time: float,
    steps: float,
    relation: float,
    margin: float,
) -> None:
    """Judge a reading that comes ``steps`` after the last. Learn from it unless it is flagged."""
    levels, statistics = channel.levels, channel.statistics
    channel.unlearned += steps - 1
    for level in range(LEVELS):
        levels[level] += channel.slope * steps
    if not channel.centred:
        _end_first_cycle(channel, profiles, time)
    noise = max(
        1.25 * channel.errors[MEDIUM],
        SEASON_NOISE * min(channel.limits[MEDIUM].max(), 1e300) / LIMIT_DEVIATIONS,
    )
    season = usual = seasonal_part(channel, profiles, time, noise)
    spread = _spread_by_level(channel, season)

    narrowest, width = SLOW, np.inf
    for level in range(LEVELS):
        own = _growth(channel, level) * (channel.limits[level, UP] + channel.limits[level, DOWN])
        if own < width:
            narrowest, width = level, own
    residual = value - season - levels[narrowest]
    if abs(residual) > OTHER_FROM * spread * width / (2 * LIMIT_DEVIATIONS):
        season += other_reading(channel, profiles, residual)
    adjusted = value - season

    lower, upper = -np.inf, np.inf
    for level in range(LEVELS):
        scale = spread * _growth(channel, level)
        statistics[level] = (adjusted - levels[level]) / scale
        lower = max(lower, levels[level] - scale * channel.limits[level, DOWN])
        upper = min(upper, levels[level] + scale * channel.limits[level, UP])
    channel.band[0] = season + levels[narrowest]
    channel.band[1] = season + min(lower, levels[narrowest])
    channel.band[2] = season + max(upper, levels[narrowest])
    for test in range(LEVELS, RESIDUALS):
        newest = _clipped(channel, LEVEL_OF[test], statistics[LEVEL_OF[test]], SPAN_CLIP)
        statistics[test] += (newest - statistics[test]) * 2 / (SPAN_OF[test] + 1)
    statistics[RELATION] += (relation - statistics[RELATION]) * 2 / (SPAN_OF[RELATION] + 1)
    change = (
        min(
            abs(value - channel.previous),
            max(channel.limits[FAST].max(), RAW_CHANGE * channel.limits[RANGE].max()),
        )
        / spread
    )
    channel.previous = value
    roughness = channel.roughness
    roughness[0] += (change - roughness[0]) * max(2 / (SPAN_OF[VARIANCE] + 1), 1 / channel.learned)
    floor = ROUGHNESS_FLOOR * roughness[1] + 0.25 * channel.quantum + channel.resolution
    statistics[VARIANCE] = np.log((roughness[0] + floor) / (roughness[1] + floor))

    statistics[RANGE] = value - channel.centre
    ratio = single = 0.0
    is_loud = False
    for test in range(TESTS):
        own = abs(statistics[test]) / _limit(channel, test, statistics[test])
        if test == RANGE:
            own = min(
                own,
                max(
                    RANGE_SUPPORT
                    * statistics[SLOW]
                    * np.sign(statistics[test])
                    / _limit(channel, SLOW, statistics[SLOW]),
                    0.0,
                ),
            )
        if own > ratio:
            ratio, channel.test = own, test
        side = UP if statistics[test] > 0 else DOWN
        if channel.event_rows and abs(channel.peaks[test, side]) >= channel.limits[test, side]:
            is_loud |= own * channel.limits[test, side] >= channel.closing[test, side]
        if test == LEVELS - 1:
            single = ratio
    stuck = channel.repeats / max(STUCK_FACTOR * channel.most_repeats, FEWEST_STUCK_ROWS) / margin
    stuck *= channel.changes >= FEWEST_CHANGES
    if stuck >= 1 and single < 1:
        ratio, channel.test = max(ratio, stuck), STUCK
    if channel.tolerates and channel.tolerated[DOWN] <= value <= channel.tolerated[UP]:
        ratio = single = stuck = 0.0
        is_loud = False

    deviations = LIMIT_DEVIATIONS * statistics[narrowest] / _limit(channel, narrowest, residual)
    if ratio >= 1 or channel.event_rows:
        if _stays_open(channel, is_loud or ratio >= 1, max(single, stuck), deviations):
            channel.event_steps += steps
            channel.unlearned += 1
            channel.ratio = max(ratio, 1.0)
            learn_seasons(channel, value - _reference(channel), True, 0.0)
            return
        _close(channel)
        renew_limits(channel, margin)
        statistics[RANGE] = value - channel.centre
        ratio = min(ratio, CLOSING_RATIO)
    channel.ratio = ratio

    learn_seasons(channel, value - _reference(channel), False, 3 * noise)
    channel.centre += _clipped(channel, RANGE, statistics[RANGE], 1.0) / min(
        channel.learned, 16 * channel.level_rows
    )
    _learn(channel, adjusted, usual, spread, change, margin)


@njit(inline="always")
def _reference(channel: np.record) -> float:
    return channel.levels[SLOW] if channel.centred else channel.first_level


@njit(inline="always")
def _end_first_cycle(channel: np.record, profiles: np.ndarray, time: float) -> None:
    """Until a whole cycle is seen the level is unknown, so profiles start from a fixed one."""
    season = FOUND if channel.bins[FOUND] else SHORT
    if not channel.bins[season]:
        channel.centred = True
    elif time - channel.first_time >= channel.periods[season]:
        channel.levels[SLOW] = channel.first_level + end_first_cycle(channel, profiles, season)
        channel.centred = True


@njit(inline="always")
def _stays_open(channel: np.record, is_loud: bool, single: float, deviations: float) -> bool:
    """Whether this row belongs to an event.

    A long span stays high after a fault has ended, so a cumulative sum also weighs whether the
    latest rows are nearer the expectation than the event's own mean.
    """
    deviations = min(max(deviations, -2 * LIMIT_DEVIATIONS), 2 * LIMIT_DEVIATIONS)
    if not channel.event_rows:
        channel.peaks[:] = 0.0
        channel.event_mean, channel.recovery = deviations, 0.0
        since = channel.readings - channel.closed_at
        channel.linger = int(LINGER * since) if channel.closed_at and since <= FLAP_ROWS else 0
        channel.quiet_rows = 0
    mean = channel.event_mean
    channel.recovery = max(channel.recovery + mean * (mean / 2 - deviations), 0.0)
    if single >= 1:
        channel.recovery = 0.0
    is_quiet = not is_loud or channel.recovery > RECOVERY_EVIDENCE
    channel.quiet_rows = channel.quiet_rows + 1 if is_quiet else 0
    if channel.quiet_rows > max(channel.linger, min(LINGER_SHARE * channel.event_rows, 32)):
        return False
    channel.event_rows += 1
    if not is_quiet:
        channel.event_mean += (deviations - mean) / min(channel.event_rows, 16)
    for test in range(TESTS):
        channel.peaks[test, UP] = max(channel.peaks[test, UP], channel.statistics[test])
        channel.peaks[test, DOWN] = min(channel.peaks[test, DOWN], channel.statistics[test])
    return True


@njit
def _close(channel: np.record) -> None:
    """A brief event counts once in each tail, so that a habit of spikes stops alarming."""
    for test in range(TESTS):
        for side in range(2):
            peak = channel.peaks[test, side]
            if channel.event_rows <= BRIEF_ROWS:
                count_size(channel, test, peak)
            if channel.event_rows <= (
                SINGLE_RECORD_ROWS if SPAN_OF[test] == 1 else SPAN_RECORD_ROWS
            ):
                channel.records[test, side] = max(channel.records[test, side], abs(peak))
        if test >= LEVELS:
            channel.statistics[test] = 0.0
    if channel.event_rows <= BRIEF_ROWS:
        channel.quantum = max(channel.quantum, channel.least_step)
    channel.roughness[0] = channel.roughness[1]
    channel.event_rows, channel.event_steps, channel.closed_at = 0, 0.0, channel.readings


@njit(inline="always")
def _learn(
    channel: np.record,
    adjusted: float,
    season: float,
    spread: float,
    change: float,
    margin: float,
) -> None:
    channel.learned += 1
    slowly = 1 / min(channel.learned / 2 + 1, 4 * channel.level_rows)
    error = 0.0
    for level in range(LEVELS):
        rows = _level_rows(channel, level)
        raw = adjusted - channel.levels[level]
        if (
            channel.unlearned
            and level != SLOW
            and abs(raw) > CLOSING_RATIO * _limit(channel, level, raw)
        ):
            channel.levels[level], raw = adjusted, 0.0
        residual = spread * _clipped(channel, level, raw / spread, LEARN_CLIP)
        channel.errors[level] += (abs(residual) - channel.errors[level]) * slowly
        if level == MEDIUM:
            error = abs(residual)
        if level == FAST:
            residual = raw
        pace = 1 / min(channel.learned, rows)
        channel.levels[level] += residual * min(pace, 1.0)
        if level == SLOW and channel.learned > rows:
            channel.slope += residual / (8 * rows * rows)
    channel.unlearned = 0.0
    channel.roughness[1] += (change - channel.roughness[1]) * slowly

    sums = channel.spread_sums
    sums[0] += (error - sums[0]) * slowly
    sums[1] += (season - sums[1]) * slowly
    sums[2] += (season * season - sums[2]) * slowly
    sums[3] += (season * error - sums[3]) * slowly

    for test in range(TESTS):
        if test != RELATION or channel.statistics[test]:
            count_size(channel, test, channel.statistics[test])
            channel.samples[test] += 1
    if channel.learned - channel.renewed_at >= min(channel.learned / 8 + 8, LONGEST_RENEWAL):
        if channel.quantum:
            channel.quantum = channel.least_step
        renew_limits(channel, margin)
