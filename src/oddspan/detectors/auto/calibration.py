"""Putting every view, window length and channel on one scale."""

from dataclasses import dataclass

import numpy as np

from oddspan.core.types import Singles
from oddspan.detectors.auto.arrays import median, quantiles, stride_of

BLOCKS = 36
HIGH_SHARE = 0.95
POOLED_HIGH_SHARE = 0.85
CROWD = 64
"""With more channels than this, only what is well above a channel's usual peak is pooled."""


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
    return _measured(sizes, *_usual_peak_and_unit(sizes, length, high_share))


def _usual_peak_and_unit(sizes: Singles, length: int, high_share: float) -> tuple[Singles, Singles]:
    windows = sizes.shape[1]
    block = max(windows / BLOCKS, max(length, 8) / stride_of(length))
    edges = (np.arange(max(1, int(windows / block))) * block).astype(np.intp)
    usual, high, top = quantiles(np.fmax.reduceat(sizes, edges, axis=1), [0.5, high_share, 1])
    floor = 0.01 * top + 1e-3
    unit = np.sqrt((1.05 * high - usual + floor) * (0.3 * (usual + 0.05 * high) + floor))
    return usual, unit


def _measured(sizes: Singles, usual: Singles, unit: Singles) -> Surprise:
    middle = median(sizes)
    return Surprise(np.fmax((sizes - middle) / unit, 0), np.fmax((usual - middle) / unit, 0))


def loudness(sizes: Singles, length: int, channels: int) -> Singles:
    """Some channels' part in the pool: the sum of their squared heights."""
    if channels <= CROWD:
        heights = calibrate(sizes, length).heights
    else:
        # To be heard in a crowd, a channel's fault must not count among its own usual peaks.
        surprise = calibrate(sizes, length, 0.75)
        heights = np.maximum(surprise.heights - surprise.usual_peak - 2, 0)
    return np.einsum("ij,ij->j", heights, heights)


def pooled(total_loudness: Singles, length: int) -> Surprise:
    """The surprise of all channels together."""
    sizes = np.sqrt(total_loudness)[None]
    usual, unit = _usual_peak_and_unit(sizes, length, POOLED_HIGH_SHARE)
    # Each channel is calibrated already, and channels that move together add up their noise.
    return _measured(sizes, usual, np.maximum(unit, np.maximum(usual / 2, 1)))
