"""``oddspan explain``"""

import json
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
    with_read_options,
)
from oddspan.cli.output import print_notes, print_records, print_rows
from oddspan.core.text import printable
from oddspan.io import ReadOptions

_SHOWN = 10


@with_read_options
def explain(
    file: DataFile,
    read: ReadOptions,
    start: Annotated[str, typer.Option(metavar="TIME", help="The range's first time.")],
    end: Annotated[str, typer.Option(metavar="TIME", help="Its last time, which is included.")],
    method: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="auto, exstream, macrobase, tree, lime, peak or module:Class."
        ),
    ] = "auto",
    train: Training = None,
    model: SavedModel = None,
    detector: DetectorName = None,
    settings: Settings = None,
    layout: Annotated[Format, typer.Option("--format", help="How to print it.")] = Format.TABLE,
) -> None:
    """Say why a range of a file is odd, and rank its channels.

    lime explains the score of --model, or else of --detector fitted on the spot.

    \b
    Examples:
      oddspan explain metrics.csv --start "2026-03-04 10:00" --end "2026-03-04 10:30"
      oddspan explain today.csv --start 1200 --end 1260 --train last_week.csv --format json
      oddspan explain today.csv --start 1200 --end 1260 --method lime --model week.oddspan
    """
    from oddspan.api.explain import explain_with
    from oddspan.cli.models import saved_model
    from oddspan.explainers import EXPLAINERS
    from oddspan.pipeline.model import Model

    explainer = EXPLAINERS.make(method).with_settings(parse_settings(settings))
    chosen = saved_model(model, detector, None, None) if model else detector and Model(detector)
    series = io.read_series(file, read)
    why = explain_with(explainer, series, start, end, train, chosen or None, read)

    print_notes(series.notes)
    ranked = why.importance[why.ranking]
    if layout is Format.JSON:
        answer = {
            "explanation": str(why),
            "channels": why.channels,
            "ranking": why.ranking,
            "importance": ranked.to_dict(),
            "normal_ranges": why.normal_ranges,
        }
        print(json.dumps(answer, indent=2))
    elif layout is Format.CSV:
        table = ranked.rename_axis("channel").reset_index()
        print_records(table.assign(used=table["channel"].isin(why.channels)), layout)
    else:
        print(printable(str(why)), end="\n\n")
        rows = [(f"{weight:.3g}", name) for name, weight in ranked[:_SHOWN].items()]
        print_rows([("importance", "channel"), *rows], right_aligned=[0])
        if len(ranked) > _SHOWN:
            print(f"and {len(ranked) - _SHOWN:,} more; --format csv lists them all")
