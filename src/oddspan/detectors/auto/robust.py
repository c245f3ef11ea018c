"""Order statistics and running sums that skip missing values."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import median_filter

from oddspan.core.types import Floats, Ints
from oddspan.prepare.scaling import MAD_TO_DEVIATION

SAMPLE = 8192
"""Quantiles of more values than this come from an even sample."""

ONE_DEVIATION = 0.68
"""The share of normal errors that are smaller than their standard deviation."""


def sampled(rows: int) -> slice:
    """An even sample. Its step is odd, so that it cannot lock on to a cycle of even length."""
    return slice(None, None, rows // SAMPLE | 1)


def ordered(values: Floats) -> Floats:
    """A sorted sample of the values that are present."""
    sample = values[sampled(len(values))].copy()
    sample.sort()
    return sample[: sample.searchsorted(np.nan)]


def at_share(sample: Floats, share: float) -> float:
    """The value at a share of a sorted sample, or 0 if it is empty."""
    return float(sample[round(share * (len(sample) - 1))]) if len(sample) else 0.0


def quantiles(values: Floats, shares: Sequence[float]) -> list[float]:
    """The values at these shares, or zeros if there is no value."""
    sample = ordered(values)
    return [at_share(sample, share) for share in shares]


def middle(sample: Floats) -> float:
    """The median of a sorted sample, or 0 if it is empty."""
    size = len(sample)
    return float(sample[size // 2] + sample[(size - 1) // 2]) / 2 if size else 0.0


def median(values: Floats) -> float:
    return middle(ordered(values))


def deviation(errors: Floats) -> float:
    """The standard deviation of errors about 0, from their median size."""
    return MAD_TO_DEVIATION * median(np.abs(errors))


def usual_size(errors: Floats) -> float:
    """Like ``deviation``, but more exact, and less robust."""
    return at_share(ordered(np.abs(errors).ravel()), ONE_DEVIATION)


def block_peaks(values: Floats) -> Floats:
    """The largest values of 32 blocks, sorted."""
    return ordered(np.fmax.reduceat(values, np.arange(0, len(values), max(len(values) // 32, 4))))


def block_peak(values: Floats, share: float) -> float:
    return at_share(block_peaks(values), share)


def row_quantile(table: Floats, share: float | Sequence[float]) -> Floats:
    """A quantile of each row of a table, or one for each of several shares. NaN if it is empty."""
    table = np.sort(table, axis=1)
    last = np.maximum(table.shape[1] - 1 - np.isnan(table).sum(axis=1), 0)
    position = np.multiply.outer(share, last)
    rows = np.arange(len(table))
    return (table[rows, position.astype(int)] + table[rows, np.ceil(position).astype(int)]) / 2


def in_blocks(values: Floats, length: int) -> Floats:
    """A table with a row for each block of consecutive values. NaN pads the last."""
    table = np.full(-(-len(values) // length) * length, np.nan)
    table[: len(values)] = values
    return table.reshape(-1, length)


def trimmed(values: Floats) -> Floats:
    """With NaN for the values far outside the usual range, which would sway a mean."""
    low, high = quantiles(values, [0.1, 0.9])
    return np.where(np.abs(2 * values - low - high) > 4 * (high - low), np.nan, values)


def zeroed(values: Floats) -> Floats:
    """With 0 for missing values."""
    return np.where(np.isnan(values), 0, values)


def bridged(values: Floats) -> Floats:
    """With straight lines across missing values, or zeros if all are missing."""
    missing = np.isnan(values)
    if not missing.any():
        return values
    known = np.flatnonzero(~missing)
    return np.interp(np.arange(len(values)), known, values[known]) if len(known) else zeroed(values)


def running_median(values: Floats, width: int) -> Floats:
    """The median of the present values around each one. It keeps the edge of a step."""
    known = ~np.isnan(values)
    count = int(np.count_nonzero(known))
    medians = values.copy()
    if count > 2:
        rows = slice(None) if count == len(values) else known
        present, reach = values[rows], min(width, count) // 2
        # Each end is continued by its last few values: a trend there is no spike, but one is.
        few = max(reach // 8, 1) * 2 + 1
        first, last = ([np.sort(x)[len(x) // 2]] * reach for x in (present[:few], present[-few:]))
        padded = np.concatenate([first, present, last])
        medians[rows] = median_filter(padded, 2 * reach + 1)[reach : reach + count]
    return medians


def runs_of(values: np.ndarray) -> tuple[Ints, Ints]:
    """The first row and the length of each run of equal values."""
    starts = np.flatnonzero(np.append(True, values[1:] != values[:-1]))
    return starts, np.diff(starts, append=len(values))


def running_total(values: np.ndarray) -> Floats:
    """The sum of the values before each position, and before the end."""
    totals = np.empty(len(values) + 1)
    totals[0], totals[1:] = 0, values
    return totals.cumsum(out=totals)
