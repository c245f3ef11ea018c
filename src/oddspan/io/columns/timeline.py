"""The time of each row, from the columns or the index that hold it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from oddspan.core.durations import DAY
from oddspan.core.errors import InputError
from oddspan.core.schema import TimeKind
from oddspan.core.ticks import epoch_unit
from oddspan.core.types import Floats
from oddspan.io.cells.names import calendar_part, is_identifier, may_be_time, plain
from oddspan.io.cells.numbers import DECIDING_ROWS, NumberFormat, as_text, to_numbers
from oddspan.io.cells.times import to_seconds
from oddspan.io.columns.table import Table
from oddspan.io.errors import AmbiguousDateError

_DATE_WORDS = {"date", "datum", "fecha", "datetime"}
_SERIALS_OF_OUR_YEARS = (40_179, 49_310)
"""From 2010 to 2035."""
_DIGITS = {6: "%Y%m", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def read_times(table: Table, columns: tuple[str, ...]) -> pd.Index:
    """The time of each row, missing where it cannot be read."""
    return times_and_kind(table, columns)[0]


def times_and_kind(table: Table, columns: tuple[str, ...]) -> tuple[pd.Index, TimeKind | None]:
    """The same, and how the times are written. A settled table keeps to its earlier kind."""
    if not columns:
        return _from_index(table), None
    name, column = columns[0], table.frame[columns[0]]
    kind = (
        table.known.time_kind
        if table.is_settled and columns[0] in table.known.time_columns
        else None
    )
    parts = {found[0]: n for n in columns if (found := calendar_part(n))} if columns[1:] else {}
    if {"year", "month"} <= parts.keys():
        fields = {"day": 1} | {part: _quietly(table, n) for part, n in parts.items()}
        if "hour" in parts and columns[-1] not in parts.values():
            is_pm = table.frame[columns[-1]].str.contains("p", case=False, na=False)
            fields["hour"] = pd.Series(fields["hour"]) % 12 + 12 * is_pm
        return pd.DatetimeIndex(pd.to_datetime(pd.DataFrame(fields), errors="coerce")), None
    if parts.get("hour") in columns[1:2] and not table.holds_clock(columns[1]):
        times, kind = times_and_kind(table, columns[:1])
        for part in (part for part, n in parts.items() if n != name):
            shift = pd.to_timedelta(_moderate(_quietly(table, parts[part])), unit=part)
            times = times + shift.array.as_unit("us")
        return times, kind
    if len(columns) == 1 and table.kinds[name] == "M":
        return pd.DatetimeIndex(column.array), "date"
    if isinstance(column.dtype, pd.PeriodDtype):
        return pd.DatetimeIndex(column.array.to_timestamp()), "date"
    if name in table.text or len(columns) > 1:
        kind = kind or (
            "date" if table.holds_dates(name) else "clock" if table.holds_clock(name) else None
        )
        if kind == "clock":
            return _from_clock(table, columns), kind
        if kind == "date":
            return table.times(_joined(table, columns)), kind
    numbers = column if table.kinds[name] in "iuf" else _quietly(table, name)
    if numbers is None and kind:
        numbers = to_numbers(column, NumberFormat(table.decimal), [], is_channel=True)
    if numbers is None:
        raise InputError(
            f"Column {name!r} holds {(table.text.get(name) or ['no times'])[0][:40]!r}, which "
            "cannot be read as a time. Write times as 2026-01-31 13:00:00, or name another "
            "column with --time-column (none for row numbers)."
        )
    return _from_numbers(numbers, table, kind)


def _moderate(numbers: Any) -> Any:
    """NaN for a count of hours that would overflow."""
    return numbers.astype(float).where(numbers.abs() < 1e6)


def _joined(table: Table, columns: tuple[str, ...]) -> pa.Array:
    """A date, a clock time and AM or PM as one text, which is empty unless all are there."""
    text = as_text(table.frame[columns[0]])
    if len(columns) > 1:
        text = pc.replace_substring_regex(text, "[ T]00:00:00$", "")
    for more in (as_text(table.frame[name]).cast(text.type) for name in columns[1:]):
        joined = pc.binary_join_element_wise(text, more, pa.scalar(" ", text.type))
        text = pc.if_else(pc.equal(more, ""), more, joined)
    return text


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


def is_dated(index: pd.Index) -> bool:
    """Whether an index holds times by its very type."""
    return isinstance(index, pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex)


def _from_index(table: Table) -> pd.Index:
    index = table.frame.index
    if (table.options.time_column or "").lower() == "none" or index.nlevels > 1:
        return pd.RangeIndex(len(index))
    if isinstance(index, pd.DatetimeIndex) or (isinstance(index, pd.RangeIndex) and index.step > 0):
        return index if index.name is None else index.rename(None)
    name = "index" if index.name is None else str(index.name)
    alone = Table(pd.DataFrame({name: index}), table.options, table.notes)
    if is_dated(index) or alone.holds_dates(name) or table.options.time_column:
        return read_times(alone, (name,))
    # A filtered frame keeps usable row numbers. A shuffled or concatenated one does not.
    if (values := finite_values(alone, name)) is not None and (
        may_be_time(name)
        or epoch_unit(values)
        or (index.is_monotonic_increasing and index.is_unique and not is_identifier(name))
    ):
        return read_times(alone, (name,))
    return pd.RangeIndex(len(index))


def _from_numbers(
    numbers: pd.Series, table: Table, kind: TimeKind | None
) -> tuple[pd.Index, TimeKind]:
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    if numbers.dtype.kind in "iu":
        times = pd.Index(numbers.array, dtype="Int64" if numbers.hasnans else np.int64)
    else:
        times = pd.Index(np.where(np.isfinite(values), values, np.nan))
    if kind == "number":
        return times, kind
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    is_date = not _DATE_WORDS.isdisjoint(plain(numbers.name).split("_"))
    is_serial = low > 20_000 and high < 80_000
    is_serial = is_serial and (is_date or _counts_days(values) or _may_count_days(numbers, table))
    if kind == "serial" or is_serial:
        table.notes.append(f"Column {numbers.name!r} was read as a spreadsheet's date numbers.")
        return from_spreadsheet_days(times.where((values > 0) & (values < 80_000))), "serial"
    for digits, spelling in _DIGITS.items():
        in_range = low >= 19 * 10 ** (digits - 2) and high < 21 * 10 ** (digits - 2)
        if in_range and (is_date or digits == 14):
            dates = from_digits(times, spelling)
            if (dates.isna() == times.isna()).all():
                return dates, "digits"
    return times, "number"


def _counts_days(values: Floats) -> bool:
    """Whether numbers are whole minutes or seconds as fractions of a day, not short decimals."""

    def are_whole(scaled: Floats, within: float) -> bool:
        return not (np.abs(scaled - scaled.round()) > within).any()

    if len(values) < DECIDING_ROWS or are_whole(values * 1e3, 1e-4):
        return False
    # A spreadsheet saves the decimals that it shows: with 4, a time is up to 4.3 s off.
    decimals = next((count for count in (4, 5) if are_whole(values * 10**count, 1e-3)), None)
    if decimals:
        is_minutes = are_whole((values - values[0]) * 1440, 1440 / 10**decimals)
        return is_minutes and bool(np.ptp(values) > 1e-3)
    return are_whole(values * DAY, 0.05)


def _may_count_days(numbers: pd.Series, table: Table) -> bool:
    """Whether round numbers under "time", which could count anything, are days of our years.

    Naming the column with --time-column keeps them as numbers.
    """
    is_open = table.is_file and not table.options.time_column and table.known.time_kind != "number"
    if not is_open or plain(numbers.name) != "time" or numbers.count() < DECIDING_ROWS:
        return False
    first, last = _SERIALS_OF_OUR_YEARS
    is_round_start = numbers.min() % 100 in (0, 1)
    return bool(first < numbers.min() < last and not is_round_start and not (numbers * 8 % 1).any())


def _from_clock(table: Table, columns: tuple[str, ...]) -> pd.Index:
    """Times of day, which run on past midnight: datetimes if the first day is known."""
    # sar's header, which has the banner's date, holds a time in place of a name.
    text = pa.concat_arrays([pa.array([" ".join(columns)]), _joined(table, columns).cast("string")])
    seconds = to_seconds(text)
    steps = pd.Series(seconds).ffill().diff()
    if (steps < 0).mean() < 0.2:
        seconds += DAY * np.cumsum(steps.to_numpy() < -DAY / 2)
    advice = ""
    try:
        if table.first_day and (day := table.times(pa.array([table.first_day]))).notna()[0]:
            return (day[0] + pd.to_timedelta(seconds[1:], unit="s")).as_unit("us")
    except AmbiguousDateError:
        advice = f" To date them from {table.first_day}, pass --day-first or --month-first."
    table.notes.append(
        f"Column {columns[0]!r} has no dates: times are seconds since midnight.{advice}"
    )
    return pd.Index(seconds[1:])


def _quietly(table: Table, name: str) -> pd.Series | None:
    """A column as numbers, with no note on stray cells."""
    if name not in table.text:
        return table.numbers(name)
    return replace(table, frame=table.frame[[name]], notes=[]).numbers(name)


def finite_values(table: Table, name: str) -> Floats | None:
    """A column's finite values, or None if it does not hold numbers."""
    numbers = _quietly(table, name)
    if numbers is None or numbers.dtype.kind == "b":
        return None
    values = numbers.to_numpy(dtype=float, na_value=np.nan)
    return values[np.isfinite(values)]
