"""Where the table is in a sheet or a text file: below titles, above totals."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from oddspan.core.errors import InputError
from oddspan.io.names import distinct_names, may_be_time
from oddspan.io.numbers import MISSING, parse_number
from oddspan.io.times import is_clock, is_date

HEAD_ROWS = 300
_BARE_NUMBER = re.compile(r"-?\d+([.,]\d+)?([eE][-+]?\d+)?")
_SUMMARY = re.compile(
    r"(grand )?(totals?|totale|sum|summe|gesamt|average|avg|mean|min|max|count):?", re.IGNORECASE
)
_MOST_FOOTER_ROWS = 20


@dataclass(frozen=True)
class Layout:
    """The column names, if there is a header, and the first row of data, counted from 0."""

    names: list[str] | None
    start: int
    notes: tuple[str, ...] = ()


def is_value(cell: str) -> bool:
    """Whether a cell holds a number or a time."""
    if _BARE_NUMBER.fullmatch(cell):
        return True
    if not any(map(str.isdigit, cell)):
        return False
    return (
        bool(parse_number(cell, ".") or parse_number(cell, ",")) or is_date(cell) or is_clock(cell)
    )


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
        words = sum(not (is_value(cell) or parse_number(cell, ".")) for cell in filled)
        return values, words

    def is_data(row: list[str]) -> bool:
        values, words = count(row)
        return values > 0 and words == 0 and not row[0].startswith("#")

    first = next((at for at in range(above, len(rows)) if is_data(rows[at])), None)
    if first is None:
        first = next((at + 1 for at in range(above, len(rows)) if any(rows[at])), 0)
        first = above or first
    elif not header_row and _numbers_the_columns(rows[first:]):
        first += 1
    header = header_row - 1 if header_row else _best_header(rows[:first], value_columns)
    start = first
    if header is not None:
        start = next((at for at in range(header + 1, first) if count(rows[at])[0]), first)
    skipped = [str(at + 1) for at in range(start) if at != header and any(rows[at])]
    notes = (f"Skipped {len(skipped)} title or unit row(s) above the data.",) if skipped else ()
    if header is None:
        return Layout(None, start, notes)
    names = [re.sub(r"^#\s+", "", rows[header][0]), *rows[header][1:]]
    return Layout(distinct_names(names), start, notes)


def _value_columns(rows: list[list[str]]) -> list[int]:
    """The columns in which most data rows have a number or a time."""
    late = [row for row in rows[-30:] if any(row)]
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
    return rows[0][0] == "" or (len(names) > 1 and not any(map(str.isdigit, rows[1])))


def _best_header(rows: list[list[str]], value_columns: list[int]) -> int | None:
    """The row that names the most columns. Titles name fewer, and units come after the names."""
    best, best_rank, block = None, None, 0
    for at, row in enumerate(rows):
        names = set(row) - {""}
        block += not names
        named = sum(column < len(row) and row[column] != "" for column in value_columns)
        if (
            names
            and 2 * named >= len(value_columns)
            and (len(names) > 1 or named == len(value_columns))
        ):
            timed = any(may_be_time(name) for name in row[:20] if len(name) > 1)
            words = not any(is_value(name) or name.endswith(":") for name in row[:20])
            rank = (len(names), words, timed, block, not row[0].startswith("#"))
            if best_rank is None or rank > best_rank:
                best, best_rank = at, rank
    return best


def without_footer(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """A file's table without its repeated headers, and the totals and remarks at its end."""
    text = frame.loc[:, [dtype.kind == "O" for dtype in frame.dtypes]]
    if text.shape[1] == frame.shape[1] > 0:
        repeated = np.ones(len(frame), dtype=bool)
        for name in frame.columns[-3:]:
            repeated &= (frame[name] == name).to_numpy(dtype=bool, na_value=False)
        if repeated.any():
            notes.append(f"Skipped {repeated.sum():,} repeat(s) of the header.")
            frame = frame[~repeated].reset_index(drop=True)
    filled = len(frame)
    while filled and frame.shape[1] > 1 and frame.iloc[filled - 1].isna().all():
        filled = int(np.flatnonzero(frame.notna().any(axis=1)).max(initial=-1)) + 1
    rows = frame.iloc[max(0, filled - _MOST_FOOTER_ROWS) : filled, :50].to_numpy(dtype=object)
    cells = [[str(cell).strip() for cell in row if not pd.isna(cell)] for row in rows]
    kept = len(cells)
    while kept and _is_footer(cells[kept - 1], cells[0]):
        kept -= 1
    if kept == 0:
        return frame.iloc[:filled]
    if remarks := [row[0][:30] for row in cells[kept:] if any(row)]:
        notes.append(f"Skipped {len(remarks)} row(s) below the data, from {remarks[0]!r} on.")
    return frame.iloc[: filled - len(cells) + kept]


def _is_footer(row: list[str], usual: list[str]) -> bool:
    if len(usual) == 1 and (not row or row[0].lower() in MISSING or row[0].startswith("#")):
        return False
    if row and usual and _SUMMARY.fullmatch(row[0]) and not _SUMMARY.fullmatch(usual[0]):
        return True
    return not any(is_value(cell) or cell.lower() in ("true", "false", "inf") for cell in row)
