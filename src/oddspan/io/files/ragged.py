"""Delimited text whose lines are not all rows of the table."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

from oddspan.core.errors import InputError, counted, listed
from oddspan.io.cells.names import distinct_names, is_unnamed, may_be_time
from oddspan.io.cells.numbers import DECIDING_ROWS, any_number
from oddspan.io.cells.times import is_half_day
from oddspan.io.files.dialect import Dialect
from oddspan.io.files.layout import holds_data, is_value

_SAR_RESTART = "LINUX RESTART"
TIME_NAMES = ("time", "timestamp", "ts", "date", "datetime")
"""A line with one of these may be a header, though it has none of the known names."""
CUT_SHORT = "Skipped the last line, which is cut short."
COMPARED_LINES = 20
"""A last line with no line break is compared with this many before it."""


def open_quote(where: str) -> InputError:
    """The error for a quote that swallows the rows after it."""
    return InputError(f"{where}, a quote opens that is not closed. Remove or close it.")


@dataclass
class RowFitter:
    """Gives each row of data the fields of the first header, in its order."""

    dialect: Dialect
    is_live: bool = False
    """A stream cannot stop for a bad line, nor wait for a quote to close."""
    header: list[str] | None = None
    """The latest header, if it differs from the first."""

    def rows(self, lines: Iterable[tuple[int, str]], notes: list[str]) -> Iterator[tuple[int, str]]:
        """The rows among numbered lines."""
        separator, names, lines = self.dialect.separator, self.dialect.names, iter(lines)
        words = [re.escape(name) for name in names[:20] if not is_value(name)]
        any_word = "|".join([*words, *TIME_NAMES])
        may_be_header = re.compile(rf"(?<!\w)({any_word})(?!\w)", re.IGNORECASE).search
        remarks, short, commas, whole = [], [], len(names) - 1, None
        for number, written in lines:
            if written.isspace() or _SAR_RESTART in written:
                continue
            line = " ".join(written.split()) + "\n" if separator == " " else written
            is_plain = self.header is None and line.count(separator) == commas and '"' not in line
            # Searching every line for a name is slow, and no header begins and ends with a digit.
            is_data = not words or (line[0].isdigit() and line[-2:-1].isdigit())
            if is_plain and (is_data or not may_be_header(line)):
                whole = written
                yield number, line
                continue
            try:
                row = self._fields(number, line, lines)
                if self._take_header(number, row, notes):
                    continue
                width = len(self.header or names)
                if len(row) < width or "".join(row[width:]).strip():
                    if line.startswith("#") or not holds_data(row):
                        remarks += [number] if line.strip(f"{separator} \t\n\x1a") else []
                        continue
                    _check_length(number, row, width)
                    if separator == " " and whole and _ends_in_line(written, whole):
                        raise InputError(f"Line {number:,} has a blank field. Write NA in it.")
                    if not written.endswith("\n"):
                        notes.append(CUT_SHORT)
                        continue
                    short.append(number)
            except InputError as error:
                if not self.is_live:
                    raise
                notes.append(f"{error} It was skipped.")
                continue
            cells = dict(zip(self.header or names, row, strict=False))
            writer = csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n")
            writer.writerow([cells.get(name, "") for name in names])
            yield number, text.getvalue()
        if remarks:
            notes.append(f"Line {remarks[0]:,}: skipped {counted(len(remarks), 'line')} of text.")
        if short:
            notes.append(
                f"The last columns count as missing in {counted(len(short), 'row')} with too few "
                f"fields, from line {short[0]:,}."
            )

    def _fields(self, number: int, line: str, later: Iterator[tuple[int, str]]) -> list[str]:
        rest = [line] if self.is_live else chain([line], (following for _, following in later))
        try:
            return next(csv.reader(rest, delimiter=self.dialect.separator, skipinitialspace=True))
        except csv.Error:
            raise open_quote(f"On line {number:,}") from None

    def _take_header(self, number: int, row: list[str], notes: list[str]) -> bool:
        """Whether a row is a header. A restarted program may add, drop and reorder columns."""
        names = self.dialect.names
        cells = [row[0].lstrip("\ufeff# ").strip('"'), *row[1:]] if row else []
        spelt = {name.casefold(): name for name in names}
        cells = [c if c in names else spelt.get(c.casefold(), c) for c in map(str.strip, cells)]
        known = set(names).intersection(cells)
        # sar writes the time where the name of its column would be.
        others = set(cells[bool(known) and is_value(names[0]) :]) - known
        words = sum(not is_value(name) for name in known) or any(map(may_be_time, others))
        if sum(map(is_value, others)) >= words or (not known and len(cells) != len(names)):
            return False
        header = distinct_names(cells)
        if len(header) < 2 <= len(names) or (row[0].startswith("#") and len(known) < 2):
            return False
        # The time may go by another name.
        free = (at for at, name in enumerate(header) if name not in names and _names_time(name))
        for name, at in zip(
            (n for n in names if n not in known and _names_time(n)), free, strict=False
        ):
            header[at] = name
        if header == [name for name in names if not is_unnamed(name)]:
            header = names
        if header != (self.header or names):
            self.header = None if header == names else header
            gone = [name for name in names if name not in header and not is_unnamed(name)]
            new = [name for name in header if name not in names and not is_unnamed(name)]
            notes.append(
                f"Line {number:,} is a new header, so the columns are matched by name."
                + (f" Gone, and missing from there on: {listed(gone)}." if gone else "")
                + (f" New, and not read: {listed(new)}." if new else "")
            )
        elif not self.is_live:
            notes.append("Skipped the repeats of the header.")
        return True


def _names_time(name: str) -> bool:
    return may_be_time(name) or is_half_day(name) or (":" in name and is_value(name))


def _ends_in_line(short: str, whole: str) -> bool:
    """Whether a row of aligned columns reaches the last, so that its blank lies further left."""
    return "  " in short.strip() and len(short.rstrip()) == len(whole.rstrip())


def _check_length(number: int, row: list[str], width: int) -> None:
    if len(row) > width:
        raise InputError(
            f"Line {number:,} has {len(row)} fields, and the table has {width} columns. "
            "Quote cells that hold the separator, or pass --separator or --header-row."
        )
    if "\n" in row[-1]:
        raise open_quote(f"On line {number:,}")


def is_cut_short(lines: list[str], separator: str) -> bool:
    """Whether the last line stops inside a number, as 21 does below 2186.0 and 2194.0.

    Many whole files lack their last line break, so the cell must also be shorter than those above
    it, begin as one of them does, and lie outside their range.
    """
    if len(lines) <= DECIDING_ROWS or lines[-1].endswith(("\n", "\r")):
        return False
    cells = (line.strip().rpartition(separator)[2].strip('" ') for line in lines[-COMPARED_LINES:])
    *above, last = cells
    numbers = {c: n for c in above if c[:1] and (n := any_number(c)) and n[0] == n[0]}
    if not any(cell[:1] == last[:1] for cell in numbers) or len(last) >= min(map(len, numbers)):
        return False
    values, units = zip(*numbers.values(), strict=True)
    read, spread = any_number(last), max(values) - min(values)
    return not (
        read and read[1] in units and min(values) - spread <= read[0] <= max(values) + spread
    )
