"""The statistics of one channel's residuals, and what is known of each before it is fitted."""

import math
from typing import Literal, NamedTuple

import numpy as np

from oddspan.core.types import Floats
from oddspan.detectors.auto.expecting.noise import LEAST_CHANGES, Noise
from oddspan.detectors.auto.robust import block_peak, median
from oddspan.detectors.auto.tails import ALARM, ROUTINE, Limits, Prior

FEWEST_SPANS = 6


class Statistic(NamedTuple):
    span: int
    """The rows that it averages."""
    surround: int = 0
    """If not 0, residuals are taken from the median of so many around them, which sees a brief
    event on a day that is off throughout."""
    of: Literal["residuals", "changes", "sizes", "repeats"] = "residuals"
    """Of changes or sizes it is the logarithm of their mean, which stands for the variance."""

    def suits(self, noise: Noise, rows: int) -> bool:
        # Only in a rhythm can the swing change while the steps between rows stay much the same.
        swings = self.of != "sizes" or (noise.waveform > 0 and 2 * noise.rhythm <= self.span)
        # Only noise that wanders can hide a jump, and only with no bursts is one news.
        jumps = self != STATISTICS[JUMP] or noise.linear
        return swings and jumps and rows >= max(FEWEST_SPANS * self.span, 2 * self.surround)


STATISTICS = (
    Statistic(1),
    Statistic(1, surround=15),
    Statistic(1, of="changes"),
    Statistic(4, surround=121),
    Statistic(4),
    Statistic(12, of="repeats"),
    Statistic(16),
    Statistic(16, of="changes"),
    Statistic(64),
    Statistic(64, of="changes"),
    Statistic(256),
    Statistic(256, of="changes"),
    Statistic(256, of="sizes"),
    Statistic(1024),
)
"""In order. Each leaves out the rows that those before it flagged, so no event is smeared."""

SINGLE, SPIKE, JUMP = 0, 1, 2
LONGEST_BRIEF = 4

LARGE_DROP = 0.25
PLAIN_DROP = 0.6
"""The share of a positive level whose loss is an event, however heavy the tail.

Plain noise dips further by chance."""

SMALL_SHARE = 0.35
SMALL_MARGIN = 2.0
"""What is smaller than that share of the swing needs this margin, if residuals hold patterns."""

BURST_SHARE = 0.7
MOST_BURST = 3.0
"""Work comes in bursts that stand clear of an idle level. Their usual height, as that quantile over
blocks, widens a limit only so far, so that a gross fault is an event however often it comes."""

SPIKE_MARGIN = 1.5
DIP_MARGIN = 1.1
"""Correlated noise is near its running median for most of the time, but not for all of it."""

PLAIN_MARGIN = 1.15
SPAN_MARGIN = 1.25
VARIANCE_MARGIN = 2.0
"""Real noise changes its mean and, even more, its variance, for a while and for no reason."""

LEAST_VARIANCE_RATIO = 2.0
"""A smaller change of variance is no event."""

LEAST_SWING_RATIO = 3.0
"""The swing of a real rhythm waxes and wanes."""

NORMAL_PEAK = 5.0
LOPSIDED = 1.5
"""If changes peak below so many times their median, as normal ones do, a variance falls about as
far as it rises, within this ratio."""

WAVEFORM_SHIFT = 1.3
WAVEFORM_VARIANCE_RATIO = 15.0
"""How far the mean and the variance within part of a cycle can be out, by its phase alone."""

WAVEFORM_SPAN = 64
"""In fewer rows a waveform's variance says little, however short its cycle."""

STILL = 0.02
"""Added to the mean change, as a share of the usual one, so that its logarithm is finite."""

JUMP_MARGIN = 3.0
"""A jump from one row to the next is an event at so many times the usual largest ones."""

USUAL_REPEATS = 3
"""Only a channel whose readings seldom come more often in a row can be seen to be stuck."""


def row_prior(noise: Noise) -> Prior:
    return Prior(
        least=max(LEAST_CHANGES * noise.resolution, 2 * noise.waveform, 1.5 * noise.rounding),
        block=int(1.5 * noise.rhythm),
        plain=noise.plain,
        linear=noise.linear,
        large_drop=(PLAIN_DROP if noise.plain else LARGE_DROP) * noise.level,
    )


def mean_prior(span: int, noise: Noise, deviation: float, routine: float) -> Prior:
    """From the ``deviation`` of single rows, and the size that they ``routine``ly reach."""
    rows, root = row_prior(noise), math.sqrt(span)
    # What single rows routinely reach, a few of them together reach too.
    least = max(max(rows.least, routine / 2) / root, noise.rounding)
    prior = _span_prior(span, noise)._replace(least=least, white=deviation / root)
    if noise.waveform:
        cancelled = math.sqrt(_within_cycle(span, noise.rhythm))
        return _firm(prior, max(least, WAVEFORM_SHIFT * noise.waveform * cancelled))
    margin = PLAIN_MARGIN if noise.plain else SPAN_MARGIN
    return prior._replace(margin=margin, large_drop=rows.large_drop)


def variance_prior(statistic: Statistic, noise: Noise, change: float, changes: Floats) -> Prior:
    """From the ``changes`` between rows, whose mean is ``change``."""
    span, prior = statistic.span, _span_prior(statistic.span, noise)
    ratio = LEAST_SWING_RATIO if statistic.of == "sizes" else LEAST_VARIANCE_RATIO
    if change < noise.resolution / 3:
        # A channel that mostly rests may do so for a whole window, or change a few times.
        ratio = max(ratio, 1 + 2 * LEAST_CHANGES * noise.resolution / span / (STILL * change))
    if noise.waveform and span < WAVEFORM_SPAN:
        ratio = max(ratio, WAVEFORM_VARIANCE_RATIO)
    elif noise.waveform:
        by_phase = WAVEFORM_VARIANCE_RATIO * _within_cycle(span, noise.rhythm)
        least = math.log(max(ratio, by_phase))
        return _firm(prior, least)._replace(large_drop=least)
    steady = not noise.patterned and np.count_nonzero(changes == 0) <= len(changes) / 10
    prior = prior._replace(least=math.log(ratio), white=0.8 / math.sqrt(span))
    if steady and noise.plain:
        return _firm(prior, prior.least)
    return prior if steady else prior._replace(margin=VARIANCE_MARGIN)


def jump_limits(changes: Floats, noise: Noise) -> Limits:
    least = LEAST_CHANGES * noise.resolution
    return Limits(0.0, math.inf, JUMP_MARGIN * max(least, block_peak(changes, 0.85)))


def repeat_limits(span: int, repeats: Floats) -> Limits:
    varies = block_peak(repeats, 0.85) <= USUAL_REPEATS
    return Limits(1.0, math.inf, span - 1 if varies else math.inf)


def above_bursts(limits: Limits, values: Floats, noise: Noise) -> Limits:
    """With the upper limit beyond the usual bursts of a channel that keeps no time."""
    if not noise.patterned or noise.timetabled or noise.waveform:
        return limits
    routine = ROUTINE * (block_peak(values, BURST_SHARE) - limits.centre)
    return limits._replace(above=min(max(routine, limits.above), MOST_BURST * limits.above))


def with_margins(limits: Limits, statistic: Statistic, noise: Noise) -> Limits:
    """The limits of a mean, as far as residuals that are no plain noise need wider ones."""
    centre, *sides = limits
    if noise.patterned:
        sides = [min(max(x, SMALL_SHARE * noise.swing), SMALL_MARGIN * x) for x in sides]
    if statistic == STATISTICS[SPIKE] and noise.patterned:
        sides = [DIP_MARGIN * sides[0], SPIKE_MARGIN * sides[1]]
    return Limits(centre, *sides)


def mirrored(limits: Limits, noise: Noise) -> Limits:
    """The limits of a steady variance. Both are alike, unless a long fault has moved one."""
    (centre, below, above), ratio = limits, 1.0 if noise.rhythm else LOPSIDED
    return Limits(centre, min(below, ratio * above), min(above, ratio * below))


def is_steady(span: int, noise: Noise, changes: Floats) -> bool:
    """Whether the variance in windows of this span has neither bursts nor rests."""
    even = noise.plain or 0 < 2 * noise.rhythm <= span
    return even and block_peak(changes, 0.5) < NORMAL_PEAK * median(changes)


def stride_of(span: int) -> int:
    """The rows between the starts of consecutive windows."""
    return max(span // 8, 1)


def _span_prior(span: int, noise: Noise) -> Prior:
    block, stride = max(int(1.5 * noise.rhythm), span), stride_of(span)
    return Prior(0, block // stride, span / stride, plain=noise.plain and span <= LONGEST_BRIEF)


def _within_cycle(span: int, rhythm: float) -> float:
    """How much of a waveform a window still shows: its whole cycles cancel."""
    return min(rhythm / span / 4, 1) if rhythm else 1.0


def _firm(prior: Prior, least: float) -> Prior:
    """With a least limit that needs no estimate, and so no allowance for few samples."""
    return prior._replace(least=least, white=max(prior.white, least / ALARM))
