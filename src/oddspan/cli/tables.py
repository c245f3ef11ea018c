"""Printing a benchmark's tables."""

import pandas as pd

from oddspan.bench.planning.suites import BESIDE_HEADLINE, SUITES
from oddspan.bench.run import Run
from oddspan.cli.output import print_rows
from oddspan.metrics.catalog import OF_SCORES
from oddspan.report.tables import OF_EXPLAINERS, intervals


def print_table(title: str, table: pd.DataFrame, undefined: str = "undefined") -> None:
    """A titled table, without the columns that are undefined throughout."""
    if table.empty:
        return
    shown = table.dropna(axis=1, how="all")
    rows = [[_cell(value, undefined) for value in row] for row in shown.itertuples(index=False)]
    numeric = [place for place, dtype in enumerate(shown.dtypes) if dtype.kind in "iuf"]
    print(title)
    print_rows([list(shown), *rows], right_aligned=numeric)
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
        names += [*OF_EXPLAINERS, "failure_rate", "seconds"]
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
        names = ["dataset", "signals", "pipeline", headline, *BESIDE_HEADLINE]
        print_table("By dataset", each.sort_values("dataset", kind="stable")[names])


def _print_types(run: Run) -> None:
    """A grid of rules would fill the screen, so only detectors with one rule are shown."""
    pipelines = run.detection_results.drop_duplicates("pipeline")
    alone = pipelines.drop_duplicates("detector", keep=False)["pipeline"]
    shown = (run.by_type["level"] == "global") & run.by_type["pipeline"].isin(alone)
    names = ["dataset", "pipeline", "type", "ranges", "ad1_f1", "ad2_f1", "ad3_f1", "ad4_f1"]
    print_table("By type, all traces pooled", run.by_type.loc[shown, names])


def _with_interval(board: pd.DataFrame) -> pd.DataFrame:
    return board.assign(**{"95% interval": intervals(board)})


def _cell(value: object, undefined: str) -> str:
    if pd.isna(value):
        return undefined
    return f"{value:.3f}" if isinstance(value, float) else str(value)
