"""``oddspan detect``"""

from pathlib import Path
from typing import Annotated

import typer

from oddspan import io
from oddspan.cli.options import (
    DataFile,
    DetectorName,
    Format,
    SavedModel,
    Settings,
    Training,
    parse_settings,
    split_names,
    with_read_options,
)
from oddspan.cli.output import print_events, print_notes
from oddspan.core.errors import InputError
from oddspan.core.files import check_outputs, spare_data
from oddspan.io import ReadOptions


@with_read_options
def detect(
    file: DataFile,
    read: ReadOptions,
    train: Training = None,
    model: SavedModel = None,
    detector: DetectorName = None,
    settings: Settings = None,
    layout: Annotated[Format, typer.Option("--format", help="How to print events.")] = Format.TABLE,
    scores: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each row's score and flag as CSV.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a report: .html, .png or .svg.")
    ] = None,
    group: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The column, or A,B, that tells series apart."),
    ] = None,
) -> None:
    """Find the anomalies in a file and say why each is odd.

    \b
    Examples:
      oddspan detect metrics.csv
      oddspan detect today.csv --train last_week.csv --report today.html
      oddspan detect metrics.csv --set sensitivity=1.5 --format json
      oddspan detect hosts.parquet --group host
    """
    from oddspan.api.detect import detect_with
    from oddspan.cli.models import saved_model
    from oddspan.pipeline.model import Model
    from oddspan.pipeline.result import Result

    check_outputs([scores, report], [file, model, *(train or [])])
    if scores:
        if scores.suffix.lower() in (".parquet", ".json", ".jsonl", ".xlsx", ".npy", ".gz", ".zip"):
            raise InputError(f"--scores writes CSV, so its file cannot end in {scores.suffix}.")
        spare_data(scores, b"time,score,flag")
    if report and group:
        raise InputError("--report draws one series, so it cannot be used with --group.")
    if model:
        chosen = saved_model(model, detector, train, settings)
        chosen = chosen if isinstance(chosen, Model) else chosen.model
    else:
        chosen = Model(detector or "auto", **parse_settings(settings))
    result = detect_with(chosen, file, train, read, split_names(group) or None)

    print_notes(result.notes)
    if scores:
        io.write_csv(result.rows(), scores)
    if report and isinstance(result, Result):
        is_picture = report.suffix.lower() in (".png", ".svg", ".pdf", ".jpg", ".jpeg")
        (result.plot if is_picture else result.to_html)(report)
    print_events(result.events, layout)
