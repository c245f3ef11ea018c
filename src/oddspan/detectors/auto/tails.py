"""The tail law, which puts every statistic on one scale: its limit scores 1.

Two laws are fitted to the bulk of a statistic and extrapolated, and the further one counts.
Tukey's g-distribution suits skewed noise and counts. A Pareto line through the peaks suits
bursts. Incidents are too few to move either, however large they are.
"""

import math
from typing import NamedTuple

import numpy as np

from oddspan.core.types import Floats
from oddspan.detectors.auto.robust import at_share, deviation, middle, ordered

ALARM = 6.0
"""The limit as a normal score. Chance alone needs about 5; the rest allows for a rough fit."""

BULK = 1.2
"""The normal score up to which values are the bulk, which leaves 12% of them on each side."""

PLAIN_BULK = 2.2
"""Independent noise has no incidents in its shoulders, so its tail is measured further out."""

MOST_SKEW = 1.0
"""Tukey's g for noise that multiplies by e. A heavier tail is left to the Pareto line."""

COUNT_SKEW = 0.3
"""The same for small counts, whose quantiles are too coarse to tell their skew."""

FEW_SAMPLES = 17
"""With this many independent samples the limit is doubled, and half the skew is believed."""

CLEAR = 2 * ALARM
"""Values this many deviations out stand clear of the bulk, and each run of them is one peak."""

BLOCKS = 256
SHORTEST_BLOCK, LONGEST_BLOCK = 8, 96
"""Peaks are the largest values of blocks. A long series has more of them, and more incidents."""

PEAK_RANK = 4.0
PEAK_MARGIN = 1.25
"""An event is this much higher than the Pareto line expects of the peak of that rank."""

STEEPEST = 1.5
"""The slope of the line at most: the peaks of bursts rise from an idle level, and then stop."""

STANDS_CLEAR = 3.0
"""In plain noise, so many times the third highest peak is an event, whatever the laws say."""

ROUTINE = 2.0
"""An event is also this many times what a quarter of the blocks reach."""


class Limits(NamedTuple):
    """A statistic's usual value, and how far below and above it an event opens."""

    centre: float
    below: float
    above: float

    def scores(self, statistic: Floats) -> Floats:
        """0 at the centre and where the statistic is missing, and 1 at either limit."""
        offset = statistic - self.centre
        return np.fmax(np.maximum(offset * (1 / self.above), offset * (-1 / self.below)), 0)


class Prior(NamedTuple):
    """What is known of a statistic before its values are seen."""

    least: float
    """No limit is nearer than this."""
    block: int = 1
    """The fewest values among which a routine peak is sure to come."""
    overlap: float = 1.0
    """How many consecutive values share their rows."""
    white: float = 0.0
    """The deviation that independent noise would give, which needs no estimate."""
    margin: float = 1.0
    plain: bool = False
    linear: bool = False
    """Whether it is correlated noise with no bursts, whose few clear peaks are all incidents."""
    large_drop: float = 0.0
    """If not 0, no heavy tail excuses a fall of this size."""


def skewed_limit(size: float, score: float, skew: float) -> float:
    """The limit of Tukey's g-distribution, from its size at some normal score."""
    skew = min(max(skew, 1e-3), MOST_SKEW)
    return size * math.expm1(skew * ALARM) / math.expm1(skew * score)


def pareto_limit(half: float, quarter: float, blocks: float) -> float:
    """The limit from the peaks that a half and a quarter of so many blocks reach."""
    slope = min(math.log2(max(quarter / half, 1.0)), STEEPEST)
    return quarter * max(PEAK_MARGIN * (blocks / 4 / PEAK_RANK) ** slope, ROUTINE)


def fit_limits(statistic: Floats, prior: Prior) -> Limits:
    """The limits of a statistic, which is NaN where it is unknown or should not count."""
    sample = ordered(statistic)
    if len(sample) < 3:
        return Limits(0.0, math.inf, math.inf)
    centre = middle(sample)
    samples = max(np.count_nonzero(~np.isnan(statistic)) / prior.overlap, 1)
    doubt, certain = 1 + FEW_SAMPLES / samples, ALARM * prior.white
    block = min(len(statistic) // BLOCKS, max(LONGEST_BLOCK, len(statistic) // (8 * BLOCKS)))
    edges = np.arange(0, len(statistic), max(block, prior.block, SHORTEST_BLOCK))
    floor = max(prior.least / ALARM, prior.white)
    if samples < 4 * FEW_SAMPLES and not prior.white:
        # One side of so few values can be narrow by chance.
        floor = max(floor, deviation(sample - centre))

    tied = sample.searchsorted(centre, "right") - sample.searchsorted(centre) > len(sample) / 5
    most_skew = COUNT_SKEW if tied else MOST_SKEW

    def size_at(sizes: Floats, score: float) -> float:
        return max(at_share(sizes, math.erf(score / math.sqrt(2))), floor * score)

    def limit(sizes: Floats, opposite: Floats, offsets: Floats, large: float) -> float:
        # The other side still shows the noise if incidents fill half of this one.
        clear = (
            CLEAR * min(size_at(sizes, BULK / 2), 1.5 * size_at(opposite, BULK / 2)) / (BULK / 2)
        )
        if sizes[-1] > clear:
            sizes, offsets = (
                sizes[: max(sizes.searchsorted(clear), 1)],
                _declustered(offsets, clear),
            )
        bulk = size_at(sizes, BULK)
        # The sides of even noise differ by about this much by chance.
        chance = 2 / math.sqrt(samples) * prior.plain
        skew = (math.log(bulk / size_at(opposite, BULK)) - chance) / BULK / doubt
        skewed = skewed_limit(bulk, BULK, min(skew, most_skew))
        if prior.plain and samples > 20 * FEW_SAMPLES:
            inner, outer = size_at(sizes, PLAIN_BULK / 2), size_at(sizes, PLAIN_BULK)
            skew = math.log(max(outer / inner - 1, 1)) / (PLAIN_BULK / 2)
            skewed = max(skewed, skewed_limit(outer, PLAIN_BULK, min(skew, most_skew)))
        unsure = max((prior.margin * skewed) ** 2 - certain**2, 0)
        skewed = math.sqrt(certain**2 + doubt**2 * unsure)

        peaks = ordered(np.fmax.reduceat(offsets, edges))
        if prior.linear and len(peaks) and at_share(peaks, 0.85) < skewed:
            peaks = peaks[: peaks.searchsorted(max(clear, skewed))]
        half, quarter = (max(at_share(peaks, share), floor) for share in (0.5, 0.75))
        if len(peaks) >= 8 * PEAK_RANK:
            routine, tailed = ROUTINE * quarter, pareto_limit(half, quarter, len(peaks))
        else:
            routine = tailed = ROUTINE * half * (len(peaks) > PEAK_RANK)
        furthest = max(large, doubt * ALARM * bulk / BULK, routine) if large else math.inf
        if prior.plain and len(peaks) >= 4 * PEAK_RANK:
            furthest = min(furthest, max(STANDS_CLEAR * peaks[-3], doubt * ALARM * bulk / BULK))
        return float(max(min(max(skewed, tailed), furthest), prior.least))

    offsets = statistic - centre
    low, high = centre - sample[(len(sample) - 1) // 2 :: -1], sample[len(sample) // 2 :] - centre
    return Limits(
        centre, limit(low, high, -offsets, prior.large_drop), limit(high, low, offsets, 0)
    )


def _declustered(offsets: Floats, clear: float) -> Floats:
    """With each run above ``clear`` cut down to its first value, so that it is one peak."""
    high = offsets > clear
    return np.where(high & np.append(False, high[:-1]), np.nan, offsets)
