"""The time of each row, from the columns or the index that hold it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from oddspan.core.errors import InputError
from oddspan.core.ticks import epoch_unit
from oddspan.core.types import Floats
from oddspan.io.names import is_identifier, is_stamp, may_be_time, plain
from oddspan.io.numbers import as_text
from oddspan.io.table import Table
from oddspan.io.times import DAY, to_seconds, to_times

_DATE_WORDS = {"date", "datum", "fecha", "datetime"}


def read_times(table: Table, columns: tuple[str, ...]) -> pd.Index:
    """The time of each row, missing where it cannot be read."""
    if not columns:
        return _from_index(table)
    name, column = columns[0], table.frame[columns[0]]
    if list(map(plain, columns[:2])) == ["year", "month"]:
        parts = {"day": 1} | {plain(part): table.numbers(part) for part in columns}
        return pd.DatetimeIndex(pd.to_datetime(pd.DataFrame(parts), errors="coerce"))
    if len(columns) > 1 and not table.holds_clock(columns[1]):
        times = read_times(table, columns[:1])
        for part in columns[1:]:
            shift = pd.to_timedelta(_quietly(table, part), unit=plain(part), errors="coerce")
            times = times + shift.array.as_unit("us")
        return times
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
    numbers = column if table.kinds[name] in "iuf" else _quietly(table, name)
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
    return pd.Index(seconds + DAY * is_ordered * np.cumsum(steps.to_numpy() < -DAY / 2))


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
