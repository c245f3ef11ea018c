"""Spreadsheets: xlsx, xls, xlsb and ods."""

import io
import re
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from oddspan.core.errors import InputError, listed
from oddspan.io import limits
from oddspan.io.cells.names import find_name
from oddspan.io.files.layout import HEAD_ROWS, find_layout, is_value
from oddspan.io.options import ReadOptions

_REFERENCE = re.compile(rb'(<(?:\w+:)?(?:c|row)\b[^>]*? r=")([A-Z]*)(\d+)')
_FAR_COLUMN = re.compile(rb'r="([A-Z]{2,3})\d')
_SPARSE_FROM_CELLS = 2**20


def read_workbook(path: Path, options: ReadOptions, notes: list[str]) -> pd.DataFrame:
    """The table on the chosen sheet, or on the only sheet that has one."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    def cells(name: str) -> list[list[Any]]:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        limits.check_shape(sheet.total_height, sheet.total_width)
        return sheet.to_python(skip_empty_area=False)

    def head(rows: list[list[Any]]) -> list[list[str]]:
        return [[_text(cell) for cell in row] for row in rows[:HEAD_ROWS]]

    try:
        with _compacted(path) or path.open("rb") as file:
            book = CalamineWorkbook.from_filelike(file)
        names = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        if options.sheet is not None:
            names = [find_name(options.sheet, book.sheet_names, "sheet")]
        sheets = {name: rows for name in names if (rows := cells(name))}
    except CalamineError as error:
        raise InputError(f"The workbook cannot be read: {error}") from error
    if len(sheets) > 1:
        tables = [
            name
            for name, rows in sheets.items()
            if sum(any(map(is_value, row)) for row in head(rows)) > 1
        ]
        if len(tables) != 1:
            raise InputError(f"The workbook has the sheets {listed(sheets)}. Pick with --sheet.")
        notes.append(f"Read the sheet {tables[0]!r}, the only one with a table.")
        sheets = {tables[0]: sheets[tables[0]]}
    if not sheets:
        raise InputError("The sheet is empty.")
    (rows,) = sheets.values()
    layout = find_layout(head(rows), options.header_row)
    notes += layout.notes
    frame = pd.DataFrame(rows[layout.start :], columns=layout.names, dtype=object)
    frame = frame.where(frame != "", None).infer_objects()
    # A workbook keeps whole numbers as floats.
    whole = [name for name, c in frame.items() if c.dtype == float and _is_whole(c)]
    return frame.astype(dict.fromkeys(whole, np.int64))


def _compacted(path: Path) -> IO[bytes] | None:
    """A copy of an xlsx file without the space between its table and far stray cells, if any.

    Calamine holds the whole rectangle from a sheet's first cell to its last.
    """
    if not zipfile.is_zipfile(path):
        return None
    with zipfile.ZipFile(path) as book:
        sheets = (n for n in book.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", n))
        sparse = {n: _closed_up(sheet) for n in sheets if _is_sparse(sheet := book.read(n))}
        if not sparse:
            return None
        with zipfile.ZipFile(copy := io.BytesIO(), "w") as packed:
            for name in book.namelist():
                packed.writestr(name, sparse.get(name) or book.read(name))
    return io.BytesIO(copy.getvalue())


def _is_sparse(sheet: bytes) -> bool:
    last = _REFERENCE.match(sheet, sheet.rfind(b"<", 0, sheet.rfind(b' r="')))
    width = max(map(_column_number, set(_FAR_COLUMN.findall(sheet))), default=26)
    area = int(last[3]) * width if last else 0
    return area > _SPARSE_FROM_CELLS and area > 100 * sheet.count(b"v></")


def _closed_up(sheet: bytes) -> bytes:
    """The sheet with at most one empty row or column between any two that have cells."""

    def closer(numbers: set[int]) -> dict[int, int]:
        places = np.cumsum(np.minimum(np.diff(used := sorted(numbers), prepend=0), 2))
        return dict(zip(used, places.tolist(), strict=True))

    found = _REFERENCE.findall(sheet)
    rows = closer({int(row) for _, _, row in found})
    columns = closer({_column_number(letters) for _, letters, _ in found})
    return _REFERENCE.sub(
        lambda at: b"%b%b%d" % (at[1], _letters(columns[_column_number(at[2])]), rows[int(at[3])]),
        sheet,
    )


def _column_number(letters: bytes) -> int:
    return 26 * _column_number(letters[:-1]) + letters[-1] - 64 if letters else 0


def _letters(number: int) -> bytes:
    return _letters((number - 1) // 26) + bytes([65 + (number - 1) % 26]) if number else b""


def _is_whole(column: pd.Series) -> bool:
    return bool(((column % 1 == 0) & (column.abs() < 2**63)).all())


def _text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
