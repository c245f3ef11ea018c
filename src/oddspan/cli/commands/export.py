"""``oddspan export``"""

from pathlib import Path
from typing import Annotated

import typer

from oddspan.cli.options import split_names
from oddspan.cli.output import print_notes


def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets a folder for each detector.")],
    detectors: Annotated[
        str | None, typer.Option(metavar="A,B", help="Only these, by their names in the run.")
    ] = None,
) -> None:
    """Write a run's times, scores and flags, in a file for each signal.

    Each detector's folder can enter another benchmark as a detector.

    \b
    Examples:
      oddspan export runs/first --out scores
      oddspan bench demo --detectors scores/zscore,auto --out runs/second
    """
    from oddspan.bench.storage.score_files import export_scores

    folders = export_scores(run, out, split_names(detectors) or ())
    print_notes([f"Wrote {folder}." for folder in folders])
