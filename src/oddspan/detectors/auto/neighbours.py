"""How far each window is from the most similar windows elsewhere in the series."""

from collections.abc import Callable

import numpy as np

from oddspan.core.types import Ints, Singles
from oddspan.detectors.auto.arrays import quantiles, stride_of
from oddspan.detectors.auto.windows import Windows
from oddspan.prepare.windows import batches

STRETCHES = 64
"""A power of two, for ``third_least``."""

QUERY_BLOCK = 8192
PRODUCT_SHAPE = (128, 2048)
"""References by queries: few enough to stay near the cache, and enough that threads seldom wait."""

SECOND_LOOK_SHARE = 1 / 32
SECOND_LOOK_DENSITY = 16
"""The strangest windows are searched again, among this many times the references."""

Describe = Callable[[Ints], Singles]
"""From the rows at which windows start to a point for each."""


def strangeness(
    windows: Windows, channel: int, describe: Describe, references: int, finest: int
) -> Singles:
    """The distance of each window of a channel to its neighbours, NaN if it is not usable.

    References start at multiples of ``finest`` rows. They are only a sample, which may lack a rare
    but normal pattern, so the strangest windows get a second look.
    """
    usable, stride = windows.usable[channel], stride_of(windows.length)
    places = int(windows.starts[-1]) // finest + 1

    def search(query_starts: Ints, count: int) -> Singles:
        starts = _spread(places, count) * finest
        starts = starts[usable[starts // stride] & usable[-(-starts // stride)]]
        return neighbour_distances(
            describe(query_starts),
            query_starts,
            describe(starts),
            starts,
            windows.length,
            windows.trained,
        )

    distances = np.where(usable, search(windows.starts, references), np.float32("nan"))
    if places > references:
        strangest = np.flatnonzero(
            distances > quantiles(distances[None], [1 - SECOND_LOOK_SHARE]).item()
        )
        closer = search(windows.starts[strangest], references * SECOND_LOOK_DENSITY)
        distances[strangest] = np.fmin(distances[strangest], closer)
    return distances


def _spread(places: int, count: int) -> Ints:
    """Up to ``count`` of the places, at intervals jittered to meet every phase of a cycle."""
    if places <= count:
        return np.arange(places)
    edges = np.arange(count + 1) * places // count
    return edges[:-1] + (np.random.default_rng(0).random(count) * np.diff(edges)).astype(np.int64)


def neighbour_distances(
    queries: Singles,
    query_starts: Ints,
    references: Singles,
    reference_starts: Ints,
    length: int,
    trained: int,
) -> Singles:
    """For each query, the distance to the nearest references that vouch for it.

    References are in time order and are cut into stretches. One stretch of training data can vouch
    for a window, or any three stretches, but none that overlaps it. NaN where too few remain.

    New data drifts from its training part, so then the very closest window counts for half.
    """
    stretches = min(STRETCHES, len(references))
    if not stretches:
        return np.full(len(queries), np.nan, dtype=np.float32)
    size = len(references) // stretches
    kept = np.arange(stretches * size) * len(references) // (stretches * size)
    references, starts = references[kept], reference_starts[kept].reshape(stretches, size)
    trusted = starts[:, -1].searchsorted(trained)
    # The queries, by number, that each stretch overlaps.
    first = query_starts.searchsorted(starts[:, 0] - length, side="right")
    stop = query_starts.searchsorted(starts[:, -1] + length)

    # One product gives |r|² - 2 r·q, which ranks the references as the distance does.
    extended = np.column_stack([-2 * references, np.einsum("ij,ij->i", references, references)])
    squares = np.einsum("ij,ij->i", queries, queries)
    distances = np.empty_like(squares)
    for block in batches(len(queries), QUERY_BLOCK):
        nearest = _least_products(extended, queries[block], size)
        for own in range(stop.searchsorted(block.start, "right"), first.searchsorted(block.stop)):
            nearest[own, max(first[own] - block.start, 0) : stop[own] - block.start] = np.inf
        in_training = nearest[:trusted].min(axis=0, initial=np.inf)
        vouched = np.minimum(in_training, third_least(nearest))
        least = [vouched, nearest.min(axis=0)] if trained else [vouched]
        distances[block] = np.sqrt(np.maximum(squares[block] + least, 0)).mean(axis=0)
    return np.where(np.isfinite(distances), distances, np.float32("nan"))


def _least_products(extended: Singles, queries: Singles, size: int) -> Singles:
    """Shape (STRETCHES, queries): the least product in each run of ``size`` references."""
    nearest = np.full((STRETCHES, len(queries)), np.inf, dtype=np.float32)
    columns = np.ones((extended.shape[1], len(queries)), dtype=np.float32)
    columns[:-1] = queries.T
    for runs in batches(len(extended) // size, max(1, PRODUCT_SHAPE[0] // size)):
        rows = extended[runs.start * size : runs.stop * size]
        for some in batches(len(queries), PRODUCT_SHAPE[1]):
            products = (rows @ columns[:, some]).reshape(len(rows) // size, size, -1)
            np.minimum.reduce(products, axis=1, out=nearest[runs, some])
    return nearest


def third_least(values: Singles) -> Singles:
    """The third smallest of each column, by a knockout between halves. Far faster than sorting."""
    half = len(values) // 2
    first, second = (
        np.minimum(values[:half], values[half:]),
        np.maximum(values[:half], values[half:]),
    )
    third = np.full_like(first, np.inf)
    while half := half // 2:
        (a1, b1), (a2, b2), (a3, b3) = (
            (rank[:half], rank[half:]) for rank in (first, second, third)
        )
        third = np.minimum(np.minimum(a3, b3), np.minimum(np.maximum(a1, b2), np.maximum(a2, b1)))
        second = np.minimum(np.minimum(a2, b2), np.maximum(a1, b1))
        first = np.minimum(a1, b1)
    return third[0]
