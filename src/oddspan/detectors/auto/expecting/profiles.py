"""The profile of one season: the median over its cycles, less whatever chance could explain."""

import math

import numpy as np
from scipy.fft import irfft, rfft

from oddspan.core.types import Floats
from oddspan.detectors.auto.expecting.calendar import Phases
from oddspan.detectors.auto.robust import bridged, median, quantiles, usual_size, zeroed
from oddspan.detectors.auto.tails import CLEAR

SIGNIFICANT = 4.0
"""A harmonic is kept at this many times the power of noise, a single bin at as many deviations."""

MANY_CYCLES = 6
MOST_DOUBT = 4.0
"""Odd cycles cast doubt on a season as a whole, but among so many only up to this factor."""

_MEDIAN_VARIANCE = math.pi / 2


def fit_profile(values: Floats, phases: Phases) -> Floats | None:
    """A value for each bin, or None if the values do not show this season."""
    table = _by_bin_and_cycle(values, phases)
    seen = table.shape[1] - np.isnan(table).sum(axis=1)
    if not (seen > 1).any():
        return None
    table[seen < 2] = np.nan
    cycles = float(seen[seen > 1].mean())
    medians, low, high = _medians(table, seen, cycles)
    errors = (table - medians[:, None]) * math.sqrt(cycles / (cycles - 1))
    noise, lucky = usual_size(errors), _by_chance(errors, int(cycles))
    cap = max(3 * noise, np.ptp(medians))
    errors = zeroed(np.clip(errors, -cap, cap))
    lucky = max(lucky, SIGNIFICANT * (noise or errors.std()) * math.sqrt(_MEDIAN_VARIANCE / cycles))
    spectrum, some = rfft(medians), errors[:, :: table.shape[1] // 64 + 1]

    def over_noise(errors: Floats) -> Floats:
        power = (np.abs(rfft(errors, axis=0)) ** 2).mean(axis=1) * table.shape[1] / cycles
        floor = np.maximum(power, max(median(power), 1e-20 * cap**2, 1e-140))
        return np.abs(spectrum) ** 2 / (_MEDIAN_VARIANCE * floor / cycles * (1 + 4 / cycles))

    usual, ratios = np.clip(some, -2 * noise, 2 * noise) if noise else some, over_noise(some)
    if cycles >= MANY_CYCLES and np.vdot(some, some) > 1.5 * np.vdot(usual, usual):
        ratios = np.maximum(ratios, over_noise(usual) / MOST_DOUBT)
    # A season that only some rows have, as weekends are, can show in its mean alone.
    ratios = ratios[int(phases.cycles.min() >= 0) :]
    shown = ratios.max(initial=0) > math.log(phases.size) + 2 * SIGNIFICANT
    smooth = np.zeros(phases.size)
    if shown:
        smooth = irfft(spectrum * (over_noise(usual) > SIGNIFICANT), phases.size)
    beyond = np.abs(smooth - np.clip(smooth, low, high))
    if not shown and not (beyond > 1.5 * lucky).any():
        return None
    return np.where(beyond > lucky, medians, smooth)


def _medians(table: Floats, seen: np.ndarray, cycles: float) -> tuple[Floats, Floats, Floats]:
    """Each bin's median, and the two middle values that it lies between."""
    ranked, bins = np.sort(table, axis=1), np.arange(len(table))
    low, high = (bridged(ranked[bins, rank]) for rank in ((seen - 1) // 2, seen // 2))
    medians = (low + high) / 2
    if cycles < 5:
        # Among so few cycles one incident would be half the median.
        agreed = 1.2 * np.abs(np.clip(0, low, high)) + 2 * median(high - low)
        medians = np.clip(medians, -agreed, agreed)
    sizes = np.abs(table - medians[:, None])
    odd = sizes > CLEAR * usual_size(sizes)
    # Many incidents meet in a few bins by chance, where the other cycles disagree.
    disputed = 4 * odd.sum(axis=1) >= np.maximum(seen, 3)
    if disputed.any() and 2 * odd.sum() > seen[disputed].sum():
        medians, low, high = (bridged(np.where(disputed, np.nan, x)) for x in (medians, low, high))
    return medians, low, high


def _by_chance(errors: Floats, cycles: int) -> float:
    """The size that most cycles would reach together in some bin, in one series of ten."""
    cycles = min(cycles, 200)
    most = cycles // 2 + 1
    share = min((0.1 / len(errors) / math.comb(cycles, most)) ** (1 / most), 0.5)
    return quantiles(np.abs(errors).ravel(), [1 - share])[0]


def _by_bin_and_cycle(values: Floats, phases: Phases) -> Floats:
    """The mean of each bin in each cycle that has a reading."""
    known = (phases.cycles >= 0) & ~np.isnan(values)
    cycles = phases.cycles[known]
    numbers = np.cumsum(np.bincount(cycles, minlength=1) > 0)
    count = int(numbers[-1])
    cells = phases.bins[known] * count + numbers[cycles] - 1
    sums, counts = (np.bincount(cells, part, phases.size * count) for part in (values[known], None))
    with np.errstate(invalid="ignore"):
        return (sums / counts).reshape(phases.size, count)
