"""Bursts: brief events, which become a habit in a channel that is given to them."""

from typing import Any

from oddspan.core.jit import helper
from oddspan.detectors.auto.scoring.statistics import LONGEST_BRIEF
from oddspan.detectors.live.memory import CENTRE, DOWN, LEVEL_OF, SLOW, TESTS, UP, VARIANCE
from oddspan.detectors.live.records import Record

LONGEST_BRIEF_DROP = 2
"""A longer drop is an outage, and never a habit."""

WIDEST_BURST, BURST_FILL = 12.0, 0.7
"""A burst that dies away has at most this area over its peak, and this share of a plateau's."""

HABIT_MARGIN = 1.3
"""An event lies this far beyond a size that two bursts have reached."""

MOST_HABIT = 10.0
"""Bursts widen the law by at most this factor at a time, so that glitches are no habit."""


def dies_away(rows: Any, width: Any) -> Any:
    """Whether events are bursts, and no plateaus. Their ``width`` is their area over their peak."""
    return (width <= WIDEST_BURST) & (width <= BURST_FILL * rows)


_dies_away = helper(dies_away)


@helper
def learn_peaks(channel: Record) -> None:
    """Learn from an event that has ended.

    Its peaks are records, which the tail law keeps from hiding a fault. A channel that mostly
    rests has no such law, so it learns from bursts alone.
    """
    rows, peaks = channel.event_rows, channel.peaks
    has_died = _dies_away(rows, channel.event_area / max(peaks[UP, SLOW], peaks[DOWN, SLOW]))
    for side in range(2):
        is_burst = has_died or rows <= (LONGEST_BRIEF if side == UP else LONGEST_BRIEF_DROP)
        for test in range(TESTS):
            peak, law = peaks[side, test], channel.laws[side, test]
            if is_burst and channel.is_bursty[side] and test != VARIANCE:
                habit = HABIT_MARGIN * min(peak, channel.bursts[side, test])
                channel.laws[side, test] = max(law, min(habit, MOST_HABIT * law))
                channel.bursts[side, test] = max(peak, channel.bursts[side, test])
            if is_burst or not channel.rests or LEVEL_OF[test] == CENTRE:
                channel.block_peaks[side, test] = max(channel.block_peaks[side, test], peak)
