"""From the views' surprises to one score a row, with each event at its true width."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from oddspan.core.events import span_peaks, spans_of
from oddspan.core.types import Singles
from oddspan.detectors.auto.arrays import around, at_centres, median, quantiles, stride_of
from oddspan.detectors.auto.calibration import Surprise
from oddspan.detectors.auto.channels import Layout
from oddspan.thresholds.peaks import SHOULDER

Surprises = Mapping[tuple[str, int], Surprise]
"""By view and window length. Length 1 stands for single rows."""

ALARM = 1.7
"""The mean surprise that scores 1. Clean noise, cycles and random walks stay just below it."""

TRAINED_ALARM = 2.0
"""The same with a training part, from which later data always drifts a little."""

TRAINED_WEIGHTS = {"level": 0.5, "form": 1.5}
"""That drift shows most in the level and least in the form."""

SLACK = 16
"""Views may disagree by this many rows on where an anomaly is."""

MASKING = 0.25
"""Scores are divided by this power of the highest, so a gross anomaly mutes marginal ones."""

FOOT = 0.3
"""The lowest level above which evidence forms a hill."""

CORE_SHARE = 0.2
LONGEST_LULL = 256
"""An event spans the rows with this share of a hill's top blame, and lulls up to this long."""


def evidence(surprises: Surprises, layout: Layout) -> Singles:
    """Whether something is wrong near each row: the mean over views of their best window length."""
    rows, weights = len(layout.pieces), TRAINED_WEIGHTS if layout.trained else {}
    best: dict[str, Singles] = defaultdict(lambda: np.zeros(rows, dtype=np.float32))
    for (view, length), surprise in surprises.items():
        if length > 1:
            excess = (surprise.heights - surprise.usual_peak / 2)[0] * weights.get(view, 1)
            np.maximum(best[view], at_centres(excess, length, rows), out=best[view])
    total = sum((around(view, SLACK, SLACK) for view in best.values()), np.zeros(rows, np.float32))
    return total / (max(len(best), 1) * (TRAINED_ALARM if layout.trained else ALARM))


def blame(surprises: Surprises, layout: Layout) -> Singles:
    """Which rows are at fault: a row is as strange as the most ordinary window that holds it."""
    rows, by_length = len(layout.pieces), defaultdict(list)
    for (_, length), surprise in surprises.items():
        by_length[length].append(surprise.heights[0])
    total = np.zeros(rows, dtype=np.float32)
    for length, views in by_length.items():
        reach = length // stride_of(length) // 2
        least = around(np.mean(views, axis=0), reach, reach, np.minimum)
        # With many channels some long window is nearly always a little odd.
        weight = (length / 32) ** -0.3 if layout.channels > 1 else 1
        total += at_centres(least * weight, length, rows)
    total /= len(by_length)
    return total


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
        _raise_core(scores[start:stop], fault[start:stop], ordinary, peak)
    return scores


def _raise_core(scores: Singles, fault: Singles, ordinary: float, peak: float) -> None:
    top = fault.max() + 1e-9
    share, floor = (fault + 1e-9) / top, min(ordinary / top, 0.5)
    core = np.flatnonzero(share >= floor + CORE_SHARE * (1 - floor))
    for part in np.split(core, np.flatnonzero(np.diff(core) > LONGEST_LULL) + 1):
        rows = slice(part[0], part[-1] + 1)
        heights = peak * share[rows]
        raised = np.maximum(heights, 1.01 * SHOULDER * min(heights.max(), 1))
        scores[rows] = np.maximum(scores[rows], raised)
