"""``oddspan report``"""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from oddspan.cli.options import split_names
from oddspan.core.errors import InputError
from oddspan.core.files import check_outputs, write_sealed

if TYPE_CHECKING:
    from oddspan.bench.run import Run


class ReportFormat(StrEnum):
    HTML = "html"
    MARKDOWN = "markdown"
    CSV = "csv"
    LATEX = "latex"


class Board(StrEnum):
    DETECTORS = "detectors"
    DATASETS = "datasets"
    TYPES = "types"
    PAIRWISE = "pairwise"
    EXPLAINERS = "explainers"


_BY_SUFFIX = {".md": ReportFormat.MARKDOWN, ".csv": ReportFormat.CSV, ".tex": ReportFormat.LATEX}


def _names(description: str) -> Any:
    return typer.Option(metavar="A,B", help=description)


def report(
    runs: Annotated[
        list[Path],
        typer.Argument(metavar="RUN...", help="Benchmark runs, oldest first."),
    ],
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="By default report.html in the last run; tables print. "
            "A .pdf, .svg or .png is the critical-difference diagram.",
        ),
    ] = None,
    form: Annotated[
        ReportFormat | None, typer.Option("--format", help="By default as --out ends, or html.")
    ] = None,
    table: Annotated[Board | None, typer.Option(help="The table to export.")] = None,
    metric: Annotated[
        str | None, _names("A table of methods by datasets for these, or what the tests rank by.")
    ] = None,
    columns: Annotated[str | None, _names("Only these figures, with the best in bold.")] = None,
    lower_is_better: Annotated[str | None, _names("Your own metrics that are costs.")] = None,
    detectors: Annotated[str | None, _names("Draw, or with --metric list, only these.")] = None,
    datasets: Annotated[str | None, _names("Draw, or with --metric list, only these.")] = None,
) -> None:
    """Write a benchmark's report as one offline page, or export a table or a diagram.

    The report is of the last run. Those before it give its history.

    \b
    Examples:
      oddspan report runs/demo
      oddspan report runs/march runs/april runs/may --out history.html
      oddspan report runs/orion --detectors aer --datasets UCR --out aer.html
      oddspan report runs/orion --format markdown --columns score,f1,seconds
      oddspan report runs/tsb --metric vus_pr --out table.tex
      oddspan report runs/tsb --out ranks.pdf
    """
    from oddspan.bench.analysis.export import REPORT_NAME
    from oddspan.bench.run import Run
    from oddspan.bench.storage.schema import STORE_NAME
    from oddspan.metrics.own import column_of
    from oddspan.report.benchmark import diagram, paper, tables, write_report
    from oddspan.report.benchmark.export import WRITERS

    stored = [run / name for run in runs for name in (STORE_NAME, "results.csv")]
    check_outputs([out], [*runs, *stored])
    metrics, figures, methods, chosen = (
        split_names(names) or [] for names in (metric, columns, detectors, datasets)
    )
    costs = [column_of(name) for name in split_names(lower_is_better) or ()]
    suffix = out.suffix.lower() if out else ""
    draws = suffix in diagram.SUFFIXES and not form
    printed = ReportFormat.MARKDOWN if (metrics or figures) and not out else ReportFormat.HTML
    form = form or _BY_SUFFIX.get(suffix, printed)
    if form is ReportFormat.HTML and not draws:
        for option, given in ("--table", table), ("--metric", metrics), ("--columns", figures):
            if given:
                raise InputError(f"{option} needs --format markdown, csv or latex.")
        print(write_report(runs, out or runs[-1] / REPORT_NAME, methods, chosen))
        return

    tests = draws or table is Board.PAIRWISE
    if len(runs) > 1 or ((methods or chosen) and (tests or not metrics)):
        raise InputError("This is of one whole run. Give no other, --detectors or --datasets.")
    if figures and (metrics or tests):
        raise InputError("--columns chooses a leaderboard's figures. Here, use --metric alone.")
    run = Run(runs[0])
    if tests:
        figure, lowest = _ranked_by(run, metrics, costs)
        if out and draws:
            print(diagram.write_diagram(run.by_signal(figure, lowest), out))
            return
        board = tables.pairwise(run, figure, lowest)
    elif metrics:
        of_explainers = _is_of_explainers(run, table, metrics)
        board = paper.methods_by_datasets(run, metrics, methods, chosen, of_explainers)
    else:
        table = table or (Board.EXPLAINERS if run.detection_results.empty else Board.DETECTORS)
        board = tables.BOARDS[table](run, figures)
    if not len(board):
        reason = ": too few detectors or signals to test" if tests else ""
        raise InputError(f"{runs[0]} has no table of {table}{reason}.")
    if (metrics or figures) and not tests:
        board = board.with_best_in_bold(costs)
    if out is None:
        print(WRITERS[form](board), end="")
    else:
        write_sealed(WRITERS[form](board, sealed=True), out)


def _ranked_by(run: "Run", metrics: list[str], costs: list[str]) -> tuple[str, bool]:
    """The figure that tests of ranks use, and whether less of it is better."""
    from oddspan.report.benchmark import labels, tables

    if len(metrics) > 1:
        raise InputError("Tests of ranks take one --metric.")
    if not metrics or run.detection_results.empty:
        return "score", False
    scored = run.detection_results.assign(score=0.0)
    figure = tables.checked_figures(metrics, scored)[0]
    return figure, labels.lower_is_better(figure) or figure in costs


def _is_of_explainers(run: "Run", table: Board | None, metrics: list[str]) -> bool:
    if table is Board.TYPES:
        raise InputError("The table of types takes --columns, not --metric.")
    if table is not None:
        return table is Board.EXPLAINERS
    only_theirs = metrics[0] in run.explainer_leaderboard and metrics[0] not in run.by_dataset
    return only_theirs or run.detection_results.empty
