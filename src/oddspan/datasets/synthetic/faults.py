"""What goes wrong with a channel. Each fault gives the faulty readings from ``start`` on."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from oddspan.core.types import Floats

Fault: TypeAlias = Callable[[Floats, int, int], Floats]
"""From a healthy channel, the first faulty row and the rows in a cycle."""


def spike(healthy: Floats, start: int, period: int) -> Floats:
    return healthy[start : start + 3] + healthy.std() * np.array([5.0, 8.0, 5.5])


def level_shift(healthy: Floats, start: int, period: int) -> Floats:
    return healthy[start : start + period // 2] + 3 * healthy.std()


def changed_shape(healthy: Floats, start: int, period: int) -> Floats:
    """One cycle runs twice as fast, twice. No reading leaves the usual range."""
    return healthy[start + 2 * np.arange(period) % period]


def stuck_sensor(healthy: Floats, start: int, period: int) -> Floats:
    return np.full(period // 2, healthy[start])


def broken_correlation(healthy: Floats, start: int, period: int) -> Floats:
    """The channel falls when it should rise, within its usual range."""
    return np.quantile(healthy, [0.02, 0.98]).sum() - healthy[start : start + period // 3]


TYPES: dict[Fault, int] = {
    spike: 1,
    level_shift: 2,
    changed_shape: 3,
    stuck_sensor: 4,
    broken_correlation: 5,
}
