"""Putting every view, window length and channel on one scale."""

from dataclasses import dataclass

import numpy as np

from oddspan.core.types import Singles
from oddspan.detectors.auto.arrays import median, quantiles, stride_of

BLOCKS = 36
POOLED_BLOCKS = 144
"""Many channels bring many incidents, which in fewer blocks would pass for the usual peaks."""

ROWS_PER_BLOCK = 80
"""There are more than ``BLOCKS`` only if each has this many rows."""

HIGH_SHARE = 0.95
POOLED_HIGH_SHARE = 0.85
LEAST_POOLED_UNIT = 1.2

ROUTINE_BLOCKS = 9
ROUTINE_EXCESS = 1.5
"""A height that this many blocks reach is routine, and counts for no more than this."""

REPEAT_RATIO = 1.5


@dataclass(frozen=True, eq=False)
class Surprise:
    """Sizes above their median, in units of the spread of the usual peaks."""

    heights: Singles
    usual_peak: Singles
    routine_peak: Singles

    @property
    def excess(self) -> Singles:
        """The part of the heights that is evidence."""
        excused = np.maximum(self.usual_peak / 2, self.routine_peak - ROUTINE_EXCESS)
        return np.maximum(self.heights - excused, 0)


@dataclass(frozen=True, eq=False)
class _Peaks:
    """What the largest sizes in each block of time are like, as a column for each."""

    usual: Singles
    routine: Singles
    unit: Singles
    """The geometric mean of the peaks' spread and their height. The spread alone would excuse
    anything in a bursty series, and the height alone nothing."""

    @classmethod
    def of(cls, peaks: Singles, high_share: float) -> "_Peaks":
        shares = [0.5, max(1 - ROUTINE_BLOCKS / peaks.shape[1], 0.75), high_share, 1]
        usual, routine, high, top = quantiles(peaks, shares)
        floor = 0.01 * top + 1e-3
        unit = np.sqrt((1.05 * high - usual + floor) * (0.3 * (usual + 0.05 * high) + floor))
        return cls(usual, routine, unit)

    def measure(self, sizes: Singles, least_unit: Singles | float = 0) -> Surprise:
        middle, unit = median(sizes), np.maximum(self.unit, least_unit)
        return Surprise(
            *(np.fmax((x - middle) / unit, 0) for x in (sizes, self.usual, self.routine))
        )


def _block_peaks(sizes: Singles, length: int, most: int) -> Singles:
    windows = sizes.shape[1]
    blocks = np.clip(windows * stride_of(length) // ROWS_PER_BLOCK, BLOCKS, most)
    block = max(windows / blocks, max(length, 8) / stride_of(length))
    edges = (np.arange(max(1, int(windows / block))) * block).astype(np.intp)
    return np.fmax.reduceat(sizes, edges, axis=1)


def calibrate(sizes: Singles, length: int, *, repeats: bool) -> Surprise:
    """Measure a lone channel's sizes against their own peaks: the largest in each block of time.

    With ``repeats``, an anomaly that comes a few times is not taken for a spread of the peaks.
    """
    peaks = _block_peaks(sizes, length, BLOCKS)
    return _Peaks.of(_without_repeats(peaks) if repeats else peaks, HIGH_SHARE).measure(sizes)


def _without_repeats(peaks: Singles) -> Singles:
    """Less a few peaks of one height, if they stand clear of a very regular rest."""
    low, usual, upper, high, top = quantiles(peaks, [0.25, 0.5, 0.75, HIGH_SHARE, 1]).ravel()
    regular = peaks.size > BLOCKS / 2 and upper - low < 0.15 * usual and usual > 0.1 * top
    if regular and high > max(REPEAT_RATIO * usual, 0.85 * top):
        return peaks[peaks < REPEAT_RATIO * usual][None]
    return peaks


def loudness(sizes: Singles, length: int, crowded: bool) -> Singles:
    """Some channels' part in the pool: the sum of their squared heights."""
    if not crowded:
        peaks = _Peaks.of(_block_peaks(sizes, length, POOLED_BLOCKS), HIGH_SHARE)
        heights = peaks.measure(sizes).excess
    else:
        # To be heard in a crowd, a channel's fault must not count among its own usual peaks,
        # and only what is well above those is pooled.
        surprise = _Peaks.of(_block_peaks(sizes, length, BLOCKS), 0.75).measure(sizes)
        heights = np.maximum(surprise.heights - surprise.usual_peak - 2, 0)
    return np.einsum("ij,ij->j", heights, heights)


def pooled(total_loudness: Singles, length: int, crowded: bool) -> Surprise:
    """The surprise of all channels together."""
    sizes = np.sqrt(total_loudness)[None]
    peaks = _Peaks.of(_block_peaks(sizes, length, POOLED_BLOCKS), POOLED_HIGH_SHARE)
    # Each channel is calibrated already, and channels that move together add up their noise.
    noise = peaks.usual / 2 if crowded else peaks.usual
    return peaks.measure(sizes, np.maximum(noise, LEAST_POOLED_UNIT))
