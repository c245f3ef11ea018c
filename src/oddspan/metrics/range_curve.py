"""Exathlon's range precision-recall curve, for all thresholds in one pass.

As the threshold falls, predicted ranges appear and merge, but there are never more distinct ones
than rows. Each is scored once, and counts for the thresholds at which it exists.
"""

import math
from collections.abc import Sequence

import numpy as np

from oddspan.core.events import typed_ranges
from oddspan.core.types import Floats, Ints, Spans
from oddspan.metrics.ranges import RangeScoring, meetings

THRESHOLD_COUNT = 500


class RangeCurve:
    """The curve of one or more traces, pooled. Thresholds rise, and the last one flags nothing."""

    def __init__(self, labels: Sequence[Ints], scores: Sequence[Floats]) -> None:
        lowest, highest = min(map(np.min, scores)), max(map(np.max, scores))
        thresholds = np.linspace(lowest, highest, THRESHOLD_COUNT)
        # A row's height is the number of thresholds that flag it. Zeros keep traces apart.
        heights = [thresholds.searchsorted(part, side="right") for part in scores]
        self._real, self._types = typed_ranges(_joined(labels))
        self._predicted, self._first, self._gone = _distinct_runs(_joined(heights))

    def precision(self, scoring: RangeScoring) -> Floats:
        """The mean precision of the predicted ranges at each threshold."""
        each = scoring.precisions(self._real, self._predicted)
        total, count = (
            _from_the_top(self._gone - 1, weights) - _from_the_top(self._first - 1, weights)
            for weights in (each, np.ones(len(each)))
        )
        return np.divide(total, count, out=np.ones(len(count)), where=count > 0)

    def recall(self, scoring: RangeScoring, kind: int | None = None) -> Floats:
        """The mean recall of the real ranges, or of those of one type, at each threshold."""
        real = self._real if kind is None else self._real[self._types == kind]
        guess, target = meetings(self._predicted, real)
        earned = scoring.earned(real[target], self._predicted[guess])
        # Walk each real range from the highest threshold down, as predictions come and go. All
        # have gone at the end of a walk, so one running sum serves every range.
        at = np.concatenate([self._gone[guess], self._first[guess]]) - 1
        order = np.argsort(np.tile(target, 2) * (THRESHOLD_COUNT + 1) - at)
        met = np.repeat([1, -1], len(guess))[order].cumsum()
        recalls = scoring.recall_of(np.concatenate([earned, -earned])[order].cumsum(), met)
        return _from_the_top(at[order], np.diff(recalls, prepend=0)) / len(real)

    def area(self, scoring: RangeScoring, kind: int | None = None) -> float:
        """The area under the curve. NaN when there is no such anomaly."""
        if not (len(self._types) if kind is None else kind in self._types):
            return math.nan
        precision, recall = self.precision(scoring)[::-1], self.recall(scoring, kind)[::-1]
        # Equal recalls stay in order of falling threshold, whatever their rounding errors.
        order = np.argsort(recall.round(10), kind="stable")
        return float(np.trapezoid(precision[order], recall[order]).clip(0, 1))


def _joined(parts: Sequence[Ints]) -> Ints:
    return np.concatenate([[0], *(np.append(part, 0) for part in parts)])


def _from_the_top(at: Ints, changes: Floats) -> Floats:
    """At each threshold, the sum of the changes at or above it. ``at`` starts from -1."""
    return np.bincount(at + 1, changes, THRESHOLD_COUNT + 2)[:0:-1].cumsum()[::-1]


def _distinct_runs(heights: Ints) -> tuple[Spans, Ints, Ints]:
    """Each run that some threshold flags, the first such threshold, and the one after the last."""
    starts = np.flatnonzero(np.diff(heights, prepend=-1))
    plateaus = heights[starts]
    before = _previous_below(plateaus, plateaus + 1)
    after = len(plateaus) - 1 - _previous_below(plateaus[::-1], plateaus[::-1])[::-1]
    # A run is stood for by the first of its lowest plateaus.
    own = np.flatnonzero(plateaus[before] < plateaus)
    before, after = before[own], after[own]
    first = np.maximum(plateaus[before], plateaus[after])
    return np.column_stack([starts[before + 1], starts[after]]), first, plateaus[own]


def _previous_below(heights: Ints, limits: Ints) -> Ints:
    """For each positive height, the nearest earlier place whose height is under its limit."""
    found = np.arange(len(heights)) - 1
    searching = np.flatnonzero(heights)
    while len(searching := searching[heights[found[searching]] >= limits[searching]]):
        found[searching] = found[found[searching]]
    return found
