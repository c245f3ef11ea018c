"""CSV, and its relatives with semicolons, tabs, bars or spaces."""

import codecs
import csv
import itertools
import re
from collections import Counter
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from oddspan.core.errors import InputError
from oddspan.io import limits
from oddspan.io.layout import HEAD_ROWS, Layout, find_layout, is_value
from oddspan.io.numbers import ambiguous_number, decimal_mark, parse_number
from oddspan.io.options import ReadOptions

_HEAD_CHARACTERS = 2**18
_NULLS = ["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "null", "NULL", "None"]


def read_delimited(
    path: Path, options: ReadOptions, notes: list[str]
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
    skip = first_lines[layout.start]
    frame = None
    if separator != " ":
        frame = _read_regular(path, names, data, skip, separator, decimal, options, notes)
    if frame is None:
        frame = _read_ragged(path, names, skip, separator, options)
    return frame, decimal


def find_separator(lines: list[str]) -> str:
    """The separator that cuts the lines into the largest share of numbers and times."""
    filled = [line for line in lines if line.strip()]
    late = [line[:2000] for line in filled[-20:]]
    shares = {}
    for separator in "\t;|,":
        rows = split_lines(late, separator)[0]
        cut = [row for row in rows if len(row) > 1]
        if cut and (2 * len(cut) >= len(rows) or len(cut) > 1):
            cells = [cell for row in rows for cell in row if cell]
            shares[separator] = sum(map(is_value, cells)) / max(1, len(cells))
    whole = [line.strip().strip('"') for line in late]
    values = sum(map(is_value, whole))
    if list(shares) == [","] and "," not in filled[0] and not is_value(filled[0].strip()):
        headed = not any("," in line and not is_value(line.strip()) for line in filled[:20])
        if headed and 2 * values > len(whole):
            return ";"  # One column of numbers with decimal commas.
    if shares:
        return max(shares, key=shares.__getitem__)
    spaced = sum(len(line.split()) > 1 and any(map(is_value, line.split())) for line in whole)
    return " " if 2 * spaced >= len(whole) > 2 * values else ","


def find_decimal(rows: list[list[str]], separator: str) -> str | None:
    """The decimal mark of the rows. Semicolons between fields speak for decimal commas."""
    cells = [cell for row in rows for cell in row][:3000]
    if (mark := decimal_mark(cells)) or separator != ";":
        return mark
    if any("," in cell and parse_number(cell, ",") for cell in cells):
        return ","
    for column in zip(*rows, strict=False):
        pointed = [cell for cell in column if "." in cell and parse_number(cell, ",")]
        if pointed and any(cell.isdigit() and cell != "0" for cell in column):
            raise ambiguous_number(pointed[0])
    return None


def _head(path: Path, options: ReadOptions) -> list[str]:
    lines: list[str] = []
    size = 0
    with path.open(encoding=options.codec) as file:
        while len(lines) < HEAD_ROWS and (size < _HEAD_CHARACTERS or len(lines) < 20):
            if not (line := file.readline(limits.MAX_LINE_LENGTH)):
                break
            if len(line) == limits.MAX_LINE_LENGTH:
                raise InputError(f"A line is longer than the limit of {len(line):,} characters.")
            if "\0" in line:
                raise UnicodeError
            lines.append(line.removeprefix("\ufeff"))
            size += len(line)
    if not any(line.strip() for line in lines):
        raise InputError("The file is empty.")
    return lines


def split_lines(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows' trimmed cells, and the line on which each row starts."""
    if separator == " ":
        lines = [line.strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, first_lines = [], [0]
    for row in reader:
        rows.append([cell.strip() for cell in row])
        first_lines.append(reader.line_num)
    return rows, first_lines


def _names(layout: Layout, data: list[list[str]]) -> list[str]:
    """A name for each field of a usual row."""
    width = Counter(map(len, data)).most_common(1)[0][0]
    if layout.names is None:
        return [str(column) for column in range(width)]
    named = len(layout.names)
    if overlong := next((row for row in data if any(row[named:])), None):
        raise _too_many_fields(" | ".join(overlong), named)
    return layout.names + [f"Unnamed: {column}" for column in range(named, width)]


def _too_many_fields(row: str, expected: int) -> InputError:
    return InputError(
        f"The row {row[:80]!r} has more fields than the {expected} of the header. Put quotes "
        "around cells that hold the separator, or pass --separator or --header-row."
    )


def _check_size(path: Path, columns: int) -> None:
    limits.check_shape(0, columns)
    if path.stat().st_size > min(limits.MAX_ROWS, limits.MAX_CELLS):
        with path.open("rb") as file:
            counts = (block.count(b"\n") for block in iter(lambda: file.read(2**24), b""))
            for lines in itertools.accumulate(counts):
                limits.check_shape(lines - HEAD_ROWS, columns)


def _read_regular(
    path: Path,
    names: list[str],
    head: list[list[str]],
    skip: int,
    separator: str,
    decimal: str | None,
    options: ReadOptions,
    notes: list[str],
) -> pd.DataFrame | None:
    """Read with Arrow, which is quick and exact. None if rows of data lack fields."""
    uneven: list[str] = []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f"{separator} \t\x1a"):
            uneven.append(row.text)
        return "skip" if len(uneven) < 100 else "error"

    # Arrow would turn offsets into UTC and read 0x10 as 16, so what is not a number stays text.
    text = {
        name: pa.string()
        for name, cell in zip(names, head[0], strict=False)
        if ":" in cell or "x" in cell or re.match(r"\d+-", cell)
    }
    is_utf8 = codecs.lookup(options.codec).name.startswith("utf-8")
    try:
        table = pyarrow.csv.read_csv(
            pa.OSFile(str(path)),
            pyarrow.csv.ReadOptions(
                column_names=names,
                skip_rows=skip,
                encoding="utf8" if is_utf8 else options.codec,
                block_size=max(2**22, 2**13 * len(names)),
                use_threads=False,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=set_aside
            ),
            pyarrow.csv.ConvertOptions(
                column_types=text,
                decimal_point=decimal or ".",
                null_values=_NULLS,
                strings_can_be_null=True,
            ),
        )
    except pa.ArrowInvalid:
        table = None
    rows = split_lines(uneven, separator)[0]
    if overlong := next((row for row in rows if any(row[len(names) :]) and is_value(row[0])), None):
        raise _too_many_fields(separator.join(overlong), len(names))
    remarks = [row for row in rows if row[0].startswith("#") or not any(map(is_value, row))]
    short = len(rows) - len(remarks)
    if short == 1 and _ends_with(path, uneven[-1]) and table is not None:
        notes.append("Skipped the last line, which is cut short.")
    elif short or table is None:
        if any(len(row) < len(names) for row in rows):
            notes.append("Some rows lack fields; their last columns count as missing.")
        return None
    if remarks:
        notes.append(f"Skipped {len(remarks)} line(s) of text, such as {remarks[0][0][:30]!r}.")
    if any(pa.types.is_binary(kind) for kind in table.schema.types):
        raise UnicodeError
    return table.to_pandas(split_blocks=True, self_destruct=True, use_threads=False)


def _ends_with(path: Path, line: str) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - len(line.encode())))
        return file.read() == line.encode()


def _read_ragged(
    path: Path, names: list[str], skip: int, separator: str, options: ReadOptions
) -> pd.DataFrame:
    with path.open(encoding=options.codec) as file:
        for _ in range(skip):
            file.readline()
        return pd.read_csv(
            file,
            sep=r"\s+" if separator == " " else separator,
            names=names,
            index_col=False,
            skipinitialspace=True,
            dtype="string[pyarrow]",
        )
