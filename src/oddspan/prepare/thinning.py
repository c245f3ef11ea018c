"""Choosing few rows of a long channel to draw, so that no spike is lost."""

import numpy as np

from oddspan.core.types import Floats, Ints


def extremes(values: Floats, points: int) -> Ints:
    """The first and last row, and the lowest and highest of each of equal stretches.

    Gives at most ``points`` rows, or 4 if that is more. A stretch with no reading keeps one of its
    missing rows, so that the gap shows.
    """
    if len(values) <= max(points, 4):
        return np.arange(len(values))
    width = -(-len(values) // max(points // 2 - 1, 1))
    stretches = np.append(values, np.full(-len(values) % width, values[-1])).reshape(-1, width)
    missing = np.isnan(stretches)
    starts = np.arange(len(stretches)) * width
    stretches[missing] = np.inf
    lowest = starts + stretches.argmin(axis=1)
    stretches[missing] = -np.inf
    highest = starts + stretches.argmax(axis=1)
    return np.unique(np.concatenate([[0, len(values) - 1], lowest, highest]))
