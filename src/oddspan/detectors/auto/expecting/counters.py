"""Counters: totals that only rise, until they are reset."""

import numpy as np

from oddspan.core.types import Floats
from oddspan.detectors.auto.robust import median, quantiles

RISES_PER_FALL = 30
MOST_DIPS = 4
"""With more falls that are no resets, a channel is a gauge, as memory between collections is."""

RESTART_SHARE, RESTART_STEPS = 0.1, 4
"""A counter restarts near zero: within this share of what it held, and so many usual rises."""


def is_counter(values: Floats) -> bool:
    """Whether the values keep rising, and hardly ever fall."""
    steps = np.diff(values)
    rises, falls = int(np.count_nonzero(steps > 0)), int(np.count_nonzero(steps < 0))
    if (
        rises < max(RISES_PER_FALL * max(falls, 1), len(values) / 50)
        or quantiles(values, [0.01])[0] < 0
    ):
        return False
    fallen = np.flatnonzero(steps < 0)
    floors = values[fallen + 1] - RESTART_STEPS * median(steps)
    return bool(np.count_nonzero(floors > RESTART_SHARE * values[fallen]) <= MOST_DIPS)


def increases(counter: Floats) -> Floats:
    """A counter's rise at each row: unknown at a reset, where it falls most of the way back."""
    steps = np.diff(counter, prepend=np.nan)
    falls = np.flatnonzero(steps < 0)
    resets = counter[falls] < counter[falls - 1] / 2 + median(steps)
    steps[falls[resets]] = np.nan
    return steps
