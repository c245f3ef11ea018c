"""The rows of a stream, given in Python: a frame, an array, or one row in any form."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime
from typing import Any, Self

import numpy as np
import pandas as pd

from oddspan.core.durations import DAY
from oddspan.core.errors import InputError, listed
from oddspan.core.schema import Schema
from oddspan.core.series import Series, SeriesKeys
from oddspan.core.ticks import is_timed, ticks_of, ticks_per_second
from oddspan.io.cells.times import in_zone, refuse_half_days, refuse_leaping_years, shows_whole_days
from oddspan.io.columns.channels import channel_columns, without_infinities
from oddspan.io.columns.keys import key_columns, series_keys
from oddspan.io.columns.table import Table, opened
from oddspan.io.columns.timecolumn import sensor_tables, time_columns
from oddspan.io.columns.timeline import read_times
from oddspan.io.errors import AmbiguousDateError
from oddspan.io.files.layout import is_value
from oddspan.io.groups import long_time_columns
from oddspan.io.options import ReadOptions
from oddspan.io.series import read_series, series_of
from oddspan.io.streams.lookout import SeriesLookout

ROW_NUMBERS = "row"
"""The name of times that are only a frame's own numbering, which each new frame starts again."""

_NUMBERS = (float, int, np.floating, np.integer, np.bool_)
_FEW_COLUMNS = 16
_ONE_SERIES = np.zeros(1, np.int64)


class ChunkReader:
    """Infers the schema from the first rows, as for a file, and holds all later rows to it.

    ``known`` is the schema of a model. The rows come back with its channels, in its order.
    """

    def __init__(
        self, options: ReadOptions, group: tuple[str, ...] = (), known: Schema | None = None
    ) -> None:
        self.options, self.group, self.schema = options, group, known or Schema()
        self.is_settled = False
        self._names: set[str] = set()
        self._last_seconds: float | None = None
        self._has_whole_days = False
        self._lookout = SeriesLookout([], group)

    def state(self) -> dict[str, Any]:
        """All that the reader has learned, as JSON values."""
        return {
            "options": self.options.given,
            "group": list(self.group),
            "schema": self.schema.state(),
            "is_settled": self.is_settled,
            "names": sorted(self._names),
            "last_clock": self._last_seconds,
            "has_whole_days": self._has_whole_days,
            "lookout": self._lookout.columns,
        }

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> Self:
        """The reader that ``state`` described."""
        options, schema = ReadOptions(**state["options"]), Schema.restored(state["schema"])
        reader = cls(options, tuple(state["group"]), schema)
        reader.is_settled, reader._names = state["is_settled"], set(state["names"])
        reader._last_seconds = state["last_clock"]
        reader._has_whole_days = state["has_whole_days"]
        reader._lookout = SeriesLookout(list(state["lookout"]), reader.group)
        return reader

    def read(self, rows: Any) -> Series:
        """The next rows."""
        channels = self.schema.channels
        record, label = _single_row(rows, channels)
        if record is None:
            if (series := self._read_plain_frame(rows)) is not None:
                return series
            rows = _as_rows(rows, len(channels))
        elif (series := self._read_quickly(record, label)) is not None:
            return series
        elif not hasattr(rows, "columns"):
            rows = pd.DataFrame([record], index=None if label is None else [label])
        if isinstance(rows, Series) or (
            isinstance(rows, np.ndarray) and rows.size and not self.group
        ):
            series = read_series(rows, self.options, channels)
            if self.group and series.keys is None:
                raise InputError(f"The rows lack the column {listed(self.group)}.")
            if not channels:
                self.schema = series.schema or Schema(series.channels)
            return series.select(self.schema.channels)
        if hasattr(rows, "__len__") and not len(rows):
            return self._no_rows()
        with opened(rows, self.options, self.schema, self.group) as table:
            return self.read_table(table) if len(table.frame) else self._no_rows()

    def read_table(self, table: Table) -> Series:
        """The rows of a table. If they cannot be read, the reader stays as it was."""
        table.known, table.is_settled = self.schema, self.is_settled
        names, known = set(table.kinds), self.schema.channels
        timing, channels, lookout = self.schema.time_columns, list(known), self._lookout
        if names != self._names or names.isdisjoint(known) or not (self.is_settled and timing):
            timing, channels = self._roles(table)
        try:
            series, rows = series_of(table, timing, channels)
        except AmbiguousDateError:
            if (day_first := self._order_that_follows(table, timing)) is None:
                raise
            table.day_first = day_first
            series, rows = series_of(table, timing, channels)
        schema, times = series.schema or self.schema, series.times
        if self.is_settled:
            schema, times = self._continued(schema, times, table)
        is_dated = schema.time_kind == "date" and len(times) > 0
        if is_dated and timing and timing[0] in table.text and times.tz is None:
            self._check_spelling(table, times, table.text[timing[0]])
        if is_numbered := not (timing or table.frame.index.name or ticks_per_second(times)):
            times = times.rename(ROW_NUMBERS)
        keys = series_keys(table, rows) if self.group else None
        series = replace(series, times=times, keys=keys)
        if known and series.channels != known:
            selected = series.select(known)
            series = replace(selected, notes=series.notes) if self.is_settled else selected
        if names != self._names:
            lookout = SeriesLookout(key_columns(table, times, timing, channels), table.group)
        if not is_numbered:
            lookout.check({n: table.frame[n].iloc[rows].tolist() for n in lookout.columns}, series)

        self.schema, self.group = replace(schema, channels=series.channels), table.group
        self.is_settled, self._names, self._lookout = True, names, lookout
        self._has_whole_days = self._has_whole_days or (is_dated and shows_whole_days(times))
        if schema.time_kind in ("clock", "date") and len(times):
            self._last_seconds = _seconds(times[-1:])
        return series

    def _no_rows(self) -> Series:
        channels = self.schema.channels
        keys = SeriesKeys(_ONE_SERIES[:0], []) if self.group else None
        return Series(np.empty((0, len(channels))), channels, pd.RangeIndex(0), keys=keys)

    def _roles(self, table: Table) -> tuple[tuple[str, ...], list[str]]:
        """The time columns and the channels, of the first rows or of rows with other names."""
        known = self.schema.channels
        if not self.is_settled and sensor_tables(table):
            raise InputError(
                "A stream takes one column of times, and each sensor here has its own."
            )
        if self.group and not self.is_settled:
            timing = long_time_columns(table, series_keys(table).codes)
        else:
            timing = time_columns(table)
        absent = [name for name in known if name not in table.kinds]
        # Only by position can numbered channels match named ones. `Series.select` does that.
        is_numbered = all(map(str.isdecimal, known)) or any(map(str.isdecimal, table.kinds))
        is_unmatched = len(absent) == len(known) and (is_numbered or not timing)
        if is_unmatched or (absent and not self.is_settled):
            return timing, channel_columns(table, timing, keep_empty=True)
        if gone := [name for name in absent if name in self._names]:
            table.notes.append(f"The rows lack {listed(gone)}: counted as missing.")
        taken = {*self._names, *timing, *known, *table.group}
        if self.is_settled and (new := [name for name in table.kinds if name not in taken]):
            table.notes.append(f"New, and not read: {listed(new)}.")
        return timing, list(known)

    def _check_spelling(self, table: Table, times: pd.DatetimeIndex, cells: list[str]) -> None:
        """Refuse what a whole file shows at once, and a stream only from one row to the next."""
        if self._last_seconds is not None:
            times = times.insert(0, pd.Timestamp(round(self._last_seconds), unit="s"))
        if self.options.day_first is None and cells:
            refuse_leaping_years(times, cells[0])
        if not (self._has_whole_days or table.group):
            refuse_half_days(times)

    def _order_that_follows(self, table: Table, timing: tuple[str, ...]) -> bool | None:
        """What follows 05/05 23:59 is the next day, and that shows which number is the day."""
        fitting = []
        for day_first in (True, False) if self._last_seconds is not None else ():
            trial = replace(table, notes=[])
            trial.day_first = day_first
            seconds = ticks_of(read_times(trial, timing)) / 1e9
            steps = np.diff(seconds, prepend=self._last_seconds or 0)
            fitting += [day_first] if (np.abs(steps) < DAY).all() else []
        return fitting[0] if len(fitting) == 1 else None

    def _continued(self, found: Schema, times: pd.Index, table: Table) -> tuple[Schema, pd.Index]:
        """A chunk's schema and times, brought into line with those before it."""
        old = self.schema
        decimals, units = old.decimals | found.decimals, found.units | old.units
        schema = replace(found, decimals=decimals, units=units)
        if found.time_columns != old.time_columns or not len(times):
            return schema, times
        if found.time_kind == "clock" and self._last_seconds is not None:
            days = round((self._last_seconds - _seconds(times)) / DAY)
            times = times + (pd.Timedelta(days=days) if is_timed(times) else DAY * days)
        elif found.time_kind == "date" and found.time_columns[0] in table.text:
            if found.utc_offset is not None and old.utc_offset is not None:
                times = in_zone(times.tz_convert(None), old.utc_offset)
            elif table.is_file and found.utc_offset != old.utc_offset:
                raise InputError("This time and the earlier ones differ in having a UTC offset.")
        return replace(schema, utc_offset=old.utc_offset), times

    def _read_plain_frame(self, rows: Any) -> Series | None:
        """A few columns of datetimes and numbers, named as before, need no table either."""
        channels, timing = self.schema.channels, self.schema.time_columns
        if type(rows) is not pd.DataFrame or self.group or self.schema.time_kind != "date":
            return None
        names = rows.columns.tolist()
        if len(timing) != 1 or len(names) != len(channels) + 1 or len(names) > _FEW_COLUMNS:
            return None
        if not set(names) == self._names == {*timing, *channels} or not len(rows):
            return None
        times, cells = rows[timing[0]].array, [rows[name].to_numpy() for name in channels]
        if times.dtype.kind != "M" or any(column.dtype.kind not in "biuf" for column in cells):
            return None
        if (times := pd.DatetimeIndex(times, copy=False)).hasnans:
            return None
        values = without_infinities(np.stack(cells, axis=1, dtype=float), notes := list[str]())
        return Series(values, channels, times, tuple(notes), self.schema)

    def _read_quickly(self, record: Mapping[Any, Any], label: Any) -> Series | None:
        """One row of numbers under the same names as before needs no parsing, and no table."""
        channels, timing = self.schema.channels, self.schema.time_columns
        if record.keys() != self._names or len(timing) > 1 or self._names.isdisjoint(channels):
            return None
        cells = [record.get(name) for name in channels]
        names = [record[name] for name in self.group]
        if not all(cell is None or isinstance(cell, _NUMBERS) for cell in cells):
            return None
        if not all(
            type(name) is int or (isinstance(name, str) and name == name.strip() > "")
            for name in names
        ):
            return None
        time, kind = record[timing[0]] if timing else label, self.schema.time_kind
        if kind == "date" and isinstance(time, str):
            try:
                datetime.fromisoformat(time)  # pandas would guess at other spellings.
                time = pd.Timestamp(time)
            except ValueError:
                return None
        if isinstance(time, datetime) and time.tzinfo is None and time is not pd.NaT:
            # pandas takes an array several times faster than a list.
            times = pd.DatetimeIndex(np.array([pd.Timestamp(time).asm8]), copy=False)
        elif isinstance(time, date | np.datetime64) and not pd.isna(time):
            times = pd.DatetimeIndex([time])
        elif kind == "number" and isinstance(time, _NUMBERS) and np.isfinite(time):
            times = pd.Index(np.array([time]))
        elif time is None and not timing:
            times = pd.RangeIndex(1)
        else:
            return None
        name = "/".join(map(str, names)) if len(names) > 1 else names and names[0]
        keys = SeriesKeys(_ONE_SERIES, [name]) if names else None
        values = without_infinities(np.array([cells], dtype=float), notes := list[str]())
        series = Series(values, channels, times, tuple(notes), self.schema, keys)
        self._lookout.check({name: [record[name]] for name in self._lookout.columns}, series)
        return series


def _seconds(times: pd.Index) -> float:
    """The first of some datetimes or times of day."""
    return float(ticks_of(times[:1])[0] / (1e9 if is_timed(times) else 1))


def _single_row(rows: Any, channels: tuple[str, ...]) -> tuple[Mapping[Any, Any] | None, Any]:
    """The cells by name and the index label, if ``rows`` is one row with names."""
    if isinstance(rows, list) and len(rows) == 1 and isinstance(rows[0], Mapping):
        rows = rows[0]
    if isinstance(rows, Mapping):
        is_row = all(isinstance(cell, _NUMBERS) or not np.ndim(cell) for cell in rows.values())
        return (rows if is_row and rows else None), None
    if hasattr(rows, "_asdict"):
        return rows._asdict(), None
    if isinstance(rows, pd.Series) and len(rows) and isinstance(first := rows.index[0], str):
        if first in channels or not is_value(first):
            return dict(zip(rows.index.tolist(), rows.tolist(), strict=True)), rows.name
    elif isinstance(rows, pd.DataFrame) and len(rows) == 1:
        cells = rows.to_numpy(dtype=object)[0]
        return dict(zip(rows.columns.tolist(), cells, strict=True)), rows.index[0]
    elif hasattr(rows, "to_dicts") and len(rows) == 1:
        return rows.to_dicts()[0], None
    return None, None


def _as_rows(rows: Any, channels: int) -> Any:
    """A bare number is one row, and so is a flat list if the stream has several channels."""
    if isinstance(rows, _NUMBERS):
        return np.array([rows])
    if not isinstance(rows, np.ndarray | list | tuple) or not len(rows):
        return rows
    if isinstance(rows, np.ndarray) or all(isinstance(cell, _NUMBERS) for cell in rows):
        return np.atleast_2d(rows) if channels > 1 else np.asanyarray(rows)
    is_flat = not (isinstance(rows[0], Mapping) or np.ndim(rows[0]))
    return [rows] if channels > 1 and is_flat else rows
