"""The verdict on one reading of one channel: whether it opens, keeps or closes an event."""

import numpy as np
from numba import njit

from oddspan.detectors.auto.tails import ALARM
from oddspan.detectors.live.expectation import (
    CENTRE_LEVELS,
    expect,
    learn_levels,
    noise_of,
    profile_level,
)
from oddspan.detectors.live.memory import (
    CENTRE,
    DOWN,
    FOUND,
    LEVEL_OF,
    LEVELS,
    LONG,
    LONG_RESIDUAL,
    SLOW,
    SPAN_OF,
    STUCK,
    TESTS,
    UP,
    VARIANCE,
)
from oddspan.detectors.live.records import Record, Records
from oddspan.detectors.live.seasons import keeps_timetable, learn_seasons
from oddspan.detectors.live.tails import (
    clipped,
    count_size,
    enter_record,
    exceeds_rounding,
    is_idle,
    limit_for,
    renew_limits,
    skew_of,
)

CLOSING_RATIO = 0.45
RANGE_CLOSING_RATIO = 0.8
"""A test that has fired keeps its event open down to this share of its limit."""

RECOVERY_EVIDENCE = 8.0
"""The log-likelihood ratio for recovery that closes an event."""

FLAP_ROWS = 16
"""An event that opens this soon after the last is flapping."""

BRIEF_ROWS, BRIEF_DROP_ROWS = 4, 2
AWAY_SHARE = 0.25
"""An event is brief unless more rows in a row lie beyond this share of its peak."""

YOUNG_ROWS = 600
"""Until it has learned these rows, any channel may turn out to be bursty."""

RANGE_SUPPORT = 4.0
"""A value beyond the range so far needs a residual of its limit over this, or it was expected."""

STILL_SHARE = 0.03
"""Added to the mean change, as a share of the usual one, so that its logarithm is finite."""

STUCK_FACTOR = 2.0
FEWEST_STUCK_ROWS = 32.0
"""A channel that has changed this often is stuck after these rows, and twice its longest run."""

EXCURSION_DEVIATIONS = 5.0
"""A smaller residual is not remembered as a possible job."""

PEAK_CAP = 10.0
"""In a noisy channel a peak counts as at most this many limits, so that glitches are no habit."""

LONGEST_RENEWAL = 128
"""Limits are renewed as the rows learned grow by an eighth, and at least this often."""


@njit(error_model="numpy")
def take_value(
    channel: Record, profiles: Records, value: float, time: float, steps: float, margin: float
) -> None:
    """Judge a value that comes ``steps`` after the last. Learn from it unless it is in an event."""
    expect(channel, profiles, value, time, steps)
    change = _update_spans(channel, value)
    ratio, is_gross, is_loud = _weigh(channel, margin)
    if channel.tolerates and channel.tolerated[DOWN] <= value <= channel.tolerated[UP]:
        ratio, is_gross, is_loud = 0.0, False, False

    noise, residual = noise_of(channel), value - channel.band[0]
    if not channel.event_rows and (ratio >= 1 or abs(residual) > EXCURSION_DEVIATIONS * noise):
        channel.is_excused = keeps_timetable(channel, time, residual)
    is_open = (ratio >= 1 or channel.event_rows > 0) and _stays_open(channel, is_gross, is_loud)
    if not channel.former_until or channel.returned_at:
        learn_seasons(channel, value - profile_level(channel), is_open, noise, FOUND)
    elif not channel.is_replaying:
        # What was accepted may be a weekend, which the week must learn as the event that it was.
        learn_seasons(channel, value - channel.former_level, True, noise, LONG)
    if is_open:
        channel.event_steps += steps
        channel.unlearned += 1
        channel.is_excused &= channel.event_rows <= BRIEF_ROWS
        channel.ratio = CLOSING_RATIO if channel.is_excused else max(ratio, 1.0)
        return
    if channel.event_rows:
        _close(channel)
        renew_limits(channel, margin)
        # The jump back to normal is the event's, and no noise.
        ratio, change = min(ratio, CLOSING_RATIO), channel.roughness[1]
    channel.ratio = ratio
    channel.learned += 1
    learn_levels(channel, value)
    _learn_noise(channel, change, margin)


@njit(error_model="numpy")
def _update_spans(channel: Record, value: float) -> float:
    """Average the newest residuals in, each held to its limit. Returns the change of the value."""
    statistics, roughness = channel.statistics, channel.roughness
    for test in range(LEVELS, VARIANCE):
        newest = clipped(channel, LEVEL_OF[test], statistics[LEVEL_OF[test]], 1.0)
        statistics[test] += (newest - statistics[test]) * 2 / (SPAN_OF[test] + 1)
    largest = max(channel.limits[CENTRE, UP], channel.limits[CENTRE, DOWN])
    change, channel.previous = min(abs(value - channel.previous), largest), value
    roughness[0] += (change - roughness[0]) * max(2 / (SPAN_OF[VARIANCE] + 1), 1 / channel.learned)
    still = STILL_SHARE * roughness[1] + channel.quantum / 4 + channel.resolution
    statistics[VARIANCE] = np.log((roughness[0] + still) / (roughness[1] + still))
    return change


@njit(error_model="numpy")
def _weigh(channel: Record, margin: float) -> tuple[float, bool, bool]:
    """The highest ratio to a limit, whether the row is an event alone, and whether it keeps one."""
    statistics, ratio, is_gross, is_loud = channel.statistics, 0.0, False, False
    for test in range(TESTS):
        side = UP if statistics[test] > 0 else DOWN
        if channel.is_distance and (LEVEL_OF[test] != SLOW or side == DOWN):
            continue
        size, limit, closing = abs(statistics[test]), channel.limits[test, side], CLOSING_RATIO
        own = size / limit
        if LEVEL_OF[test] == CENTRE:
            other = SLOW if test == CENTRE else LONG_RESIDUAL
            support = statistics[other] * np.sign(statistics[test]) / channel.limits[other, side]
            own, closing = min(own, max(RANGE_SUPPORT * support, 0.0)), RANGE_CLOSING_RATIO
        if own > ratio:
            ratio, channel.test = own, test
        is_gross |= test <= SLOW and own >= 1
        if channel.event_rows and abs(channel.peaks[test, side]) >= limit:
            is_loud |= own >= closing and size >= channel.tails[test, side]
    if channel.changes >= FEWEST_STUCK_ROWS and not (is_gross or channel.is_distance):
        usual = max(STUCK_FACTOR * channel.most_repeats, FEWEST_STUCK_ROWS)
        if channel.repeats >= margin * usual:
            ratio, channel.test, is_gross = (
                max(ratio, channel.repeats / margin / usual),
                STUCK,
                True,
            )
    return ratio, is_gross, is_loud or ratio >= 1


@njit(error_model="numpy")
def _stays_open(channel: Record, is_gross: bool, is_loud: bool) -> bool:
    """Whether this row belongs to an event.

    A long span stays high after a fault has ended, so a cumulative sum also weighs whether the
    latest rows are nearer the expectation than the event's own mean. An event that opens soon
    after the last is flapping: it waits longer to close, and the time that both last adds up.
    """
    residual = channel.statistics[channel.narrowest]
    ratio = residual / limit_for(channel, channel.narrowest, residual)
    deviations = ALARM * min(max(ratio, -2.0), 2.0)
    if not channel.event_rows:
        channel.peaks[:] = channel.away_run = channel.longest_run = 0
        channel.event_mean, channel.recovery, channel.quiet_rows = deviations, 0.0, 0
        since = channel.readings - channel.closed_at
        is_flapping = channel.closed_at > 0 and since <= FLAP_ROWS
        channel.linger = max(2 * since * is_flapping, 2 * channel.is_distance)
        channel.event_steps *= is_flapping
    mean = channel.event_mean
    channel.recovery = (
        0.0 if is_gross else max(channel.recovery + mean * (mean / 2 - deviations), 0)
    )
    is_quiet = not is_loud or channel.recovery > RECOVERY_EVIDENCE
    channel.quiet_rows = channel.quiet_rows + 1 if is_quiet else 0
    if channel.quiet_rows > channel.linger:
        return False
    channel.event_rows += 1
    residual = channel.statistics[SLOW]
    peak = max(channel.peaks[SLOW, UP], -channel.peaks[SLOW, DOWN])
    channel.away_run = channel.away_run + 1 if abs(residual) >= AWAY_SHARE * peak else 0
    channel.longest_run = max(channel.longest_run, channel.away_run)
    if not is_quiet:
        channel.event_mean += (deviations - mean) / min(channel.event_rows, 16)
    for test in range(TESTS):
        channel.peaks[test, UP] = max(channel.peaks[test, UP], channel.statistics[test])
        channel.peaks[test, DOWN] = min(channel.peaks[test, DOWN], channel.statistics[test])
    return True


@njit(error_model="numpy")
def _close(channel: Record) -> None:
    """Learn an event's peaks as records, which the tail law keeps from hiding a fault.

    A brief rise also counts, once, in the tail of a channel that is bursty or may turn out to be.
    A constant channel has no such law, so it learns from brief events alone.
    """
    is_brief = channel.event_rows <= BRIEF_ROWS or 0 < channel.longest_run <= BRIEF_ROWS
    may_burst = skew_of(channel) > 1 or channel.learned < YOUNG_ROWS
    for test in range(TESTS):
        for side in range(2):
            peak = channel.peaks[test, side]
            tail = channel.tails[test, side]
            is_noisy = exceeds_rounding(channel, test, tail) and not is_idle(channel)
            is_blip = is_brief and (side == UP or channel.event_rows <= BRIEF_DROP_ROWS)
            if is_blip and not channel.is_excused and not is_noisy:
                count_size(channel, test, peak)
            elif is_blip and not channel.is_excused and may_burst and side == UP:
                count_size(channel, test, clipped(channel, test, peak, PEAK_CAP))
            if is_noisy or is_blip or LEVEL_OF[test] == CENTRE:
                enter_record(channel, test, peak)
        if test >= LEVELS:
            channel.statistics[test] = 0.0
    if is_brief and channel.event_mean > 0:
        channel.quantum = channel.least_step
    channel.roughness[0] = channel.roughness[1]
    channel.event_rows, channel.closed_at = 0, channel.readings


@njit(error_model="numpy")
def _learn_noise(channel: Record, change: float, margin: float) -> None:
    rows = min(channel.learned, CENTRE_LEVELS * channel.level_rows)
    channel.roughness[1] += (change - channel.roughness[1]) / rows
    channel.change_share += ((channel.repeats == 0) - channel.change_share) / rows
    for test in range(TESTS):
        if channel.learned > SPAN_OF[test]:
            count_size(channel, test, channel.statistics[test])
            enter_record(channel, test, channel.statistics[test])
            channel.samples[test] += 1
    if channel.learned - channel.renewed_at >= min(channel.learned / 8 + 8, LONGEST_RENEWAL):
        if channel.quantum or not channel.started:
            channel.quantum = channel.least_step
        renew_limits(channel, margin)
