"""Which column holds the time, and the times in it."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from oddspan.core.errors import InputError
from oddspan.core.types import Floats
from oddspan.io.names import find_name, is_stamp, is_unnamed, may_be_time, plain
from oddspan.io.numbers import as_text
from oddspan.io.table import Table
from oddspan.io.times import to_seconds, to_times

SPREADSHEET_EPOCH = pd.Timestamp("1899-12-30")
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_DAY = 86_400


def time_columns(table: Table) -> tuple[str, ...]:
    """The columns that together give the time. With none, the index or the row number does."""
    frame, chosen = table.frame, table.options.time_column
    names = list(frame.columns)
    if chosen is not None and chosen not in names:
        if chosen.lower() == "none" or chosen == frame.index.name:
            return ()
        chosen = find_name(chosen, names)
    if chosen is None and (table.is_array or _is_dated(frame.index)):
        return ()
    others = [name for name, dtype in frame.dtypes.items() if dtype.kind not in "biuf"]
    dates = [name for name in others if table.holds_dates(name)]
    clocks = [name for name in others if table.holds_clock(name)]
    named = [name for name in names if may_be_time(name)]
    if chosen is None:
        calendar = {plain(name): name for name in named + names[:8] if plain(name) in _CALENDAR}
        parts = _leading(calendar)
        if not dates and len(parts) > 1 and _is_calendar(table, parts):
            return parts
        likely = [name for name in named if name in dates or _counts_time(table, name)]
        # Dates beat numbers, unless they repeat as a "date" beside a "timestamp" does.
        likely.sort(key=lambda name: not is_stamp(name) and name not in dates)
        options = likely + [name for name in dates if name not in likely]
        options.sort(key=lambda name: not (name in dates or is_stamp(name)))
        if len(options) > 1 and not (clocks and options[0] in dates):
            head = frame.iloc[:1000]
            most = max(head[name].nunique() for name in options)
            options = [name for name in options if 2 * head[name].nunique() > most] or options
        options += [name for name in clocks if name in named or name == names[0]]
        if not options and names and _is_unnamed_time(table, names[0]):
            options = names[:1]
        if not options:
            return ()
        chosen = options[0]
    days = [name for name in dates if _has_no_clock(table, name)]
    if chosen in clocks and days:
        return days[0], chosen
    beside = [n for n in clocks if n in named or names.index(n) == names.index(chosen) + 1]
    return (chosen, beside[0]) if chosen in days and beside else (chosen,)


def read_times(table: Table, columns: tuple[str, ...]) -> pd.Index:
    """The time of each row, missing where it cannot be read."""
    frame = table.frame
    if not columns:
        return _from_index(table)
    name = columns[0]
    if len(columns) > 1 and plain(name) == "year":
        parts = {"day": 1} | {plain(part): table.numbers(part) for part in columns}
        return pd.DatetimeIndex(pd.to_datetime(pd.DataFrame(parts), errors="coerce"))
    if len(columns) > 1:
        day, clock = (as_text(frame[part]) for part in columns)
        day = pc.replace_substring_regex(day, "[ T]00:00:00$", "")
        text = pc.binary_join_element_wise(day, clock, pa.scalar(" ", day.type))
        return to_times(text, table.options.day_first, table.notes).where(frame[columns[1]].notna())
    if frame[name].dtype.kind == "M":
        return pd.DatetimeIndex(frame[name]).rename(None)
    if table.holds_dates(name):
        return to_times(as_text(frame[name]), table.options.day_first, table.notes)
    if table.holds_clock(name):
        table.notes.append(f"Column {name!r} has no dates: times are seconds since midnight.")
        return _past_midnights(to_seconds(as_text(frame[name])))
    noted = len(table.notes)
    numbers = table.numbers(name)
    del table.notes[noted:]
    if numbers is None:
        raise InputError(
            f"Column {name!r} holds {(table.text.get(name) or ['no times'])[0]!r}, which is not a "
            "time that can be read. Write times as 2026-01-31 13:00:00, or name another column "
            "with --time-column (none for row numbers)."
        )
    return _from_numbers(numbers, table.notes)


def looks_like_epoch(values: Floats) -> bool:
    """Whether numbers are seconds, or a thousandth power of them, since 1970, in 1990 to 2060."""
    middle = np.nanmedian(values) if np.isfinite(values).any() else 0
    return any(6e8 < middle / 1000**power < 2.9e9 for power in range(4))


def _is_dated(index: pd.Index) -> bool:
    return isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex)


def _from_index(table: Table) -> pd.Index:
    index = table.frame.index
    if (table.options.time_column or "").lower() == "none" or index.nlevels > 1:
        return pd.RangeIndex(len(index))
    if isinstance(index, pd.RangeIndex) and index.step > 0:
        return index.rename(None)
    if isinstance(index, pd.PeriodIndex):
        index = index.to_timestamp()
    name = "index" if index.name is None else str(index.name)
    alone = Table(pd.DataFrame({name: index}), table.options, table.notes)
    if _is_dated(index) or alone.holds_dates(name) or table.options.time_column:
        return read_times(alone, (name,))
    # A filtered frame keeps usable row numbers. A shuffled or concatenated one does not.
    if (values := _floats(alone, name)) is not None and (
        may_be_time(name) or looks_like_epoch(values) or (np.diff(values) > 0).all()
    ):
        return read_times(alone, (name,))
    return pd.RangeIndex(len(index))


def _from_numbers(numbers: pd.Series, notes: list[str]) -> pd.Index:
    values = numbers.to_numpy(dtype=None if numbers.dtype.kind in "iu" else float)
    if values.dtype.kind == "f":
        values = np.where(np.isfinite(values), values, np.nan)
    times = pd.Index(values.astype(np.int64, copy=False) if values.dtype.kind in "iu" else values)
    low, high = times.min(), times.max()
    is_date = bool({"date", "datum", "fecha", "datetime"} & set(plain(numbers.name).split("_")))
    if is_date and low > 20_000 and high < 80_000:
        notes.append(f"Column {numbers.name!r} was read as a spreadsheet's date numbers.")
        return (SPREADSHEET_EPOCH + pd.to_timedelta(times, unit="D")).round("ms")
    for digits, spelling in ((8, "%Y%m%d"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")):
        if low >= 19 * 10 ** (digits - 2) and high < 21 * 10 ** (digits - 2):
            dates = pd.to_datetime(times, format=spelling, errors="coerce")
            if (dates.isna() == times.isna()).all():
                return dates
    return times


def _past_midnights(seconds: Floats) -> pd.Index:
    midnights = np.cumsum(np.diff(seconds, prepend=seconds[0]) < -_DAY / 2)
    return pd.Index(seconds + _DAY * midnights)


def _leading(calendar: dict[str, str]) -> tuple[str, ...]:
    absent = next((at for at, part in enumerate(_CALENDAR) if part not in calendar), None)
    return tuple(calendar[part] for part in _CALENDAR[:absent])


def _is_calendar(table: Table, parts: tuple[str, ...]) -> bool:
    return all(_floats(table, part) is not None for part in parts)


def _has_no_clock(table: Table, name: str) -> bool:
    if name in table.text:
        return not any(":" in cell.removesuffix("00:00:00") for cell in table.text[name])
    return bool(pd.DatetimeIndex(table.frame[name].iloc[:1000].dropna()).is_normalized)


def _floats(table: Table, name: str) -> Floats | None:
    """The finite values among a numeric column's first rows."""
    head = Table(table.frame[[name]].iloc[:10_000], table.options, decimal=table.decimal)
    numbers = head.numbers(name)
    if numbers is None or numbers.dtype.kind == "b":
        return None
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    return values[np.isfinite(values)]


def _counts_time(table: Table, name: str) -> bool:
    """Whether a column that is named like time behaves like it, and not like a latency."""
    if table.holds_clock(name):
        return False
    values = _floats(table, name)
    is_first = name == table.frame.columns[0] and table.frame.shape[1] > 1
    if values is None:
        # Unreadable times must stop the reading, not pass as a text column.
        return is_stamp(name) or (is_first and plain(name) == "time")
    if not len(values) or table.frame.shape[1] == 1:
        return False
    if (is_stamp(name) and (plain(name) != "ts" or is_first)) or looks_like_epoch(values):
        return True
    steps = np.diff(values)
    if len(np.unique(values)) < len(values) / 2 and plain(name) not in ("time", "t"):
        return False
    moves = steps[steps != 0]
    if len(values) == 1 or (len(moves) and max((moves > 0).mean(), (moves < 0).mean()) >= 0.9):
        return True
    return _is_regular(np.sort(values)) or (is_first and plain(name) == "time")


def _is_unnamed_time(table: Table, name: str) -> bool:
    """Whether the first column is a clock whatever its name: no counter rises so evenly."""
    values = _floats(table, name)
    if (
        values is None
        or table.frame.shape[1] == 1
        or len(values) < 3
        or _is_dated(table.frame.index)
    ):
        return False
    if is_unnamed(name):
        return bool((np.diff(values) > 0).all())
    return _is_regular(values) and (looks_like_epoch(values) or (table.is_file and name == "0"))


def _is_regular(values: Floats) -> bool:
    steps = np.diff(values)
    usual = np.median(steps)
    return bool(usual > 0 and (np.abs(steps - usual) <= 0.02 * usual).mean() >= 0.9)
