"""What a channel's residuals are like, beyond their spread."""

import math
from typing import NamedTuple

import numpy as np

from oddspan.core.events import flags_of, spans_of
from oddspan.core.types import Bools, Floats
from oddspan.detectors.auto.expecting.modes import SHORTEST_VISIT
from oddspan.detectors.auto.robust import (
    at_share,
    deviation,
    in_blocks,
    median,
    ordered,
    quantiles,
    row_quantile,
    usual_size,
    zeroed,
)
from oddspan.detectors.auto.tails import ALARM

LEAST_CHANGES = 3.3
"""No event is smaller than so many ordinary changes, so that a rare count of 3 is none."""

FEWEST_CHANGES = 10
"""A channel that changes less often than this is constant, and any real change is an event."""

ROUTINE_JUMPS = 100
ROUTINE_SHARE = 0.03
"""A jump is routine, as a burst's is, if it comes that often and at that share of the rows."""

PLAIN_CORRELATION = 0.1
"""Residuals that predict the next one less well than this hold no pattern worth a search."""

RESTLESS_RATIO = 3.0
RESTLESS_BLOCKS = 3
"""So many blocks of residuals so many times their usual size are an incident, and not noise."""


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
    rounding: float
    """If residuals come only of rounding, how far they can be out for any time, or else 0."""
    timetabled: bool
    """Whether seasons of the calendar explain most of the readings."""

    @property
    def linear(self) -> bool:
        """Whether residuals hold a memory of the last one, and no more."""
        return not self.plain and not self.patterned


def smallest_change(readings: Floats, residuals: Floats) -> float:
    """A count's unit, a small step of noise, or the least change that rounding cannot cause."""
    changed = readings[1:] != readings[:-1]
    changes = ordered(np.abs(np.diff(residuals))[changed])
    low, usual, high = quantiles(readings, [0.15, 0.5, 0.85])
    least = max(1e-13 * max(abs(low), abs(high)), 1e-4 * (high - low) or 1e-3 * abs(low), 1e-60)
    timetabled = False
    if low == usual == 0 and not (readings % 1 > 0).any():
        # Counts come by chance, unless a timetable accounts for them.
        least, misses = 1.0, np.abs(residuals[readings > 0])
        timetabled = bool(len(misses)) and quantiles(misses, [0.75])[0] < 0.05
    if timetabled or (low == high and _rests_between_incidents(readings, usual)):
        return least / 5
    if len(changes) < FEWEST_CHANGES:
        return least
    # A channel that mostly rests has no bulk, so its own bursts are the measure.
    bursts = at_share(changes, 0.95) / 2 if changed.mean() < 0.5 else 0
    return max(least, at_share(changes, 0.25), bursts)


def _rests_between_incidents(readings: Floats, rest: float) -> bool:
    """Whether a channel leaves its one value only for a while, and by more than a rounding step."""
    distances = np.abs(readings - rest)
    runs = spans_of(distances > 0)
    if not len(runs) or np.median(runs[:, 1] - runs[:, 0]) < SHORTEST_VISIT:
        return False
    least, usual = quantiles(distances[distances > 0], [0, 0.5])
    # Bursts of every size from zero are work being done, but one value is a status.
    return usual > min(2.5 * least, abs(rest) / 4) if rest else usual == least


def restless_rows(residuals: Floats, rhythm: float) -> Bools:
    """Long stretches whose residuals are far larger than those of a steady rest.

    A ``rhythm`` never rests, so there far smaller ones count too.
    """
    length = max(len(residuals) // 128, 24)
    sizes = np.log(row_quantile(in_blocks(np.abs(residuals), length), 0.5) + 0.05)
    excess = sizes - median(sizes)
    limit = max(
        math.log(RESTLESS_RATIO), ALARM * deviation(excess if rhythm else excess[excess <= 0])
    )
    runs = spans_of((np.abs(excess) if rhythm else excess) > limit)
    # With the blocks on both sides, in which they begin and end.
    rows = (runs[runs[:, 1] - runs[:, 0] >= RESTLESS_BLOCKS] + np.array([-1, 1])) * length
    return flags_of(np.clip(rows, 0, len(residuals)), len(residuals))


def quantum(readings: Floats) -> float:
    """The step between the values that a channel takes, if it mostly keeps them."""
    steps = np.abs(np.diff(readings))
    return median(steps[steps > 0]) if 2 * np.count_nonzero(steps == 0) > len(steps) else 0.0


def routine_jump(values: Floats) -> float:
    jumps = np.abs(np.diff(values[~np.isnan(values)]))
    share = min(max(ROUTINE_SHARE, ROUTINE_JUMPS / max(len(jumps), 1)), 0.15)
    return at_share(ordered(jumps), 1 - share)


def innovations(residuals: Floats) -> Floats:
    """What each residual adds to the memory of the one before, in units of its usual size."""
    sums, steps = residuals[1:] + residuals[:-1], np.diff(residuals)
    together, apart = usual_size(sums - median(sums)) ** 2, usual_size(steps) ** 2
    memory = (together - apart) / (together + apart or 1)
    added = residuals[1:] - memory * residuals[:-1]
    return added / (usual_size(added - median(added)) or 1)


def is_plain(residuals: Floats) -> bool:
    """Whether a residual says nothing of the next one, nor of its size, in most of the series."""
    residuals = residuals[: 2**16] - median(residuals)
    residuals = np.where(
        np.abs(residuals) > ALARM, np.nan, np.clip(residuals, -ALARM / 2, ALARM / 2)
    )
    count = int(np.count_nonzero(~np.isnan(residuals)))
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
