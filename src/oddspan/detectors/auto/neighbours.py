"""How far each window is from the most similar windows elsewhere in the series."""

import numpy as np

from oddspan.core.types import Ints
from oddspan.detectors.auto.arrays import Singles

STRETCHES = 64
WITNESSES = 3
"""A window is ordinary if this many other stretches of the series hold one like it."""

QUERY_BLOCK = 512
REFERENCE_BLOCK = 256
"""With ``QUERY_BLOCK``, sized so that a block of distances stays in the processor's cache."""


def neighbour_distances(
    queries: Singles, query_starts: Ints, references: Singles, reference_starts: Ints, length: int
) -> Singles:
    """Each query's distance to its nearest reference in the third nearest stretch.

    References are in time order and are cut into stretches. Those that overlap the query's
    window do not count. The distance is NaN where too few stretches remain.
    """
    stretches = min(STRETCHES, len(references))
    if stretches < WITNESSES:
        return np.full(len(queries), np.nan, dtype=np.float32)
    size = len(references) // stretches
    kept = np.arange(stretches * size) * len(references) // (stretches * size)
    references, starts = references[kept], reference_starts[kept].reshape(stretches, size)
    # The queries, by number, that each stretch overlaps.
    first = query_starts.searchsorted(starts[:, 0] - length, side="right")
    stop = query_starts.searchsorted(starts[:, -1] + length)

    # One product gives |r|² - 2 r·q, which ranks the references as the distance does.
    left = np.column_stack([-2 * references, np.einsum("ij,ij->i", references, references)])
    right = np.ones((queries.shape[1] + 1, QUERY_BLOCK), dtype=np.float32)
    together = max(1, REFERENCE_BLOCK // size)
    squares = np.einsum("ij,ij->i", queries, queries)
    for begin in range(0, len(queries), QUERY_BLOCK):
        block = queries[begin : begin + QUERY_BLOCK]
        columns, end = right[:, : len(block)], begin + len(block)
        columns[:-1] = block.T
        nearest = np.empty((stretches, len(block)), dtype=np.float32)
        for at in range(0, stretches, together):
            products = left[at * size : (at + together) * size] @ columns
            products.reshape(-1, size, len(block)).min(axis=1, out=nearest[at : at + together])
        for own in range(stop.searchsorted(begin, side="right"), first.searchsorted(end)):
            nearest[own, max(first[own] - begin, 0) : stop[own] - begin] = np.inf
        squares[begin:end] += np.sort(nearest.T)[:, WITNESSES - 1]
    return np.where(np.isfinite(squares), np.sqrt(np.maximum(squares, 0)), np.float32("nan"))
