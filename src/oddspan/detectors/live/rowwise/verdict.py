"""The verdict on one reading of one channel: whether it opens, keeps or closes an event."""

import numpy as np

from oddspan.core.jit import helper, inlined
from oddspan.detectors.auto.scoring.statistics import LONGEST_BRIEF
from oddspan.detectors.auto.tails import ALARM
from oddspan.detectors.live.memory import (
    CENTRE,
    DOWN,
    EXCURSIONS,
    FOUND,
    LEVEL_OF,
    LEVELS,
    LONG_RESIDUAL,
    RECENT_ROWS,
    SLOW,
    STUCK,
    TESTS,
    UP,
)
from oddspan.detectors.live.records import Record
from oddspan.detectors.live.rowwise.bursts import learn_peaks
from oddspan.detectors.live.rowwise.expectation import learn, measure, update_spans
from oddspan.detectors.live.rowwise.jobs import ROWS, note_excursion
from oddspan.detectors.live.rowwise.limits import limit_for, renew_limits

CLOSING_RATIO = 0.45
RANGE_CLOSING_RATIO = 0.8
"""A test that has fired keeps its event open down to this share of its limit."""

RECOVERY_EVIDENCE = 8.0
"""The log-likelihood ratio for recovery that closes an event."""

FLAP_ROWS, CLEAR_FLAP_ROWS = 16, 6
"""An event that opens this soon after the last is flapping. In a channel with no bursts, after
an event whose every row was gross, it must come sooner."""

DISTANCE_CLOSING_RATIO, DISTANCE_LINGER = 0.25, 2
"""A broken relation often holds by chance, but seldom this closely for more rows in a row."""

EVENT_ROWS = 16
"""An event's own mean and variance are those of about so many rows."""

STUCK_ROWS = 12
USUAL_STUCK_ROWS, STUCK_FACTOR = 32, 2
"""A channel that has never repeated a reading is stuck after the first. Any other is after the
second and twice its longest run, once it has changed as often."""

EXCURSION_RATIO = 0.8
"""A residual below this share of its limit is not remembered as a possible job."""

REPHASE_ROWS = 64
"""An event may be a cycle that has slipped, so its phase is sought this often, and at its end."""

OUTDATING_EVENTS, OUTDATING_ERROR = 2, 1.5
"""A survey is outdated by so many events, or by errors that have changed by this factor."""

EVENT_MEMORY = 2**14
"""Events further apart are no sign of that. These rows hold a week of minutes."""

LEAST_GROWTH, LONGEST_WAIT = 0.125, 2 * RECENT_ROWS
"""The next then waits only until the rows have grown by this share, or by so many."""


@inlined
def judge(series: Record, channel: Record, steps: float, margin: float) -> None:
    """Judge the latest value. Learn from it unless it is in an event."""
    change = measure(channel)
    update_spans(channel, change)
    ratio, statistics, peaks = 0.0, channel.statistics, channel.block_peaks
    for test in range(TESTS):
        ratio = max(ratio, _ratio(channel, test))
    if ratio >= EXCURSION_RATIO or channel.event_rows or channel.repeats >= STUCK_ROWS:
        if _is_in_event(series, channel, ratio, steps, margin):
            return
        if channel.event_rows:
            # A survey must see where a long event has left the level.
            settling = min(channel.event_rows // 4, REPHASE_ROWS)
            _close(channel)
            _renew(series, channel, margin)
            channel.due_row = max(channel.due_row, series.rows + settling)
            # The jump back to normal is the event's, and no noise.
            ratio, change = min(ratio, CLOSING_RATIO), channel.roughness[1]
    channel.ratio = ratio
    learn(channel, change)
    for test in range(TESTS):
        peaks[UP, test] = max(peaks[UP, test], statistics[test])
        peaks[DOWN, test] = max(peaks[DOWN, test], -statistics[test])
    if channel.learned >= channel.renewal_at:
        _renew(series, channel, margin)


@inlined
def _ratio(channel: Record, test: int) -> float:
    """A test's statistic over its limit."""
    statistics, inverse = channel.statistics, channel.inverse_limits
    up, down = statistics[test] * inverse[UP, test], -statistics[test] * inverse[DOWN, test]
    if LEVEL_OF[test] == CENTRE:
        other = SLOW if test == CENTRE else LONG_RESIDUAL
        if max(up, down) > CLOSING_RATIO:
            side, sign = (UP, 1) if up > 0 else (DOWN, -1)
            support = sign * statistics[other] / (channel.supports[side, other] + 1e-300)
            return min(max(up, down), max(support, CLOSING_RATIO))
    return max(up, down)


@helper
def _renew(series: Record, channel: Record, margin: float) -> None:
    """Renew the limits, and bring the next survey forward if the last is outdated."""
    renew_limits(channel, margin)
    error, before = channel.errors[SLOW], channel.surveyed_error
    has_changed = max(error, before) > OUTDATING_ERROR * min(error, before)
    if channel.events >= OUTDATING_EVENTS or (has_changed and channel.surveyed_row):
        wait = min(int(LEAST_GROWTH * series.rows), LONGEST_WAIT)
        channel.due_row = min(channel.due_row, channel.surveyed_row + wait)


@helper
def _is_in_event(
    series: Record, channel: Record, ratio: float, steps: float, margin: float
) -> bool:
    """Open or keep an event. A row is gross if it is an event alone, and loud if it keeps one."""
    is_gross, is_loud, highest = False, ratio >= 1, 0.0
    for test in range(TESTS):
        own, side = _ratio(channel, test), UP if channel.statistics[test] > 0 else DOWN
        if own > highest:
            highest, channel.test = own, test
        is_gross |= test <= SLOW and own >= 1
        if channel.event_rows and channel.peaks[side, test] >= channel.limits[side, test]:
            closing = RANGE_CLOSING_RATIO if LEVEL_OF[test] == CENTRE else CLOSING_RATIO
            is_loud |= own >= closing and abs(channel.statistics[test]) >= channel.tails[side, test]
    stuck = _stuck_ratio(channel) / margin
    if stuck >= 1 and not is_gross:
        ratio, channel.test, is_gross, is_loud = max(ratio, stuck), STUCK, True, True

    if not channel.event_rows and ratio >= EXCURSION_RATIO and series.clocked:
        size = channel.value - channel.band[0]
        channel.excused_steps = note_excursion(channel, series.time, series.step, size)
    if not ((ratio >= 1 or channel.event_rows) and _stays_open(channel, is_gross, is_loud)):
        return False
    channel.event_steps += steps
    channel.unlearned += 1
    channel.needs_phase = channel.bins[FOUND] > 0 and channel.event_rows % REPHASE_ROWS == 0
    channel.excursions[channel.excursion_count % EXCURSIONS, ROWS] = channel.event_rows
    if channel.event_rows > channel.excused_steps:
        channel.excused_steps = 0.0
    channel.ratio = CLOSING_RATIO if channel.excused_steps else max(ratio, 1.0)
    return True


@inlined
def _stuck_ratio(channel: Record) -> float:
    if channel.changes < USUAL_STUCK_ROWS or channel.is_distance or channel.has_modes:
        return 0.0
    usual = max(USUAL_STUCK_ROWS, STUCK_FACTOR * channel.most_repeats)
    return channel.repeats / (usual if channel.most_repeats else STUCK_ROWS)


@helper
def _stays_open(channel: Record, is_gross: bool, is_loud: bool) -> bool:
    """Whether this row belongs to an event.

    A long span stays high after a fault has ended, so a cumulative sum also weighs whether the
    latest rows are more like the expectation than like the event. An event that opens soon
    after the last is flapping: it waits longer to close, and the time that both last adds up.
    """
    residual, peaks = channel.statistics[channel.narrowest], channel.peaks
    ratio = residual / limit_for(channel, channel.narrowest, residual)
    deviations = ALARM * min(max(ratio, -2.0), 2.0)
    if not channel.event_rows:
        for test in range(TESTS):
            peaks[UP, test] = peaks[DOWN, test] = 0.0
        channel.event_mean, channel.event_square = deviations, deviations**2
        channel.recovery, channel.quiet_rows, channel.event_area = 0.0, 0, 0.0
        since = channel.readings - channel.closed_at
        was_clear, channel.is_gross = channel.is_gross and not channel.is_bursty[UP], True
        is_flapping = channel.closed_at > 0 and since <= (
            CLEAR_FLAP_ROWS if was_clear else FLAP_ROWS
        )
        linger = min(channel.linger + 2 * since, 2 * FLAP_ROWS) * is_flapping
        channel.linger = max(linger, DISTANCE_LINGER * channel.is_distance)
        channel.event_steps *= is_flapping
    mean = channel.event_mean
    variance = max(channel.event_square - mean * mean, 1.0)
    evidence = ((deviations - mean) ** 2 / variance + np.log(variance) - deviations**2) / 2
    channel.recovery = 0.0 if is_gross else max(channel.recovery + evidence, 0.0)
    is_quiet = not is_loud or channel.recovery > RECOVERY_EVIDENCE
    if channel.is_distance and channel.event_rows:
        is_quiet = ratio < DISTANCE_CLOSING_RATIO
    channel.quiet_rows = channel.quiet_rows + 1 if is_quiet else 0
    if channel.quiet_rows > channel.linger:
        return False
    channel.event_rows += 1
    channel.is_gross &= is_gross
    channel.event_area += abs(channel.statistics[SLOW])
    if not is_quiet:
        pace = 1 / min(channel.event_rows, EVENT_ROWS)
        channel.event_mean += (deviations - mean) * pace
        channel.event_square += (deviations**2 - channel.event_square) * pace
    for test in range(TESTS):
        peaks[UP, test] = max(peaks[UP, test], channel.statistics[test])
        peaks[DOWN, test] = max(peaks[DOWN, test], -channel.statistics[test])
    return True


@helper
def _close(channel: Record) -> None:
    if not channel.excused_steps:
        learn_peaks(channel)
    for test in range(LEVELS, TESTS):
        channel.statistics[test] = 0.0
    # Brief events in a row may be the first sign of a rough stretch.
    if channel.event_rows > LONGEST_BRIEF or channel.rests:
        channel.roughness[0] = channel.roughness[1]
    channel.events *= channel.readings - channel.closed_at < EVENT_MEMORY
    channel.event_rows, channel.closed_at = 0, channel.readings
    channel.events, channel.fatigue = channel.events + 1, channel.fatigue + 1
    channel.needs_phase = channel.bins[FOUND] > 0
