"""From a path to a frame, whatever the format and the packing."""

import bz2
import csv
import gzip
import json
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from oddspan.core.errors import InputError, listed
from oddspan.io import limits
from oddspan.io.delimited import read_delimited
from oddspan.io.layout import HEAD_ROWS, find_layout, is_value, without_footer
from oddspan.io.names import find_name
from oddspan.io.options import ReadOptions

_PACKINGS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_DAMAGE = (ValueError, EOFError, csv.Error, pa.ArrowException, RuntimeError)
_DAMAGED_PACKING = (zipfile.BadZipFile, gzip.BadGzipFile, zlib.error, lzma.LZMAError)


def read_file(
    path: Path, options: ReadOptions, notes: list[str]
) -> tuple[pd.DataFrame | np.ndarray, str | None]:
    """A file's content, and its decimal mark where that is known."""
    if not path.exists():
        raise InputError("There is no such file.")
    if path.is_dir():
        raise InputError("This is a folder. Name a file in it.")
    try:
        with _unpacked(path, options) as plain:
            return _read(plain, options, notes)
    except InputError:
        raise
    except UnicodeError:
        raise InputError(
            f"This is not {options.encoding or 'UTF-8'} text. Name its encoding, for example "
            "--encoding cp1252 (Western Windows) or --encoding utf-16 (Excel's Unicode text)."
        ) from None
    except _DAMAGE + _DAMAGED_PACKING as error:
        raise InputError(f"The file cannot be read: {str(error).strip()[:200]}") from error


def _read(
    path: Path, options: ReadOptions, notes: list[str]
) -> tuple[pd.DataFrame | np.ndarray, str | None]:
    start = _start(path)
    if start.startswith(b"PAR1"):
        return _read_parquet(path), None
    if start.startswith(b"\x93NUMPY"):
        mapped = np.load(path, mmap_mode="r", allow_pickle=False)
        limits.check_shape(*(*mapped.shape, 1, 1)[:2])
        return np.array(mapped), None
    if start.startswith(b"\x80") or path.suffix.lower() in (".pkl", ".pickle"):
        raise InputError("Pickles are not read, since they can run code. Use Parquet or CSV.")
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return without_footer(_read_workbook(path, options, notes), notes), None
    opening = start.removeprefix(b"\xef\xbb\xbf").lstrip()
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or opening.startswith((b"{", b"[{")):
        return _read_json(path.read_text(encoding=options.codec)), None
    frame, decimal = read_delimited(path, options, notes)
    return without_footer(frame, notes), decimal


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(64)


@contextmanager
def _unpacked(path: Path, options: ReadOptions) -> Iterator[Path]:
    """The path itself, or a temporary copy of what a pipe or an archive holds."""
    with ExitStack() as stack:

        def copy(source: IO[bytes], name: str, packed_bytes: int) -> Path:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            target = Path(folder, "table" + PurePosixPath(name).suffix[:10])
            with source, target.open("wb") as file:
                while block := source.read(2**22):
                    limits.check_unpacked(file.tell() + len(block), packed_bytes)
                    file.write(block)
            return target

        if not path.is_file():
            path = copy(path.open("rb"), path.name, limits.MAX_UNPACKED_BYTES)
        start, size = _start(path), path.stat().st_size
        for magic, opener in _PACKINGS.items():
            if start.startswith(magic):
                path = copy(opener(path), path.stem, size)
        if start.startswith(b"PK" + b"\x03\x04"):
            archive = stack.enter_context(zipfile.ZipFile(path))
            limits.check_unpacked(sum(member.file_size for member in archive.infolist()), size)
            if _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                member = _member(archive, options)
                path = copy(archive.open(member), member, size)
        yield path


def _member(archive: zipfile.ZipFile, options: ReadOptions) -> str:
    hidden = ("__macosx", ".", "readme", "license")
    files = [name for name in archive.namelist() if not name.endswith("/")]
    tables = [
        name
        for name in files
        if not any(part.lower().startswith(hidden) for part in PurePosixPath(name).parts[-2:])
    ] or files
    if len(tables) == 1:
        return tables[0]
    if options.sheet is None:
        raise InputError(f"The archive holds {listed(tables) or 'nothing'}. Pick with --sheet.")
    return find_name(options.sheet, files, "file")


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        limits.check_shape(file.metadata.num_rows, file.metadata.num_columns)
        return file.read().to_pandas(split_blocks=True, self_destruct=True)


def _read_workbook(path: Path, options: ReadOptions, notes: list[str]) -> pd.DataFrame:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    def cells(name: str) -> list[list[Any]]:
        sheet = book.get_sheet_by_name(name)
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


def _read_json(text: str) -> pd.DataFrame:
    if not text.strip():
        raise InputError("The file is empty.")
    try:
        content = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise InputError(f"This is not valid JSON: {error}") from None
        content = [
            _json_line(line, number)
            for number, line in enumerate(text.split("\n"), 1)
            if line.strip()
        ]
    if isinstance(content, dict):
        content = _json_table(content)
    if not isinstance(content, list | dict):
        raise InputError("The JSON holds no table. Give a list of records.")
    frame = pd.DataFrame(content)
    if isinstance(content, list) and any(
        isinstance(cell, dict) for cell in frame[:1].to_numpy().flat
    ):
        return pd.json_normalize(content)
    return frame


def _json_line(line: str, number: int) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise InputError(f"Line {number:,} is not valid JSON: {error.msg}.") from None


def _json_table(content: dict[str, Any]) -> Any:
    """The table in a JSON object: its columns, the one list that it wraps, or one record."""
    if {"columns", "data"} <= content.keys():
        return [dict(zip(content["columns"], row, strict=True)) for row in content["data"]]
    nested = [value for value in content.values() if isinstance(value, list | dict)]
    if len(nested) == len(content) > 1:
        return content
    records = [v for v in nested if isinstance(v, list) and all(isinstance(r, dict) for r in v)]
    return records[0] if len(records) == 1 and records[0] else [content]
