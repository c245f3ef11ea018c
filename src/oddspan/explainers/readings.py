"""Summaries of readings, some of which may be missing."""

import numpy as np

from oddspan.core.types import Floats


def present(readings: Floats) -> Floats:
    """The readings that are not missing."""
    return readings[~np.isnan(readings)]


def usual_range(readings: Floats) -> tuple[float, float]:
    """The range of the readings without the lowest and the highest 1%."""
    return trimmed_range(np.sort(readings))


def trimmed_range(ordered: Floats) -> tuple[float, float]:
    """The ``usual_range`` of sorted readings."""
    cut = len(ordered) // 100
    return float(ordered[cut]), float(ordered[-1 - cut])


def extents_of(*parts: Floats) -> Floats:
    """Each channel's highest reading less its lowest, over arrays of shape (rows, channels)."""
    high = np.fmax.reduce([np.fmax.reduce(part) for part in parts if len(part)])
    low = np.fmin.reduce([np.fmin.reduce(part) for part in parts if len(part)])
    return np.nan_to_num(high - low)


def moving_means(readings: Floats, length: int) -> Floats:
    """The mean of every stretch of ``length`` consecutive readings."""
    sums = np.cumsum(np.append(0.0, readings))
    return (sums[length:] - sums[:-length]) / length
