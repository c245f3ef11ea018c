"""Summaries of every window of a channel, at lengths that double."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from oddspan.core.types import Bools, Floats, Ints, Singles
from oddspan.detectors.auto.arrays import median, stride_of
from oddspan.detectors.auto.autoregression import MOST_LAGS
from oddspan.detectors.auto.channels import Channels, Layout

LENGTHS = (4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048)
FEWEST_WINDOWS = 10
"""A length is used only if this many windows fit in the rows side by side."""


@dataclass(frozen=True, eq=False)
class Windows:
    """The windows of one length. Each summary has shape (channels, windows)."""

    length: int
    starts: Ints
    trained: int
    """How many rows are training data."""
    usable: Bools
    """Whether a window lies in one piece and has its channel's usual share of readings."""
    inner: Bools
    """Whether it is far enough from its piece's ends to be predicted from both sides."""
    mean: Singles
    deviation: Singles
    highest: Singles
    lowest: Singles
    movement: Singles
    """The mean size of the step from row to row."""
    error: Singles
    """The mean size of the prediction error."""

    def masked(self, by_window: Singles) -> Singles:
        """With NaN for the windows that are not usable."""
        return np.where(self.usable, by_window, np.float32("nan"))

    @property
    def spreads(self) -> list[Singles]:
        """The logarithms of deviation, movement and error."""
        return [logarithm(sizes) for sizes in (self.deviation, self.movement, self.error)]


def logarithm(sizes: Singles) -> Singles:
    """Sizes on a scale where a halving counts as much as a doubling, down to a floor."""
    return np.log(sizes + (0.05 * sizes.mean(axis=1, keepdims=True) + 1e-4))


def running_total(values: np.ndarray) -> Floats:
    """Along each row, the sum of the values before each position and before the end."""
    totals = np.zeros((len(values), values.shape[1] + 1))
    # Over a whole table at once, NumPy would hold the interpreter's lock against other threads.
    for row, total in zip(values, totals, strict=True):
        np.cumsum(row, dtype=np.float64, out=total[1:])
    return totals


def window_means(totals: Floats, length: int) -> Floats:
    """The mean of each window, from running totals."""
    stride = stride_of(length)
    return (totals[:, length::stride] - totals[:, :-length:stride]) / length


def lengths_for(rows: int) -> list[int]:
    """The window lengths that so many rows allow."""
    return [length for length in LENGTHS if length * FEWEST_WINDOWS <= rows]


def summarise(channels: Channels, sums: Floats, layout: Layout) -> Iterator[Windows]:
    """The windows of each length, shortest first. ``sums`` are the values' running totals."""
    values, pieces, rows = channels.values, layout.pieces, len(layout.pieces)
    steps = np.abs(np.diff(values, prepend=values[:, :1]))
    steps[:, np.diff(pieces, prepend=-1) > 0] = median(steps)
    edged = np.pad(pieces, MOST_LAGS, constant_values=(-1, -2))
    squares = running_total(np.square(values, dtype=np.float64))
    moved, erred = running_total(steps), running_total(channels.errors)
    counts = None if channels.known.all() else running_total(channels.known)
    highest, lowest, covered = values, values, 1
    for length in lengths_for(rows):
        while covered < length:
            highest = np.maximum(highest[:, covered:], highest[:, :-covered])
            lowest = np.minimum(lowest[:, covered:], lowest[:, :-covered])
            covered *= 2
        stride = stride_of(length)
        mean, error = window_means(sums, length), window_means(erred, length)
        usable = np.broadcast_to(
            pieces[: 1 - length : stride] == pieces[length - 1 :: stride], mean.shape
        )
        if counts is not None:
            share = window_means(counts, length)
            usable = usable & (share >= 0.75 * counts[:, -1:] / rows)
            error /= np.maximum(share, 1 / length)
        variance = (window_means(squares, length) - mean * mean).astype(np.float32)
        yield Windows(
            length=length,
            starts=np.arange(0, rows - length + 1, stride),
            trained=layout.trained,
            usable=usable,
            inner=edged[: 1 - length - 2 * MOST_LAGS : stride]
            == edged[length - 1 + 2 * MOST_LAGS :: stride],
            mean=mean.astype(np.float32),
            deviation=np.sqrt(np.maximum(variance, 0)),
            highest=highest[:, ::stride],
            lowest=lowest[:, ::stride],
            movement=window_means(moved, length).astype(np.float32),
            error=error.astype(np.float32),
        )
