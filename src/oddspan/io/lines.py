"""CSV or JSON Lines that arrive a few lines at a time."""

import csv
import json
import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from datetime import datetime, timedelta, timezone
from typing import Any, Literal

import numpy as np
import pandas as pd

from oddspan.core.errors import InputError
from oddspan.core.series import Series
from oddspan.io import limits
from oddspan.io.delimited import find_decimal, find_separator, split_lines
from oddspan.io.layout import HEAD_ROWS, find_layout, is_value
from oddspan.io.names import distinct_names, find_name
from oddspan.io.numbers import ambiguous_number, any_number, decimal_mark, parse_number
from oddspan.io.options import ReadOptions
from oddspan.io.records import flattened
from oddspan.io.series import channel_columns, without_infinities
from oddspan.io.table import Table
from oddspan.io.timecolumn import time_columns
from oddspan.io.timeline import read_times
from oddspan.io.times import DAY, day_order, to_time

_decode = json.JSONDecoder().raw_decode


@dataclass
class _Format:
    """What the first lines settled. Without a separator, the lines are JSON."""

    separator: str | None
    names: list[str]
    timing: list[str]
    channels: list[str]
    time_kind: Literal["none", "number", "date", "clock", "coded"]
    utc_offset: float | None
    day_first: bool | None
    decimal: str | None
    units: dict[str, str]
    last_clock: float | None = None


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
        self._format = _Format(**state["format"]) if state and state["format"] else None
        self._notes: list[str] = []

    @property
    def state(self) -> dict[str, Any]:
        """All that the reader has learned, as JSON values."""
        settled = asdict(self._format) if self._format else None
        return {"lines_read": self._lines_read, "waiting": list(self._waiting), "format": settled}

    def feed(self, lines: Iterable[str]) -> tuple[Series | None, list[str]]:
        """The rows in some whole lines, if any, and a message for each malformed line."""
        batch = list(lines)
        if self._format is None:
            self._waiting += [line.removeprefix("\ufeff") for line in batch]
            if (start := self._settle()) is None:
                return None, []
            batch, self._waiting, self._lines_read = self._waiting[start:], [], start
        form = self._format
        assert form is not None
        timing, channels = _positions(form, form.timing), _positions(form, form.channels)
        is_bare = form.decimal != ","
        times, values, problems = [], [], []
        for number, line in enumerate(batch, self._lines_read + 1):
            try:
                cells = _cells(form, line)
                if cells is None:
                    continue
                time = _time(form, list(map(cells.__getitem__, timing))) if timing else None
            except InputError:
                raise
            except (ValueError, csv.Error, RecursionError) as error:
                if not _is_header(form, line):
                    problems.append(f"Line {number:,} was skipped: {error}.")
                continue
            try:
                row = list(map(float, map(cells.__getitem__, channels))) if is_bare else None
            except (ValueError, TypeError, OverflowError):
                row = None
            if row is None:
                if _is_header(form, line):
                    continue
                row, strays = _values(form, [cells[at] for at in channels])
                problems += [f"Line {number:,}: {stray}." for stray in strays]
            times.append(time)
            values.append(row)
        self._lines_read += len(batch)
        if not values:
            return None, problems
        notes, self._notes = self._notes, []
        array = without_infinities(np.array(values), notes)
        return Series(array, tuple(form.channels), _index(form, times), tuple(notes)), problems

    def _settle(self) -> int | None:
        """Fix the format, and give the first line of data. None until there is one."""
        options, lines = self._options, self._waiting[:HEAD_ROWS]
        first = next((line.strip() for line in lines if line.strip()), "")
        if first.startswith("{"):
            separator, decimal, start = None, options.decimal, 0
            frame = pd.DataFrame([record for line in lines if (record := _record_or_none(line))])
            frame.columns = pd.Index(map(str, frame.columns))
        elif first:
            separator = options.separator or find_separator(lines)
            rows = [split_lines([line], separator)[0][0] for line in lines]
            layout = find_layout(rows, options.header_row)
            start, data = layout.start, [row for row in rows[layout.start :] if any(row)]
            names = layout.names or distinct_names(range(len(data[0]) if data else 0))
            data = [row[: len(names)] for row in data if len(row) >= len(names)]
            has_values = any(is_value(cell) for row in data for cell in row)
            frame = pd.DataFrame(data if has_values else [], columns=names, dtype=str)
            decimal = options.decimal or find_decimal(data, separator)
        if not first or frame.empty:
            if len(lines) == HEAD_ROWS:
                raise InputError(f"The first {HEAD_ROWS} lines hold no row of CSV or JSON data.")
            return None
        limits.check_shape(*frame.shape)
        self._format = self._roles(Table(frame, options, decimal=decimal, is_file=True), separator)
        return start

    def _roles(self, table: Table, separator: str | None) -> _Format:
        options, names = self._options, list(table.frame.columns)
        timing = time_columns(table)
        if options.columns:
            channels = [find_name(name, names) for name in options.columns]
        else:
            channels = channel_columns(table, timing, keep_empty=True)
        self._notes = [note for note in table.notes if "as missing" not in note]
        kind: Literal["none", "number", "date", "clock", "coded"] = "none"
        offset, day_first = None, options.day_first
        if timing and table.holds_dates(timing[0]) and all(map(table.holds_clock, timing[1:])):
            kind = "date"
            cells = [" ".join(map(str, row)) for row in table.frame[list(timing)].to_numpy()]
            day_first = day_order(cells) if day_first is None else day_first
            first = next(filter(None, (to_time(cell, day_first) for cell in cells)), None)
            shift = first.utcoffset() if first else None
            offset = None if shift is None else shift.total_seconds()
        elif timing:
            first_row = replace(table, frame=table.frame[:1])
            is_coded = isinstance(read_times(first_row, timing), pd.DatetimeIndex)
            kind = "clock" if table.holds_clock(timing[0]) else "coded" if is_coded else "number"
        if timing and day_first is None and kind == "coded":
            day_first = day_order(map(str, table.frame[timing[0]]))
        firsts = {name: any_number(str(table.frame[name].iloc[0])) for name in channels}
        units = {name: first[1] for name, first in firsts.items() if first and abs(first[0]) > 0}
        return _Format(
            separator, names, list(timing), channels, kind, offset, day_first, table.decimal, units
        )


def _positions(form: _Format, names: list[str]) -> list[int]:
    position = {name: at for at, name in enumerate(form.names)}
    return [position[name] for name in names]


def _cells(form: _Format, line: str) -> list[Any] | None:
    """A line's cells in the order of the names, or None if it is blank."""
    if form.separator is None:
        if not line or line.isspace():
            return None
        record = _record(line)
        if record.keys().isdisjoint(form.channels):
            raise ValueError("it has none of the channels")
        return list(map(record.get, form.names))
    if '"' in line or form.separator == " ":
        cells = split_lines([line], form.separator)[0][0]
    else:
        cells = line.rstrip("\r\n").split(form.separator)
    width = len(form.names)
    if not line.strip(form.separator + " \t\r\n"):
        return None
    if len(cells) < width or any(map(str.strip, cells[width:])):
        raise ValueError(f"it has {len(cells)} fields, not {width}")
    return cells


def _record(line: str) -> dict[str, Any]:
    try:
        record, end = _decode(line := line.strip())
    except json.JSONDecodeError:
        raise ValueError("it is not valid JSON") from None
    if end < len(line) or not isinstance(record, dict):
        raise ValueError("it is not one JSON object")
    return flattened(record) if line.count("{") > 1 else record


def _record_or_none(line: str) -> dict[str, Any] | None:
    try:
        return _record(line)
    except (ValueError, RecursionError):
        return None


def _is_header(form: _Format, line: str) -> bool:
    if form.separator is None:
        return False
    return form.channels[0] in (cell.strip('\ufeff" \r\n') for cell in line.split(form.separator))


def _time(form: _Format, cells: list[Any]) -> Any:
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


def _date(form: _Format, text: str) -> datetime | None:
    try:
        moment: datetime | None = datetime.fromisoformat(text)
    except ValueError:
        if form.day_first is None:
            form.day_first = day_order([text])
        moment = to_time(text, form.day_first)
    if moment and (moment.tzinfo is None) != (form.utc_offset is None):
        raise ValueError(f"{text!r} and the earlier times differ in having a UTC offset")
    return moment


def _index(form: _Format, times: list[Any]) -> pd.Index:
    if form.time_kind == "none":
        return pd.RangeIndex(len(times))
    if form.utc_offset is not None:
        zone = timezone(timedelta(seconds=form.utc_offset))
        return pd.DatetimeIndex([time.astimezone(zone) for time in times])
    is_dated = form.time_kind in ("date", "coded")
    return pd.DatetimeIndex(times) if is_dated else pd.Index(np.array(times))


def _number(form: _Format, text: str) -> tuple[float, str]:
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


def _values(form: _Format, cells: list[Any]) -> tuple[list[float], list[str]]:
    row, strays = [], []
    for name, cell in zip(form.channels, cells, strict=True):
        value, unit = (cell, "") if isinstance(cell, float) else _number(form, str(cell))
        if unit == "?" or (unit and form.units.setdefault(name, unit) != unit):
            value = math.nan
            strays.append(f"{str(cell)[:30]!r} in {name!r} counts as missing")
        row.append(value)
    return row, ["; ".join(strays[:3])] if strays else []
