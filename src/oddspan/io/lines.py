"""CSV or JSON Lines that arrive a few lines at a time."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from datetime import datetime, timedelta, timezone
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from oddspan.core.series import Series
from oddspan.core.types import Floats
from oddspan.io.channels import without_infinities
from oddspan.io.dialect import split_line
from oddspan.io.layout import is_value
from oddspan.io.line_format import LineFormat, json_record, settle
from oddspan.io.names import distinct_names
from oddspan.io.numbers import ambiguous_number, decimal_mark, parse_number
from oddspan.io.options import ReadOptions
from oddspan.io.table import Table
from oddspan.io.timeline import read_times
from oddspan.io.times import DAY, day_order, to_time
from oddspan.io.units import unit_factor

_BULK_LINES = 50


class LineReader:
    """Turns lines into rows. The first lines settle the columns' roles, as in `read_series`.

    ``state`` is that of an earlier reader, to carry on from where it stopped.
    """

    def __init__(
        self, options: ReadOptions | None = None, state: dict[str, Any] | None = None
    ) -> None:
        self._options = options or ReadOptions()
        self._lines_read: int = state["lines_read"] if state else 0
        self._waiting: list[str] = list(state["waiting"]) if state else []
        self._format = LineFormat(**state["format"]) if state and state["format"] else None
        self._notes: list[str] = []

    @property
    def state(self) -> dict[str, Any]:
        """All that the reader has learned, as JSON values."""
        settled = asdict(self._format) if self._format else None
        return {"lines_read": self._lines_read, "waiting": list(self._waiting), "format": settled}

    def feed(self, lines: Iterable[str], is_last: bool = False) -> tuple[Series | None, list[str]]:
        """The rows in some whole lines, if any, and a message for each malformed line."""
        batch = list(lines)
        if self._format is None:
            self._waiting += [line.removeprefix("\ufeff") for line in batch]
            if (settled := settle(self._waiting, self._options, is_last)) is None:
                return None, []
            self._format, start, self._notes = settled
            batch, self._waiting, self._lines_read = self._waiting[start:], [], start
        form = self._format
        problems: list[str] = []
        times, values = _in_bulk(form, batch) or _by_line(form, batch, self._lines_read, problems)
        self._lines_read += len(batch)
        if not len(values):
            return None, problems
        notes, self._notes = self._notes, []
        values = without_infinities(values, notes)
        return Series(values, tuple(form.channels), _index(form, times), tuple(notes)), problems


def _in_bulk(form: LineFormat, lines: list[str]) -> tuple[list[Any], Floats] | None:
    """The times and values of many lines at once, if all are plain rows."""
    if len(lines) < _BULK_LINES or form.separator in (None, " ") or form.time_kind == "clock":
        return None
    if any(form.units.values()):
        return None
    types = dict.fromkeys(form.channels, pa.float64()) | dict.fromkeys(form.timing, pa.string())
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader("\n".join(lines).encode()),
            pyarrow.csv.ReadOptions(column_names=form.names, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=form.separator, quote_char=False),
            pyarrow.csv.ConvertOptions(
                column_types=types,
                include_columns=list(types),
                decimal_point=form.decimal or ".",
                null_values=[""],
            ),
        )
        timing = zip(*(table[name].to_pylist() for name in form.timing), strict=True)
        times = [_time(form, cells) for cells in timing] or [None] * len(table)
    except (ValueError, OverflowError):
        return None
    return times, np.column_stack([table[name].to_numpy() for name in form.channels])


def _by_line(
    form: LineFormat, lines: list[str], before: int, problems: list[str]
) -> tuple[list[Any], Floats]:
    timing, channels = form.positions()
    times, values = [], []
    for number, line in enumerate(lines, before + 1):
        if form.channels[0] in line and (names := _header(form, line)):
            # A new file or a restarted program may order its columns anew.
            form.names = names
            timing, channels = form.positions()
            continue
        try:
            if (cells := _cells(form, line)) is None:
                continue
            time = _time(form, [cells[at] for at in timing]) if timing else None
            row, strays = _values(form, [cells[at] for at in channels])
        except (ValueError, OverflowError, RecursionError) as error:
            problems.append(f"Line {number:,} was skipped: {str(error).rstrip('.')}.")
            continue
        if strays:
            problems.append(f"Line {number:,}: {'; '.join(strays[:3])}.")
        times.append(time)
        values.append(row)
    return times, np.array(values)


def _header(form: LineFormat, line: str) -> list[str] | None:
    """The names in a line, if it names the time and every channel."""
    if form.separator is None:
        return None
    cells = split_line(line.lstrip("\ufeff# "), form.separator)
    names = distinct_names(cells)
    is_header = {*form.timing, *form.channels} <= set(names) and not all(map(is_value, cells))
    return names if is_header else None


def _cells(form: LineFormat, line: str) -> list[Any] | None:
    """A line's cells in the order of the names, or None if it is blank."""
    if form.separator is None:
        if not line or line.isspace():
            return None
        record = json_record(line)
        if record.keys().isdisjoint(form.channels):
            raise ValueError("it has none of the channels")
        return list(map(record.get, form.names))
    if '"' in line or form.separator == " ":
        cells = split_line(line, form.separator)
    else:
        cells = line.rstrip("\r\n").split(form.separator)
    width = len(form.names)
    if not line.strip(form.separator + " \t\r\n"):
        return None
    if len(cells) < width or any(map(str.strip, cells[width:])):
        raise ValueError(f"it has {len(cells)} fields, not {width}")
    return cells


def _time(form: LineFormat, cells: Sequence[Any]) -> Any:
    text = (str(cells[0]) if len(cells) == 1 else " ".join(map(str, cells))).strip()
    time: Any = None
    if form.time_kind == "number":
        time = int(text) if text.isdecimal() and int(text) < 2**63 else _number(form, text)[0]
        time = time if math.isfinite(time) else None
    elif form.time_kind == "date":
        time = _date(form, text)
    elif form.time_kind == "coded":
        table = Table(
            pd.DataFrame([cells], columns=form.timing),
            ReadOptions(decimal=form.decimal, day_first=form.day_first),
        )
        time = read_times(table, tuple(form.timing))[0] if is_value(str(cells[0])) else None
        time = time if isinstance(time, pd.Timestamp) else None
    elif (moment := to_time(f"1970-01-01 {text}", None)) and ":" in text:
        time = (moment.replace(tzinfo=None) - datetime(1970, 1, 1)).total_seconds()
        time += DAY * round(((form.last_clock or time) - time) / DAY)
        form.last_clock = time
    if time is None:
        raise ValueError(f"{text[:40]!r} is not a time" if any(cells) else "it has no time")
    return time


def _date(form: LineFormat, text: str) -> datetime | None:
    try:
        moment: datetime | None = datetime.fromisoformat(text)
    except ValueError:
        if form.day_first is None:
            form.day_first = day_order([text])
        moment = to_time(text, form.day_first)
    if moment and (moment.tzinfo is None) != (form.utc_offset is None):
        raise ValueError(f"{text!r} and the earlier times differ in having a UTC offset")
    if moment and form.utc_offset is not None:
        return moment.astimezone(timezone(timedelta(seconds=form.utc_offset)))
    return moment


def _index(form: LineFormat, times: list[Any]) -> pd.Index:
    if form.time_kind == "none":
        return pd.RangeIndex(len(times))
    is_dated = form.time_kind in ("date", "coded")
    return pd.DatetimeIndex(times) if is_dated else pd.Index(np.array(times))


def _number(form: LineFormat, text: str) -> tuple[float, str]:
    """A cell's value and unit. The unit is "?" if the cell is no number."""
    if form.decimal == "," and "." not in text:
        try:
            return float(text.replace(",", ".")), ""
        except ValueError:
            pass
    if form.decimal is None and "," in text and parse_number(text, ","):
        form.decimal = decimal_mark([text]) or ("," if form.separator == ";" else None)
        if form.decimal is None:
            raise ambiguous_number(text)
    return parse_number(text, form.decimal or ".") or (math.nan, "?")


def _values(form: LineFormat, cells: list[Any]) -> tuple[list[float], list[str]]:
    """A row's values, and a message for each cell that has none."""
    if form.decimal != "," and not any(form.units.values()):
        try:
            return list(map(float, cells)), []
        except (ValueError, TypeError, OverflowError):
            pass
    row, strays = [], []
    for name, cell in zip(form.channels, cells, strict=True):
        value, unit = (cell, "") if isinstance(cell, float) else _number(form, str(cell))
        factor = None if unit == "?" else _factor(form, name, unit)
        if factor is None:
            strays.append(f"{str(cell)[:30]!r} in {name!r} counts as missing")
        row.append(value * (factor or math.nan))
    return row, strays


def _factor(form: LineFormat, name: str, unit: str) -> float | None:
    """What converts a cell to its channel's first unit."""
    if (count := unit_factor(unit, "")) and not form.units.get(name):
        return count
    return unit_factor(unit, form.units.setdefault(name, unit)) or (None if unit else 1)
