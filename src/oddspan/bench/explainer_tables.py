"""Tables of explainers, from a row for each explained anomaly."""

import pandas as pd

from oddspan.bench import statistics as stats
from oddspan.metrics import explanation, root_cause

FIGURES = tuple(dict.fromkeys([*root_cause.FIGURES[:-1], *explanation.FIGURES]))
_HEADLINES = ("hit_rate_100", "ed1_f1")


def by_type(anomalies: pd.DataFrame) -> pd.DataFrame:
    """A row for each explainer, dataset and type, and one of type "all" for each dataset."""
    tables = []
    for (pipeline, dataset), rows in anomalies.groupby(["pipeline", "dataset"], sort=False):
        if "usable" in rows and rows["usable"].notna().all():
            table = explanation.summarise_instances(rows)
        else:
            groups = pd.concat([rows, rows.assign(type="all")]).groupby("type", sort=False)
            table = groups[list(root_cause.FIGURES)].mean()
            table.insert(0, "anomalies", groups.size())
            table = table.reset_index()
        table["anomalies"] //= rows["iteration"].nunique()
        labels = {"pipeline": pipeline, "dataset": dataset, "scaling": rows["scaling"].iloc[0]}
        tables.append(pd.concat([pd.DataFrame(labels, table.index), table], axis=1))
    return pd.concat(tables, ignore_index=True)


def leaderboard(typed: pd.DataFrame, anomalies: pd.DataFrame) -> pd.DataFrame:
    """The rows of type "all", best first in each dataset, with an interval over anomalies."""
    boards = []
    for dataset, board in typed[typed["type"] == "all"].groupby("dataset", sort=False):
        rows = anomalies[anomalies["dataset"] == dataset]
        headline = next(
            (name for name in _HEADLINES if name in rows and rows[name].notna().any()), "ed1_f1"
        )
        board = board.drop(columns="type").sort_values(headline, ascending=False, kind="stable")
        each = rows.assign(signal=rows["signal"] + " " + rows["start"])
        draws = stats.pooled(
            headline, stats.resampled_sums(each, list(board["pipeline"]), [headline])
        )
        low, high = stats.interval(draws)
        p_vs_best = [float("nan"), *stats.p_value(draws[:, 1:] - draws[:, :1])]
        boards.append(
            board.assign(score=board[headline], score_low=low, score_high=high, p_vs_best=p_vs_best)
        )
    return pd.concat(boards, ignore_index=True)
