"""Ways in which a window can be strange. Each gives sizes of shape (channels, windows)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from oddspan.core.types import Floats
from oddspan.detectors.auto.arrays import Singles, median, stride_of
from oddspan.detectors.auto.neighbours import neighbour_distances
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
    movement = windows.movement - windows.movement.mean(axis=1, keepdims=True)
    movement /= 2 * movement.std(axis=1, keepdims=True) + 1e-3
    summaries = (windows.mean, windows.highest, windows.lowest, 2 * windows.deviation, movement)
    distances = np.empty_like(movement)
    for channel, points in enumerate(np.stack(summaries, axis=2)):
        usable = np.flatnonzero(windows.usable[channel])
        chosen = usable[:: len(usable) // references + 1]
        distances[channel] = neighbour_distances(
            windows, points, points[chosen], windows.starts[chosen]
        )
    return windows.masked(distances)


def shape_and_form(windows: Windows, totals: Floats, references: int) -> tuple[Singles, Singles]:
    """The distance to other windows without their level, and without their amplitude too.

    ``totals`` are the running totals of the channels.
    """
    length, stride = windows.length, stride_of(windows.length)
    cell = max(1, length // SHAPE_POINTS)
    averages = ((totals[:, cell:] - totals[:, :-cell]) / cell).astype(np.float32)
    # References start anywhere, at jittered intervals, so that they cover every phase of a cycle.
    last = int(windows.starts[-1])
    interval = max(1, cell / 2, last / references)
    count = int(last / interval)
    jitter = np.random.default_rng(0).random(count) * (interval - 1)
    candidates = (np.arange(count) * interval + jitter).astype(np.int64)
    # Without a floor, the noise of a flat window would be blown up into a strange form.
    floors = 0.1 * median(windows.deviation)[:, 0] + 0.01 * windows.deviation.mean(axis=1) + 1e-3

    shape, form = np.empty((2, *windows.mean.shape), dtype=np.float32)
    for channel, (usable, floor) in enumerate(zip(windows.usable, floors, strict=True)):
        starts = candidates[usable[candidates // stride] & usable[-(-candidates // stride)]]
        every = sliding_window_view(averages[channel], length - cell + 1)[:, ::cell]
        queries, others = _centred(every[::stride]), _centred(every[starts])
        shape[channel] = neighbour_distances(windows, queries, others, starts)
        queries, others = _normalised(queries, floor), _normalised(others, floor)
        form[channel] = neighbour_distances(windows, queries, others, starts)
    return windows.masked(shape), windows.masked(form)


def _centred(points: Singles) -> Singles:
    return points - (np.einsum("ij->i", points) / points.shape[1])[:, None]


def _normalised(points: Singles, floor: float) -> Singles:
    return (
        points
        / np.sqrt(np.einsum("ij,ij->i", points, points) / points.shape[1] + floor**2)[:, None]
    )
