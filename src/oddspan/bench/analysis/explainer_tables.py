"""Tables of explainers, from a row for each explained anomaly."""

import numpy as np
import pandas as pd

from oddspan.bench.analysis import statistics as stats
from oddspan.metrics import explanation, root_cause

_FIGURES = tuple(dict.fromkeys([*root_cause.OF_RANKINGS, *explanation.FIGURES]))
_KEYS = ["pipeline", "dataset"]


def by_job(jobs: pd.DataFrame, anomalies: pd.DataFrame) -> pd.DataFrame:
    """Add to each job the means of its anomalies' figures."""
    if anomalies.empty:
        return jobs
    figures = [name for name in _FIGURES if name in anomalies]
    return jobs.join(anomalies.groupby("job")[figures].mean(), on="job")


def by_type(anomalies: pd.DataFrame) -> pd.DataFrame:
    """A row for each explainer, dataset and type, and one of type "all" for each dataset."""
    tables = []
    for (pipeline, dataset), rows in anomalies.groupby(_KEYS, sort=False):
        if _ranks_causes(rows):
            groups = pd.concat([rows, rows.assign(type="all")]).groupby("type", sort=False)
            table = groups[list(root_cause.FIGURES)].mean()
            table.insert(0, "anomalies", groups.size())
            table = table.reset_index()
        else:
            table = explanation.summarise_instances(rows)
        table["anomalies"] //= rows["iteration"].nunique()
        labels = {"pipeline": pipeline, "dataset": dataset, "scaling": rows["scaling"].iloc[0]}
        tables.append(pd.concat([pd.DataFrame(labels, table.index), table], axis=1))
    return pd.concat(tables, ignore_index=True)


def leaderboard(typed: pd.DataFrame, anomalies: pd.DataFrame, jobs: pd.DataFrame) -> pd.DataFrame:
    """The rows of type "all", best first in each dataset, with an interval over anomalies."""
    boards = []
    for dataset, board in typed[typed["type"] == "all"].groupby("dataset"):
        rows = as_signals(anomalies[anomalies["dataset"] == dataset])
        headline = "hit_rate_100" if _ranks_causes(rows) else "ed1_f1"
        board = board.drop(columns="type").sort_values(headline, ascending=False, kind="stable")
        sums = stats.resampled_sums(rows, list(board["pipeline"]), [headline])
        draws = stats.pooled(headline, sums)
        board["score"] = board[headline]
        board["score_low"], board["score_high"] = stats.interval(draws)
        board["p_vs_best"] = np.r_[np.nan, stats.p_value(draws[:, 1:] - draws[:, :1])]
        boards.append(board)
    failed = jobs.assign(failure_rate=jobs["status"] != "OK").groupby(_KEYS)["failure_rate"]
    return pd.concat(boards, ignore_index=True).join(failed.mean(), on=_KEYS)


def as_signals(anomalies: pd.DataFrame) -> pd.DataFrame:
    """Make each anomaly a unit of its own for the bootstrap."""
    if anomalies.empty:
        return anomalies
    return anomalies.assign(signal=anomalies["signal"] + " " + anomalies["start"])


def _ranks_causes(anomalies: pd.DataFrame) -> bool:
    return "hit_rate_100" in anomalies and bool(anomalies["hit_rate_100"].notna().any())
