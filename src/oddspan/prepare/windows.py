"""Sliding windows as views, so that memory does not grow with their length."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from oddspan.core.types import Floats, Ints

Value = TypeVar("Value", bound=np.generic)


def sliding_windows(values: NDArray[Value], length: int) -> NDArray[Value]:
    """Every run of ``length`` rows, as a read-only view of shape (windows, length, ...)."""
    return np.moveaxis(sliding_window_view(values, length, axis=0), -1, 1)


def window_starts(segments: Sequence[NDArray[Any]], length: int, stride: int = 1) -> Ints:
    """Where windows start in the concatenated segments. No window crosses from one to the next."""
    edges = np.cumsum([0, *map(len, segments)])
    return np.concatenate(
        [np.arange(start, stop - length + 1, stride) for start, stop in pairwise(edges)]
    )


def batches(count: int, size: int) -> Iterator[slice]:
    """Consecutive slices of at most ``size`` items that cover ``count`` items."""
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def mean_over_windows(window_scores: Floats, length: int) -> Floats:
    """For each row, the mean score of the sliding windows that hold it."""
    kernel = np.ones(length)
    return np.convolve(window_scores, kernel) / np.convolve(np.ones(len(window_scores)), kernel)
