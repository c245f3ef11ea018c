"""Range precision and recall (Tatbul et al., 2018), with Exathlon's four levels as presets."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from oddspan.core.types import Floats, Ints, Spans


@dataclass(frozen=True)
class RangeScoring:
    """What a real range earns from the predicted ranges that meet it, and the reverse.

    ``existence`` is the share of recall earned by any overlap at all. ``position`` weights a real
    range's rows. With ``size="normalised"``, an overlap earns its share of the range times how well
    it is placed for its length. ``cardinality`` is the factor for meeting several ranges: 1, 0, or
    one over their number. Precision uses only ``cardinality``.
    """

    existence: float = 0.0
    size: Literal["plain", "normalised"] = "plain"
    position: Literal["flat", "front", "back"] = "flat"
    cardinality: Literal["lenient", "strict", "reciprocal"] = "lenient"

    def recalls(self, real: Spans, predicted: Spans) -> Floats:
        """The recall of each real range. Ranges of one side are in order and disjoint."""
        guess, target = meetings(predicted, real)
        earned = np.bincount(target, self.earned(real[target], predicted[guess]), len(real))
        return self.recall_of(earned.astype(np.float64), np.bincount(target, minlength=len(real)))

    def precisions(self, real: Spans, predicted: Spans) -> Floats:
        """The precision of each predicted range."""
        guess, target = meetings(predicted, real)
        inside = np.bincount(guess, shared_rows(real[target], predicted[guess]), len(predicted))
        factor = self._factor(np.bincount(guess, minlength=len(predicted)))
        return factor * inside / (predicted[:, 1] - predicted[:, 0])

    def earned(self, real: Spans, predicted: Spans) -> Floats:
        """The size reward of each pair of meeting ranges."""
        length = (real[:, 1] - real[:, 0]).astype(np.float64)
        shared = shared_rows(real, predicted)
        if self.position == "flat":
            return shared / length
        skipped = {"front": predicted[:, 0] - real[:, 0], "back": real[:, 1] - predicted[:, 1]}
        # Twice the mean weight of the shared rows, and of the rows they are compared with.
        weight = 2 * length - 1 - shared - 2 * np.maximum(skipped[self.position], 0)
        full = {"plain": length - 1, "normalised": 2 * length - 1 - shared}[self.size]
        return shared / length * np.divide(weight, full, out=np.ones(len(real)), where=full > 0)

    def recall_of(self, earned: Floats, met: Ints) -> Floats:
        """A real range's recall, from its summed size rewards and how many ranges meet it."""
        return self.existence * (met > 0) + (1 - self.existence) * self._factor(met) * earned

    def _factor(self, met: Ints) -> Floats:
        if self.cardinality == "reciprocal":
            return (met > 0) / np.maximum(met, 1)
        return (met == 1 if self.cardinality == "strict" else met > 0).astype(np.float64)


LEVELS = {
    "ad1": RangeScoring(existence=1.0),
    "ad2": RangeScoring(),
    "ad3": RangeScoring(size="normalised", position="front"),
    "ad4": RangeScoring(size="normalised", position="front", cardinality="strict"),
}


def meetings(spans: Spans | Floats, ordered: Spans | Floats) -> tuple[Ints, Ints]:
    """Positions, in both arrays, of every two ranges that overlap. ``ordered`` is disjoint."""
    first = ordered[:, 1].searchsorted(spans[:, 0], side="right")
    counts = ordered[:, 0].searchsorted(spans[:, 1], side="left") - first
    left = np.repeat(np.arange(len(spans)), counts)
    return left, np.arange(len(left)) + (first - counts.cumsum() + counts)[left]


def shared_rows(first: Spans, second: Spans) -> Ints:
    """The length of the overlap of each pair of meeting ranges."""
    return np.minimum(first[:, 1], second[:, 1]) - np.maximum(first[:, 0], second[:, 0])


def delays(real: Spans, predicted: Spans) -> Floats:
    """For each real range, the rows from its start to its first flagged row. NaN if missed."""
    next_flag = np.append(predicted[:, 0], np.inf)[
        predicted[:, 1].searchsorted(real[:, 0], side="right")
    ]
    return np.where(next_flag < real[:, 1], np.maximum(next_flag - real[:, 0], 0), np.nan)
