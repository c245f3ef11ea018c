"""The default rule: events are the peaks of a calibrated score."""

import numpy as np

from oddspan.core.component import PositiveFloat
from oddspan.core.events import flags_of, span_peaks, spans_of
from oddspan.core.types import Bools, Floats
from oddspan.thresholds.base import Threshold

SHOULDER = 0.75
"""An event lasts while the score is at least this share of the opening score, or of 1."""


class Peaks(Threshold):
    """Flags each peak that reaches 1 / ``sensitivity``, together with its shoulders."""

    sensitivity: PositiveFloat = 1.0
    """Above 1 there are more and wider events; below 1 only the stronger events remain."""

    def flag(self, scores: Floats) -> Bools:
        opening = 1 / self.sensitivity
        spans = spans_of(scores >= SHOULDER * min(opening, 1))
        return flags_of(spans[span_peaks(scores, spans) >= opening], len(scores))

    def line(self, scores: Floats) -> Floats:
        return np.full(len(scores), 1 / self.sensitivity)
