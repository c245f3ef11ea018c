"""Means over windows of rows, and the rows to blame for a high one."""

import math

import numpy as np

from oddspan.core.events import spans_of
from oddspan.core.types import Floats
from oddspan.detectors.auto.robust import running_total
from oddspan.detectors.auto.scoring.statistics import stride_of
from oddspan.detectors.auto.tails import Limits
from oddspan.thresholds.peaks import SHOULDER


class Windows:
    """Means of some values over windows of any length. Missing values are left out."""

    def __init__(self, values: Floats) -> None:
        known = ~np.isnan(values)
        complete = known.all()
        self._values = values if complete else np.where(known, values, 0)
        self._totals = running_total(self._values)
        self._counts = np.arange(len(values) + 1.0) if complete else running_total(known)

    def mean(self) -> float:
        return float(self._totals[-1] / max(self._counts[-1], 1))

    def deviation(self) -> float:
        square = self._values @ self._values / max(self._counts[-1], 1)
        return math.sqrt(max(square - self.mean() ** 2, 0))

    def means(self, span: int, still: float) -> tuple[Floats, Floats]:
        """Each window's mean, or its logarithm above ``still``, and its share of known values."""
        stride = stride_of(span)
        counts = self._counts[span::stride] - self._counts[:-span:stride]
        means = (self._totals[span::stride] - self._totals[:-span:stride]) / np.maximum(counts, 1)
        means[counts <= span / 4] = np.nan
        return np.log(np.maximum(means, 0) + still) if still else means, counts / span

    def centred(self, span: int, by_window: Floats) -> Floats:
        """At each row, the value of the window centred on it, or of the first or last."""
        stride, spread = stride_of(span), np.empty(len(self._values))
        lead = (span - stride) // 2
        body = by_window.repeat(stride)[: len(spread) - lead]
        spread[:lead], spread[lead + len(body) :] = by_window[0], by_window[-1]
        spread[lead : lead + len(body)] = body
        return spread

    def row_scores(
        self, span: int, means: Floats, shares: Floats, limits: Limits, still: float
    ) -> Floats:
        """Each run of high windows lends its score to the rows within it that are to blame.

        Those are the stretch with the largest sum beyond half the run's mean, which is the
        likeliest place of a shift. Other rows are ranked by the window centred on them.
        """
        stride = stride_of(span)
        by_window = limits.scores(means) * np.sqrt(shares)
        scores = self.centred(span, np.minimum(by_window, 0.99 * SHOULDER))
        high = by_window >= SHOULDER
        for sign, limit in ((1, limits.above), (-1, limits.below)) if high.any() else ():
            for first, last in spans_of(high & (sign * (means - limits.centre) > 0)).tolist():
                top = first + by_window[first:last].argmax()
                share = 0.75 if still and sign > 0 else 0.5
                half = limits.centre + sign * min(abs(means[top] - limits.centre) * share, limit)
                half = math.exp(half) - still if still else half
                part = slice(first * stride, last * stride + span)
                sums = sign * (self._totals[part] - half * self._counts[part])
                stop = int((sums - np.minimum.accumulate(sums)).argmax())
                blamed = scores[part][stop - int(sums[stop::-1].argmin()) : stop]
                np.maximum(blamed, by_window[top], out=blamed)
        return scores
