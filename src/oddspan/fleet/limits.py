"""Limits that come from the spread among peers, so they suit the group's noise, whatever it is."""

import math
from collections.abc import Sequence

import numpy as np

from oddspan.core.types import Bools, Floats
from oddspan.fleet.places import WIDTHS, Profile, middle_mean

FEWEST_SERIES = 3
"""Of two series that disagree, neither is the odd one."""

SERIES_TO_AN_OUTLIER = 15
"""More series than one in this many at a level of their own are another kind of host."""

FALSE_ALARM = 0.002
"""The chance that a clean series leaves its place."""

FALSE_OUTLIER = 0.01
"""The chance that any series stands clear in a clean group."""

_PEAK_FACTORS = (2, 8)
"""The least and the most times the typical peak that a limit may be: few peers tell it badly."""


def peak_limits(profiles: Sequence[Profile]) -> list[float]:
    """For each width, in units of noise, a peak that a clean series seldom reaches.

    The logarithm of a peak is taken to follow Gumbel's law, which allows for heavy tails. It is
    fitted without the highest peaks, which may be faults.
    """
    shares = np.array([0.25, 0.5, 0.8])
    *fitted, rare = -np.log(-np.log([*shares, 1 - FALSE_ALARM]))
    limits = []
    for width in range(len(WIDTHS)):
        peaks = [
            each.peaks[width] / each.noise if each.noise else 0.0
            for each in profiles
            if width < len(each.peaks)
        ]
        if len(peaks) < FEWEST_SERIES:
            break
        low, middle, high = quantiles = np.quantile(peaks, shares, method="lower")
        slope = np.max(np.diff(np.log(quantiles)) / np.diff(fitted)) if low else math.inf
        factor = np.exp(np.clip(slope * (rare - fitted[1]), *np.log(_PEAK_FACTORS)))
        limits.append(float(middle * factor or _PEAK_FACTORS[0] * high))
    return limits


def outlier_limit(values: Floats, logarithmic: bool = True) -> float:
    """The level above which the few highest values stand clear of the rest.

    In an exponential tail, the gap below the highest value is as long, on average, as the mean
    excess of the values below it. Sizes have such a tail, or a lighter one, on a log scale.
    """
    ordered = np.sort(values)[::-1]
    outliers = min(math.ceil(len(values) / SERIES_TO_AN_OUTLIER), (len(values) - 1) // 2)
    tail = min(max(len(values) // 5, 10), len(values) - outliers - 1)
    ordered = ordered[: outliers + tail + 1]
    logarithmic = logarithmic and ordered[-1] > 0
    ordered = np.log(ordered) if logarithmic else ordered
    limit = math.inf
    for count in range(1, outliers + 1):
        excess = ordered[count : count + tail].mean() - ordered[count + tail]
        clear = ordered[count] + excess * tail * (FALSE_OUTLIER ** (-1 / tail) - 1)
        if ordered[count - 1] > clear:
            limit = clear
    return math.exp(limit) if logarithmic else float(limit)


def outlier_limits(values: Floats) -> tuple[float, float]:
    """The levels below and above which a few values stand clear of the rest."""
    return -outlier_limit(-values, logarithmic=False), outlier_limit(values)


def changed_apart(before: Floats, after: Floats) -> Bools:
    """Which series' change of level stands clear of the others' changes.

    What changed them may add to each or multiply it. A series must stand clear either way,
    unless one way fits the group less than half as well.
    """
    units = [np.ones(len(before))] + ([before] if before.min() > 0 else [])
    changes = [(after - before) / unit for unit in units]
    misfits = [
        middle_mean(np.abs(change - middle_mean(change)) * unit)
        for change, unit in zip(changes, units, strict=True)
    ]
    clear = np.ones(len(before), dtype=bool)
    for change, misfit in zip(changes, misfits, strict=True):
        if misfit <= 2 * min(misfits):
            lowest, highest = outlier_limits(change)
            clear &= (change < lowest) | (change > highest)
    return clear
