"""Finding a period in the data, and the phase of rows within it."""

from collections.abc import Callable

import numpy as np
from scipy.fft import irfft, next_fast_len, rfft

from oddspan.core.types import Floats, Ints
from oddspan.detectors.auto.expecting.calendar import Phases
from oddspan.detectors.auto.robust import bridged, quantiles, running_total, trimmed, zeroed

FEWEST_CYCLES = 4
SEARCHED_ROWS = 2**16
ALIGNED_CYCLES = 3
"""New rows are matched to a profile this many cycles at a time, so a slight drift does no harm."""


def without_extremes(values: Floats) -> Floats:
    """Centred, with 0 for missing values, and clipped so that five wild readings count little."""
    present = np.sort(values[~np.isnan(values)])
    if not len(present):
        return zeroed(values)
    cut = min(5, len(present) // 30)
    clipped = np.clip(values, present[cut], present[-1 - cut])
    return zeroed(clipped - np.clip(present, present[cut], present[-1 - cut]).mean())


def find_period(values: Floats) -> tuple[float, float]:
    """The period in rows of values that have no trend, and their autocorrelation there.

    Both are 0 if nothing repeats.
    """
    low, usual, high = quantiles(values[:SEARCHED_ROWS], [0.1, 0.5, 0.9])
    # Compressed, so that a few huge incidents cannot drown a cycle.
    values = values[:SEARCHED_ROWS] - usual
    values = without_extremes(np.arcsinh(values / (3 * (high - low))) if high > low else values)
    rows = len(values)
    if rows < 6 * FEWEST_CYCLES or not values.any():
        return 0.0, 0.0
    size = next_fast_len(rows + rows // 2, real=True)
    values /= np.abs(values).max()
    spectrum, energy = rfft(values, size), running_total(values**2)
    correlations = irfft(spectrum.real**2 + spectrum.imag**2, size)[: rows // 2]
    # Against the energy of just the rows that overlap, which keeps the peaks in their places.
    correlations /= (energy[::-1][: rows // 2] + energy[-1] - energy[: rows // 2]) / 2 + 1e-12
    # A slow wander is correlated at every lag. A period shows as a rise after a fall.
    rises = correlations - np.maximum(np.minimum.accumulate(correlations), 0)
    rises = rises[: rows // FEWEST_CYCLES + 1]
    near = correlations[: max(int(np.argmax(correlations < 0.1)), 1)]
    # Bartlett's formula: the longer the memory, the larger the correlations that chance gives.
    if rises.max() < min(max(0.15, 4.5 * np.sqrt((2 * near @ near - 1) / rows)), 0.7):
        return 0.0, 0.0
    first = int(np.argmax(rises > 0.8 * rises.max()))
    lag = first + int(correlations[first : first + first // 3 + 2].argmax())
    # Incidents of one length are correlated at that lag too, but not again at twice that.
    again = correlations[2 * lag - lag // 4 : 2 * lag + lag // 4 + 1]
    if len(again) and again.max() < correlations[lag] / 5:
        return 0.0, 0.0
    return _refined(lag, correlations), float(correlations[lag])


def _refined(lag: int, correlations: Floats) -> float:
    """The period to a fraction of a row, from the peaks at ever further multiples of it."""
    period, reach, cycles, multiple = float(lag), max(lag // 8, 1), 1, 1
    while (guess := round(period * multiple)) + reach + 1 < len(correlations):
        top = guess - reach + int(correlations[guess - reach : guess + reach + 1].argmax())
        before, at, after = correlations[top - 1 : top + 2]
        bend = before - 2 * at + after
        vertex = min(max((before - after) / bend / 2, -0.5), 0.5) if bend < 0 else 0
        period, cycles, multiple = float(top + vertex) / multiple, multiple, 2 * multiple
    whole = abs(period - round(period)) * cycles < max(0.5, period / 200)
    return float(round(period)) if whole else period


def period_phases(rows: int, period: float, size: int = 0) -> Phases:
    """Phases from the first row. A fractional period gets bins finer than rows, if it can."""
    size = size or int(period if period.is_integer() else max(period, min(4 * period, rows / 8)))
    cycles, bins = np.divmod((np.arange(rows) * (size / period) + 0.5).astype(np.int64), size)
    return Phases(cycles // -int(-size // period), bins, size, period)


def cycle_mean(values: Floats, rows: float) -> Floats:
    """The mean over one cycle around each row. It holds all that is slower, longer cycles too."""
    length, places = round(rows * -(-4 // rows)), np.arange(len(values))
    totals = running_total(bridged(trimmed(values)))
    means = (totals[length:] - totals[:-length]) / length
    centres = np.arange(len(means)) + (length - 1) / 2
    slope = (means[-1] - means[0]) / max(len(means) - 1, 1)
    return np.interp(places, centres, means - slope * centres) + slope * places


def aligned(profile: Floats, period: float, values: Floats, level: float) -> Floats:
    """A profile laid over new values, in the phase that fits them best."""
    size, rows = len(profile), len(values)
    bins = period_phases(rows, period, size).bins
    reach = 2 * np.ptp(profile)
    slower = cycle_mean(values, period) - profile.mean() if rows >= 2 * period + 8 else level
    values = np.clip(values - slower, profile.min() - reach, profile.max() + reach)
    laid, length = np.empty(rows), int(max(ALIGNED_CYCLES * period, 256))
    best_shift = shift_finder(profile)
    for start in range(0, rows, length):
        seen = slice(max(min(start, rows - length), 0), start + length)
        shift = best_shift(bins[seen], values[seen])
        laid[start : start + length] = profile[(bins[start : start + length] - shift) % size]
    return laid


def shift_finder(profile: Floats) -> Callable[[Ints, Floats], int]:
    """From bins and values, the shift at which ``profile[bins - shift]`` fits them best."""
    size, spectrum, squares = len(profile), rfft(profile).conj(), rfft(profile**2).conj()

    def best_shift(bins: Ints, values: Floats) -> int:
        counts, sums = (np.bincount(bins, x, size) for x in (~np.isnan(values), zeroed(values)))
        return int(irfft(rfft(counts) * squares - 2 * rfft(sums) * spectrum, size).argmin())

    return best_shift
