"""Choosing what to draw of a large series: few rows that lose no spike, and few channels."""

import numpy as np
import pandas as pd

from oddspan.core.types import Bools, Floats, Ints

_SAMPLE_CELLS = 1_000_000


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


def most_straying(values: Floats, odd: Bools) -> Ints:
    """Every column, first those whose ``odd`` rows lie the most deviations from the other rows."""
    channels = values.shape[1]
    if channels == 1 or odd.all() or not odd.any():
        return np.arange(channels)
    inside, outside = (
        pd.DataFrame(values[rows[:: 1 + len(rows) * channels // _SAMPLE_CELLS]])
        for rows in (np.flatnonzero(odd), np.flatnonzero(~odd))
    )
    distances = (inside - outside.mean()).abs().mean() / outside.std()
    return np.argsort(-distances.fillna(0).to_numpy(), kind="stable")
