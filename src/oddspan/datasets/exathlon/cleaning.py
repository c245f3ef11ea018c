"""Exathlon's preparation of raw readings: a full 1 s grid, filled gaps, and coarser bins."""

import numpy as np

from oddspan.core.events import spans_of
from oddspan.core.types import Floats, Ints

NO_READING = -1.0
_HEARTBEAT = "_executor_runTime_count"


def clean(times: Ints, seconds: Ints, names: list[str], readings: Floats) -> Floats:
    """The readings of one slot, host or the driver, a row a second. Overwrites ``readings``."""
    readings[~np.isfinite(readings)] = NO_READING
    # The last row of a repeated second comes to hold the maximum of them all.
    for row in np.flatnonzero(np.diff(times) == 0):
        np.maximum(readings[row], readings[row + 1], out=readings[row + 1])
    gridded = readings[np.searchsorted(times, seconds, side="right") - 1]

    part = names[0].partition("_")[0]
    if part + _HEARTBEAT in names:
        _bridge_silences(gridded, gridded[:, names.index(part + _HEARTBEAT)])
    elif part.startswith("node"):
        _fill_columns(gridded)
    return gridded


def _bridge_silences(slot: Floats, counter: Floats) -> None:
    """An executor whose counter goes on after a silence was alive; a lower one was replaced."""
    for start, stop in spans_of(counter == NO_READING):
        if start > 0 and stop < len(counter) and counter[stop] >= counter[start - 1]:
            slot[start:stop] = slot[start - 1]


def _fill_columns(host: Floats) -> None:
    missing = host == NO_READING
    for column in np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0)):
        known = ~missing[:, column]
        host[:, column] = host[known, column][np.maximum(np.cumsum(known) - 1, 0)]


def bins_of(seconds: Ints, step: int) -> tuple[Ints, Ints]:
    """The time and first row of each bin. Bins start at Unix multiples of ``step``."""
    return np.unique(seconds // step * step, return_index=True)


def bin_means(values: Floats, first_rows: Ints) -> Floats:
    """The mean of each bin's rows."""
    counts = np.diff(first_rows, append=len(values))
    return np.add.reduceat(values, first_rows) / counts[:, None]
