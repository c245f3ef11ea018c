"""Summaries of one channel's readings."""

import numpy as np

from oddspan.core.types import Floats


def present(readings: Floats) -> Floats:
    """The readings that are not missing."""
    return readings[~np.isnan(readings)]


def usual_range(readings: Floats) -> tuple[float, float]:
    """The range of the readings without the lowest and the highest 1%."""
    ordered = np.sort(readings)
    cut = len(ordered) // 100
    return float(ordered[cut]), float(ordered[-1 - cut])
