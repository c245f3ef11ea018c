"""Printing a benchmark's tables."""

import pandas as pd

from oddspan.bench.run import Run
from oddspan.bench.suites import SUITES
from oddspan.cli.output import PRINTABLE
from oddspan.metrics.catalog import OF_SCORES

_OF_RANKINGS = ("hit_rate_100", "hit_rate_150", "ndcg_100", "ndcg_150")
_OF_RULES = ("conciseness", "ed1_f1", "ed1_stability", "ed2_f1", "ed2_concordance", "explained")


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
    print_table(f"{run.headline} over threshold rules", run.over_thresholds)
    if len(run.detector_leaderboard):
        _print_detectors(run)
    if len(run.by_type) and run.suite == "exathlon":
        _print_types(run)
    if len(run.explainer_leaderboard):
        names = ["dataset", "pipeline", "anomalies", "score", "95% interval"]
        names += [*_OF_RANKINGS, *_OF_RULES, "failure_rate", "seconds"]
        table = _with_interval(run.explainer_leaderboard).reindex(columns=names)
        print_table("Explainers; score = hit_rate_100 where causes are known, else ed1_f1", table)


def _print_detectors(run: Run) -> None:
    headline, each = run.headline, run.by_dataset
    scaled = "" if headline in OF_SCORES else " x (1 - normal_flagged)"
    names = ["pipeline", "score", "95% interval", "seed_std", headline, "normal_flagged"]
    names += [*SUITES[run.suite].columns, *run.sessions[-1]["plan"]["metrics"]]
    names += ["wins", "failure_rate", "seconds"]
    board = _with_interval(run.detector_leaderboard).reindex(columns=list(dict.fromkeys(names)))
    print_table(f"Detectors, as means over datasets; score = {headline}{scaled}", board)
    if each["dataset"].nunique() > 1:
        names = ["dataset", "signals", "pipeline", headline, "normal_flagged", "weighted_f1"]
        print_table("By dataset", each.sort_values("dataset", kind="stable")[names])


def _print_types(run: Run) -> None:
    """A grid of rules would fill the screen, so only detectors with one rule are shown."""
    pipelines = run.detection_results.drop_duplicates("pipeline")
    alone = pipelines.drop_duplicates("detector", keep=False)["pipeline"]
    shown = (run.by_type["level"] == "global") & run.by_type["pipeline"].isin(alone)
    names = ["dataset", "pipeline", "type", "ranges", "ad1_f1", "ad2_f1", "ad3_f1", "ad4_f1"]
    print_table("By type, all traces pooled", run.by_type.loc[shown, names])


def _with_interval(board: pd.DataFrame) -> pd.DataFrame:
    ends = zip(board["score_low"], board["score_high"], strict=True)
    texts = [None if pd.isna(low) else f"{low:.3f} to {high:.3f}" for low, high in ends]
    return board.assign(**{"95% interval": texts})


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.3f}"
    return str(value).translate(PRINTABLE)
