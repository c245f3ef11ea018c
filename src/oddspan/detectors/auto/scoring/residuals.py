"""Scoring one channel's residuals: their mean and their variance, over short and long spans."""

import math
from typing import NamedTuple

import numpy as np

from oddspan.core.types import Bools, Floats
from oddspan.detectors.auto.expecting.noise import Noise
from oddspan.detectors.auto.robust import bridged, quantiles, running_median
from oddspan.detectors.auto.scoring.spans import Windows, stride_of
from oddspan.detectors.auto.tails import Limits, Prior, fit_limits


class Statistic(NamedTuple):
    span: int
    """The rows that it averages."""
    surround: int = 0
    """If not 0, residuals are taken from the median of so many around them, which sees a brief
    event on a day that is off throughout."""
    variance: bool = False
    """Whether it is the logarithm of the mean change between rows, in place of the mean."""


STATISTICS = (
    Statistic(1),
    Statistic(1, surround=15),
    Statistic(4, surround=121),
    Statistic(4),
    Statistic(16),
    Statistic(16, variance=True),
    Statistic(64),
    Statistic(64, variance=True),
    Statistic(256),
    Statistic(256, variance=True),
    Statistic(1024),
)
"""In order. Each leaves out the rows that those before it flagged, so no event is smeared."""

SINGLE, SPIKE = 0, 1
LONGEST_BRIEF = 4
FEWEST_SPANS = 6

LEAST_CHANGES = 3.3
"""No event is smaller than so many ordinary changes, so that a rare count of 3 is none."""

LARGE_DROP = 0.25
"""The share of a positive level whose loss is an event, however heavy the tail."""

SMALL_SHARE = 0.35
SMALL_MARGIN = 1.5
"""What is smaller than that share of the swing needs this margin, if residuals hold patterns."""

SPAN_MARGIN = 1.25
VARIANCE_MARGIN = 2.0
"""Real noise changes its mean and, even more, its variance, for a while and for no reason."""

LEAST_VARIANCE_RATIO = 2.0
WAVEFORM_VARIANCE_RATIO = 10.0
"""A smaller change of variance is no event."""

CLIP = 4.0
"""In limits of a single row, so that one wild reading does not pass for a lasting fault."""

STILL = 0.02
"""Added to the mean change, as a share of the usual one, so that its logarithm is finite."""


class Calibration(NamedTuple):
    limits: dict[int, Limits]
    """By the statistic's place in ``STATISTICS``, for those that had enough rows."""
    change: float
    """The mean change between residuals."""


class Scan:
    """The scores of one channel's residuals, which are in spreads."""

    def __init__(self, residuals: Floats, changes: Floats) -> None:
        rows = len(residuals)
        self.residuals = residuals
        self.brief, self.lasting = np.zeros(rows), np.zeros(rows)
        self.sources = np.zeros(rows, dtype=np.int8)
        """The place of the first statistic that flags each row, or else of the highest."""
        self.weight = 1.0
        self.baselines: dict[int, Floats] = {}
        self._scores = np.zeros(rows)
        self._changes = changes
        self._windows: dict[tuple[int, bool], Windows] = {}
        self._flagged: Bools | None = None
        self._row_limit, self._change = math.inf, 0.0
        self._reaches: dict[bool, float] = {}

    def scores(self) -> Floats:
        return np.maximum(self.brief, self.lasting)

    def weigh(self, weight: float) -> None:
        self.weight *= weight
        self.brief *= weight
        self.lasting *= weight

    def fit(self, noise: Noise, held: Bools) -> Calibration:
        """Fit each limit, without the ``held`` rows and those flagged so far, and score by it."""
        skipped, limits = held if held.any() else None, {}
        for place, (span, surround, _) in enumerate(STATISTICS):
            if not place or len(self.residuals) >= max(FEWEST_SPANS * span, 2 * surround):
                fit = self._fit_rows if span == 1 else self._fit_spans
                limits[place] = fit(place, noise, skipped)
        self._credit_duration(limits)
        return Calibration(limits, self._change)

    def _fit_rows(self, place: int, noise: Noise, skipped: Bools | None) -> Limits:
        values = self._values(STATISTICS[place])
        prior = Prior(
            least=max(LEAST_CHANGES * noise.resolution, 2 * noise.waveform),
            block=int(1.5 * noise.rhythm),
            plain=noise.plain,
            linear=not noise.plain and not noise.patterned,
            large_drop=LARGE_DROP * noise.level,
        )
        counted = values if skipped is None else np.where(skipped, np.nan, values)
        limits = _sized(fit_limits(counted, prior), noise)
        reach = min(max(limits[1:]), 3 * quantiles(np.abs(values), [0.998])[0])
        self._reaches[bool(STATISTICS[place].surround)] = reach
        self._add_rows(place, values, limits)
        return limits

    def _fit_spans(self, place: int, noise: Noise, skipped: Bools | None) -> Limits:
        span, surround, variance = STATISTICS[place]
        windows, stride, root = self._windows_of(place), stride_of(span), math.sqrt(span)
        least, block = LEAST_CHANGES * noise.resolution, max(int(1.5 * noise.rhythm), span)
        prior = Prior(
            0, block // stride, span / stride, plain=noise.plain and span <= LONGEST_BRIEF
        )
        if variance:
            self._change = self._change or max(windows.mean(), noise.resolution / len(self.brief))
            ratio = WAVEFORM_VARIANCE_RATIO if noise.waveform else LEAST_VARIANCE_RATIO
            if self._change < noise.resolution / 3:
                # A channel that mostly rests may do so for a whole window, or change a few times.
                ratio = max(ratio, 1 + 2 * least / span / (STILL * self._change))
            steady = not noise.patterned and np.mean(self._changes == 0) <= 0.1
            margin = 1 if steady else VARIANCE_MARGIN
            prior = prior._replace(least=math.log(ratio), white=0.8 / root, margin=margin)
        else:
            # What single rows routinely reach, a few of them together reach too.
            least = max(least, self._reaches[bool(surround)] / 2, 2 * noise.waveform) / root
            least, white = max(least, 0.75 * noise.waveform), windows.deviation() / root
            prior = prior._replace(least=least, white=white, margin=SPAN_MARGIN)
        still = STILL * self._change * variance
        means, shares = windows.means(span, still)
        counted = np.where(shares > 0.7 * shares.max(), means, np.nan)
        if skipped is not None:
            counted[skipped[span // 2 :: stride][: len(counted)]] = np.nan
        limits = fit_limits(counted, prior)
        limits = limits if variance else _sized(limits, noise)
        self._add(place, windows.row_scores(span, means, shares, limits, still))
        return limits

    def apply(self, calibration: Calibration) -> None:
        """Score by limits that were fitted to other rows."""
        for place, limits in calibration.limits.items():
            span, surround, variance = statistic = STATISTICS[place]
            if len(self.residuals) < max(span, surround // 4):
                continue
            if span == 1:
                self._add_rows(place, self._values(statistic), limits)
            else:
                windows, still = self._windows_of(place), STILL * calibration.change * variance
                means, shares = windows.means(span, still)
                self._add(place, windows.row_scores(span, means, shares, limits, still))
        self._credit_duration(calibration.limits)

    def _credit_duration(self, limits: dict[int, Limits]) -> None:
        """Longer spans left out the flagged rows, but a fault that lasts must score by them too."""
        if (flagged := self._flagged) is None:
            return
        centre, below, above = limits[SINGLE]
        windows = Windows(np.clip(self.residuals, centre - CLIP * below, centre + CLIP * above))
        for place, fitted in limits.items():
            span, _, variance = STATISTICS[place]
            if LONGEST_BRIEF < span <= len(flagged) and not variance:
                means, shares = windows.means(span, 0)
                scores = windows.centred(span, fitted.scores(means) * np.sqrt(shares))
                np.maximum(self.lasting, scores, out=self.lasting, where=flagged)

    def _values(self, statistic: Statistic) -> Floats:
        if not statistic.surround:
            return self._changes if statistic.variance else self.residuals
        residuals = self.residuals
        if self._flagged is not None:
            residuals = np.where(self._flagged, np.nan, residuals)
        self.baselines[statistic.surround] = running_median(residuals, statistic.surround)
        return self.residuals - bridged(self.baselines[statistic.surround])

    def _windows_of(self, place: int) -> Windows:
        statistic = STATISTICS[place]
        if (key := statistic[1:]) not in self._windows:
            values, flagged = self._values(statistic), self._flagged
            if flagged is not None and statistic.variance:
                # Flagged rows are part of a noisy or a stuck stretch, but their size is not.
                skipped = flagged | np.roll(flagged, 1)
                values = np.where(skipped, np.minimum(values, self._row_limit), values)
            elif flagged is not None:
                values = np.where(flagged, np.nan, values)
            self._windows[key] = Windows(values)
        return self._windows[key]

    def _add_rows(self, place: int, values: Floats, limits: Limits) -> None:
        self._row_limit = min(self._row_limit, limits.below, limits.above)
        self._add(place, limits.scores(values))

    def _add(self, place: int, scores: Floats) -> None:
        higher = scores > self._scores
        self.sources[higher if self._flagged is None else higher & ~self._flagged] = place
        part = self.brief if STATISTICS[place].span <= LONGEST_BRIEF else self.lasting
        np.maximum(part, scores, out=part)
        np.maximum(self._scores, scores, out=self._scores)
        if scores.max() >= 1:
            self._flagged, self._windows = self._scores >= 1, {}


def _sized(limits: Limits, noise: Noise) -> Limits:
    if not noise.patterned:
        return limits
    below, above = (min(max(x, SMALL_SHARE * noise.swing), SMALL_MARGIN * x) for x in limits[1:])
    return Limits(limits.centre, below, above)
