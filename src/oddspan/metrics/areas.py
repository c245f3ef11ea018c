"""Threshold-free metrics: AUC-PR, AUC-ROC, and VUS (Paparrizos et al., 2022) as in TSB-AD.

Each function gives the precision-recall area and the ROC area. Both are NaN without an anomaly, and
the second is NaN without a normal row.
"""

import math

import numpy as np

from oddspan.core.events import flags_of, padded_runs, span_peaks, spans_of
from oddspan.core.types import Bools, Floats, Ints, Spans
from oddspan.metrics.counts import ratio


def curve_areas(anomalous: Bools, scores: Floats) -> tuple[float, float]:
    """Step-wise average precision, and the area under the ROC curve."""
    if not anomalous.any():
        return math.nan, math.nan
    positives, negatives = np.sort(scores[anomalous]), np.sort(scores[~anomalous])
    true = len(positives) - positives.searchsorted(positives)
    beaten = negatives.searchsorted(positives)
    beaten_or_tied = negatives.searchsorted(positives, side="right")
    average_precision = np.mean(true / (true + len(negatives) - beaten))
    wins = np.mean(beaten + beaten_or_tied) / 2
    return float(average_precision), ratio(wins, len(negatives), math.nan)


def volumes(
    anomalous: Bools, scores: Floats, buffer: int = 100, threshold_count: int = 250
) -> tuple[float, float]:
    """The mean areas over tolerances of 0 to ``buffer`` rows around each anomaly."""
    if not anomalous.any():
        return math.nan, math.nan
    rows, events = len(scores), spans_of(anomalous)
    ordered = np.sort(scores)
    rising = ordered[::-1][np.linspace(0, rows - 1, threshold_count).astype(np.int64)][::-1]

    def flagged(heights: Ints, weights: Floats | None = None) -> Floats:
        """At each falling threshold, the weight flagged. A height counts flagging thresholds."""
        return np.bincount(heights, weights, threshold_count + 1)[:0:-1].cumsum()

    total = rows - ordered.searchsorted(rising)[::-1]
    positives = flagged(rising.searchsorted(scores[anomalous], side="right"))
    near, nearest, second = _near_rows(events, anomalous, buffer // 2)
    near_heights = rising.searchsorted(scores[near], side="right")
    peaks = span_peaks(scores, events)

    areas = np.empty((buffer + 1, 2))
    for width in range(buffer + 1):
        half = width // 2
        inside = slice(nearest.searchsorted(half, side="right"))
        # Each weight is over a half, so two anomalies within reach always give the cap of 1.
        weights = np.where(second[inside] <= half, 1, np.sqrt(1 - nearest[inside] / max(width, 1)))
        tolerated = flagged(near_heights[inside], weights)

        zones = (events + np.array([-half, half - 1])).clip(0, rows - 1)
        peaks = np.maximum(peaks, np.maximum(scores[zones[:, 0]], scores[zones[:, 1]]))
        apart = np.flatnonzero(np.append(True, zones[1:, 0] > zones[:-1, 1]))
        found = flagged(rising.searchsorted(np.maximum.reduceat(peaks, apart), side="right"))

        true, due = positives + tolerated, positives[-1] + tolerated / 2
        recall = np.concatenate([[0], np.minimum(true / due, 1) * found / len(apart), [1]])
        with np.errstate(invalid="ignore"):
            false_rate = np.concatenate([[0], (total - true) / (rows - due), [1]])
        areas[width] = np.diff(recall[:-1]) @ (true / total), np.trapezoid(recall, false_rate)
    volume_pr, volume_roc = areas.mean(axis=0).tolist()
    return volume_pr, volume_roc


def _near_rows(events: Spans, anomalous: Bools, reach: int) -> tuple[Ints, Floats, Floats]:
    """Normal rows within reach of an event, nearest first, with distances to the two nearest."""
    near = np.flatnonzero(flags_of(padded_runs(anomalous, reach), len(anomalous)) & ~anomalous)
    starts = np.append(events[:, 0], [np.inf, np.inf])
    ends = np.append([-np.inf, -np.inf], events[:, 1] - 1)
    passed = starts.searchsorted(near)
    ahead, behind = starts[passed] - near, near - ends[passed + 1]
    beyond = np.minimum(starts[passed + 1] - near, near - ends[passed])
    nearest, second = np.minimum(ahead, behind), np.minimum(np.maximum(ahead, behind), beyond)
    order = np.argsort(nearest)
    return near[order], nearest[order], second[order]
