"""A channel out of step with others that it normally follows."""

from dataclasses import replace

import numpy as np

from oddspan.core.types import Ints
from oddspan.explainers.auto.context import Context
from oddspan.explainers.auto.predicates import Predicate, distance_of
from oddspan.explainers.auto.splits import best_splits, both_ways
from oddspan.explainers.rules import Condition
from oddspan.explainers.wording import numbers

_RELATED = 0.8
"""The correlation from which one channel normally follows another."""
_FEWEST_ROWS = 30


def relation(context: Context, columns: Ints) -> Predicate | None:
    """The one of ``columns`` that most breaks with the others, if it clearly does."""
    if len(columns) < 2 or context.normal.shape[1] < _FEWEST_ROWS:
        return None
    normal, rows = (
        part[columns] / context.units[columns, None] for part in (context.normal, context.rows)
    )
    known = ~np.isnan(normal)
    centre = np.sum(normal, axis=1, where=known) / np.maximum(known.sum(axis=1), 1)
    normal, rows = (np.nan_to_num(part - centre[:, None]) for part in (normal, rows))
    covariance = normal @ normal.T / normal.shape[1]
    spread = np.sqrt(np.diag(covariance)) + 1e-12
    correlation = covariance / np.outer(spread, spread)
    np.fill_diagonal(correlation, 0)
    related = np.abs(correlation) >= _RELATED
    if not related.any():
        return None
    # Each channel's squared error when predicted from each other one, over its normal error.
    moments = rows @ rows.T / rows.shape[1] / np.outer(spread, spread)
    own = np.diag(moments)
    errors = own[:, None] - 2 * correlation * moments + correlation**2 * own
    log_errors = np.log1p(np.maximum(errors, 0) / (np.maximum(1 - correlation**2, 0) + 1e-6))
    # The culprit breaks with all its partners, and each of those only with the culprit.
    blame = (log_errors * related).sum(axis=1) / (related.sum(axis=1) + 1)
    one = int(blame.argmax())
    other = int(np.abs(correlation[one]).argmax())
    column, partner = int(columns[one]), int(columns[other])
    slope = covariance[one, other] / covariance[other, other]
    offset = (centre[one] - slope * centre[other]) * context.units[column]
    slope *= context.units[column] / context.units[partner]
    found = _against(context, column, partner, float(slope), float(offset))
    # With no third channel to side with either, both are blamed.
    return replace(found, yardsticks=(partner,)) if found and related[one].sum() > 1 else found


def _against(
    context: Context, column: int, partner: int, slope: float, offset: float
) -> Predicate | None:
    parts = (
        part[column] - slope * part[partner] - offset for part in (context.normal, context.rows)
    )
    sides = best_splits(*parts)
    if not (sides and sides[0].clear):
        return None
    found = sides[0]
    intervals = found.intervals
    if both_ways(sides):
        intervals += sides[1].intervals
    gap, usual = numbers(abs(found.extreme), max(map(abs, found.usual)))
    name, other = context.names[column], context.names[partner]
    side = "higher" if found.extreme > 0 else "lower"
    phrase = (
        f"{name} out of step with {other}, up to {gap} {side} "
        f"than {other} predicts (normally within {usual})"
    )
    shifted = tuple((low + offset, high + offset) for low, high in intervals)
    condition = Condition(column, shifted, partner, slope)
    return Predicate(condition, phrase, found.support, distance_of(found, context, column), True)
