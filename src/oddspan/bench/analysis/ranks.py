"""Tests on the ranks of methods over signals, after Demšar (2006) and Benavoli et al. (2016)."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from oddspan.bench.analysis import statistics as stats
from oddspan.bench.analysis.significance import FEWEST_SIGNALS, LEVEL, holm, sign_flip_test
from oddspan.core.types import Floats

_PAIRS_AT_ONCE = 500
_PERMUTED_UP_TO = (12, 50)
"""Counts of differences for which Wilcoxon's test is exact, and resampled. Beyond, it is normal."""


def by_signal(results: pd.DataFrame, headline: str, figure: str = "score") -> pd.DataFrame:
    """A column of one figure for each pipeline, on the signals where all have it.

    Raising no alarm on a clean signal is perfect there, and ranks above a false alarm.
    """
    keys = ["dataset", "signal", "pipeline"]
    if figure == "score":
        values, figure = stats.scores_by(results, keys, headline), headline
    else:
        values = stats.figures_by(results, keys, [figure])[figure]
    if figure in stats.ZERO_WHEN_QUIET:
        quiet = stats.is_quiet(results) & results["status"].eq("OK")
        values = values.mask(quiet.groupby([results[key] for key in keys], sort=False).all(), 1.0)
    return values.unstack("pipeline").dropna().round(12)


def for_each_group(
    test: Callable[[pd.DataFrame], pd.DataFrame], scores: Mapping[str, pd.DataFrame]
) -> pd.DataFrame:
    """One table of each group's ``friedman`` or ``pairwise`` tests."""
    each = (test(table).assign(group=group) for group, table in scores.items())
    tables = [table for table in each if len(table)]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def mean_ranks(scores: pd.DataFrame) -> pd.Series:
    """Each column's mean rank, where 1 is the best."""
    return scores.rank(axis=1, ascending=False).mean()


def friedman(scores: pd.DataFrame) -> pd.DataFrame:
    """Friedman's test that all methods are alike, and Nemenyi's critical difference in ranks."""
    signals, methods = scores.shape
    if methods < 3 or signals < FEWEST_SIGNALS:
        return pd.DataFrame()
    from scipy.stats import friedmanchisquare, studentized_range

    all_tied = scores.eq(scores.iloc[:, 0], axis=0).all(axis=None)
    statistic, p = (0.0, 1.0) if all_tied else friedmanchisquare(*scores.to_numpy().T)
    reach = studentized_range.ppf(1 - LEVEL, methods, np.inf)
    row = {"detectors": methods, "signals": signals, "chi_squared": statistic, "p": p}
    row["critical_difference"] = reach * np.sqrt(methods * (methods + 1) / (12 * signals))
    return pd.DataFrame([row])


def pairwise(scores: pd.DataFrame) -> pd.DataFrame:
    """Wilcoxon's signed-rank test for every two methods, the better by mean rank first."""
    if scores.shape[1] < 2 or len(scores) < FEWEST_SIGNALS:
        return pd.DataFrame()
    order = mean_ranks(scores).sort_values(kind="stable").index
    values, (first, second) = scores[order].to_numpy(), np.triu_indices(len(order), 1)
    parts = []
    for start in range(0, len(first), _PAIRS_AT_ONCE):
        some = slice(start, start + _PAIRS_AT_ONCE)
        differences = (values[:, first[some]] - values[:, second[some]]).round(12)
        counts = {"better": differences > 0, "tied": differences == 0, "worse": differences < 0}
        part = pd.DataFrame({name: rows.sum(axis=0) for name, rows in counts.items()})
        parts.append(part.assign(p=_signed_rank_test(differences)))
    table = pd.concat(parts, ignore_index=True)
    table.insert(0, "pipeline", order[first])
    table.insert(1, "other", order[second])
    return table.assign(p_holm=holm(table["p"].to_numpy()))


def cliques(order: list[str], pairs: pd.DataFrame) -> list[list[int]]:
    """Sets of places in which no two methods surely differ. Each such pair is in one of them.

    A set may skip a place, since the pairwise tests need not agree with the mean ranks.
    """
    alike = np.eye(len(order), dtype=bool)
    close = pairs[pairs["p_holm"] >= LEVEL]
    first, second = (pd.Index(order).get_indexer(close[side]) for side in ("pipeline", "other"))
    alike[first, second] = alike[second, first] = True
    found, unshown = [], np.triu(alike, 1)
    while unshown.any():
        members = np.argwhere(unshown)[0].tolist()
        for place in np.roll(np.arange(len(order)), -members[0]).tolist():
            if place not in members and alike[place, members].all():
                members.append(place)
        unshown[np.ix_(members, members)] = False
        found.append(sorted(members))
    return found


def _signed_rank_test(differences: Floats) -> Floats:
    """The two-sided p of each column. Zeros are dropped, and tied sizes share their rank."""
    from scipy.stats import norm, rankdata

    counts = np.count_nonzero(differences, axis=0)
    ranks = rankdata(np.abs(differences), axis=0) - (len(differences) - counts)
    signed = np.sign(differences) * ranks
    p = 2 * norm.sf(np.abs(signed.sum(axis=0)) / np.sqrt(np.maximum((signed**2).sum(axis=0), 1)))
    for fewest, most in zip((0, *_PERMUTED_UP_TO), _PERMUTED_UP_TO, strict=False):
        if (few := (fewest < counts) & (counts <= most)).any():
            places = np.argsort(signed[:, few] == 0, axis=0, kind="stable")[: counts[few].max()]
            kept = np.take_along_axis(signed[:, few], places, axis=0)
            p[few] = sign_flip_test(kept.__rmatmul__, *kept.shape)
    return p
