"""Which column holds the time."""

import re
from dataclasses import replace
from itertools import groupby, pairwise, takewhile

import numpy as np
import pandas as pd

from oddspan.core.errors import InputError
from oddspan.core.ticks import epoch_unit, ticks_of
from oddspan.core.types import Floats
from oddspan.io.cells.names import (
    calendar_part,
    find_name,
    is_stamp,
    is_unnamed,
    may_be_time,
    plain,
)
from oddspan.io.cells.times import is_half_day
from oddspan.io.columns.table import Table
from oddspan.io.columns.timeline import finite_values, is_dated, read_times
from oddspan.io.errors import TableError

_CALENDAR = ("year", "month", "day", "hour", "minute", "second")


def time_columns(table: Table) -> tuple[str, ...]:
    """The columns that together give the time. With none, the index or the row number does."""
    known, names = table.known.time_columns, list(table.kinds)
    if known and table.is_settled and table.kinds.keys() >= set(known):
        return known
    found = _date_and_clock(table)
    for name in names[names.index(found[-1]) + 1 :][:1] if found else ():
        if (cells := table.text.get(name)) and 2 * sum(map(is_half_day, cells)) > len(cells):
            return (*found, name)
    return found


def sensor_tables(table: Table) -> list[Table]:
    """A table for each sensor, where several have a time column of their own. Else none."""
    names = list(table.kinds)
    if table.options.time_column or table.group or not len(names) >= 4 or len(table.frame) < 3:
        return []
    timed = [_may_hold_times(table, name) for name in names]
    runs = [(is_time, len(list(run))) for is_time, run in groupby(timed)]
    edges = np.cumsum([0, *(length for _, length in runs)]).tolist()
    # Each sensor's time comes before its values, unless the table ends with a time.
    is_leading = timed[0] or not timed[-1]
    cuts = [edges[at + (not is_leading)] for at, (is_time, _) in enumerate(runs) if is_time]
    cuts = [0, *(cuts[1:] if is_leading else cuts[:-1]), len(names)]
    parts, clocks = [], []
    for start, stop in pairwise(cuts) if len(cuts) > 2 else ():
        rows = table.frame.iloc[:, start:stop].dropna(how="all").reset_index(drop=True)
        chosen = next(name for name in names[start:stop] if timed[names.index(name)])
        part = replace(table, frame=rows, options=replace(table.options, time_column=chosen))
        if all(timed[start:stop]) or not len(rows):
            continue
        try:
            times = read_times(replace(part, notes=[]), time_columns(part)).dropna()
        except InputError:
            return []
        parts.append(part)
        clocks.append(ticks_of(times).astype(float))
    if len(parts) < 2 or not all(len(c) > 2 and _is_ordered(c) for c in clocks):
        return []
    # A time of arrival beside the time of reading stays within a step of it.
    step = np.median(np.abs(np.diff(clocks[0])))
    apart = (np.abs(own[: len(clocks[0])] - clocks[0][: len(own)]) > step for own in clocks[1:])
    is_longer = any(len(own) > len(clocks[0]) for own in clocks)
    return parts if is_longer or any(rows.mean() > 0.02 for rows in apart) else []


def _may_hold_times(table: Table, name: str) -> bool:
    if table.kinds[name] in "MOSU":
        return table.holds_dates(name) or table.holds_clock(name)
    words = plain(name).split("_")
    is_named = any(re.fullmatch(r"(t|ts|time|timestamp|zeit)\d*", word) for word in words)
    values = finite_values(table, name) if is_named else None
    return values is not None and len(values) > 2 and _is_regular(values)


def _date_and_clock(table: Table) -> tuple[str, ...]:
    index, chosen = table.frame.index, table.options.time_column
    channels = set(table.options.columns or table.known.channels)
    names = [name for name in table.kinds if name not in channels]
    if chosen is None:
        if is_dated(index):
            return ()
        calendar = _calendar_columns(table, names, _CALENDAR)
        if len(calendar) > 1 and not any(table.holds_dates(n) or is_stamp(n) for n in names):
            return calendar
        _refuse_numbered_clock(table, names)
        chosen = _likeliest(table, names)
    elif chosen not in table.kinds:
        is_index = chosen.lower() == "none" or chosen == index.name
        chosen = None if is_index else find_name(chosen, table.kinds)
    if chosen is None:
        return ()
    if table.holds_clock(chosen):
        days = [name for name in table.kinds if _holds_days(table, name)]
        return (*days[:1], chosen)
    beside = list(table.kinds)[list(table.kinds).index(chosen) :][:2]
    clocks = [n for n in table.text if (may_be_time(n) or n in beside) and table.holds_clock(n)]
    hours = _calendar_columns(table, names, _CALENDAR[3:])
    within_day = clocks[:1] or hours
    return (chosen, *within_day) if within_day and _holds_days(table, chosen) else (chosen,)


def _refuse_numbered_clock(table: Table, names: list[str]) -> None:
    """Raise for a time of day such as 605, which may be 06:05, or count minutes or seconds."""
    for day, clock in pairwise(names):
        if table.kinds[clock] in "iuf" and is_stamp(day) and _is_called_time(clock):
            falls = table.frame[clock].diff() < 0
            is_new_day = table.frame[day] != table.frame[day].shift()
            if falls.any() and is_new_day[falls].all() and is_new_day.mean() < 0.5:
                raise TableError(
                    f"Column {clock!r} starts again with each {day!r}, but its numbers may be in "
                    "any unit. Write times of day as 06:05, or pass --time-column none."
                )


def _likeliest(table: Table, names: list[str]) -> str | None:
    """Sure names and dates come first, then numbers with a name like time, then clock times."""
    named = [name for name in names if may_be_time(name)]
    dates = [name for name in names if table.holds_dates(name)]
    likely = [name for name in named if name in dates or counts_time(table, name)]
    likely += [name for name in dates if name not in named]
    likely.sort(key=lambda name: not (name in dates or is_stamp(name)))
    clocks = [name for name in named + names[:1] if table.holds_clock(name)]
    if len(likely) > 1 and not clocks:
        # A "date" beside a "timestamp" repeats, as does a day of manufacture.
        distinct = {name: table.frame[name].iloc[:1000].nunique() for name in likely}
        likely = [name for name in likely if 2 * distinct[name] >= max(distinct.values())]
    few = names if len(names) <= 10 else [names[0], names[-1]]
    found = likely + clocks or [name for name in few if _is_unnamed_time(table, name)]
    if not found:
        return None
    name = found[0]
    is_evident = is_stamp(name) or _is_called_time(name) or is_unnamed(name)
    if not is_evident and name not in dates + clocks:
        table.notes.append(f"Column {name!r} is taken as the time (see --time-column).")
    return name


def _calendar_columns(table: Table, names: list[str], parts: tuple[str, ...]) -> tuple[str, ...]:
    """The numeric columns named as the parts of a date, up to the first part that has none."""
    by_part = {
        found[0]: name
        for name in names
        if (found := calendar_part(name)) and finite_values(table, name) is not None
        if plain(name) in parts or holds_calendar(table, name, for_time=True)
    }
    return tuple(by_part[part] for part in takewhile(by_part.__contains__, parts))


def holds_calendar(table: Table, name: str, for_time: bool = False) -> bool:
    """Whether a column is a part of the date. An "hr" of 72 is a heart rate."""
    if not (found := calendar_part(name)) or (values := finite_values(table, name)) is None:
        return False
    if plain(name) == "min" and "max" in map(plain, table.kinds):
        return False
    lowest = 1000 if for_time and found[0] == "year" else 0
    return bool(
        len(values) and ((values % 1 == 0) & (values >= lowest) & (values <= found[1])).all()
    )


def _holds_days(table: Table, name: str) -> bool:
    """Whether a column holds dates without times of day."""
    if table.kinds[name] == "M":
        return bool(pd.DatetimeIndex(table.frame[name].iloc[:1000].dropna()).is_normalized)
    cells = table.text.get(name, [])
    return table.holds_dates(name) and not any(":" in c.removesuffix("00:00:00") for c in cells)


def counts_time(table: Table, name: str) -> bool:
    """Whether a column that is named like time behaves like it, and not like a latency."""
    if table.holds_clock(name) or len(table.kinds) == 1 or table.text.get(name) == []:
        return False
    is_first = name == next(iter(table.kinds))
    # Even if it is text: unreadable times must stop the reading, not pass as row numbers.
    if is_stamp(name) and (is_first or name.lower() != "ts"):
        return True
    is_expected = is_first and _is_called_time(name)
    values = finite_values(table, name)
    if values is None or not len(values):
        return is_expected and any(map(str.isdigit, "".join(table.text.get(name, []))))
    if epoch_unit(values):
        return True
    if len(values) < 5:
        return is_first or (
            (name.lower() == "time" or bool(table.known.channels)) and _is_ordered(values)
        )
    if (np.diff(values) > 0).all():
        return True
    distinct = np.unique(values)
    if 2 * len(distinct) > len(values):
        is_time = _is_ordered(values) or (len(distinct) > 0.7 * len(values) and _is_even(distinct))
    else:
        # Each time may repeat for several series, but an hour of the day comes round too.
        is_time = plain(name) not in _CALENDAR and _is_ordered(values) and _is_even(distinct)
    if not is_time and is_expected:
        raise InputError(
            f"Column {name!r} is named like a time, but goes up and down like a reading. "
            f"Pass --time-column {name}, or --time-column none to score it."
        )
    return is_time


def _is_called_time(name: str) -> bool:
    return name == "t" or plain(name).partition("_")[0] == "time"


def _is_unnamed_time(table: Table, name: str) -> bool:
    """Whether a column is a clock whatever its name: no counter rises so evenly."""
    if len(table.frame) < 3 or len(table.kinds) == 1 or table.kinds[name] not in "iufmO":
        return False
    if table.kinds[name] == "m":
        return _is_regular(table.frame[name].dt.total_seconds().to_numpy())
    is_nameless = name in ("0", "Unnamed: 0") and table.is_file
    if name in table.text:
        first = np.array([float(cell) for cell in table.text[name] if cell.isdecimal()])
    else:
        first = table.frame[name].iloc[:20].to_numpy(dtype=float, na_value=np.nan)
    if not (is_nameless or epoch_unit(first)):
        return False
    values = finite_values(table, name)
    if values is None or len(values) < 3:
        return False
    if epoch_unit(values):
        return _is_regular(np.sort(values)) or (is_nameless and _is_ordered(values))
    return is_nameless and _is_regular(values)


def _is_ordered(values: Floats) -> bool:
    steps = np.sign(np.diff(values))
    return bool(len(steps) == 0 or abs(steps.sum()) >= 0.8 * np.count_nonzero(steps) > 0)


def _is_even(distinct: Floats) -> bool:
    """Whether sorted values are spaced as jittered times are. Readings bunch up."""
    if len(distinct) < 3:
        return False
    small, large = np.quantile(np.diff(distinct), [0.2, 0.8])
    return bool(large <= 1.6 * small)


def _is_regular(values: Floats) -> bool:
    steps = np.diff(values)
    usual = np.median(steps)
    return bool(usual > 0 and (np.abs(steps - usual) <= 0.02 * usual).mean() >= 0.9)
