"""Figures pooled over signals, and their bootstrap.

Every figure is a function of sums of per-signal terms, so resampling is one matrix product.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from oddspan.core.types import Floats
from oddspan.metrics.catalog import OF_SCORES, POOLABLE
from oddspan.metrics.counts import ratio
from oddspan.metrics.tally import read_metric, sums_for

DRAWS = 2000
_CELLS_AT_ONCE = 2_000_000

ORION_NAMES = {
    f"overlap_{name}": name for name in ("f1", "recall", "precision", "tn", "fp", "fn", "tp")
}
"""Orion's result files give the overlap figures no prefix."""
_OUR_NAMES = {short: name for name, short in ORION_NAMES.items()}

POOLED = tuple(ORION_NAMES.get(name, name) for name in POOLABLE if name != "normal_flagged")
"""The figures that come from counts added over signals. All others are means over signals."""


def pooled(name: str, sums: Mapping[str, Any]) -> Any:
    """A figure from sums of ``terms``, which may be arrays."""
    if name in POOLED:
        return read_metric(_OUR_NAMES.get(name, name), sums)
    return ratio(sums[name], sums[f"{name} count"], np.nan)


def score(headline: str, sums: Mapping[str, Any]) -> Any:
    """The headline figure. One of flags is scaled by the share of normal rows left unflagged."""
    value = pooled(headline, sums)
    return value if headline in OF_SCORES else value * (1 - pooled("normal_flagged", sums))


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


def resampled_sums(
    results: pd.DataFrame, contestants: Sequence[Any], names: Sequence[str], by: str = "pipeline"
) -> dict[str, Floats]:
    """For one dataset, each term's sum by draw and contestant. NaN for one that is absent.

    A draw takes signals with replacement, the same ones for all contestants, so it is paired.
    """
    sums = sums_by(results, ["signal", by], names).sort_index()
    signals = sums.index.unique("signal")
    cube = sums.reindex(pd.MultiIndex.from_product([signals, contestants])).to_numpy()
    table = cube.reshape(len(signals), -1)
    absent, table = np.isnan(table).all(axis=0), np.nan_to_num(table)

    rng, count = np.random.default_rng(list(str(results["dataset"].iloc[0]).encode())), len(signals)
    block = max(_CELLS_AT_ONCE // count, 1)
    totals = np.empty((DRAWS, table.shape[1]))
    for start in range(0, DRAWS, block):
        draws = min(block, DRAWS - start)
        picks = rng.integers(count, size=(draws, count)) + count * np.arange(draws)[:, None]
        weights = np.bincount(picks.ravel(), minlength=draws * count).reshape(draws, count)
        totals[start : start + draws] = weights.astype(float) @ table
    totals[:, absent] = np.nan
    by_term = totals.reshape(DRAWS, len(contestants), -1)
    return {key: by_term[:, :, place] for place, key in enumerate(sums)}


def mean_of_defined(values: Sequence[Floats]) -> Floats:
    """The elementwise mean of arrays, skipping NaN."""
    stacked = np.stack(values)
    with np.errstate(invalid="ignore"):
        return np.nansum(stacked, axis=0) / np.isfinite(stacked).sum(axis=0)


def interval(draws: Floats) -> Floats:
    """The lower and the upper ends of each column's 95% interval."""
    return pd.DataFrame(draws).quantile([0.025, 0.975]).to_numpy()


def p_value(differences: Floats) -> Floats:
    """For each column of resampled differences, the two-sided chance of no true difference."""
    defined = np.isfinite(differences).sum(axis=0)
    rarer = np.minimum((differences <= 0).sum(axis=0), (differences >= 0).sum(axis=0))
    return np.where(defined > 0, np.minimum(2 * (rarer + 1) / (defined + 1), 1), np.nan)
