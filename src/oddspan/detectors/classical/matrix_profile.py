"""The matrix profile (Yeh et al., 2016): how far each window's shape is from its nearest twin."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from annotated_types import Ge

from oddspan.core.component import PositiveInt
from oddspan.core.jit import compiled
from oddspan.core.types import Floats
from oddspan.detectors.base import Detector, window_note
from oddspan.prepare.windows import batches, sliding_windows
from oddspan.thresholds import Threshold
from oddspan.thresholds.orion import OrionFixed

_SHORTEST_WINDOW = 4
_FLAT = 1e-6
"""A window is flat if it varies by less than this share of the series' range."""
_SAME = 1e-8
"""Correlations this close to 1 differ only by rounding."""
_DIAGONALS = 512
_BATCH_CELLS = 2**16


class MatrixProfile(Detector):
    """Finds discords: windows whose normalised shape occurs nowhere else in the series.

    Twins are sought up to ``reach`` rows away. The cost is quadratic up to that length, and linear
    beyond it.
    """

    unsupervised = True

    window: Annotated[int, Ge(_SHORTEST_WINDOW)] = 100
    reach: PositiveInt = 20_000

    @property
    def min_rows(self) -> int:
        return 4 * _SHORTEST_WINDOW

    def fit(self, segments: Sequence[Floats]) -> None:
        """A series is compared only with itself, so there is nothing to learn."""

    def notes_on(self, rows: int) -> tuple[str, ...]:
        return window_note(self.window, self._window_in(rows))

    def _window_in(self, rows: int) -> int:
        return min(self.window, rows // 4)

    def score(self, values: Floats) -> Floats:
        window = self._window_in(len(values))
        total = sum(matrix_profile(channel, window, self.reach) for channel in values.T)
        return np.pad(total / values.shape[1], (window // 2, (window - 1) // 2), mode="edge")

    def default_threshold(self) -> Threshold:
        # A discord is a window wide, so it would hide itself in a part of a short series.
        return OrionFixed(scope=1, deviations=3)


def matrix_profile(values: Floats, window: int, reach: int) -> Floats:
    """Each window's z-normalised distance to its nearest one, with STUMPY's conventions."""
    values = (values - np.median(values)) / (np.ptp(values) or 1.0)
    windows = sliding_windows(values, window)
    blocks = batches(len(windows), max(1, _BATCH_CELLS // window))
    means = windows.mean(axis=1)
    deviations = np.concatenate([windows[block].std(axis=1) for block in blocks])
    flat = deviations < _FLAT
    inverse_norms = np.where(flat, 0, 1 / np.maximum(deviations, _FLAT) / math.sqrt(window))

    # From one pair of windows to the next, the covariance changes by two products of these.
    entering, leaving = values[window:], values[:-window]
    change = np.append(0, (entering - leaving) / 2)
    excess = np.append(0, entering - means[1:] + leaving - means[:-1])
    nearest = math.ceil(window / 4) + 1
    farthest = min(max(reach, 2 * nearest), len(windows) - 1)
    covariances = np.correlate(values[: farthest + window], windows[0] - means[0])
    best = np.full(len(windows), -1.0)
    _best_correlations(covariances, change, excess, inverse_norms, nearest, best)

    if flat.any():
        # A flat window matches another exactly, and any other shape by half.
        places, (first, last) = np.arange(len(flat)), np.flatnonzero(flat)[[0, -1]]
        best = np.where(flat, 0.5, best)
        twinned = (places - first >= nearest) | (last - places >= nearest)
        best[twinned] = np.where(flat, 1, np.maximum(best, 0.5))[twinned]
    return np.sqrt(2 * window * np.where(best < 1 - _SAME, 1 - best, 0))


@compiled(fastmath=True, nogil=True)
def _best_correlations(
    covariances: Floats, change: Floats, excess: Floats, scale: Floats, nearest: int, best: Floats
) -> None:
    # A band of diagonals at a time, so that the inner loop is vectorised and stays in cache.
    for lag in range(nearest, len(covariances), _DIAGONALS):
        band = covariances[lag : lag + _DIAGONALS].copy()
        for row in range(len(best) - lag):
            at = row + lag
            changes, excesses, scales, bests = change[at:], excess[at:], scale[at:], best[at:]
            own_change, own_excess, own_scale = change[row], excess[row], scale[row]
            # Integers order as these floats do, and their maximum is one that LLVM vectorises.
            highest = np.int32(-(2**30))
            for k in range(min(len(band), len(bests))):
                covariance = band[k] + own_change * excesses[k] + own_excess * changes[k]
                band[k] = covariance
                correlation = covariance * scales[k] * own_scale
                bests[k] = max(bests[k], correlation)
                highest = max(highest, np.int32(correlation * 2**30))
            best[row] = max(best[row], highest / 2**30)
