"""Where the table is in a sheet or a text file: below titles, above totals."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from oddspan.core.errors import InputError, counted
from oddspan.io.cells.names import distinct_names, is_unnamed, may_be_time
from oddspan.io.cells.numbers import MISSING, any_number
from oddspan.io.cells.times import is_clock, is_date

HEAD_ROWS = 300
BARE_NUMBER = re.compile(r"-?\d+([.,]\d+)?([eE][-+]?\d+)?")
_SUMMARY = re.compile(
    r"(grand )?(totals?|totale|sum|summe|gesamt|average|avg|mean|min|max|count):?", re.IGNORECASE
)
_FENCE = "```"
_MOST_FOOTER_ROWS = 20
_MOST_DATED_TITLES = 10


@dataclass(frozen=True)
class Layout:
    """The column names, if there is a header, and the first row of data, counted from 0."""

    names: list[str] | None
    start: int
    notes: tuple[str, ...] = ()


def is_value(cell: str) -> bool:
    """Whether a cell holds a number or a time."""
    if BARE_NUMBER.fullmatch(cell):
        return True
    if not any(map(str.isdigit, cell)):
        return False
    return bool(any_number(cell)) or is_date(cell) or is_clock(cell)


def holds_data(row: list[str]) -> bool:
    """Whether a row has a value, or begins with one before some other separator."""
    return any(is_value(cell.strip()) for cell in (*row, _opening(row)))


def _opening(row: list[str]) -> str:
    return re.split(r"[,;\t|]", "".join(row[:1]))[0]


def find_layout(rows: list[list[str]], header_row: int | None) -> Layout:
    """Find the header and the data among a table's first rows, whose cells are trimmed."""
    if header_row == 0:
        return Layout(None, 0)
    if header_row is not None and header_row > len(rows):
        raise InputError(f"--header-row {header_row} is past the first {len(rows)} rows.")
    above = header_row or 0
    value_columns = _value_columns(rows[above:])

    def count(row: list[str]) -> tuple[int, int]:
        """How many values, and how many words, a row has where the data has values."""
        cells = [row[column] for column in value_columns if column < len(row)]
        filled = [cell for cell in cells if cell.lower() not in MISSING and "#" not in cell[:1]]
        values = sum(map(is_value, filled))
        words = sum(not (is_value(cell) or any_number(cell)) for cell in filled)
        return values, words

    def is_data(row: list[str]) -> bool:
        values, words = count(row)
        return values > 0 and words == 0 and not row[0].startswith("#")

    first = next((at for at in range(above, len(rows)) if is_data(rows[at])), None)
    if first is None:
        first = above or next((at + 1 for at, row in enumerate(rows) if any(row)), 0)
    elif not header_row and _numbers_the_columns(rows[first:]):
        first += 1
    while first > above and rows[first - 1] and all(map(_is_gap, rows[first - 1])):
        first -= 1
    header = header_row - 1 if header_row else _best_header(rows[:first], value_columns)
    start = first if header is None else header + 1
    for at in range(start, first):
        values, words = count(rows[at])
        if values:
            break
        start = at + 1 if words or "-" in rows[at] else start
    if not header_row and sum(is_date(_opening(row)) for row in rows[:start]) > _MOST_DATED_TITLES:
        raise InputError(
            f"The lines above line {start + 1} look like rows too, but are written another way. "
            "Split the file there, or pass --header-row to skip them."
        )
    skipped = sum(any(rows[at]) for at in range(start) if at != header)
    notes = (f"Skipped {counted(skipped, 'title or unit row')} above the data.",) if skipped else ()
    if header is None:
        return Layout(None, start, notes)
    names = [re.sub(r"^#\s+", "", rows[header][0]), *rows[header][1:]]
    return Layout(distinct_names(names), start, notes)


def _is_gap(cell: str) -> bool:
    return cell not in ("", "-") and not is_value(cell) and any_number(cell) is not None


def _value_columns(rows: list[list[str]]) -> list[int]:
    """The columns in which most data rows have a number or a time."""
    late = [row for row in rows if any(row)][-30:]
    values = [[at for at, cell in enumerate(row[:100]) if is_value(cell)] for row in late]
    counts = Counter(at for row in values for at in row)
    fullest = max(map(len, values), default=0)
    data_rows = sum(2 * len(row) > fullest for row in values)
    return [at for at, count in counts.items() if 2 * count > data_rows]


def _numbers_the_columns(rows: list[list[str]]) -> bool:
    """Whether the first row is the "0,1,2" that pandas writes above an array."""
    names = rows[0][1:] if rows[0][0] == "" else rows[0]
    if names != [str(number) for number in range(len(names))] or len(rows) < 2:
        return False
    if len(names) > 2:
        return rows[1][:1] not in (["1"], [str(len(names))])
    return rows[0][0] == "" or (len(names) == 2 and not any(map(str.isdigit, rows[1])))


def _best_header(rows: list[list[str]], value_columns: list[int]) -> int | None:
    """The row that names the most columns. Titles name fewer, and units come after the names."""
    ranks, block, last = {}, 0, max(value_columns, default=0)
    for at, row in enumerate(rows):
        names = set(row) - {""}
        block += not names
        named = sum(column < len(row) and row[column] != "" for column in value_columns)
        if (
            names
            and not row[0].startswith(_FENCE)
            and 2 * named >= len(value_columns)
            and (len(names) > 1 or any(row[last : last + 1]))
        ):
            ranks[at] = (
                named,
                len(set(row[: last + 1]) - {""}),
                not any(is_value(name) or name.endswith(":") for name in row[:20]),
                any(may_be_time(name) for name in row[:20] if len(name) > 1),
                block,
                not row[0].startswith("#"),
            )
    return max(ranks, key=ranks.__getitem__, default=None)


def without_footer(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """A file's table without its repeated headers, and the totals and remarks at its end."""
    named = [name for name in frame.columns if not is_unnamed(str(name))][-2:]
    if named and all(frame[name].dtype.kind == "O" for name in named):
        repeated = np.logical_and.reduce([frame[name].isin([name]) for name in named])
        if repeated.any():
            notes.append(f"Skipped {counted(repeated.sum(), 'repeat')} of the header.")
            frame = frame[~repeated].reset_index(drop=True)
    filled = len(frame)
    if filled and frame.shape[1] > 1 and frame.iloc[-1:, :50].isna().all(axis=None):
        filled = int(np.flatnonzero(frame.notna().any(axis=1)).max(initial=-1)) + 1
    rows = frame.iloc[max(0, filled - _MOST_FOOTER_ROWS) : filled, :50].to_numpy(dtype=object)
    cells = [[str(cell).strip() for cell in row if not pd.isna(cell)] for row in rows]
    kept = len(cells)
    while kept and _is_footer(cells[kept - 1], cells[: kept - 1], frame.shape[1]):
        kept -= 1
    if remarks := [row[0][:30] for row in cells[kept:] if any(row)]:
        notes.append(f"Skipped {counted(len(remarks), 'row')} below the data ({remarks[0]!r}).")
    end = filled - len(cells) + kept
    return frame if end == len(frame) else frame.iloc[:end]


def _is_footer(row: list[str], earlier: list[list[str]], width: int) -> bool:
    if not any(is_value(cell) for cells in earlier for cell in cells):
        return False
    if not any(row):
        return width > 1
    if _SUMMARY.fullmatch(row[0]):
        # In a long table, "total" may be the name of a series.
        return not any(map(is_date, row)) and row[:1] not in (cells[:1] for cells in earlier)
    return (width > 1 or row == [_FENCE]) and not (holds_data(row) or any(map(_is_gap, row)))
