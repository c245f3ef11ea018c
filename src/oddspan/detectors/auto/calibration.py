"""Putting every view, window length and channel on one scale."""

from dataclasses import dataclass

import numpy as np

from oddspan.detectors.auto.arrays import Singles, median, quantiles, stride_of

BLOCKS = 36
HIGH_SHARE = 0.95
POOLED_HIGH_SHARE = 0.85
HEARD_CHANNELS = 16
"""Of very many channels, only about this many add to the pool at any ordinary moment."""


@dataclass(frozen=True, eq=False)
class Surprise:
    """Sizes above their median, in units of the spread of the usual peaks."""

    heights: Singles
    usual_peak: Singles


def calibrate(sizes: Singles, length: int, high_share: float = HIGH_SHARE) -> Surprise:
    """Measure each row of sizes against its own peaks: the largest size in each block of time.

    The unit is the geometric mean of the peaks' spread and their height. The spread alone would
    excuse anything in a bursty series, and the height alone nothing.
    """
    windows = sizes.shape[1]
    block = max(windows / BLOCKS, max(length, 8) / stride_of(length))
    edges = (np.arange(max(1, int(windows / block))) * block).astype(np.intp)
    usual, high, top = quantiles(np.fmax.reduceat(sizes, edges, axis=1), [0.5, high_share, 1])
    floor = 0.01 * top + 1e-3
    unit = np.sqrt((1.05 * high - usual + floor) * (0.3 * (usual + 0.05 * high) + floor))
    middle = median(sizes)
    return Surprise(np.fmax((sizes - middle) / unit, 0), np.fmax((usual - middle) / unit, 0))


def loudness(surprise: Surprise, channels: int) -> Singles:
    """Some channels' part in the pool: the sum of their squared heights."""
    heights = surprise.heights
    if channels > 2 * HEARD_CHANNELS:
        heights = np.maximum(heights - quantiles(heights, [1 - HEARD_CHANNELS / channels])[0], 0)
    return np.einsum("ij,ij->j", heights, heights)


def pooled(total_loudness: Singles, length: int) -> Surprise:
    """The surprise of all channels together."""
    return calibrate(np.sqrt(total_loudness)[None], length, POOLED_HIGH_SHARE)
