"""Ways in which a window can be strange. Each gives sizes of shape (channels, windows)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from oddspan.core.types import Floats, Ints, Singles
from oddspan.detectors.auto.arrays import median, stride_of
from oddspan.detectors.auto.neighbours import strangeness
from oddspan.detectors.auto.windows import Windows

SHAPE_POINTS = 32
"""A longer window is shrunk to this many averages before its shape is compared."""

NEARBY_WINDOWS = 4


def level(windows: Windows) -> Singles:
    """The distance of the mean from its usual value."""
    means = windows.masked(windows.mean)
    return np.abs(means - median(means))


def error(windows: Windows) -> Singles:
    """How badly the rows are predicted from their neighbours."""
    return windows.masked(windows.error)


def texture(windows: Windows) -> Singles:
    """How much rougher or smoother the window is than the four on each side of it."""
    roughness = windows.logarithm(windows.error)
    overlapping = windows.length // stride_of(windows.length)
    apart = np.pad(roughness[:, ::overlapping], ((0, 0), (NEARBY_WINDOWS,) * 2), mode="reflect")
    nearby = np.sort(sliding_window_view(apart, 2 * NEARBY_WINDOWS + 1, axis=1))
    usual = nearby[..., NEARBY_WINDOWS].repeat(overlapping, axis=1)
    return np.abs(roughness - usual[:, : roughness.shape[1]])


def profile(windows: Windows, references: int) -> Singles:
    """The distance to other windows in mean, extremes, spread and movement."""
    stride = stride_of(windows.length)
    movement = windows.movement - windows.movement.mean(axis=1, keepdims=True)
    movement /= 2 * movement.std(axis=1, keepdims=True) + 1e-3
    summaries = (windows.mean, windows.highest, windows.lowest, 2 * windows.deviation, movement)
    points = np.stack(summaries, axis=2)

    def distances(channel: int) -> Singles:
        return strangeness(
            windows,
            channel,
            lambda starts: points[channel].take(starts // stride, axis=0),
            references,
            stride,
        )

    return np.stack([distances(channel) for channel in range(len(points))])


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
