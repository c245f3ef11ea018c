"""Ways in which a window can be strange. Each gives sizes of shape (channels, windows)."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from oddspan.core.types import Bools, Floats, Ints, Singles
from oddspan.detectors.auto.arrays import around, median, quantiles, stride_of
from oddspan.detectors.auto.neighbours import strangeness
from oddspan.detectors.auto.windows import Windows, logarithm

SHAPE_POINTS = 32
"""A longer window is shrunk to this many averages before its shape is compared."""

LEAST_RATIO = 0.06
"""A difference in character of about this much is nothing, even where all windows are alike."""

WANDER_BLOCKS = 12
WANDER_SHARE = 0.7


def anchored(values: Singles, crowded: bool) -> Bools:
    """For each channel, as a column, whether it has a usual level. A trend or a walk has none.

    It has none if its long stretches differ nearly as much as its rows do. In a crowd the test
    is stricter, since a few of so many walks seem anchored by chance.
    """
    rows = values.shape[1] // WANDER_BLOCKS * WANDER_BLOCKS
    means = values[:, :rows].reshape(len(values), WANDER_BLOCKS, -1).mean(axis=2)
    (low, high), (lowest, highest) = (quantiles(x, [0.25, 0.75]) for x in (means, values))
    share = WANDER_SHARE / 2 if crowded else WANDER_SHARE
    return (high - low <= share * (highest - lowest)) | (highest == lowest)


def level(windows: Windows) -> Singles:
    """The distance of the mean from its usual value."""
    means = windows.masked(windows.mean)
    return np.abs(means - median(means))


def error(windows: Windows) -> Singles:
    """How badly the rows are predicted from their neighbours."""
    return windows.masked(windows.error)


def extreme(windows: Windows) -> Singles:
    """The distance of the furthest single row from the usual level."""
    usual = median(windows.masked(windows.mean))
    return windows.masked(np.maximum(windows.highest - usual, usual - windows.lowest))


def calm(windows: Windows) -> Singles:
    """How much better than usual the rows are predicted, as a ratio."""
    roughness = windows.masked(logarithm(windows.error))
    return _inner(windows, np.maximum(median(roughness) - roughness, 0))


def profile(windows: Windows, references: int) -> Singles:
    """The distance to other windows in mean, extremes, spread and movement."""
    movement = _standardised(windows.movement) / np.float32(2)
    summaries = (windows.mean, windows.highest, windows.lowest, 2 * windows.deviation, movement)
    return _summary_distances(windows, summaries, references)


def character(windows: Windows, references: int) -> Singles:
    """The distance to other windows in mean, and in spread, movement and error as ratios.

    It sees a window that is too smooth or too rough for its level, however small its values.
    """
    summaries = (windows.mean, *windows.spreads)
    least = LEAST_RATIO / (summaries[-1].std(axis=1, keepdims=True) + LEAST_RATIO / 2)
    distances = _summary_distances(windows, list(map(_standardised, summaries)), references)
    return _inner(windows, distances + least)


def _inner(windows: Windows, sizes: Singles) -> Singles:
    # Errors from one side alone differ a little from the rest, which a ratio would magnify.
    return np.where(windows.inner, sizes, np.float32("nan"))


def _standardised(summary: Singles) -> Singles:
    centred = summary - summary.mean(axis=1, keepdims=True)
    return centred / (centred.std(axis=1, keepdims=True) + 1e-3)


def _summary_distances(windows: Windows, summaries: Sequence[Singles], references: int) -> Singles:
    stride, points = stride_of(windows.length), np.stack(summaries, axis=2)

    def distances(channel: int) -> Singles:
        return strangeness(
            windows,
            channel,
            lambda starts: points[channel].take(starts // stride, axis=0),
            references,
            stride,
        )

    # A regular jump can fall on a window's very edge just once. An anomaly shows in several.
    return around(
        np.stack([distances(channel) for channel in range(len(points))]), 1, 1, np.minimum
    )


def shape(windows: Windows, totals: Floats, references: int, *, rescaled: bool) -> Singles:
    """The distance to other windows without their level, and if ``rescaled`` their amplitude.

    ``totals`` are the running totals of the channels.
    """
    cell = max(1, windows.length // SHAPE_POINTS)
    averages = ((totals[:, cell:] - totals[:, :-cell]) / cell).astype(np.float32)
    shrunk = sliding_window_view(averages, windows.length - cell + 1, axis=1)[..., ::cell]
    # Without a floor, the noise of a flat window would be blown up into a strange form.
    floors = 0.1 * median(windows.deviation)[:, 0] + 0.01 * windows.deviation.mean(axis=1) + 1e-3

    def distances(channel: int) -> Singles:
        def describe(starts: Ints) -> Singles:
            points = shrunk[channel][starts]
            points -= np.einsum("ij->i", points)[:, None] / points.shape[1]
            if rescaled:
                variances = np.einsum("ij,ij->i", points, points) / points.shape[1]
                points /= np.sqrt(variances + floors[channel] ** 2)[:, None]
            return points

        return strangeness(windows, channel, describe, references, max(1, cell // 2))

    return np.stack([distances(channel) for channel in range(len(shrunk))])
