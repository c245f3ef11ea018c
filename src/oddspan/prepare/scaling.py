"""Per-channel scaling, learned from training segments."""

from collections.abc import Sequence

import numpy as np

from oddspan.core.types import Floats

MAD_TO_DEVIATION = 1.4826
"""The standard deviation of a normal distribution, over its median absolute deviation."""


def standard_scaling(segments: Sequence[Floats]) -> tuple[Floats, Floats]:
    """Each channel's mean and population deviation. A constant channel gets a deviation of 1."""
    rows = np.concatenate(segments, dtype=np.float64)
    first = rows[0].copy()
    # The mean of equal values can be off in its last digit, but that of zeros cannot.
    rows -= first
    shift = rows.mean(axis=0)
    rows -= shift
    deviation = np.sqrt(np.einsum("i...,i...->...", rows, rows) / len(rows))
    return first + shift, np.where(deviation > 0, deviation, 1.0)


def range_scaling(segments: Sequence[Floats], low: float, high: float) -> tuple[Floats, Floats]:
    """An offset and a scale: ``(values - offset) / scale`` maps training to ``[low, high]``."""
    rows = np.concatenate(segments)
    extent = np.ptp(rows, axis=0)
    scale = np.where(extent > 0, extent, 1.0) / (high - low)
    return rows.min(axis=0) - low * scale, scale
