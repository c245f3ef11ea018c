"""Printing a benchmark's tables."""

import pandas as pd

from oddspan.bench.run import Run
from oddspan.bench.suites import SUITES
from oddspan.metrics.catalog import OF_SCORES

_OF_EXPLAINERS = (
    *("hit_rate_100", "hit_rate_150", "ndcg_100", "ndcg_150", "conciseness"),
    *(
        "ed1_f1",
        "ed1_stability",
        "ed2_f1",
        "ed2_concordance",
        "explained",
        "failure_rate",
        "seconds",
    ),
)


def print_table(title: str, table: pd.DataFrame, undefined: str = "undefined") -> None:
    """A titled table, without the columns that are undefined throughout."""
    if table.empty:
        return
    shown = (
        table.dropna(axis=1, how="all")
        .map(_cell, na_action="ignore")
        .astype(object)
        .fillna(undefined)
    )
    columns = [[_cell(name), *shown[name]] for name in shown]
    sides = [str.rjust if table[name].dtype.kind in "iuf" else str.ljust for name in shown]
    widths = [max(map(len, column)) for column in columns]
    print(title)
    for row in zip(*columns, strict=True):
        cells = (side(cell, width) for side, cell, width in zip(sides, row, widths, strict=True))
        print("  ".join(cells).rstrip())
    print()


def print_run(run: Run) -> None:
    """The leaderboards, and the headline figure by dataset and by type."""
    headline, board = run.headline, run.detector_leaderboard
    print_table(f"{headline} over threshold rules", run.over_thresholds)
    if len(board):
        scaled = "" if headline in OF_SCORES else " x (1 - normal_flagged)"
        names = [headline, "normal_flagged", *SUITES[run.suite].columns]
        names += [*run.sessions[-1]["plan"]["metrics"], "wins", "failure_rate"]
        names = ["pipeline", "score", "95% interval", "seed_std", *names, "seconds"]
        print_table(
            f"Detectors, as means over datasets; score = {headline}{scaled}",
            _with_interval(board).reindex(columns=list(dict.fromkeys(names))),
        )
        if run.by_dataset["dataset"].nunique() > 1:
            names = ["dataset", "signals", "pipeline", headline, "normal_flagged", "weighted_f1"]
            print_table("By dataset", run.by_dataset.sort_values("dataset", kind="stable")[names])
    if len(run.by_type) and run.suite == "exathlon":
        names = ["dataset", "pipeline", "type", "ranges", "ad1_f1", "ad2_f1", "ad3_f1", "ad4_f1"]
        best = board.join(run.results.groupby("pipeline")["detector"].first(), on="pipeline")
        single = best.drop_duplicates("detector", keep=False)["pipeline"]
        typed = run.by_type[
            (run.by_type["level"] == "global") & run.by_type["pipeline"].isin(single)
        ]
        print_table(
            "By type, all traces pooled", typed.sort_values("dataset", kind="stable")[names]
        )
    if len(run.explainer_leaderboard):
        names = ["dataset", "pipeline", "anomalies", "score", "95% interval", *_OF_EXPLAINERS]
        table = _with_interval(run.explainer_leaderboard).reindex(columns=names)
        print_table("Explainers; score = hit_rate_100 where causes are known, else ed1_f1", table)


def _with_interval(board: pd.DataFrame) -> pd.DataFrame:
    ends = zip(board["score_low"], board["score_high"], strict=True)
    texts = [None if pd.isna(low) else f"{low:.3f} to {high:.3f}" for low, high in ends]
    return board.assign(**{"95% interval": texts})


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return "".join(letter if letter.isprintable() else " " for letter in str(value))
