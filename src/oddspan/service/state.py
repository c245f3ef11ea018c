"""The watch's own part of a state file: its place in the source, and its alerts."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from oddspan.core.errors import InputError
from oddspan.pipeline.archive import read_archive, write_archive
from oddspan.pipeline.migrations.watch import unsent_lines
from oddspan.pipeline.stream import Stream
from oddspan.service.sources.base import Line, Say


@dataclass(frozen=True)
class Saved:
    """Empty for a new watch, and for one that starts from a stream saved in Python."""

    source: Mapping[str, Any] | None = None
    outbox: Mapping[str, Any] | None = None
    unprinted: list[Line] = field(default_factory=list)


def save_state(path: Path, stream: Stream, saved: Saved) -> None:
    """Write the stream and the watch's part as one file."""
    # As an array, because an archive's header has a limit that waiting alerts could pass.
    text = json.dumps({"source": saved.source, "outbox": saved.outbox})
    write_archive(stream.state() | {"watch": {"json": np.frombuffer(text.encode(), "u1")}}, path)
    beside(path, "unsent").unlink(missing_ok=True)


def load_state(path: Path, stream: Stream, say: Say) -> Saved:
    """The watch's part of the file that ``stream`` came from."""
    part = read_archive(path).get("watch")
    if part is None:
        return Saved()
    if "json" not in part:
        unprinted = unsent_lines(beside(path, "unsent"), stream.rows_seen, say)
        return Saved(part | {"format": 1}, None, unprinted)
    try:
        return Saved(**json.loads(part["json"].tobytes()))
    except (ValueError, TypeError):
        raise InputError(f"{path} is damaged: the watch's place cannot be read.") from None


def beside(state: Path, ending: str) -> Path:
    """A file that belongs with a state file."""
    return state.with_name(f"{state.name}.{ending}")
