"""Printing: results to standard output, notes to standard error."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

from oddspan import io
from oddspan.cli.options import Format

if TYPE_CHECKING:
    import pandas as pd

# Control characters in users' names could move the cursor or recolour the terminal.
PRINTABLE = dict.fromkeys([*range(32), *range(127, 160)], " ")


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(note.translate(PRINTABLE), file=sys.stderr)


def print_events(events: pd.DataFrame, layout: Format) -> None:
    if layout is Format.JSON:
        print(io.to_json(events))
    elif layout is Format.CSV:
        io.write_csv(events, sys.stdout)
    elif events.empty:
        print("No events.")
    else:
        # The sentence names the channels already.
        shown = events.drop(columns="channels").assign(score=events["score"].map("{:.2f}".format))
        columns = [[name, *shown[name].astype(str)] for name in shown]
        widths = [max(map(len, column)) for column in columns]
        for row in zip(*columns, strict=True):
            print("  ".join(map(str.ljust, row, widths)).translate(PRINTABLE).rstrip())
