"""Event tables and single times, in the kind of time that the data has."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from oddspan.core.errors import InputError, listed
from oddspan.core.events import spans_of, spans_to_times
from oddspan.core.ticks import ticks_of, ticks_per_second
from oddspan.core.types import Ints
from oddspan.io.cells.names import may_be_time, may_count_rows, plain
from oddspan.io.cells.numbers import as_text
from oddspan.io.cells.times import is_clock, is_date, to_seconds, to_times
from oddspan.io.columns.labels import label_columns, to_labels
from oddspan.io.columns.table import Table, opened
from oddspan.io.columns.timecolumn import time_columns
from oddspan.io.columns.timeline import (
    from_digits,
    from_spreadsheet_days,
    read_times,
    whole_if_possible,
)
from oddspan.io.errors import AmbiguousDateError
from oddspan.io.options import ReadOptions

_EDGE = (
    r"((anomaly|event|window|incident)_?)?({})"
    r"(_?(time|timestamp|ts|date|datetime|at|index|idx|row|utc))*"
)
_START = re.compile(_EDGE.format("start|started|starts|begin|beginn|from|onset|first|von|debut"))
_END = re.compile(_EDGE.format("end|ended|ends|ende|stop|finish|to|until|last|bis|fin"))
_TYPE = re.compile(r"((anomaly|event)_?)?(type|kind|class|category)")
_FLAG = re.compile(r"flags?|flagged|detected|predicted|prediction")


def read_events(data: Any, like: pd.Index, options: ReadOptions | None = None) -> pd.DataFrame:
    """Events as ``start`` and ``end``, both included, and ``type`` if the input has types.

    ``data`` is a table of starts and ends, a list of single times, or a label or flag for each
    row. ``like`` is the times of the data that the events belong to.
    """
    with opened(data, options) as table:
        edges = _edge_columns(table)
        if edges is None and not table.frame.empty:
            return _from_labels(table, like)
        if edges is not None:
            table.frame = table.frame[table.frame[list(edges)].notna().any(axis=1)]
        if edges is None or table.frame.empty:
            return pd.DataFrame({"start": like[:0], "end": like[:0]})
        frame = table.frame
        start, end = (frame[name] for name in edges)
        if start.dtype != end.dtype and {start.dtype.kind, end.dtype.kind} - set("iuf"):
            start, end = start.astype(object), end.astype(object)
        times = _times_like(pd.concat([start, end], ignore_index=True), like, table)
        events = pd.DataFrame({"start": times[: len(frame)], "end": times[len(frame) :]})
        if (backward := events["end"] < events["start"]).any():
            raise InputError(f"Event {backward.argmax() + 1} ends before it starts.")
        if typed := _matching(_TYPE, frame.columns):
            events["type"] = _types(frame[typed[0]])
        elif labelled := label_columns(table):
            events["type"] = to_labels(frame[labelled[0]].astype(object).fillna("unnamed"))
            return events[events["type"] > 0].reset_index(drop=True)
        return events


def parse_time(value: Any, like: pd.Index, options: ReadOptions | None = None) -> Any:
    """One time, typed or given as a number or a datetime, in the kind of time of ``like``."""
    column = pd.Series([value])
    return _times_like(column, like, Table(column.to_frame(), options or ReadOptions()))[0]


def _matching(pattern: re.Pattern[str], names: Iterable[str]) -> list[str]:
    return [name for name in names if pattern.fullmatch(plain(name))]


def _types(column: pd.Series) -> Ints:
    """Types that are not already whole numbers from 1 are numbered in alphabetical order."""
    if column.dtype.kind in "iuf" and ((column >= 1) & (column % 1 == 0)).all():
        return column.to_numpy(dtype=np.int64)
    return (
        np.unique([plain(cell) for cell in as_text(column).to_pylist()], return_inverse=True)[1] + 1
    )


def _edge_columns(table: Table) -> tuple[str, str] | None:
    """The columns of starts and ends; one column twice for single times; None for labels."""
    names = list(table.frame.columns)
    starts, ends = _matching(_START, names), _matching(_END, names)
    if len(starts) == len(ends) == 2 and table.holds_clock(starts[1]):
        for day, clock in (starts, ends):
            table.frame[day] = read_times(table, (day, clock))
    if starts and ends:
        return starts[0], ends[0]
    if (starts or ends) and len(table.frame):
        raise InputError(f"Events need the columns start and end. Found: {listed(names)}.")
    if label_columns(table) or _matching(_FLAG, names) or not names:
        return None
    if len(names) == 1:
        is_times = may_be_time(names[0]) or may_count_rows(names[0]) or table.holds_dates(names[0])
        return (names[0], names[0]) if is_times else None
    if names[:2] == ["0", "1"] and table.holds_dates("0") == table.holds_dates("1"):
        return "0", "1"
    return None


def _from_labels(table: Table, like: pd.Index) -> pd.DataFrame:
    frame = table.frame
    timing = time_columns(table)
    rest = [name for name in frame.columns if name not in timing]
    marks = label_columns(table) or _matching(_FLAG, rest)
    if not marks and (len(rest) != 1 or frame[rest[0]].nunique() > 10):
        raise InputError(
            "Events need the columns start and end, or a column label with one value a row. "
            f"Found: {listed(frame.columns)}."
        )
    labels = to_labels(frame[(marks or rest)[0]])
    if timing or isinstance(frame.index, pd.DatetimeIndex):
        own = read_times(table, timing)
        kept = own.notna() | (labels > 0)
        labels, times = labels[kept], _times_like(pd.Series(own[kept]), like, table)
    elif len(labels) == len(like):
        times = like
    else:
        raise InputError(f"There are {len(labels):,} labels for {len(like):,} rows of data.")
    # Rows that the labels leave out are normal, so two listed times do not span those between.
    if isinstance(like, pd.DatetimeIndex) and not (like.nanosecond.any() or times.nanosecond.any()):
        like, times = like.as_unit("us"), times.as_unit("us")  # These reach any year.
    ordered = like.append(times).unique().sort_values()
    by_row = np.zeros(len(ordered), dtype=np.int64)
    np.maximum.at(by_row, ordered.get_indexer(times), labels)
    parts = [
        spans_to_times(ordered, spans_of(by_row == kind)).assign(type=kind)
        for kind in np.union1d(labels[labels > 0], [1])
    ]
    return pd.concat(parts).sort_values("start", ignore_index=True)


def _times_like(column: pd.Series, like: pd.Index, table: Table) -> pd.Index:
    times = _as_written(column, like, table)
    unknown = times.isna() | (times.dtype.kind == "f" and times.isin([np.inf, -np.inf]))
    if unknown.any():
        cell = as_text(column.iloc[[unknown.argmax()]])[0].as_py()
        raise InputError(f"{cell!r} cannot be read as a time." if cell else "A time is missing.")
    if times.dtype.kind != "M":
        times = whole_if_possible(times)
    if isinstance(like, pd.DatetimeIndex):
        dates = times if isinstance(times, pd.DatetimeIndex) else _dates_from(times, like)
        if dates.tz is None:
            standard = np.zeros(len(dates), dtype=bool)
            return dates.tz_localize(like.tz, ambiguous=standard, nonexistent="shift_forward")
        if like.tz is None and (dates.tz_localize(None) != dates.tz_convert(None)).any():
            raise InputError(
                f"The time {dates[0].isoformat()} has a UTC offset, and the data's times have "
                "none. Give both an offset, or neither."
            )
        return dates.tz_convert(like.tz)
    if not isinstance(times, pd.DatetimeIndex):
        return times
    if not (unit := ticks_per_second(like)):
        raise InputError(
            f"The time {times[0].isoformat()} is a date, but the data's times are numbers"
            + (f", from {like.min()} to {like.max()}." if len(like) else ".")
        )
    tick, nanoseconds = 10**9 // unit, ticks_of(times)
    return pd.Index(nanoseconds / tick if (nanoseconds % tick).any() else nanoseconds // tick)


def _as_written(column: pd.Series, like: pd.Index, table: Table) -> pd.Index:
    if column.dtype.kind in "Miuf":
        return (pd.DatetimeIndex if column.dtype.kind == "M" else pd.Index)(column.array)
    text = as_text(column)
    cells = text.to_pylist()
    if any(map(is_date, cells[:20])):
        try:
            return to_times(text, table.options.day_first, [])[0]
        except AmbiguousDateError:
            # Where only one order puts the times inside the data, that is the one meant.
            readings = [to_times(text, order, [])[0] for order in (True, False)]
            inside = [times for times in readings if _share_inside(times, like) > 0]
            if len(inside) != 1:
                raise
            return inside[0]
    if all(map(is_clock, cells)) and not isinstance(like, pd.DatetimeIndex):
        return pd.Index(to_seconds(text))
    numbers = Table(column.to_frame("time"), table.options, decimal=table.decimal).numbers("time")
    return pd.Index(np.full(len(column), np.nan) if numbers is None else numbers.array)


def _dates_from(numbers: pd.Index, like: pd.DatetimeIndex) -> pd.DatetimeIndex:
    """Numbers as the epoch times or spreadsheet dates that fall within the data."""
    readings = [
        pd.to_datetime(numbers.where(abs(numbers) < 2**63), unit=unit, utc=True, errors="coerce")
        for unit in ("s", "ms", "us", "ns")
    ]
    readings.append(from_digits(numbers, "%Y%m%d"))
    if numbers.min() > 0 and numbers.max() < 80_000:
        readings.append(from_spreadsheet_days(numbers))
    best = max(readings, key=lambda times: _share_inside(times, like))
    if best.hasnans or not _share_inside(best, like):
        raise InputError(
            f"The time {numbers[0]} is a number, but the data's times are dates, "
            f"from {like.min().isoformat()} to {like.max().isoformat()}."
        )
    return best


def _share_inside(times: pd.DatetimeIndex, like: pd.Index) -> float:
    if not isinstance(like, pd.DatetimeIndex) or like.empty:
        return 0.0
    day = pd.Timedelta(days=1)
    low, high = like.min().tz_localize(None) - day, like.max().tz_localize(None) + day
    naive = times.tz_localize(None)
    return float(((naive >= low) & (naive <= high)).mean())
