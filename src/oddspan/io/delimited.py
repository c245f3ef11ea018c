"""CSV, and its relatives with semicolons, tabs, bars or spaces."""

import codecs
import itertools
import re
import tempfile
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from oddspan.core.errors import InputError
from oddspan.io import limits
from oddspan.io.dialect import find_decimal, find_separator, split_lines
from oddspan.io.layout import BARE_NUMBER, HEAD_ROWS, Layout, find_layout
from oddspan.io.names import distinct_names
from oddspan.io.options import ReadOptions
from oddspan.io.ragged import even_out, open_quote

_HEAD_CHARACTERS = 2**18
_NULLS = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None"]
_WIDE = 100
_KEPT_AS_TEXT = re.compile(r"0x|\d+[-:]|\d{16}")


@dataclass(frozen=True)
class _Form:
    names: list[str]
    types: dict[str, pa.DataType]
    separator: str
    decimal: str | None
    codec: str
    skip: int
    nulls: list[str]


def read_delimited(
    path: Path, options: ReadOptions, notes: list[str], keys: tuple[str, ...]
) -> tuple[pd.DataFrame, str | None]:
    """A text file's table, and its decimal mark if the first rows show it."""
    lines = _head(path, options)
    separator = options.separator
    if hint := re.fullmatch(r'"?sep=(.)"?', lines[0].rstrip("\n"), re.IGNORECASE):
        separator, lines[0] = separator or hint[1], "\n"
    separator = separator or find_separator(lines)
    rows, first_lines = split_lines(lines, separator)
    if separator == " " and (commented := next((r for r in rows if r[:1] == ["#"]), None)):
        del commented[0]
    layout = find_layout(rows, options.header_row)
    notes += layout.notes
    data = [row for row in rows[layout.start :] if any(row)]
    if not data:
        return pd.DataFrame(columns=layout.names), None
    names = _names(layout, data)
    _check_size(path, len(names))
    decimal = options.decimal or find_decimal(data, separator)
    folded = {key.casefold() for key in keys}
    types = _types(names, data) | {name: pa.string() for name in names if name.casefold() in folded}
    nulls = [""] if keys else _NULLS
    form = _Form(names, types, separator, decimal, options.codec, first_lines[layout.start], nulls)
    table = None
    is_spaced = any(f'{separator} "' in line or line[:-1].isspace() for line in lines)
    if separator != " " and not is_spaced:
        with suppress(pa.ArrowInvalid):
            table = _parse(path, form)
    if table is None:
        with tempfile.TemporaryDirectory() as folder:
            evened = Path(folder, "evened")
            with path.open(encoding=form.codec) as file, evened.open("w", encoding="utf-8") as copy:
                numbered = itertools.islice(enumerate(file, 1), form.skip, None)
                even_out(numbered, copy, separator, len(names), notes)
            text = {name: kind for name, kind in form.types.items() if kind == pa.string()}
            table = _parse(evened, replace(form, types=text, codec="utf-8", skip=0))
    return from_arrow(table), decimal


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


def _names(layout: Layout, data: list[list[str]]) -> list[str]:
    """A name for each field of a usual row."""
    width = Counter(map(len, data)).most_common(1)[0][0]
    if layout.names is None:
        return distinct_names(range(width))
    if any(any(row[len(layout.names) :]) for row in data):
        return layout.names
    return distinct_names(layout.names + [""] * (width - len(layout.names)))


def _types(names: list[str], data: list[list[str]]) -> dict[str, pa.DataType]:
    """The column types that are not left to Arrow, from the first row."""
    types = {}
    for name, cell in zip(names, data[0], strict=False):
        if _KEPT_AS_TEXT.match(cell):
            # Arrow would turn offsets into UTC, 0x10 into 16, and nanoseconds into floats.
            types[name] = pa.string()
        elif len(names) > _WIDE and BARE_NUMBER.fullmatch(cell):
            # To infer a type, Arrow holds the whole file's text in memory.
            types[name] = pa.float64()
    return types


def _check_size(path: Path, columns: int) -> None:
    limits.check_shape(0, columns)
    if path.stat().st_size > min(limits.MAX_ROWS, limits.MAX_CELLS // columns):
        with path.open("rb") as file:
            counts = (block.count(b"\n") for block in iter(lambda: file.read(2**24), b""))
            for lines in itertools.accumulate(counts):
                limits.check_shape(lines - HEAD_ROWS, columns)


def _parse(path: Path, form: _Form) -> pa.Table:
    """Read with Arrow, which is quick and exact, but wants every field in every row."""
    is_utf8 = codecs.lookup(form.codec).name.startswith("utf-8")
    with pa.OSFile(str(path)) as file:
        table = pyarrow.csv.read_csv(
            file,
            pyarrow.csv.ReadOptions(
                column_names=form.names,
                skip_rows=form.skip,
                encoding="utf8" if is_utf8 else form.codec,
                block_size=max(2**22, 2**11 * len(form.names)),
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(delimiter=form.separator, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(
                column_types=form.types,
                decimal_point=form.decimal or ".",
                null_values=form.nulls,
                strings_can_be_null=True,
            ),
        )
    if pa.binary() in table.schema.types:
        raise UnicodeError
    a_row = rf"[\r\n]([^\r\n]*\x{ord(form.separator):02x}){{{min(len(form.names) - 1, 3)}}}"
    for name, column in zip(form.names, table.columns, strict=True):
        if column.type == pa.string() and name not in form.types:
            broken = column.filter(pc.match_substring(column, "\n"))
            lines = pc.count_substring(broken, "\n")
            whole_rows = pc.greater_equal(
                pc.count_substring_regex(broken, a_row), pc.subtract(lines, 1)
            )
            if len(swallowed := broken.filter(pc.and_(whole_rows, pc.greater(lines, 2)))):
                raise open_quote(f"Before {swallowed[0].as_py()[:40]!r}")
    return table
