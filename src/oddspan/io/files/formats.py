"""From a path to a frame, whatever the format and the packing."""

import bz2
import csv
import gzip
import lzma
import re
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from oddspan.core.errors import InputError, listed
from oddspan.io import limits
from oddspan.io.cells.names import find_name
from oddspan.io.files.delimited import from_arrow, read_delimited
from oddspan.io.files.dialect import Dialect
from oddspan.io.files.layout import without_footer
from oddspan.io.files.monitoring import Answer
from oddspan.io.files.records import read_json
from oddspan.io.files.workbook import read_workbook
from oddspan.io.options import ReadOptions

_PACKINGS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_ZIP = b"PK\x03\x04"
_WORKBOOK_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
_JSON_START = re.compile(rb"\{|\[\s*[][{]")
_DAMAGE = (ValueError, EOFError, csv.Error, pa.ArrowException, RuntimeError)
_DAMAGED_PACKING = (zipfile.BadZipFile, OSError, zlib.error, lzma.LZMAError)


def read_file(
    source: Path | IO[Any], options: ReadOptions, notes: list[str], keys: tuple[str, ...]
) -> tuple[pd.DataFrame | np.ndarray | Answer, Dialect | None]:
    """The content of a path or an open file, and its dialect if it is delimited text."""
    if source == Path("-"):
        source = sys.stdin.buffer
    if isinstance(source, Path) and not source.exists():
        raise InputError("There is no such file.")
    if isinstance(source, Path) and source.is_dir():
        raise InputError("This is a folder. Name a file in it.")
    try:
        with _unpacked(source, options) as plain:
            return _read(plain, options, notes, keys)
    except (InputError, PermissionError):
        raise
    except UnicodeError:
        raise InputError(
            f"This is not {options.encoding or 'UTF-8'} text. Name its encoding, for example "
            "--encoding cp1252 (Western Windows) or --encoding utf-16 (Excel's Unicode text)."
        ) from None
    except _DAMAGE + _DAMAGED_PACKING as error:
        raise InputError(f"The file cannot be read: {str(error).strip()[:200]}") from error


def _read(
    path: Path, options: ReadOptions, notes: list[str], keys: tuple[str, ...]
) -> tuple[pd.DataFrame | np.ndarray | Answer, Dialect | None]:
    start = _start(path)
    if start.startswith(b"PAR1"):
        return _read_parquet(path, keys), None
    if start.startswith(b"\x93NUMPY"):
        mapped = np.load(path, mmap_mode="r", allow_pickle=False)
        limits.check_shape(*(*mapped.shape, 1, 1)[:2])
        return np.array(mapped), None
    if start.startswith(b"\x80") or path.suffix.lower() in (".pkl", ".pickle"):
        raise InputError("Pickles are not read, since they can run code. Use Parquet or CSV.")
    if start.startswith((_ZIP, b"\xd0\xcf\x11\xe0")):
        return without_footer(read_workbook(path, options, notes), notes), None
    opening = start.removeprefix(b"\xef\xbb\xbf").lstrip()
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or _JSON_START.match(opening):
        if path.stat().st_size > limits.MAX_JSON_BYTES:
            raise InputError(
                f"The limit for JSON is {limits.MAX_JSON_BYTES // 2**20:,} MiB. Use Parquet or CSV."
            )
        return read_json(path.read_text(encoding=options.codec), notes), None
    frame, dialect = read_delimited(path, options, notes, keys)
    return without_footer(frame, notes), dialect


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(64)


@contextmanager
def _unpacked(source: Path | IO[Any], options: ReadOptions) -> Iterator[Path]:
    """The path itself, or a temporary copy of what a pipe, an open file or an archive holds."""
    with ExitStack() as stack:

        def copy(stream: IO[Any], name: str, packed: IO[bytes] | None = None) -> Path:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            target = Path(folder, "table.json" if ".json" in name.lower() else "table")
            with target.open("wb") as file:
                while block := stream.read(2**22):
                    size = file.tell() + len(block)
                    limits.check_unpacked(size, packed.tell() if packed else size)
                    file.write(
                        block.encode(options.encoding or "utf-8")
                        if isinstance(block, str)
                        else block
                    )
            return target

        if not isinstance(source, Path):
            path, name = copy(source, ""), ""
        elif source.is_file():
            path, name = source, source.name
        else:
            path, name = copy(stack.enter_context(source.open("rb")), source.name), source.name
        # An archive may hold a workbook, which is an archive too.
        for _ in range(2):
            for magic, opener in _PACKINGS.items():
                if _start(path).startswith(magic):
                    packed = stack.enter_context(path.open("rb"))
                    path = copy(stack.enter_context(opener(packed)), name, packed)
            if _start(path).startswith(_ZIP):
                archive = stack.enter_context(zipfile.ZipFile(path))
                size = sum(member.file_size for member in archive.infolist())
                limits.check_unpacked(size, path.stat().st_size)
                if _WORKBOOK_PARTS.isdisjoint(archive.namelist()):
                    name = _member(archive, options)
                    path = copy(stack.enter_context(archive.open(name)), name)
        yield path


def _member(archive: zipfile.ZipFile, options: ReadOptions) -> str:
    files = [name for name in archive.namelist() if not name.endswith("/")]
    aside = (".", "readme", "license")
    tables = [name for name in files if not name.split("/")[-1].lower().startswith(aside)]
    if len(tables) == 1:
        return tables[0]
    if options.sheet is None:
        raise InputError(f"The archive holds {listed(tables) or 'nothing'}. Pick with --sheet.")
    return find_name(options.sheet, files, "file")


def _read_parquet(path: Path, keys: tuple[str, ...]) -> pd.DataFrame:
    import pyarrow.parquet

    coded = [name for name in pyarrow.parquet.read_schema(path).names if name in keys]
    with pyarrow.parquet.ParquetFile(path, read_dictionary=coded) as file:
        limits.check_shape(file.metadata.num_rows, file.metadata.num_columns)
        return from_arrow(file.read())
