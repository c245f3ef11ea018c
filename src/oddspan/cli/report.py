"""``oddspan report``"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from oddspan.cli.options import split_names
from oddspan.core.errors import InputError
from oddspan.core.files import check_outputs, write_sealed


class Layout(StrEnum):
    HTML = "html"
    MARKDOWN = "markdown"
    CSV = "csv"
    LATEX = "latex"


class Board(StrEnum):
    DETECTORS = "detectors"
    DATASETS = "datasets"
    EXPLAINERS = "explainers"


_BY_SUFFIX = {".md": Layout.MARKDOWN, ".csv": Layout.CSV, ".tex": Layout.LATEX}


def report(
    runs: Annotated[
        list[Path],
        typer.Argument(metavar="RUN...", help="Benchmark runs, oldest first."),
    ],
    out: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="By default report.html in the last run; tables print."),
    ] = None,
    layout: Annotated[
        Layout | None, typer.Option("--format", help="By default as --out ends, or html.")
    ] = None,
    table: Annotated[Board | None, typer.Option(help="The leaderboard to export.")] = None,
    detectors: Annotated[
        str | None, typer.Option(metavar="A,B", help="Draw only these detectors' signals.")
    ] = None,
    datasets: Annotated[
        str | None, typer.Option(metavar="A,B", help="Draw only these datasets' signals.")
    ] = None,
) -> None:
    """Write a benchmark's report as one offline page, or export its leaderboard.

    The report is of the last run. Those before it give its history.

    \b
    Examples:
      oddspan report runs/demo
      oddspan report runs/march runs/april runs/may --out history.html
      oddspan report runs/orion --detectors aer --datasets UCR --out aer.html
      oddspan report runs/orion --format markdown
      oddspan report runs/orion --table datasets --out datasets.tex
    """
    from oddspan.bench.analysis.export import REPORT_NAME
    from oddspan.bench.run import Run
    from oddspan.bench.storage.schema import STORE_NAME
    from oddspan.report.benchmark import write_report
    from oddspan.report.export import WRITERS
    from oddspan.report.tables import EXPORTED

    stored = [run / name for run in runs for name in (STORE_NAME, "results.csv")]
    check_outputs([out], [*runs, *stored])
    layout = layout or _BY_SUFFIX.get(out.suffix.lower() if out else "", Layout.HTML)
    if layout is Layout.HTML:
        if table:
            raise InputError("--table needs --format markdown, csv or latex.")
        chosen = split_names(detectors) or (), split_names(datasets) or ()
        print(write_report(runs, out or runs[-1] / REPORT_NAME, *chosen))
        return

    if len(runs) > 1 or detectors or datasets:
        raise InputError("A table is of one whole run. Give no other, --detectors or --datasets.")
    run = Run(runs[0])
    table = table or (Board.EXPLAINERS if run.detection_results.empty else Board.DETECTORS)
    if not len(board := EXPORTED[table](run)):
        raise InputError(f"{runs[0]} has no table of {table}.")
    if out is None:
        print(WRITERS[layout](board), end="")
    else:
        write_sealed(WRITERS[layout](board, sealed=True), out)
