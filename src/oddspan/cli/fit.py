"""``oddspan fit``"""

from pathlib import Path
from typing import Annotated

import typer

from oddspan.cli.options import DetectorName, Settings, parse_settings, with_read_options
from oddspan.cli.output import print_notes
from oddspan.core.errors import counted
from oddspan.core.files import check_outputs
from oddspan.io import ReadOptions


@with_read_options
def fit(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Mostly normal data.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="Where to save the model.")],
    read: ReadOptions,
    detector: DetectorName = None,
    settings: Settings = None,
) -> None:
    """Learn what is normal, and save it for `detect --model` or `watch --model`.

    \b
    Examples:
      oddspan fit last_week.csv --out api.model
      oddspan fit last_week.csv --detector auto_causal --out live.model
    """
    from oddspan.api.detect import read_training
    from oddspan.pipeline.model import Model

    check_outputs([out], files)
    model = Model(detector or "auto", **parse_settings(settings))
    model.fit(read_training(files, read)).save(out)
    channels = counted(len(model.channels), "channel")
    print_notes([*model.notes, f"Saved {model.name}, fitted on {channels}, to {out}."])
