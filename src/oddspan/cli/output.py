"""Printing: results to standard output, notes to standard error."""

from __future__ import annotations

import sys
from collections.abc import Container, Iterable, Sequence
from typing import TYPE_CHECKING

from oddspan import io
from oddspan.cli.options import Format
from oddspan.core.text import printable

if TYPE_CHECKING:
    import pandas as pd


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(printable(note), file=sys.stderr)


def print_rows(rows: Sequence[Sequence[str]], right_aligned: Container[int] = ()) -> None:
    """Rows of cells, in aligned columns. No cell is cut short."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    sides = [str.rjust if place in right_aligned else str.ljust for place in range(len(widths))]
    for row in rows:
        cells = (side(cell, width) for side, cell, width in zip(sides, row, widths, strict=True))
        print(printable("  ".join(cells)).rstrip())


def print_records(table: pd.DataFrame, layout: Format) -> None:
    """A table for other programs to read, as JSON or else CSV."""
    if layout is Format.JSON:
        print(io.to_json(table))
    else:
        io.write_csv(table, sys.stdout)


def print_events(events: pd.DataFrame, layout: Format) -> None:
    if layout is not Format.TABLE:
        print_records(events, layout)
    elif events.empty:
        print("No events.")
    else:
        # The sentence names the channels already.
        shown = events.drop(columns="channels").assign(score=events["score"].map("{:.2f}".format))
        print_rows([list(shown), *shown.astype(str).itertuples(index=False)])
