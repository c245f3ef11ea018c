"""From the views' surprises to whether something is wrong, and which rows are to blame."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from oddspan.core.types import Singles
from oddspan.detectors.auto.arrays import around, at_centres, stride_of
from oddspan.detectors.auto.calibration import Surprise
from oddspan.detectors.auto.channels import Layout

Surprises = Mapping[tuple[str, int], Surprise]
"""By view and window length. Length 1 stands for single rows."""

ALARM = 1.6
"""The mean surprise that scores 1. Clean noise, cycles and random walks stay just below it."""

PROFILE_WEIGHT = 0.75
"""Of all views, the profile rises furthest by chance."""

TRAINED_LEVEL_WEIGHT = 0.25
"""Later data always drifts a little from a training part, and that shows most in the level."""

DOUBT = 4
"""Long windows are calibrated on few examples: n of them count for n / (n + DOUBT)."""

SLACK = 16
"""Views may disagree by this many rows on where an anomaly is."""


def evidence(surprises: Surprises, layout: Layout) -> Singles:
    """Whether something is wrong near each new row: a mean of each view at its best length."""
    rows = len(layout.pieces)
    best: dict[str, Singles] = defaultdict(lambda: np.zeros(rows, dtype=np.float32))
    for (view, length), surprise in surprises.items():
        if length > 1:
            weight = _weight(view, layout) / (ALARM * (1 + DOUBT * length / rows))
            by_row = at_centres(weight * surprise.excess[0], length, rows)
            np.maximum(best[view], by_row, out=best[view])
    total = np.zeros(rows - layout.trained, dtype=np.float32)
    for strongest in best.values():
        near = around(strongest[layout.trained :], SLACK, SLACK)
        total += near * np.sqrt(near)
    # A mean at the power 3/2, so that what only a few views can see still counts.
    return np.cbrt(total / max(len(best), 1)) ** 2


def _weight(view: str, layout: Layout) -> float:
    if view == "level" and layout.trained:
        return TRAINED_LEVEL_WEIGHT
    return PROFILE_WEIGHT if view == "profile" else 1.0


def blame(surprises: Surprises, layout: Layout) -> Singles:
    """Which new rows are at fault: each is as strange as the most ordinary window that holds it."""
    rows, by_length = len(layout.pieces), defaultdict(list)
    for (view, length), surprise in surprises.items():
        by_length[length].append(_weight(view, layout) * surprise.heights[0])
    total = np.zeros(rows, dtype=np.float32)
    for length, views in by_length.items():
        reach = length // stride_of(length) // 2
        least = around(np.mean(views, axis=0), reach, reach, np.minimum)
        # With many channels some long window is nearly always a little odd.
        weight = (length / 32) ** -0.3 if layout.channels > 1 else 1
        total += at_centres(least * weight, length, rows)
    total /= len(by_length)
    return total[layout.trained :]
