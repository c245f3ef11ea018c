"""What a channel's residuals are like, beyond their spread."""

import math
from typing import NamedTuple

import numpy as np

from oddspan.core.types import Floats
from oddspan.detectors.auto.robust import at_share, in_blocks, median, ordered, quantiles, usual_size, zeroed
from oddspan.detectors.auto.tails import ALARM

FEWEST_CHANGES = 10
"""A channel that changes less often than this is constant, and any real change is an event."""

ROUTINE_JUMPS = 100
ROUTINE_SHARE = 0.03
"""A jump is routine, as a burst's is, if it comes that often and at that share of the rows."""

PLAIN_CORRELATION = 0.1
"""Residuals that predict the next one less well than this hold no pattern worth a search."""


class Noise(NamedTuple):
    """Sizes are in spreads."""

    resolution: float
    """An ordinary change from row to row. For rare counts it is one count."""
    swing: float
    """The usual range of the readings."""
    level: float
    """The usual expected value if readings cannot be negative, or else 0."""
    plain: bool
    """Whether residuals are independent of each other."""
    patterned: bool
    """Whether they hold more than a memory of the last one, and so are worth a search."""
    rhythm: float
    """The period in rows of a cycle too loose to predict, such as a heartbeat, or 0."""
    waveform: float
    """How far a cycle that comes early or late is from the expected value, or 0."""


def smallest_change(readings: Floats, residuals: Floats) -> float:
    """A count's unit, a small step of noise, or the least change that rounding cannot cause."""
    changed = readings[1:] != readings[:-1]
    changes = ordered(np.abs(np.diff(residuals))[changed])
    low, usual, high = quantiles(readings, [0.02, 0.5, 0.98])
    least = max(1e-13 * max(abs(low), abs(high)), 1e-4 * (high - low) or 1e-3 * abs(low), 1e-100)
    if low == usual == 0 and not (readings % 1 > 0).any():
        least = 1.0
    if len(changes) < FEWEST_CHANGES:
        return least
    # A channel that mostly rests has no bulk, so its own bursts are the measure.
    bursts = at_share(changes, 0.85) / 2 if changed.mean() < 0.5 else 0
    return max(least, at_share(changes, 0.25), bursts)


def routine_jump(values: Floats) -> float:
    jumps = np.abs(np.diff(values[~np.isnan(values)]))
    share = min(max(ROUTINE_SHARE, ROUTINE_JUMPS / max(len(jumps), 1)), 0.15)
    return at_share(ordered(jumps), 1 - share)


def innovations(residuals: Floats) -> Floats:
    """What each residual adds to the memory of the one before, in units of its usual size."""
    usual = zeroed(np.clip(residuals - median(residuals), -ALARM / 2, ALARM / 2))
    memory = usual[1:] @ usual[:-1] / max(usual @ usual, 1e-12)
    added = residuals[1:] - memory * residuals[:-1]
    return added / (usual_size(added - median(added)) or 1)


def is_plain(residuals: Floats) -> bool:
    """Whether a residual says nothing of the next one, nor of its size, in most of the series."""
    residuals = residuals[: 2**16] - median(residuals)
    residuals = np.where(
        np.abs(residuals) > ALARM, np.nan, np.clip(residuals, -ALARM / 2, ALARM / 2)
    )
    count = np.count_nonzero(~np.isnan(residuals))
    for part in (residuals, np.abs(residuals)):
        table = in_blocks(part, -(-len(part) // 8))
        known = ~np.isnan(table)
        means = zeroed(table).sum(axis=1) / np.maximum(known.sum(axis=1), 1)
        table = zeroed(table - median(means))
        squares = np.maximum(np.einsum("ij,ij->i", table, table), 1e-12)
        correlations = np.einsum("ij,ij->i", table[:, 1:], table[:, :-1]) / squares
        if abs(median(correlations)) > PLAIN_CORRELATION + 3 / math.sqrt(count + 1):
            return False
    return True
