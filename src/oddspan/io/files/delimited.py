"""CSV, and its relatives with semicolons, tabs, bars or spaces."""

import codecs
import itertools
import re
import tempfile
from contextlib import suppress
from operator import itemgetter
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from oddspan.core.errors import InputError
from oddspan.io import limits
from oddspan.io.files.dialect import Dialect, find_dialect
from oddspan.io.files.layout import HEAD_ROWS
from oddspan.io.files.ragged import CUT_SHORT, TIME_NAMES, RowFitter, is_cut_short, open_quote
from oddspan.io.options import ReadOptions

_NULLS = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None"]
_HEAD_CHARACTERS = 2**18
_TAIL_BYTES = 2**16
_KEPT_AS_TEXT = re.compile(r"0x|\d+[-:]|\d{16}")
_TYPE_OF_CELLS = {
    re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?"): pa.timestamp("us"),
    re.compile(r"-?\d{1,15}"): pa.int64(),
    re.compile(r"(-?\d{1,15}([.,]\d+)?([eE][-+]?\d+)?)?"): pa.float64(),
}


def read_delimited(
    path: Path, options: ReadOptions, notes: list[str], keys: tuple[str, ...]
) -> tuple[pd.DataFrame, Dialect]:
    """A text file's table, and how it is written."""
    lines = _head(path, options)
    dialect, start, data = find_dialect(lines, options, notes)
    if not data:
        return pd.DataFrame(columns=dialect.names), dialect
    _check_size(path, len(dialect.names))
    text, guessed = column_types(dialect, data)
    coded = key_types(dialect, keys)
    text, guessed = text | coded, guessed | coded
    separator, table = dialect.separator, None
    is_spaced = any(f'{separator} "' in line or line[:-1].isspace() for line in lines)
    if separator == " ":
        is_spaced = any(line.split() != line.rstrip("\n").split(" ") for line in lines[start:])
    if not is_spaced:
        # To infer types, Arrow holds the whole file's text in memory, so a guess comes first.
        for types in (text | guessed, text):
            with suppress(pa.ArrowInvalid):
                table = parse(pa.OSFile(str(path)), dialect, types, options.codec, start)
                break
    if table is None or _has_header(table):
        with tempfile.TemporaryDirectory() as folder:
            evened = Path(folder, "evened")
            with (
                path.open(encoding=options.codec) as file,
                evened.open("w", encoding="utf-8") as copy,
            ):
                numbered = itertools.islice(enumerate(file, 1), start, None)
                copy.writelines(map(itemgetter(1), RowFitter(dialect).rows(numbered, notes)))
            table = parse(pa.OSFile(str(evened)), dialect, text)
    if CUT_SHORT not in notes and is_cut_short(_tail(path, options), separator):
        notes.append(CUT_SHORT)
        table = table.slice(0, len(table) - 1)
    return from_arrow(table), dialect


def key_types(dialect: Dialect, keys: tuple[str, ...]) -> dict[str, pa.DataType]:
    """The columns ``keys`` name things, so their 007 and NA stay as they are written."""
    folded = {key.casefold() for key in keys}
    names = (name for name in dialect.names if name.casefold() in folded)
    return dict.fromkeys(names, pa.dictionary(pa.int32(), pa.string()))


def column_types(
    dialect: Dialect, data: list[list[str]]
) -> tuple[dict[str, pa.DataType], dict[str, pa.DataType]]:
    """The columns that must stay text, and a guess at the others' types from the first rows."""
    text, guessed = {}, {}
    for name, cells in zip(dialect.names, zip(*data[:20], strict=False), strict=False):
        if _KEPT_AS_TEXT.match(cells[0]):
            # Arrow would turn offsets into UTC, 0x10 into 16, and nanoseconds into floats.
            text[name] = pa.string()
        fits = (kind for form, kind in _TYPE_OF_CELLS.items() if all(map(form.fullmatch, cells)))
        if cells[0] and (kind := next(fits, None)):
            # Of many columns of whole numbers, some will have a fraction further down.
            guessed[name] = pa.float64() if kind == pa.int64() and len(dialect.names) > 10 else kind
    return text, guessed


def from_arrow(table: pa.Table) -> pd.DataFrame:
    """A frame that takes over the table's memory. The table cannot be used afterwards."""
    frame = table.to_pandas(split_blocks=True, self_destruct=True, date_as_object=False)
    pa.default_memory_pool().release_unused()
    return frame


def _head(path: Path, options: ReadOptions) -> list[str]:
    lines: list[str] = []
    size = 0
    with path.open(encoding=options.codec) as file:
        while len(lines) < HEAD_ROWS and (size < _HEAD_CHARACTERS or len(lines) < 20):
            if not (line := file.readline(limits.MAX_LINE_LENGTH)):
                break
            if len(line) == limits.MAX_LINE_LENGTH:
                raise InputError(f"A line is longer than the limit of {len(line):,} characters.")
            if "\0" in line and not lines:
                raise UnicodeError
            lines.append(line.removeprefix("\ufeff"))
            size += len(line)
    if not any(line.strip() for line in lines):
        raise InputError("The file is empty.")
    return lines


def _tail(path: Path, options: ReadOptions) -> list[str]:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES) & ~3)
        text = file.read().decode(options.codec, errors="replace")
    return text.splitlines(keepends=True)[1:]


def _has_header(table: pa.Table) -> bool:
    """Whether a column of text holds the name of a column, as a second header would."""
    spellings = (str, str.lower, str.upper, str.title)
    names = pa.array({spell(n) for n in (*table.column_names, *TIME_NAMES) for spell in spellings})
    columns = (column for column in table.columns[:50] if column.type == pa.string())
    return any(pc.any(pc.is_in(column, names)).as_py() for column in columns)


def _check_size(path: Path, columns: int) -> None:
    limits.check_shape(0, columns)
    if path.stat().st_size > min(limits.MAX_ROWS, limits.MAX_CELLS // columns):
        with path.open("rb") as file:
            counts = (block.count(b"\n") for block in iter(lambda: file.read(2**24), b""))
            for lines in itertools.accumulate(counts):
                limits.check_shape(lines - HEAD_ROWS, columns)


def parse(
    file: pa.NativeFile,
    dialect: Dialect,
    types: dict[str, pa.DataType],
    codec: str = "utf-8",
    skip: int = 0,
) -> pa.Table:
    """Read with Arrow, which is quick and exact, but wants every field in every row."""
    names, separator = dialect.names, dialect.separator
    with file:
        table = pyarrow.csv.read_csv(
            file,
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=skip,
                encoding="utf8" if codecs.lookup(codec).name.startswith("utf-8") else codec,
                block_size=max(2**22, 2**11 * len(names)),
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                decimal_point=dialect.decimal or ".",
                null_values=_NULLS,
                strings_can_be_null=not any(map(pa.types.is_dictionary, types.values())),
            ),
        )
    if pa.binary() in table.schema.types:
        raise UnicodeError
    a_row = rf"[\r\n]([^\r\n]*\x{ord(separator):02x}){{{min(len(names) - 1, 3)}}}"
    for name, column in zip(names, table.columns, strict=True):
        if column.type == pa.string() and name not in types:
            broken = column.filter(pc.match_substring(column, "\n"))
            lines = pc.count_substring(broken, "\n")
            whole_rows = pc.greater_equal(
                pc.count_substring_regex(broken, a_row), pc.subtract(lines, 1)
            )
            if len(swallowed := broken.filter(pc.and_(whole_rows, pc.greater(lines, 2)))):
                raise open_quote(f"Before {swallowed[0].as_py()[:40]!r}")
    return table
