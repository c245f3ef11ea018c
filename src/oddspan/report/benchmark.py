"""The report of a benchmark run, and of the runs before it."""

import os
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from oddspan.bench.analysis.comparison import Side
from oddspan.bench.run import Run
from oddspan.core.errors import InputError, unknown_name
from oddspan.core.text import clipped
from oddspan.report import labels, tables
from oddspan.report.export import WRITERS
from oddspan.report.grids import Grid, rounded_rows
from oddspan.report.history import detector_history, explainer_history, history_lines, latest_first
from oddspan.report.page import spare_bytes, write_page
from oddspan.report.signals import Signals

MOST_ROWS = 200
MOST_FAILURES = 50


def write_report(
    runs: Sequence[Run | str | os.PathLike[str]],
    path: str | os.PathLike[str],
    detectors: Collection[str] = (),
    datasets: Collection[str] = (),
) -> Path:
    """Write the page of the last run. Those before it, oldest first, give its history.

    A large run has no room to draw every job. ``detectors`` and ``datasets`` say which to draw.
    """
    sides = [Side.of(run) for run in runs]
    if not sides or (run := sides[-1].run) is None:
        raise InputError("A report needs the folder of a benchmark run, given last.")
    _check_names("detector", detectors, run.detection_results.get("pipeline", ()))
    _check_names("dataset", datasets, run.detection_results.get("dataset", ()))

    shown = {
        "detectors": tables.detectors(run),
        "thresholds": tables.thresholds(run),
        "explainers": tables.explainers(run),
        "explainers_by_type": tables.explainers_by_type(run),
    }
    data: dict[str, Any] = {}
    if len(sides) > 1:
        over_runs = detector_history(sides), explainer_history(sides)
        data["history"] = history_lines(*over_runs)
        shown["detector_history"], shown["explainer_history"] = map(latest_first, over_runs)
    shown = {name: table.head(MOST_ROWS) for name, table in shown.items() if len(table)}
    data["exports"] = {
        name: {kind: write(table) for kind, write in WRITERS.items()}
        for name, table in shown.items()
        if name in tables.EXPORTED
    }
    context = {"run": run, "labels": labels, "tables": shown, "data": data}
    context |= {"compared": len(sides), "failures": _failures(run), "grid": None}
    context["caveats"] = tables.caveats(run)
    if "detectors" in shown:
        grid = Grid(run)
        signals = Signals(run, grid, detectors, datasets)
        context |= {"grid": grid, "signals": signals}
        data |= {"grid": grid.by_dataset(), "types": grid.by_type(), "jobs": signals.listed()}
        data["runtime"] = _runtime(shown["detectors"].frame)
        data |= signals.drawings(spare_bytes("benchmark.html", **context))
    return write_page(path, "benchmark.html", **context)


def _check_names(kind: str, names: Collection[str], present: Collection[str]) -> None:
    for name in sorted(set(names) - set(present)):
        raise unknown_name(kind, name, set(present))


def _runtime(board: pd.DataFrame) -> list[list[Any]]:
    columns = ["detector", "baseline", "seconds", "score", "score_low", "score_high"]
    board = board.reindex(columns=columns).dropna(subset="score")
    timed = board.assign(detector=board["detector"].map(clipped))[board["seconds"] > 0]
    return rounded_rows(timed, 6)


def _failures(run: Run) -> list[dict[str, Any]]:
    """The first job of each kind of failure, with the count of its kind, commonest first."""
    failures = run.failures
    # Messages that differ only in their numbers have one cause.
    cause = failures["error"].astype(str).str.replace(r"[\d,.]+", "", regex=True)
    kinds = failures.assign(cause=cause).groupby(["pipeline", "stage", "cause"])
    firsts = kinds.first().assign(jobs=kinds.size()).reset_index()
    firsts["replay"] = [
        shlex.join(["oddspan", "replay", str(run.folder), j]) for j in firsts["job"]
    ]
    return firsts.sort_values("jobs", ascending=False).head(MOST_FAILURES).to_dict("records")
