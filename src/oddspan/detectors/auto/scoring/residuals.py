"""Scoring one channel's residuals: their mean and their variance, over short and long spans."""

import math
from typing import NamedTuple

import numpy as np

from oddspan.core.events import flags_of, spans_of
from oddspan.core.types import Bools, Floats
from oddspan.detectors.auto.expecting.noise import Noise
from oddspan.detectors.auto.robust import bridged, quantiles, running_median
from oddspan.detectors.auto.scoring.departures import Departures
from oddspan.detectors.auto.scoring.spans import Windows
from oddspan.detectors.auto.scoring.statistics import (
    JUMP,
    LONGEST_BRIEF,
    SINGLE,
    SPIKE,
    STATISTICS,
    STILL,
    Statistic,
    above_bursts,
    is_steady,
    jump_limits,
    mean_prior,
    mirrored,
    repeat_limits,
    row_prior,
    stride_of,
    variance_prior,
    with_margins,
)
from oddspan.detectors.auto.tails import Limits, fit_limits
from oddspan.thresholds.peaks import SHOULDER

KNEE = 4.0
"""Beyond so many limits of one row, a residual adds to a lasting fault only by its logarithm."""

PLAIN_CLIP = 4.0
PLAIN_SHARE = 0.98
"""Means of plain noise count no row as beyond so many spreads, or that share of all rows, since
its heavy tail would else hide a plateau."""


class Calibration(NamedTuple):
    limits: dict[int, Limits]
    """By the statistic's place in ``STATISTICS``, for those that had enough rows."""
    change: float
    """The mean change between residuals."""
    clip: float
    """The most that one residual counts for in a mean."""


class Scan:
    """The scores of one channel's departures."""

    def __init__(self, departures: Departures) -> None:
        self.departures, self.residuals = departures, departures.residuals
        rows = len(self.residuals)
        self.brief, self.lasting = np.zeros(rows), np.zeros(rows)
        self.spikes = self.brief
        """The scores of single rows against those around them, if there are enough rows."""
        self.sources = np.zeros(rows, dtype=np.int8)
        """The place of the first statistic that flags each row, or else of the highest."""
        self.weight = 1.0
        self.baselines: dict[int, Floats] = {}
        self._scores = np.zeros(rows)
        self._windows: dict[tuple[int, str], Windows] = {}
        self._flagged: Bools | None = None
        self._row_limit, self._change, self._clip = math.inf, 0.0, math.inf
        self._routine: dict[bool, float] = {}

    def scores(self) -> Floats:
        return np.maximum(self.brief, self.lasting)

    def weigh(self, weight: float) -> None:
        self.weight *= weight
        self.brief *= weight
        self.lasting *= weight

    def fit(self, noise: Noise, held: Bools) -> Calibration:
        """Fit each limit, without the ``held`` rows and those flagged so far, and score by it."""
        skipped, limits = held if held.any() else None, {}
        for place, statistic in enumerate(STATISTICS):
            span, _, of = statistic
            if not place or statistic.suits(noise, len(self.residuals)):
                fit = self._fit_rows if span == 1 else self._fit_spans
                if of == "repeats":
                    limits[place] = repeat_limits(span, self.departures.repeats)
                    self._add_repeats(place, limits[place])
                elif place == JUMP:
                    limits[place] = jump_limits(self.departures.changes, noise)
                    self._add_jumps(limits[place])
                else:
                    limits[place] = fit(place, noise, skipped)
        self._credit_duration(limits)
        return Calibration(limits, self._change, self._clip)

    def apply(self, calibration: Calibration) -> None:
        """Score by limits that were fitted to other rows."""
        _, self._change, self._clip = calibration
        for place, limits in calibration.limits.items():
            span, surround, of = statistic = STATISTICS[place]
            if len(self.residuals) < max(span, surround // 4):
                continue
            if of == "repeats":
                self._add_repeats(place, limits)
            elif place == JUMP:
                self._add_jumps(limits)
            elif span == 1:
                self._add_rows(place, self._values(statistic), limits)
            else:
                windows, still = self._windows_of(place), self._still(statistic)
                means, shares = windows.means(span, still)
                self._add(place, windows.row_scores(span, means, shares, limits, still))
        self._credit_duration(calibration.limits)

    def _fit_rows(self, place: int, noise: Noise, skipped: Bools | None) -> Limits:
        statistic, prior = STATISTICS[place], row_prior(noise)
        values = self._values(statistic)
        counted = values if skipped is None else np.where(skipped, np.nan, values)
        limits = above_bursts(fit_limits(counted, prior), counted, noise)
        usual, rare = quantiles(np.abs(counted), [PLAIN_SHARE, 0.998])
        if place == SINGLE and noise.plain:
            self._clip = max(usual, PLAIN_CLIP, prior.least)
        widest = max(with_margins(limits, STATISTICS[SINGLE], noise)[1:])
        self._routine[bool(statistic.surround)] = min(widest, 3 * rare, self._clip)
        limits = with_margins(limits, statistic, noise)
        self._add_rows(place, values, limits)
        return limits

    def _fit_spans(self, place: int, noise: Noise, skipped: Bools | None) -> Limits:
        span, surround, of = statistic = STATISTICS[place]
        windows = self._windows_of(place)
        if of != "residuals":
            self._change = self._change or max(windows.mean(), noise.resolution / len(self.brief))
            prior = variance_prior(statistic, noise, self._change, self.departures.changes)
        else:
            prior = mean_prior(span, noise, windows.deviation(), self._routine[bool(surround)])
        still = self._still(statistic)
        means, shares = windows.means(span, still)
        counted = np.where(shares > 0.7 * shares.max(), means, np.nan)
        if skipped is not None:
            counted[skipped[span // 2 :: stride_of(span)][: len(counted)]] = np.nan
        limits = fit_limits(counted, prior)
        if not still:
            limits = with_margins(above_bursts(limits, counted, noise), statistic, noise)
        elif (even := mirrored(limits, noise)) != limits:
            limits = even if is_steady(span, noise, self.departures.changes) else limits
        self._add(place, windows.row_scores(span, means, shares, limits, still))
        return limits

    def _still(self, statistic: Statistic) -> float:
        return STILL * self._change * (statistic.of != "residuals")

    def _credit_duration(self, limits: dict[int, Limits]) -> None:
        """Longer spans left out the flagged rows, but a fault that lasts must score by them too."""
        if self._flagged is None:
            return
        runs = spans_of(self._flagged)
        lasting = flags_of(runs[runs[:, 1] - runs[:, 0] > LONGEST_BRIEF], len(self._flagged))
        if not lasting.any():
            return
        centre, below, above = limits[SINGLE]
        knee = KNEE * min(below, above, 1e9)
        windows = Windows(centre + knee * np.arcsinh((self.residuals - centre) / knee))
        for place, fitted in limits.items():
            span, _, of = STATISTICS[place]
            if LONGEST_BRIEF < span <= len(lasting) and of == "residuals":
                means, shares = windows.means(span, 0)
                scores = windows.centred(span, fitted.scores(means) * np.sqrt(shares))
                np.maximum(self.lasting, scores, out=self.lasting, where=lasting)

    def _values(self, statistic: Statistic) -> Floats:
        if not statistic.surround:
            if statistic.of == "sizes":
                return np.abs(self.residuals)
            return self.departures.changes if statistic.of == "changes" else self.residuals
        residuals = self.residuals
        if self._flagged is not None:
            residuals = np.where(self._flagged, np.nan, residuals)
        self.baselines[statistic.surround] = running_median(residuals, statistic.surround)
        return self.residuals - bridged(self.baselines[statistic.surround])

    def _windows_of(self, place: int) -> Windows:
        statistic = STATISTICS[place]
        if (key := statistic[1:]) not in self._windows:
            values, flagged = self._values(statistic), self._flagged
            if statistic.of != "residuals":
                if flagged is not None:
                    # Flagged rows are part of a noisy or a stuck stretch, but their size is not.
                    skipped = flagged | np.roll(flagged, 1)
                    values = np.where(skipped, np.minimum(values, self._row_limit), values)
            else:
                values = np.clip(values, -self._clip, self._clip)
                if flagged is not None:
                    values[flagged] = np.nan
            self._windows[key] = Windows(values)
        return self._windows[key]

    def _add_rows(self, place: int, values: Floats, limits: Limits) -> None:
        self._row_limit = min(self._row_limit, limits.below, limits.above)
        scores = limits.scores(values)
        if place == SINGLE and (reach := self.departures.reach) is not None:
            np.fmax(scores, np.maximum(-values / reach[0], values / reach[1]), out=scores)
        if place == SPIKE:
            self.spikes = scores
        self._add(place, scores)

    def _add_jumps(self, limits: Limits) -> None:
        scores = limits.scores(self.departures.changes)
        # The way back from an event is no further one.
        scores[1:][self._scores[:-1] >= SHOULDER] = 0
        self._add(JUMP, scores * (scores >= 1))

    def _add_repeats(self, place: int, limits: Limits) -> None:
        if self.departures.repeats.max() > limits.above:
            scores = limits.scores(self.departures.repeats)
            self._add(place, np.sqrt(scores) * (scores >= 1))

    def _add(self, place: int, scores: Floats) -> None:
        higher = scores > self._scores
        np.putmask(
            self.sources, higher if self._flagged is None else higher & ~self._flagged, place
        )
        part = self.brief if STATISTICS[place].span <= LONGEST_BRIEF else self.lasting
        np.maximum(part, scores, out=part)
        np.maximum(self._scores, scores, out=self._scores)
        if scores.max() >= 1:
            self._flagged, self._windows = self._scores >= 1, {}
