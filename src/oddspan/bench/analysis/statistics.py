"""Figures pooled over signals.

Every figure is a function of sums of per-signal terms, so resampling is one matrix product.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from oddspan.core.types import Floats
from oddspan.metrics.catalog import OF_SCORES, POOLABLE
from oddspan.metrics.counts import ratio
from oddspan.metrics.ranges import LEVELS
from oddspan.metrics.tally import read_metric, sums_for

ORION_NAMES = {
    f"overlap_{name}": name for name in ("f1", "recall", "precision", "tn", "fp", "fn", "tp")
}
"""Orion's result files give the overlap figures no prefix."""
_OUR_NAMES = {short: name for name, short in ORION_NAMES.items()}

POOLED = tuple(ORION_NAMES.get(name, name) for name in POOLABLE if name != "normal_flagged")
"""The figures that come from counts added over signals. All others are means over signals."""

ZERO_WHEN_QUIET = tuple(
    name
    for name in POOLED
    if name.endswith(("precision", "recall", "f1")) and not name.startswith(tuple(LEVELS))
)
"""The ratios that are 0/0, counted as 0, on a signal with no anomaly and no alarm."""


def pooled(name: str, sums: Mapping[str, Any]) -> Any:
    """A figure from sums of ``terms``, which may be arrays."""
    if name in POOLED:
        return read_metric(_OUR_NAMES.get(name, name), sums)
    return ratio(sums[name], sums[f"{name} count"], np.nan)


def score(headline: str, sums: Mapping[str, Any]) -> Any:
    """The headline figure. One of flags is scaled by the share of normal rows left unflagged."""
    value = pooled(headline, sums)
    return value if headline in OF_SCORES else value * (1 - pooled("normal_flagged", sums))


def score_parts(headline: str) -> list[str]:
    """The figures that ``score`` reads."""
    return [headline] if headline in OF_SCORES else [headline, "normal_flagged"]


def scores_by(results: pd.DataFrame, keys: Sequence[str], headline: str) -> pd.Series:
    """The ``score`` of each group."""
    sums = sums_by(results, keys, score_parts(headline))
    return pd.Series(score(headline, arrays(sums)), sums.index)


def is_quiet(results: pd.DataFrame) -> pd.Series:
    """Which rows have no anomaly and no alarm. Their F1 is 0/0, though nothing went wrong."""
    return results[["tp", "fp", "fn"]].eq(0).all(axis=1)


def terms(results: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The columns whose sums give the named figures. They are NaN where the results lack them."""

    def column(name: str) -> pd.Series:
        return results.get(name, pd.Series(np.nan, results.index)).astype(float)

    found: dict[str, pd.Series] = {}
    for name in names:
        if name in POOLED:
            found |= {
                key: column(ORION_NAMES.get(key, key))
                for key in sums_for(_OUR_NAMES.get(name, name))
            }
        else:
            found |= {name: column(name), f"{name} count": column(name).notna().astype(float)}
    if "overlap_tn" in found:
        found["overlap_tn"] = found["overlap_tn"].fillna(0)
    return pd.DataFrame(found, results.index)


def sums_by(results: pd.DataFrame, keys: Sequence[str], names: Sequence[str]) -> pd.DataFrame:
    """The sums of the figures' terms in each group."""
    return (
        terms(results, names).groupby([results[key] for key in keys], sort=False).sum(min_count=1)
    )


def arrays(sums: pd.DataFrame) -> dict[str, Any]:
    """A table of sums as ``pooled`` takes it."""
    return {key: sums[key].to_numpy() for key in sums}


def figures(sums: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The named figures for each row of sums."""
    columns = arrays(sums)
    return pd.DataFrame({name: pooled(name, columns) for name in names}, sums.index)


def figures_by(results: pd.DataFrame, keys: Sequence[str], names: Sequence[str]) -> pd.DataFrame:
    """The named figures of each group."""
    return figures(sums_by(results, keys, names), names)


def mean_of_defined(values: Sequence[Floats]) -> Floats:
    """The elementwise mean of arrays, skipping NaN."""
    stacked = np.stack(values)
    with np.errstate(invalid="ignore"):
        return np.nansum(stacked, axis=0) / np.isfinite(stacked).sum(axis=0)
