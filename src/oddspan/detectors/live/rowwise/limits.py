"""The limit of each test, from its tail law and from its record.

Two things are events: what lies beyond the tail law, however often it comes, and what lies well
beyond all that the channel has shown, however heavy its tail. The nearer limit counts.
"""

import numpy as np

from oddspan.core.jit import helper, inlined
from oddspan.detectors.live.memory import (
    CENTRE,
    DOWN,
    LEVEL_OF,
    MEDIUM,
    SLOW,
    SPAN_OF,
    TESTS,
    UP,
    VARIANCE,
)
from oddspan.detectors.live.records import Record

RECORD_MARGINS = (2.0, 2.0, 2.0, 1.2, 1.6, 1.6, 1.38, 1.38)
"""For each test, an event lies this far beyond the record. Residuals need most: seasons shift."""

LAW_YOUTH = 1.0
RECORD_YOUTHS = (3.5, 3.5, 3.5, 0.0, 3.5, 3.5, 1.5, 1.5)
YOUTH_ROWS = 8.0
"""Limits widen by these times the root of (these rows + the span) over the rows learned."""

WANDER_MARGIN, YOUNG_WANDER_MARGIN = 0.85, 4.0
"""What a channel that wanders adds to the limits about its slow level. A young one may be on its
way to a daily peak that it has not shown."""

FATIGUE_MARGIN, MOST_FATIGUE, FATIGUE_ROWS = 0.3, 4.0, 3000.0
"""On a bursty side, each of up to four events widens the limits by this share, for so long."""

OTHER_SIDE_SHARE = 0.55
"""Each side has this share of the other's limit, so that a floor or ceiling has some slack."""

LEAST_ERRORS = 7.5
"""No single reading is an event within so many mean errors: six deviations of normal noise."""

LONE_RECORD = 10.0
"""A record counts for at most this many times the runner-up, so that a glitch sets none."""

RECORD_MEMORY = 2.0**19
"""A year of minutes. Chance breaks a record of skewed noise about as often as it is forgotten."""

FEWEST_SPANS = 4
"""A test waits until the channel has learned so many times its span."""

LONGEST_RENEWAL = 256
"""Limits are renewed as the rows learned grow by an eighth, and at least this often."""


@inlined
def limit_for(channel: Record, test: int, statistic: float) -> float:
    """A test's limit on the side of this value."""
    return channel.limits[UP, test] if statistic > 0 else channel.limits[DOWN, test]


@inlined
def clipped(channel: Record, test: int, statistic: float, share: float) -> float:
    """A value held to a share of a test's limits."""
    limits = channel.limits
    return min(max(statistic, -share * limits[DOWN, test]), share * limits[UP, test])


@inlined
def wander_of(channel: Record) -> float:
    """The share of the slow level's squared error that a quicker level avoids."""
    still = channel.errors[MEDIUM] / channel.errors[SLOW] if channel.errors[SLOW] else 1.0
    return max(1 - still * still, 0.0)


@helper
def renew_limits(channel: Record, margin: float) -> None:
    """Set every limit from what was learned so far, and let records and fatigue fade."""
    wander, limits = wander_of(channel), channel.limits
    # An accepted change makes a channel young again, for a while.
    age = min(channel.learned, 2 * (channel.learned - channel.accepted_at) + 1)
    passed = channel.learned - channel.renewed_at
    kept = np.exp(-passed / RECORD_MEMORY)
    channel.fatigue *= np.exp(-passed / FATIGUE_ROWS)
    for test in range(TESTS):
        level, span, scale = LEVEL_OF[test], SPAN_OF[test], channel.margins[test]
        if level == SLOW:
            scale *= 1 + WANDER_MARGIN * wander**2
        if level >= SLOW and channel.is_young:
            scale *= 1 + YOUNG_WANDER_MARGIN * wander
        youth = np.sqrt((YOUTH_ROWS + span) / age)
        for side in range(2):
            record = RECORD_MARGINS[test] * _renew_record(channel, test, side, kept)
            law = channel.laws[side, test] * (1 + LAW_YOUTH * youth)
            limits[side, test] = scale * min(record * (1 + RECORD_YOUTHS[test] * youth), law)
            if level != CENTRE and channel.is_bursty[side]:
                limits[side, test] *= 1 + FATIGUE_MARGIN * min(channel.fatigue, MOST_FATIGUE)
        least = OTHER_SIDE_SHARE * max(limits[UP, test], limits[DOWN, test])
        if test != VARIANCE:
            least = max(least, LEAST_ERRORS * channel.errors[MEDIUM] / np.sqrt(span))
        if channel.learned < FEWEST_SPANS * span:
            least = np.inf
        for side in range(2):
            limit = margin * max(limits[side, test], least, channel.floors[side, test])
            limits[side, test], channel.inverse_limits[side, test] = limit, 1 / limit
    channel.renewed_at = channel.learned
    channel.renewal_at = channel.learned + min(channel.learned / 8 + 8, LONGEST_RENEWAL)


@inlined
def _renew_record(channel: Record, test: int, side: int, kept: float) -> float:
    """Enter the highest peak since the last renewal. Returns the mean of the two highest."""
    law, tail, records = channel.laws[side, test], channel.tails[side, test], channel.records
    peak, channel.block_peaks[side, test] = channel.block_peaks[side, test], 0.0
    first, second = records[0, side, test], records[1, side, test]
    first, second = max(first, peak), max(second, min(first, peak))
    first = records[0, side, test] = tail + max(min(first, law) - tail, 0.0) * kept
    second = records[1, side, test] = tail + max(min(second, law) - tail, 0.0) * kept
    return (second + min(first, LONE_RECORD * second)) / 2
