"""From evidence and blame to one score a row, with each event at its true width."""

import numpy as np

from oddspan.core.events import span_peaks, spans_of
from oddspan.core.types import Singles
from oddspan.detectors.auto.arrays import median, quantiles
from oddspan.detectors.auto.channels import Layout
from oddspan.thresholds.peaks import SHOULDER

MASKING = 0.25
"""Scores are divided by this power of the highest, so a gross anomaly mutes marginal ones."""

FOOT = 0.3
"""The lowest level above which evidence forms a hill."""

CORE_SHARE = 0.3
EDGE_SHARE = 0.15
LONGEST_LULL = 256
"""An event is the runs that reach the first share of a hill's top blame and stay above the
second, with the lulls between them up to this long."""

IN_EVENT = 1.01 * SHOULDER
"""The score of a row that only keeps an event open."""


def merge(strength: Singles, fault: Singles, layout: Layout) -> Singles:
    """Scores in which each hill of evidence lends its height to the rows that are to blame.

    Other rows stay below an event's shoulder, ranked by evidence, or with many channels by blame.
    """
    strength = np.maximum(strength - np.minimum(median(strength[None])[0], 0.5), 0)
    masking = max(1.0, float(strength.max())) ** MASKING
    strength, fault = strength / masking, fault / masking
    rank = fault if layout.channels > 1 else strength
    scores = 0.95 * SHOULDER * rank / (rank + SHOULDER)
    # In a restless series the foot rises, or one hill would cover most of it.
    hills = spans_of(strength >= np.clip(quantiles(strength[None], [0.85]).item(), FOOT, 1))
    peaks, ordinary = span_peaks(strength, hills), quantiles(fault[None], [0.9]).item()
    for (start, stop), peak in zip(hills[peaks >= SHOULDER], peaks[peaks >= SHOULDER], strict=True):
        # Long windows give a hill a wide skirt, where a little noise must not be blamed.
        slope = strength[start:stop] >= min(peak / 3, SHOULDER)
        _raise_core(scores[start:stop], slope * fault[start:stop], ordinary, peak)
    return scores


def _raise_core(scores: Singles, fault: Singles, ordinary: float, peak: float) -> None:
    top = fault.max() + 1e-9
    share, floor = (fault + 1e-9) / top, min(ordinary / top, 0.5)
    runs = spans_of(share >= floor + EDGE_SHARE * (1 - floor))
    runs = runs[span_peaks(share, runs) >= floor + CORE_SHARE * (1 - floor)]
    for part in np.split(runs, np.flatnonzero(runs[1:, 0] - runs[:-1, 1] > LONGEST_LULL) + 1):
        rows = slice(part[0, 0], part[-1, 1])
        heights = peak * share[rows]
        raised = np.maximum(heights, IN_EVENT * min(heights.max(), 1))
        scores[rows] = np.maximum(scores[rows], raised)


def joined(scores: Singles, lasting: Singles) -> Singles:
    """With the departures and steps added, and the parts of one anomaly made into one event.

    A short lull is closed if it is shorter than both its neighbours, or lies beside a departure
    or a step, whose bounds are rough.
    """
    scores = np.maximum(scores, lasting)
    spans = spans_of(scores >= SHOULDER)
    widths, lulls = spans[:, 1] - spans[:, 0], spans[1:, 0] - spans[:-1, 1]
    rough = span_peaks(lasting, spans) >= 1
    closed = (lulls < np.minimum(widths[:-1], widths[1:])) | rough[:-1] | rough[1:]
    for before in np.flatnonzero(closed & (lulls <= LONGEST_LULL / 2)):
        scores[spans[before, 1] : spans[before + 1, 0]] = IN_EVENT
    return scores
