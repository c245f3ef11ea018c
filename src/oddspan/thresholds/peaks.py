"""The default rule: events are the peaks of a calibrated score."""

import numpy as np

from oddspan.core.component import PositiveFloat
from oddspan.core.events import flags_of, span_peaks, spans_of
from oddspan.core.types import Bools, Floats
from oddspan.thresholds.base import Threshold


class Peaks(Threshold):
    """Flags the peaks that pass 1 / ``sensitivity``, each with its shoulders."""

    sensitivity: PositiveFloat = 1.0

    def flag(self, scores: Floats) -> Bools:
        spans = spans_of(scores >= 0.7 / self.sensitivity)
        return flags_of(spans[span_peaks(scores, spans) >= 1 / self.sensitivity], len(scores))

    def line(self, scores: Floats) -> Floats:
        return np.full(len(scores), 1 / self.sensitivity)
