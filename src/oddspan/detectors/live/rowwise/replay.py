"""Going through past rows again, to learn what each test does on them."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from oddspan.core.jit import compiled
from oddspan.core.types import Floats
from oddspan.detectors.live.memory import LEVELS, SPAN_OF, TESTS
from oddspan.detectors.live.records import Records
from oddspan.detectors.live.rowwise.expectation import (
    expect,
    learn,
    measure,
    move_levels,
    update_spans,
)
from oddspan.detectors.live.rowwise.limits import renew_limits
from oddspan.detectors.live.rowwise.lookup import calendar_part

Roles: TypeAlias = NDArray[np.int8]
LEARNED, BURST, SKIPPED = range(3)
"""The role of a row: normal, in a burst, which counts in the tail, or in a lasting event."""


@compiled(error_model="numpy", _nrt=False)
def replay(
    own: Records,
    values: Floats,
    times: Floats,
    guides: Floats,
    roles: Roles,
    seats: Floats,
    calendar: Floats,
    parts: Floats,
    statistics: Floats,
    stamp: Records,
) -> None:
    """Let the one channel in ``own`` learn from rows. Writes its ``parts`` and ``statistics``.

    Where ``seats`` has a number, the levels start again from it. Where ``calendar`` has one, it
    stands in for the table.
    """
    channel, last, previous, was_learned = own[0], -1, np.nan, False
    for row in range(len(values)):
        if not np.isnan(seats[row]):
            move_levels(channel, seats[row])
            channel.unlearned = 0.0
        if np.isnan(values[row]):
            continue
        channel.value, steps, last = values[row], float(row - last), row
        channel.repeats, previous = channel.value == previous, channel.value
        part = calendar_part(channel, times[row]) if np.isnan(calendar[row]) else calendar[row]
        parts[row] = expect(channel, part, guides[row], times[row], steps, steps)
        change = measure(channel)
        if roles[row] == LEARNED:
            # The jump back to normal is the event's, and no noise.
            change = change if was_learned else channel.roughness[1]
            update_spans(channel, change)
            learn(channel, change)
        else:
            channel.unlearned += 1
        was_learned = roles[row] == LEARNED
        for test in range(TESTS if was_learned else LEVELS):
            if channel.learned > SPAN_OF[test]:
                statistics[test, row] = channel.statistics[test]


@compiled(error_model="numpy", _nrt=False)
def renew(own: Records, margin: float, stamp: Records) -> None:
    """Set the limits of the one channel in ``own``."""
    renew_limits(own[0], margin)
