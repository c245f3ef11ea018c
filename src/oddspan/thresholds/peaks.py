"""The default rule: events are the peaks of a calibrated score."""

import numpy as np

from oddspan.core.component import PositiveFloat
from oddspan.core.events import flags_of, span_peaks, spans_of
from oddspan.core.types import Bools, Floats, Spans
from oddspan.thresholds.base import Threshold

SHOULDER = 0.75
"""An event lasts while the score is at least this share of the opening score, or of 1."""

LONGEST_LULL = 128
SHORT_LULL = 4
ROWS_PER_LULL = 500
"""So short a lull always lies within one event, unless the series itself is short."""

FLAPS = 6
"""So many lulls in a row may each be three times as long: the fault is flapping."""


class Peaks(Threshold):
    """Flags each peak that reaches 1 / ``sensitivity``, together with its shoulders.

    Two peaks are one event if the lull between them is no longer than either.
    """

    sensitivity: PositiveFloat = 1.0
    """Above 1 there are more and wider events; below 1 only the stronger events remain."""

    def flag(self, scores: Floats) -> Bools:
        opening = 1 / self.sensitivity
        spans = spans_of(scores >= SHOULDER * min(opening, 1))
        spans = spans[span_peaks(scores, spans) >= opening]
        return flags_of(np.concatenate([spans, _lulls_within(spans, len(scores))]), len(scores))

    def line(self, scores: Floats) -> Floats:
        return np.full(len(scores), 1 / self.sensitivity)


def _lulls_within(spans: Spans, rows: int) -> Spans:
    """The lulls between peaks that are parts of one event."""
    widths, lulls = spans[:, 1] - spans[:, 0], np.column_stack([spans[:-1, 1], spans[1:, 0]])
    shorter = np.maximum(np.minimum(widths[:-1], widths[1:]), (widths[:-1] + widths[1:]) // 16)
    longest = np.clip(shorter, min(SHORT_LULL, rows // ROWS_PER_LULL), LONGEST_LULL)
    lengths = lulls[:, 1] - lulls[:, 0]
    flaps = spans_of(lengths <= 3 * longest)
    return lulls[(lengths <= longest) | flags_of(flaps[np.diff(flaps)[:, 0] >= FLAPS], len(lulls))]
