"""Errors between a series and a model's estimate of it, as Orion's pipelines define them.

Arrays are (rows,) or (rows, channels). Each channel is treated alone and keeps its column.
"""

import itertools
from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from oddspan.core.types import Floats

ErrorKind: TypeAlias = Literal["point", "area", "dtw"]
AerCombination: TypeAlias = Literal["mult", "sum", "reg", "rec"]

LONGEST_SMOOTHING = 200
_DTW_BLOCK_CELLS = 8192  # Keeps a block's two rows of the cost table in the processor's cache.


def regression_error(values: Floats, forecast: Floats, smoothing: float = 0.01) -> Floats:
    """Absolute error under an exponential mean whose span is the share ``smoothing`` of rows."""
    errors = np.abs(values - forecast)
    span = max(1, int(len(errors) * smoothing))
    return pd.DataFrame(errors).ewm(span=span).mean().to_numpy(copy=True).reshape(errors.shape)


def median_reconstruction(batches: Iterable[NDArray[np.floating[Any]]]) -> Floats:
    """Each row's median estimate over all the windows that cover it.

    Batches hold consecutive stride-1 windows, in shape (count, window) or (count, window,
    channels). Only the last ``window - 1`` windows are remembered between batches.
    """
    batches = iter(batches)
    first = next(batches)
    window = first.shape[1]
    absent = np.full((window - 1, *first.shape[1:]), np.nan, dtype=first.dtype)
    recent, medians = absent, []
    for batch in itertools.chain([first], batches, [absent] if window > 1 else []):
        stacked = np.concatenate([recent, batch])
        # A row is the last point of one window, the last but one of the next, and so on.
        covering = sliding_window_view(stacked[:, ::-1], window, axis=0)
        estimates = np.array(covering.diagonal(axis1=1, axis2=-1), order="C")
        estimates.sort()
        count = window - np.isnan(estimates).sum(axis=-1, keepdims=True)
        middle = np.concatenate([(count - 1) // 2, count // 2], axis=-1)
        medians.append(np.take_along_axis(estimates, middle, -1).mean(axis=-1, dtype=np.float64))
        recent = stacked[len(batch) :]
    return np.concatenate(medians)


def reconstruction_error(
    values: Floats, estimate: Floats, kind: ErrorKind = "point", smoothing_rows: int = 1
) -> Floats:
    """The point, area or DTW error under a centred mean. See ``smoothing_width``."""
    measure = {"point": point_error, "area": area_error, "dtw": dtw_error}[kind]
    return centred_mean(measure(values, estimate), smoothing_rows)


def smoothing_width(windows: int, smoothing: float = 0.01) -> int:
    """The rows over which to smooth a reconstruction error: a share of the windows, capped."""
    return min(int(windows * smoothing), LONGEST_SMOOTHING)


def centred_mean(errors: Floats, width: int) -> Floats:
    """A moving mean, cut short at the edges. A width under 2 changes nothing."""
    rolling = pd.DataFrame(errors).rolling(max(1, width), center=True, min_periods=1)
    return rolling.mean().to_numpy(copy=True).reshape(errors.shape)


def point_error(values: Floats, estimate: Floats) -> Floats:
    """The absolute difference."""
    return np.abs(values - estimate)


def area_error(values: Floats, estimate: Floats, width: int = 10) -> Floats:
    """The difference between the areas under both curves, over ``width`` rows around each row."""
    gaps = values - estimate
    areas = np.concatenate([np.zeros_like(gaps[:1]), np.cumsum(gaps[1:] + gaps[:-1], axis=0) / 2])
    rows = np.arange(len(gaps))
    last = np.minimum(rows + (width - 1) // 2, len(gaps) - 1)
    return np.abs(areas[last] - areas[np.maximum(rows - width // 2, 0)])


def dtw_error(values: Floats, estimate: Floats, width: int = 10) -> Floats:
    """The dynamic time warping distance between both curves over the rows that end at each row.

    As in Orion, an even ``width`` grows by one, and the rows at both edges get 0.
    """
    half = width // 2
    length = 2 * half + 1
    lead = np.zeros((half, *values.shape[1:]))
    actual, estimated = np.concatenate([lead, values]), np.concatenate([lead, estimate])
    errors = np.zeros(values.shape)
    block = max(1, _DTW_BLOCK_CELLS // values[0].size)
    for start in range(0, len(values) - length, block):
        stop = min(start + block, len(values) - length)
        errors[half + start : half + stop] = _warping_distances(
            [actual[start + lag : stop + lag] for lag in range(length)],
            [estimated[start + lag : stop + lag] for lag in range(length)],
        )
    return errors


def _warping_distances(first: list[Floats], second: list[Floats]) -> Floats:
    # Each cell of the usual cost table is a vector, with one entry for each pair of windows.
    costs = list(itertools.accumulate((first[0] - point) ** 2 for point in second))
    for point in first[1:]:
        above, costs = costs, [costs[0] + (point - second[0]) ** 2]
        for column in range(1, len(second)):
            cheapest = np.minimum(above[column], above[column - 1])
            np.minimum(cheapest, costs[-1], out=cheapest)
            cheapest += (point - second[column]) ** 2
            costs.append(cheapest)
    return np.sqrt(costs[-1])


def aer_error(
    values: Floats,
    backward: Floats,
    inner: Floats,
    forward: Floats,
    combination: AerCombination = "mult",
    kind: ErrorKind = "dtw",
    smoothing: float = 0.01,
) -> Floats:
    """AER's score for each row of ``values``, from its outputs on all their stride-1 windows.

    ``backward`` and ``forward`` estimate each window's first and last row. ``inner`` is the median
    reconstruction of ``values[1:-1]``.
    """
    windows = len(forward)
    lag = len(values) - windows
    unsettled = int(smoothing * windows)

    ahead = regression_error(values[lag:], forward, smoothing)
    ahead[:unsettled] = 0
    behind = regression_error(values[:windows], backward, smoothing)
    behind[:unsettled] = behind.min(axis=0)
    regression = np.zeros(values.shape)
    regression[lag:] += ahead
    regression[:windows] += behind
    regression[lag + unsettled : windows] /= 2
    if combination == "reg":
        return regression

    width = smoothing_width(windows, smoothing)
    inside = reconstruction_error(values[1:-1], inner, kind, width)
    inside[:unsettled] = inside.min(axis=0)
    reconstruction = np.zeros(values.shape)
    reconstruction[1:-1] = inside
    if combination == "rec":
        return reconstruction
    if combination == "sum":
        return (_unit_range(regression) + _unit_range(reconstruction)) / 2
    return (1 + _unit_range(regression)) * (1 + _unit_range(reconstruction))


def _unit_range(errors: Floats) -> Floats:
    extent = np.ptp(errors, axis=0)
    return (errors - errors.min(axis=0)) / np.where(extent > 0, extent, 1.0)
