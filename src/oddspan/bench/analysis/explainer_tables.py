"""Tables of explainers, from a row for each anomaly that they were asked to explain."""

from functools import partial

import numpy as np
import pandas as pd

from oddspan.bench.analysis import groups
from oddspan.bench.analysis import statistics as stats
from oddspan.bench.analysis.significance import Sample, p_vs_best
from oddspan.metrics import explanation, root_cause

FALSE_ALARM = "false alarm"

_FIGURES = tuple(dict.fromkeys([*root_cause.OF_RANKINGS, *explanation.FIGURES]))
_KEYS = ["pipeline", "dataset"]


def with_refusals(anomalies: pd.DataFrame) -> pd.DataFrame:
    """Count a missing rule as accuracy 0 over all of an explainer's jobs, stored by any version."""
    parts = [
        rows if _ranks_causes(rows) else explanation.with_missing_rules(rows)
        for _, rows in anomalies.groupby(_KEYS)
    ]
    return pd.concat(parts).sort_index()


def by_job(jobs: pd.DataFrame, anomalies: pd.DataFrame) -> pd.DataFrame:
    """Add to each job the means of its anomalies' figures."""
    if anomalies.empty:
        return jobs
    figures = [name for name in _FIGURES if name in anomalies]
    return jobs.join(_real(anomalies).groupby("job")[figures].mean(), on="job")


def by_type(anomalies: pd.DataFrame) -> pd.DataFrame:
    """A row for each explainer, dataset and type, and one of type "all" for each dataset."""
    tables = []
    for (pipeline, dataset), rows in anomalies.groupby(_KEYS, sort=False):
        if _ranks_causes(rows):
            types = pd.concat([rows, rows.assign(type="all")]).groupby("type", sort=False)
            table = types[[name for name in root_cause.FIGURES if name in rows]].mean()
            table.insert(0, "anomalies", types.size())
            table = table.reset_index()
        else:
            table = explanation.summarise_instances(rows, FALSE_ALARM)
        table["anomalies"] //= rows["iteration"].nunique()
        labels = {"pipeline": pipeline, "dataset": dataset, "scaling": rows["scaling"].iloc[0]}
        tables.append(pd.concat([pd.DataFrame(labels, table.index), table], axis=1))
    return pd.concat(tables, ignore_index=True)


def by_seed(anomalies: pd.DataFrame) -> pd.DataFrame:
    """The ``overall`` rows of each seed alone."""
    seeds = anomalies.groupby("iteration")
    return pd.concat([overall(by_type(rows)).assign(iteration=seed) for seed, rows in seeds])


def overall(typed: pd.DataFrame) -> pd.DataFrame:
    """The rows of type "all". The ``score`` is HitRate@100% if there is one, and else ED1 F1."""
    board = typed[typed["type"] == "all"].drop(columns="type")
    figures = board.reindex(columns=["hit_rate_100", "ed1_f1"])
    return board.assign(score=figures["hit_rate_100"].fillna(figures["ed1_f1"]))


def leaderboard(typed: pd.DataFrame, anomalies: pd.DataFrame, jobs: pd.DataFrame) -> pd.DataFrame:
    """The ``overall`` rows, best first among those that explained the same ranges of a dataset."""
    every, boards = overall(typed), []
    for dataset, asked in anomalies.groupby("dataset"):
        for group, rows in groups.ranked_groups(_grouped(asked)):
            board = every[(every["dataset"] == dataset) & every["pipeline"].isin(rows["pipeline"])]
            board = board.sort_values("score", ascending=False, kind="stable")
            scored = list(board.dropna(subset="score")["pipeline"])
            figures = np.full((3, len(board)), np.nan)
            if scored:
                headline = "hit_rate_100" if _ranks_causes(rows) else "ed1_f1"
                sample = Sample(_real(rows), scored, [headline], partial(stats.pooled, headline))
                figures[:, : len(scored)] = *sample.intervals()[0], p_vs_best(sample)
            low, high, p = figures
            boards.append(board.assign(score_low=low, score_high=high, p_vs_best=p, group=group))
    failed = jobs.assign(failure_rate=jobs["status"] != "OK").groupby(_KEYS)["failure_rate"]
    return pd.concat(boards, ignore_index=True).join(failed.mean(), on=_KEYS)


def as_signals(anomalies: pd.DataFrame) -> pd.DataFrame:
    """Make each real anomaly a unit of its own, for intervals and tests."""
    return anomalies if anomalies.empty else _units(_real(anomalies))


def _units(anomalies: pd.DataFrame) -> pd.DataFrame:
    return anomalies.assign(signal=anomalies["signal"] + " " + anomalies["start"])


def _real(anomalies: pd.DataFrame) -> pd.DataFrame:
    return anomalies[anomalies["type"] != FALSE_ALARM]


def _grouped(anomalies: pd.DataFrame) -> pd.DataFrame:
    """A detector that flags only the easy anomalies must not lift its explainers above others."""
    units = _units(anomalies)
    source = units["pipeline"].str.extract("( on ranges of .*)")[0].fillna("").str.strip()
    coverage = [groups.of_coverage(rows, "anomalies") for _, rows in units.groupby(source)]
    return units.assign(group=groups.joined_names(source, pd.concat(coverage)))


def _ranks_causes(anomalies: pd.DataFrame) -> bool:
    return "hit_rate_100" in anomalies and bool(anomalies["hit_rate_100"].notna().any())
