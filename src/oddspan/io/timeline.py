"""Which column holds the time, and the times in it."""

from itertools import takewhile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from oddspan.core.errors import InputError
from oddspan.core.types import Floats
from oddspan.io.names import find_name, is_identifier, is_stamp, is_unnamed, may_be_time, plain
from oddspan.io.numbers import as_text
from oddspan.io.table import Table
from oddspan.io.times import DAY, to_seconds, to_times

_FIRST_ROWS = 100_000
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_DATE_WORDS = {"date", "datum", "fecha", "datetime"}


def time_columns(table: Table) -> tuple[str, ...]:
    """The columns that together give the time. With none, the index or the row number does."""
    index, chosen = table.frame.index, table.options.time_column
    names = [name for name in table.kinds if name not in (table.options.columns or ())]
    if chosen is None:
        if _is_dated(index):
            return ()
        calendar = _calendar_columns(table, names, _CALENDAR)
        if len(calendar) > 1 and not any(table.holds_dates(n) or is_stamp(n) for n in names):
            return calendar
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
    return (
        (chosen, *(clocks[:1] or hours))
        if (clocks or hours) and _holds_days(table, chosen)
        else (chosen,)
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
    found = likely + clocks or [name for name in names[:1] if _is_unnamed_time(table, name)]
    if not found:
        return None
    name = found[0]
    if name not in dates + clocks and not (
        is_stamp(name) or _is_called_time(name) or is_unnamed(name)
    ):
        table.notes.append(f"Column {name!r} is taken as the time (see --time-column).")
    return name


def read_times(table: Table, columns: tuple[str, ...]) -> pd.Index:
    """The time of each row, missing where it cannot be read."""
    if not columns:
        return _from_index(table)
    name, column = columns[0], table.frame[columns[0]]
    if len(columns) > 1 and plain(name) == "year":
        parts = {"day": 1} | {plain(part): table.numbers(part) for part in columns}
        return pd.DatetimeIndex(pd.to_datetime(pd.DataFrame(parts), errors="coerce"))
    if len(columns) > 1 and not table.holds_clock(columns[1]):
        shifts = (
            pd.to_timedelta(table.numbers(part).array, unit=plain(part)) for part in columns[1:]
        )
        return sum(shifts, read_times(table, columns[:1]))
    if len(columns) > 1:
        day = pc.replace_substring_regex(as_text(column), "[ T]00:00:00$", "")
        clock = as_text(table.frame[columns[1]])
        text = pc.binary_join_element_wise(day, clock, pa.scalar(" ", day.type))
        times = to_times(text, table.options.day_first, table.notes)
        return times.where(pc.not_equal(clock, "").to_numpy(zero_copy_only=False))
    if table.kinds[name] == "M":
        return pd.DatetimeIndex(column.array)
    if isinstance(column.dtype, pd.PeriodDtype):
        return pd.DatetimeIndex(column.array.to_timestamp())
    if table.holds_dates(name):
        return to_times(as_text(column), table.options.day_first, table.notes)
    if table.holds_clock(name):
        table.notes.append(f"Column {name!r} has no dates: times are seconds since midnight.")
        return _past_midnights(to_seconds(as_text(column)))
    numbers = column if table.kinds[name] in "iuf" else _quietly(table, name, len(column))
    if numbers is None:
        raise InputError(
            f"Column {name!r} holds {(table.text.get(name) or ['no times'])[0][:40]!r}, which "
            "cannot be read as a time. Write times as 2026-01-31 13:00:00, or name another "
            "column with --time-column (none for row numbers)."
        )
    return _from_numbers(numbers, table)


def from_spreadsheet_days(days: pd.Index) -> pd.DatetimeIndex:
    """The datetimes of a spreadsheet's date numbers, less their rounding error."""
    times = pd.Timestamp("1899-12-30") + pd.to_timedelta(days, unit="D")
    rounded = times.round("s")
    return rounded if rounded.nunique() == times.nunique() else times.round("ms")


def from_digits(numbers: pd.Index, spelling: str) -> pd.DatetimeIndex:
    """The datetimes that numbers such as 20260131 spell, NaT where they spell none."""
    digits = numbers.astype(str).str.removesuffix(".0")
    return pd.to_datetime(digits, format=spelling, errors="coerce")


def whole_if_possible(numbers: pd.Index) -> pd.Index:
    """Integers where all the numbers are whole, however they were written, else floats."""
    if numbers.dtype.kind == "f":
        values = numbers.to_numpy(dtype=float)
        if not ((values == values.round()) & (np.abs(values) < 2**63)).all():
            return pd.Index(values)
    return numbers.astype(np.int64)


def looks_like_epoch(values: Floats) -> bool:
    """Whether numbers count seconds, or their thousandth parts, from 1970 to about our time."""
    middle = np.sort(values)[len(values) // 2] if len(values) else 0
    return any(6e8 < middle / 1000**power < 2.9e9 for power in range(4))


def _is_dated(index: pd.Index) -> bool:
    return isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex)


def _from_index(table: Table) -> pd.Index:
    index = table.frame.index
    if (table.options.time_column or "").lower() == "none" or index.nlevels > 1:
        return pd.RangeIndex(len(index))
    if isinstance(index, pd.DatetimeIndex) or (isinstance(index, pd.RangeIndex) and index.step > 0):
        return index if index.name is None else index.rename(None)
    name = "index" if index.name is None else str(index.name)
    alone = Table(pd.DataFrame({name: index}), table.options, table.notes)
    if _is_dated(index) or alone.holds_dates(name) or table.options.time_column:
        return read_times(alone, (name,))
    # A filtered frame keeps usable row numbers. A shuffled or concatenated one does not.
    if (values := _first_values(alone, name)) is not None and (
        may_be_time(name)
        or looks_like_epoch(values)
        or (index.is_monotonic_increasing and index.is_unique and not is_identifier(name))
    ):
        return read_times(alone, (name,))
    return pd.RangeIndex(len(index))


def _from_numbers(numbers: pd.Series, table: Table) -> pd.Index:
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    if numbers.dtype.kind in "iu":
        times = pd.Index(numbers.array, dtype="Int64" if numbers.hasnans else np.int64)
    else:
        times = pd.Index(np.where(np.isfinite(values), values, np.nan))
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    is_date = not _DATE_WORDS.isdisjoint(plain(numbers.name).split("_"))
    is_saved_stamp = table.is_file and len(values) >= 5 and is_stamp(numbers.name)
    if low > 20_000 and high < 80_000 and (is_date or (is_saved_stamp and _counts_days(values))):
        table.notes.append(f"Column {numbers.name!r} was read as a spreadsheet's date numbers.")
        return from_spreadsheet_days(times)
    for digits, spelling in ((6, "%Y%m"), (8, "%Y%m%d"), (12, "%Y%m%d%H%M"), (14, "%Y%m%d%H%M%S")):
        in_range = low >= 19 * 10 ** (digits - 2) and high < 21 * 10 ** (digits - 2)
        if in_range and (is_date or digits == 14):
            dates = from_digits(times, spelling)
            if (dates.isna() == times.isna()).all():
                return dates
    return times


def _counts_days(values: Floats) -> bool:
    """Whether numbers are whole seconds as fractions of a day, and not just short decimals."""

    def are_whole(scaled: Floats, within: float) -> bool:
        return not (np.abs(scaled - scaled.round()) > within).any()

    return are_whole(values * DAY, 0.05) and not are_whole(values * 1e4, 1e-3)


def _past_midnights(seconds: Floats) -> pd.Index:
    steps = pd.Series(seconds).ffill().diff()
    is_ordered = (steps < 0).mean() < 0.2
    return pd.Index(seconds + DAY * is_ordered * np.cumsum(steps < -DAY / 2).to_numpy())


def _calendar_columns(table: Table, names: list[str], parts: tuple[str, ...]) -> tuple[str, ...]:
    """The numeric columns named as the parts of a date, up to the first part that has none."""
    named = [name for name in names if plain(name) in parts]
    by_part = {plain(name): name for name in named if _first_values(table, name) is not None}
    return tuple(by_part[part] for part in takewhile(by_part.__contains__, parts))


def _holds_days(table: Table, name: str) -> bool:
    """Whether a column holds dates without times of day."""
    if table.kinds[name] == "M":
        return bool(pd.DatetimeIndex(table.frame[name].iloc[:1000].dropna()).is_normalized)
    cells = table.text.get(name, [])
    return table.holds_dates(name) and not any(":" in c.removesuffix("00:00:00") for c in cells)


def _quietly(table: Table, name: str, rows: int) -> pd.Series | None:
    """A column's first rows as numbers, with no note on stray cells."""
    return Table(table.frame[[name]].iloc[:rows], table.options, decimal=table.decimal).numbers(
        name
    )


def _first_values(table: Table, name: str) -> Floats | None:
    """The finite values among a numeric column's first rows."""
    is_typed = table.kinds[name] in "iuf"
    numbers = table.frame[name] if is_typed else _quietly(table, name, _FIRST_ROWS)
    if numbers is None or numbers.dtype.kind == "b":
        return None
    values = numbers.array[:_FIRST_ROWS].to_numpy(dtype=float, na_value=np.nan)
    return values[np.isfinite(values)]


def counts_time(table: Table, name: str) -> bool:
    """Whether a column that is named like time behaves like it, and not like a latency."""
    if table.holds_clock(name) or len(table.kinds) == 1 or table.text.get(name) == []:
        return False
    is_first = name == next(iter(table.kinds))
    # Even if it is text: unreadable times must stop the reading, not pass as row numbers.
    if is_stamp(name) and (is_first or name.lower() != "ts"):
        return True
    is_expected = is_first and _is_called_time(name)
    values = _first_values(table, name)
    if values is None or not len(values):
        return is_expected and any(map(str.isdigit, "".join(table.text.get(name, []))))
    if looks_like_epoch(values):
        return True
    if len(values) < 5:
        return is_first or (name.lower() == "time" and _is_ordered(values))
    distinct = np.unique(values)
    if 2 * len(distinct) > len(values):
        is_time = _is_ordered(values) or (len(distinct) > 0.7 * len(values) and _is_even(distinct))
    else:
        # Each time may repeat for several series, but an hour of the day comes round too.
        is_time = plain(name) not in _CALENDAR and _is_ordered(values) and _is_even(distinct)
    if not is_time and is_expected and plain(name) == "time":
        raise InputError(
            f"Column {name!r} is named like a time, but goes up and down like a reading. "
            f"Pass --time-column {name}, or --time-column none to score it."
        )
    return is_time


def _is_called_time(name: str) -> bool:
    return name == "t" or plain(name).partition("_")[0] == "time"


def _is_unnamed_time(table: Table, name: str) -> bool:
    """Whether the first column is a clock whatever its name: no counter rises so evenly."""
    if len(table.frame) < 3 or len(table.kinds) == 1 or name != next(iter(table.kinds)):
        return False
    values = _first_values(table, name) if name != "0" or table.is_file else None
    if values is None or len(values) < 3:
        return False
    if is_unnamed(name):
        return looks_like_epoch(values) or bool((np.diff(values) > 0).all())
    if looks_like_epoch(values):
        return _is_regular(np.sort(values)) or (name == "0" and _is_ordered(values))
    return name == "0" and _is_regular(values)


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
