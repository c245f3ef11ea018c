"""What the first lines of a stream settle: the separator, the time and the channels."""

import json
from dataclasses import dataclass, replace
from typing import Any, Literal

import pandas as pd

from oddspan.core.errors import InputError
from oddspan.io import limits
from oddspan.io.channels import channel_columns
from oddspan.io.dialect import find_decimal, find_separator, split_line
from oddspan.io.layout import HEAD_ROWS, find_layout, is_value
from oddspan.io.names import distinct_names, find_name
from oddspan.io.numbers import any_number
from oddspan.io.options import ReadOptions
from oddspan.io.records import flattened
from oddspan.io.table import Table
from oddspan.io.timecolumn import time_columns
from oddspan.io.timeline import read_times
from oddspan.io.times import day_order, to_time

_DECIDING_ROWS = 5
_decode = json.JSONDecoder().raw_decode


@dataclass
class LineFormat:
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

    def positions(self) -> tuple[list[int], list[int]]:
        """The fields that hold the time, and those that hold the channels."""
        position = {name: at for at, name in enumerate(self.names)}
        return [position[n] for n in self.timing], [position[n] for n in self.channels]


def settle(
    lines: list[str], options: ReadOptions, is_all: bool
) -> tuple[LineFormat, int, list[str]] | None:
    """The format, the first line of data and notes. None while more lines are needed.

    A malformed first row must not decide, so a few rows are awaited, unless that ``is_all``. Where
    the channels are named, the first row may already be an event, and counts if it can be read.
    """
    lines = lines[:HEAD_ROWS]
    first = next((line.strip() for line in lines if line.strip()), "")
    if first.startswith("{") or any(map(_record_or_none, lines[:3])):
        separator, decimal, start = None, options.decimal, 0
        frame = pd.DataFrame([record for line in lines if (record := _record_or_none(line))])
        frame.columns = pd.Index(map(str, frame.columns))
    elif first:
        separator = options.separator or find_separator(lines)
        rows = [split_line(line, separator) for line in lines]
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
    table = Table(frame, options, decimal=decimal, is_file=True)
    may_wait = len(frame) < _DECIDING_ROWS and not is_all
    if may_wait and not options.columns:
        return None
    try:
        form = _roles(table, separator)
    except InputError:
        if may_wait:
            return None
        raise
    return form, start, [note for note in table.notes if "as missing" not in note]


def _roles(table: Table, separator: str | None) -> LineFormat:
    options, names = table.options, list(table.frame.columns)
    timing = time_columns(table)
    if options.columns:
        channels = [find_name(name, names) for name in options.columns]
    else:
        channels = channel_columns(table, timing, keep_empty=True)
    kind: Literal["none", "number", "date", "clock", "coded"] = "none"
    offset, day_first = None, options.day_first
    if timing and table.holds_dates(timing[0]) and all(map(table.holds_clock, timing[1:])):
        kind = "date"
        cells = [" ".join(map(str, row)) for row in table.frame[list(timing)].to_numpy()]
        day_first = day_order(cells) if day_first is None else day_first
        last = next(filter(None, (to_time(cell, day_first) for cell in cells[::-1])), None)
        shift = last.utcoffset() if last else None
        offset = None if shift is None else shift.total_seconds()
    elif timing:
        last_row = replace(table, frame=table.frame[-1:])
        is_coded = isinstance(read_times(last_row, timing), pd.DatetimeIndex)
        kind = "clock" if table.holds_clock(timing[0]) else "coded" if is_coded else "number"
    if timing and day_first is None and kind == "coded":
        day_first = day_order(map(str, table.frame[timing[0]]))
    firsts = {name: any_number(str(table.frame[name].iloc[0])) for name in channels}
    units = {name: first[1] for name, first in firsts.items() if first and abs(first[0]) > 0}
    return LineFormat(
        separator, names, list(timing), channels, kind, offset, day_first, table.decimal, units
    )


def json_record(line: str) -> dict[str, Any]:
    """A line's JSON object. A ValueError says why it holds none."""
    try:
        record, end = _decode(line := line.strip())
    except json.JSONDecodeError:
        raise ValueError("it is not valid JSON") from None
    if end < len(line) or not isinstance(record, dict):
        raise ValueError("it is not one JSON object")
    return flattened(record) if line.count("{") > 1 else record


def _record_or_none(line: str) -> dict[str, Any] | None:
    try:
        return json_record(line)
    except (ValueError, RecursionError):
        return None
