"""Finding out whether a fitted detector or a rule calibrates on the rows that it scores.

One that learns from training data only gives a row the same score whatever happens far away. So a
made-up series is scored again with both of its ends changed, and its middle is compared.
"""

import copy
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from oddspan.core.types import Floats
from oddspan.pipeline.model import Model
from oddspan.pipeline.scoring import Scored
from oddspan.thresholds import Threshold

CONTEXT_ROWS = 600
"""Rows this near, or within three of the detector's windows, are context and not calibration."""

_MIDDLE_ROWS = 200
_TOLERANCE = 1e-3
"""A change up to this share of the largest score is rounding."""


def detector_calibrates(model: Model, scored: Scored, reseed: Callable[[Model], None]) -> bool:
    """Probe a fitted model with readings like those that it has scored. No label is used."""
    series, detector = scored.series.in_time_order(), model.parts.detector
    distinct = series.times.unique()[:1000]
    steps = (distinct[1:] - distinct[:-1]).sort_values()
    if not len(steps):
        return False
    step = steps[len(steps) // 2]
    if model.parts.preparation.step is not None:
        step *= -(-len(series) // scored.grid.size)

    def scores_of(values: Floats) -> Floats:
        reseed(model)
        times = distinct[0] + pd.RangeIndex(len(values)) * step
        again = model.score(replace(series, values=values, times=times))
        return again.grid.by_row(again.scores)[:, None]

    windows = [size for name, size in detector.settings.items() if "window" in name]
    window = max(size for size in (detector.min_rows, *windows) if isinstance(size, int))
    try:
        return _depends_on_far_rows(scores_of, series.values, max(CONTEXT_ROWS, 3 * window))
    except Exception:
        # Its real scores stand, but it has not been shown to keep the rule.
        return True


def rule_calibrates(rule: Threshold, scored: Scored) -> bool:
    """Probe a threshold rule with scores like these."""
    rule = copy.deepcopy(rule)
    if rule.calibrated and scored.held_out is not None:
        rule.fit(scored.held_out)

    def flags_and_line(scores: Floats) -> Floats:
        return np.column_stack([rule.flag(scores[:, 0]), rule.line(scores[:, 0])])

    scores = scored.scores[~np.isnan(scored.scores), None]
    return _depends_on_far_rows(flags_and_line, scores, CONTEXT_ROWS)


def _depends_on_far_rows(function: Callable[[Floats], Floats], like: Floats, context: int) -> bool:
    # The ends make up more than half of the rows, so that they also move a median.
    end = context + _MIDDLE_ROWS
    rows = 2 * (end + context) + _MIDDLE_ROWS
    middle, ends = slice(end + context, -end - context), np.r_[:end, rows - end : rows]
    values = like[np.arange(rows) % len(like)]
    frame = pd.DataFrame(values)
    centre, spread = frame.median().to_numpy(), frame.std().fillna(0).to_numpy()
    # Noise keeps a repeated stretch from being its own twin, and the bump gives something to find.
    values = values + 0.01 * spread * np.random.default_rng(0).normal(size=values.shape)
    values[rows // 2 - 10 : rows // 2 + 10] += 6 * spread

    def change(end_values: Floats) -> Floats:
        changed = values.copy()
        changed[ends] = end_values
        return np.abs(np.nan_to_num(function(changed)[middle]) - before).max(axis=0)

    before = np.nan_to_num(function(values.copy())[middle])
    rescaled = centre + 5 * (values[ends] - centre) + 10 * spread
    repeated = values[middle][np.arange(len(ends)) % _MIDDLE_ROWS]
    moved = np.maximum(change(rescaled), change(repeated))
    beyond_rounding = moved > _TOLERANCE * np.abs(before).max(axis=0)
    # A method with randomness of its own also moves when nothing changes.
    return bool(
        beyond_rounding.any() and (beyond_rounding & (moved > 3 * change(values[ends]))).any()
    )
