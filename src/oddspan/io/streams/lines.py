"""CSV or JSON Lines that arrive a few lines at a time."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from oddspan.core.errors import InputError
from oddspan.core.schema import Schema
from oddspan.core.series import Series, SeriesKeys
from oddspan.io.cells.numbers import DECIDING_ROWS
from oddspan.io.columns.table import Table, table_of
from oddspan.io.errors import AmbiguousDateError, RowError, TableError
from oddspan.io.files.delimited import column_types, key_types, parse
from oddspan.io.files.dialect import Dialect, find_dialect, split_lines
from oddspan.io.files.layout import HEAD_ROWS, is_value
from oddspan.io.files.ragged import COMPARED_LINES, CUT_SHORT, RowFitter, is_cut_short
from oddspan.io.files.records import flattened
from oddspan.io.options import ReadOptions
from oddspan.io.streams.chunks import ROW_NUMBERS, ChunkReader

_Row = tuple[int, Any]
"""A line's number, and its text or its JSON record."""

_MOST_MESSAGES = 20


class LineReader:
    """Cuts lines into tables for a `ChunkReader`. A malformed line costs only itself."""

    def __init__(
        self,
        options: ReadOptions | None = None,
        group: tuple[str, ...] = (),
        known: Schema | None = None,
    ) -> None:
        self._chunks = ChunkReader(options or ReadOptions(), group, known)
        self._fitter: RowFitter | None = None
        self._lines_read = 0
        self._waiting: list[str] = []
        """The lines so far, until there are enough to settle the schema."""
        self._line_ends: list[str] = []

    def state(self) -> dict[str, Any]:
        """All that the reader has learned, as JSON values."""
        return {
            "chunks": self._chunks.state(),
            "dialect": self._fitter and asdict(self._fitter.dialect),
            "header": self._fitter and self._fitter.header,
            "lines_read": self._lines_read,
            "waiting": list(self._waiting),
            "line_ends": list(self._line_ends),
        }

    @classmethod
    def restored(cls, state: Mapping[str, Any], options: ReadOptions | None = None) -> Self:
        """The reader that ``state`` described. Options that are given replace the saved ones."""
        reader = cls()
        reader._chunks = chunks = ChunkReader.restored(state["chunks"])
        chunks.options = replace(chunks.options, **(options or ReadOptions()).given)
        if state["dialect"]:
            reader._fitter = RowFitter(Dialect(**state["dialect"]), True, state["header"])
        reader._lines_read, reader._waiting = state["lines_read"], list(state["waiting"])
        reader._line_ends = list(state["line_ends"])
        return reader

    def read(self, block: bytes) -> tuple[Series | None, list[str]]:
        """The rows in some whole lines, if any, and messages. An empty block ends the input."""
        if b"\0" in block[:4] and not (self._lines_read or self._waiting):
            raise InputError("A stream cannot be UTF-16 or packed. Write it as UTF-8 text.")
        text = block.decode(self._chunks.options.codec, errors="replace").replace("\ufeff", "")
        # A crash or a truncation under the writer leaves zero bytes in a file.
        *lines, rest = text.replace("\0", "").replace("\r\n", "\n").replace("\r", "\n").split("\n")
        lines, notes = [f"{line}\n" for line in lines] + [rest] * bool(rest), list[str]()
        self._line_ends = (self._line_ends + [end[-40:] for end in lines[-COMPARED_LINES:]])[
            -COMPARED_LINES:
        ]
        if not self._chunks.is_settled:
            self._waiting += lines
            if (start := self._settle(notes, is_all=not block)) is None:
                return None, []
            lines, self._waiting, self._lines_read = self._waiting[start:], [], start
        rows = self._rows(lines, self._lines_read, notes)
        self._lines_read += len(lines)
        is_last_read = rows and rows[-1][0] == self._lines_read
        if (
            is_last_read
            and self._fitter
            and is_cut_short(self._line_ends, self._fitter.dialect.separator)
        ):
            rows, notes = rows[:-1], [*notes, CUT_SHORT]
        parts = self._parts(rows, notes)
        if len(notes := list(dict.fromkeys(notes))) > _MOST_MESSAGES:
            notes[_MOST_MESSAGES:] = [f"And {len(notes) - _MOST_MESSAGES:,} more such messages."]
        return (_joined(parts) if parts else None), notes

    def _settle(self, notes: list[str], is_all: bool) -> int | None:
        """Infer the schema, and return the first line of data. None while more lines are needed.

        A malformed first row must not decide, so a few rows are awaited, unless that ``is_all``.
        Where the channels are known, the first row may already be an event.
        """
        lines, chunks, start = self._waiting, self._chunks, 0
        first = next((line.strip() for line in lines if line.strip()), "")
        if re.match(r"\[\s*($|[][{])", first):
            raise InputError("A stream takes JSON Lines, with one object a line, and not a list.")
        self._fitter, has_values = None, bool(first)
        if first and not first.startswith("{") and not any(map(_record, lines[:3])):
            # A quote that is never closed would swallow the lines after it.
            head = [
                line[: 2**16] if line.count('"') % 2 == 0 else "\n" for line in lines[:HEAD_ROWS]
            ]
            dialect, start, data = find_dialect(head, chunks.options, notes)
            has_values = any(is_value(cell) for row in data for cell in row)
            self._fitter = RowFitter(dialect, is_live=True)
        rows = self._rows(lines[start:], start, []) if has_values else []
        if self._fitter:
            self._fitter.header = None
        if not rows and len(lines) >= HEAD_ROWS:
            raise InputError(f"The first {HEAD_ROWS} lines hold no row of CSV or JSON data.")
        may_wait = len(rows) < DECIDING_ROWS and not is_all
        if not rows or (may_wait and not (chunks.schema.channels or chunks.options.columns)):
            return None
        failures: list[InputError] = []
        # A malformed row may be anywhere, so fewer and fewer are tried.
        for sample in (rows, rows[:HEAD_ROWS], rows[:DECIDING_ROWS], rows[-3:], rows[:1]):
            if failures and isinstance(failures[0], AmbiguousDateError) and rows[-1] not in sample:
                continue
            table = self._table(sample)
            try:
                found = chunks.read_table(table)
            except TableError:
                raise
            except InputError as error:
                failures.append(error)
                if table.day_first is not None:
                    chunks.schema = replace(chunks.schema, day_first=table.day_first)
            else:
                notes += [note for note in found.notes if "missing" not in note or "lack" in note]
                # The same rows are read again, now with each malformed one set aside.
                self._chunks = ChunkReader.restored(chunks.state() | {"last_clock": None})
                return start
        if may_wait:
            return None
        raise failures[0]

    def _rows(self, lines: list[str], before: int, notes: list[str]) -> list[_Row]:
        numbered = enumerate(lines, before + 1)
        if self._fitter:
            return list(self._fitter.rows(numbered, notes))
        rows = []
        for number, line in numbered:
            if record := _record(line):
                rows.append((number, record))
            elif not line.isspace():
                notes.append(f"Line {number:,} was skipped: it is not one JSON object with keys.")
        return rows

    def _table(self, rows: list[_Row]) -> Table:
        chunks, content = self._chunks, [row for _, row in rows]
        if dialect := self._fitter.dialect if self._fitter else None:
            frame = self._parsed(content, dialect).to_pandas(date_as_object=False)
        else:
            frame = pd.DataFrame(content)
            needed = (*chunks.schema.time_columns, *chunks.group) if chunks.is_settled else ()
            frame = frame.assign(**{name: None for name in needed if name not in frame})
        return table_of(frame, chunks.options, chunks.group, dialect, is_file=True)

    def _parsed(self, lines: list[str], dialect: Dialect) -> pa.Table:
        """Later lines keep to the schema, so only its plain channels are left to Arrow."""
        chunks, text, decimal = self._chunks, "".join(lines).encode(), dialect.decimal or "."
        types = dict.fromkeys(dialect.names, pa.string())
        if not chunks.is_settled:
            types = column_types(dialect, split_lines(lines[:1], dialect.separator)[0])[0]
        types |= key_types(dialect, chunks.group)
        schema = chunks.schema
        plain = [name for name in schema.channels if not schema.units.get(name)]
        numbers = {n: pa.float64() for n in plain if schema.decimals.get(n, decimal) == decimal}
        with suppress(pa.ArrowInvalid):
            return parse(pa.BufferReader(text), dialect, types | numbers)
        return parse(pa.BufferReader(text), dialect, types)

    def _parts(self, rows: list[_Row], notes: list[str]) -> list[Series]:
        """The rows' series. If an error names no row, each half is tried on its own."""
        if not rows:
            return []
        try:
            part = self._chunks.read_table(self._table(rows))
        except TableError:
            raise
        except RowError as error:
            notes.append(f"Line {rows[error.rows[0]][0]:,} was skipped: it {error.fault}.")
            bad = set(error.rows.tolist())
            return self._parts([row for at, row in enumerate(rows) if at not in bad], notes)
        except (InputError, pa.ArrowInvalid, OverflowError) as error:
            if (half := len(rows) // 2) > 0:
                return self._parts(rows[:half], notes) + self._parts(rows[half:], notes)
            notes.append(f"Line {rows[0][0]:,} was skipped: {error}")
            return []
        notes += part.notes
        return [part]


def _record(line: str) -> dict[str, Any] | None:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    if not isinstance(record, dict):
        return None
    return flattened(record) if line.count("{") > 1 else record


def _joined(parts: list[Series]) -> Series:
    first, *others = parts
    times, keys = first.times.append([part.times for part in others]), first.keys
    if first.times.name == ROW_NUMBERS:
        times = pd.RangeIndex(len(times))
    if others and keys:
        names = [np.array(own.keys.names, object)[own.keys.codes] for own in parts if own.keys]
        codes, distinct = pd.factorize(np.concatenate(names))
        keys = SeriesKeys(codes, distinct.tolist())
    values = np.concatenate([part.values for part in parts])
    return replace(first, values=values, times=times, keys=keys, notes=())
