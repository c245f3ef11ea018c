"""Tables of detectors: by dataset, overall and over threshold rules."""

import numpy as np
import pandas as pd

from oddspan.bench.analysis import statistics as stats
from oddspan.metrics.catalog import NAMES, OF_SCORES

BASELINE = "arima"
"""OrionBench counts the datasets on which a pipeline beats this one."""

_LEADING = ["f1", "precision", "recall", "normal_flagged", "weighted_f1", "point_f1"]


def figure_names(results: pd.DataFrame) -> list[str]:
    """The quality figures that the results hold."""
    known = [*_LEADING, *(stats.ORION_NAMES.get(name, name) for name in NAMES), "top1"]
    return [name for name in dict.fromkeys(known) if name in _LEADING or name in results]


def by_dataset(results: pd.DataFrame, headline: str) -> pd.DataFrame:
    """A row for each pipeline and dataset. Counts are pooled over signals and seeds."""
    keys = ["pipeline", "dataset"]
    table = stats.figures_by(results, keys, figure_names(results))
    groups = results.assign(failed=results["status"] != "OK").groupby(keys, sort=False)
    table.insert(0, "signals", groups["signal"].nunique())
    table.insert(1, "score", _scores(results, keys, headline))
    table["failure_rate"] = groups["failed"].mean()
    table["seconds"] = groups["elapsed"].sum() / groups["iteration"].nunique()
    return table.reset_index()


def leaderboards(
    results: pd.DataFrame, headline: str, ranked: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The mean over the ``ranked`` datasets, best first, and the table by dataset."""
    each = by_dataset(results, headline)
    pipelines = pd.Index(each["pipeline"].unique())
    draws = {}
    for dataset, rows in results.groupby("dataset"):
        sums = stats.resampled_sums(rows, list(pipelines), [headline, "normal_flagged"])
        draws[dataset] = stats.score(headline, sums)
    bounds = {dataset: stats.interval(scores) for dataset, scores in draws.items()}
    places = pipelines.get_indexer(each["pipeline"])
    for side, name in enumerate(["score_low", "score_high"]):
        ends = [bounds[d][side, place] for d, place in zip(each["dataset"], places, strict=True)]
        each.insert(4 + side, name, ends)

    counted, results = (table[table["dataset"].isin(ranked)] for table in (each, results))
    groups = counted.drop(columns="dataset").groupby("pipeline", sort=False)
    board = groups.mean()
    board[["signals", "seconds"]] = groups[["signals", "seconds"]].sum()
    board = board.sort_values(["score", "normal_flagged"], ascending=[False, True], kind="stable")
    overall = stats.mean_of_defined([draws[dataset] for dataset in ranked])
    overall = overall[:, pipelines.get_indexer(board.index)]
    board["score_low"], board["score_high"] = stats.interval(overall)
    board.insert(0, "rank", np.arange(len(board)) + 1)
    board.insert(5, "seed_std", _seed_spread(results, headline))
    board.insert(6, "mean_rank", _mean_ranks(results, headline))
    board.insert(7, "p_vs_best", np.r_[np.nan, stats.p_value(overall[:, 1:] - overall[:, :1])])
    if BASELINE in board.index:
        f1 = counted.pivot(index="dataset", columns="pipeline", values="f1")
        board["wins"] = f1.gt(f1[BASELINE], axis=0).sum()
    return board.reset_index(), each


def over_thresholds(board: pd.DataFrame, results: pd.DataFrame, headline: str) -> pd.DataFrame:
    """For a detector with several rules: their median, and the best, which takes labels to pick."""
    detectors = results.drop_duplicates("pipeline").set_index("pipeline")["detector"]
    groups = board.set_index("pipeline")[headline].dropna().groupby(detectors)
    table = groups.agg(rules="size", median="median", oracle_best="max", oracle_pipeline="idxmax")
    return table[table["rules"] > 1].reset_index()


def _scores(results: pd.DataFrame, keys: list[str], headline: str) -> pd.Series:
    names = [headline] if headline in OF_SCORES else [headline, "normal_flagged"]
    sums = stats.sums_by(results, keys, names)
    return pd.Series(stats.score(headline, stats.arrays(sums)), sums.index)


def _seed_spread(results: pd.DataFrame, headline: str) -> pd.Series:
    scores = _scores(results, ["pipeline", "iteration", "dataset"], headline)
    return scores.groupby(["pipeline", "iteration"]).mean().groupby("pipeline").std()


def _mean_ranks(results: pd.DataFrame, headline: str) -> pd.Series:
    """Over the signals on which every pipeline has a score."""
    scores = _scores(results, ["dataset", "signal", "pipeline"], headline)
    return scores.unstack("pipeline").dropna().rank(axis=1, ascending=False).mean()
