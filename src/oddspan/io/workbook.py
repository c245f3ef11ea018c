"""Spreadsheets: xlsx, xls, xlsb and ods."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from oddspan.core.errors import InputError, listed
from oddspan.io import limits
from oddspan.io.layout import HEAD_ROWS, find_layout, is_value
from oddspan.io.names import find_name
from oddspan.io.options import ReadOptions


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
        with path.open("rb") as file:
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


def _is_whole(column: pd.Series) -> bool:
    return bool(((column % 1 == 0) & (column.abs() < 2**63)).all())


def _text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell).strip()
