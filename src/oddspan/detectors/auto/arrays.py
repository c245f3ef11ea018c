"""Running and order statistics along the last axis, which is time in this package."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from oddspan.core.types import Singles

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""``map``, or the like of it from a pool of threads."""

QUANTILE_SAMPLE = 4096


def around(values: Singles, before: int, after: int, pick: np.ufunc = np.maximum) -> Singles:
    """The largest value (or with ``np.minimum`` the least) in each position's neighbourhood."""
    first, last = values[..., :1].repeat(before, -1), values[..., -1:].repeat(after, -1)
    picked, covered = np.concatenate([first, values, last], axis=-1), 1
    while covered <= before + after:
        step = min(covered, before + after + 1 - covered)
        picked = pick(picked[..., step:], picked[..., :-step])
        covered += step
    return picked


def quantiles(values: np.ndarray, shares: Sequence[float]) -> np.ndarray:
    """For each share, a column of each row's quantile. NaN is skipped; long rows are sampled."""
    # An odd step keeps the sample from locking on to a cycle of even length.
    ordered = np.sort(values[:, :: values.shape[1] // QUANTILE_SAMPLE | 1])
    last = np.maximum(ordered.shape[1] - 1 - np.isnan(ordered).sum(axis=1), 0)[:, None]
    position = np.array(shares)[:, None, None] * last
    below = position.astype(np.intp)
    rows = np.arange(len(values))[:, None]
    low, high = ordered[rows, below], ordered[rows, np.minimum(below + 1, last)]
    return low + (high - low) * (position - below).astype(values.dtype)


def median(values: np.ndarray) -> np.ndarray:
    """Each row's median, as a column."""
    return quantiles(values, [0.5])[0]


def stride_of(length: int) -> int:
    """The rows between the starts of consecutive windows of a length."""
    return max(length // 8, min(length // 4, 4), min(length, 2))


def at_centres(by_window: Singles, length: int, rows: int) -> Singles:
    """A value for each row: that of the window whose centre is nearest."""
    stride = stride_of(length)
    lead = (length - stride) // 2
    spread = np.empty(rows, dtype=by_window.dtype)
    stop = lead + stride * len(by_window)
    spread[:lead], spread[stop:] = by_window[0], by_window[-1]
    spread[lead:stop] = by_window.repeat(stride)
    return spread
