"""The rows of a stream, given in Python: a frame, an array, or one row in any form."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd

from oddspan.core.series import Series
from oddspan.core.ticks import is_timed, ticks_per_second
from oddspan.io.channels import without_infinities
from oddspan.io.layout import is_value
from oddspan.io.options import ReadOptions
from oddspan.io.series import read_series, refuse_long_table, series_of
from oddspan.io.table import opened
from oddspan.io.timecolumn import time_columns

ROW_NUMBERS = "row"
"""The name of times that are only a frame's own numbering, which each new frame starts again."""

_NUMBERS = (float, int, np.floating, np.integer, np.bool_)


class ChunkReader:
    """Reads as `read_series` does, but keeps to the time column that it found first.

    A single row under the same names as the rows before it needs no table, which is far quicker.
    """

    def __init__(self, options: ReadOptions) -> None:
        self.options = options
        self._names: set[str] = set()
        self._timing: tuple[str, ...] = ()
        self._is_dated = False

    def read(self, rows: Any, channels: tuple[str, ...]) -> Series:
        """The next rows. ``channels`` are those of the stream, if it has any yet."""
        record, label = _single_row(rows, channels)
        if record is None:
            rows = _as_rows(rows, len(channels))
        elif (series := self._read_quickly(record, label, channels)) is not None:
            return series
        elif not hasattr(rows, "columns"):
            rows = pd.DataFrame([record], index=None if label is None else [label])
        if isinstance(rows, Series) or (isinstance(rows, np.ndarray) and rows.size):
            return read_series(rows, self.options, channels)
        with opened(rows, self.options, channels) as table:
            if not len(table.frame):
                return Series(np.empty((0, len(channels))), channels, pd.RangeIndex(0))
            if self._names != set(table.kinds) or not self._timing:
                self._names, self._timing = set(table.kinds), time_columns(table)
            series, kept = series_of(table, self._timing)
            refuse_long_table(table, kept, series.times, self._timing)
            is_unnamed = not self._timing and table.frame.index.name is None
        self._is_dated = is_timed(series.times)
        if is_unnamed and not ticks_per_second(series.times):
            return replace(series, times=series.times.rename(ROW_NUMBERS))
        return series

    def _read_quickly(
        self, record: Mapping[Any, Any], label: Any, channels: tuple[str, ...]
    ) -> Series | None:
        if record.keys() != self._names or len(self._timing) > 1 or not channels:
            return None
        cells = [record.get(name, "") for name in channels]
        time = record[self._timing[0]] if self._timing else label
        if not all(cell is None or isinstance(cell, _NUMBERS) for cell in cells):
            return None
        if self._is_dated and isinstance(time, str):
            try:
                datetime.fromisoformat(time)  # pandas would guess at other spellings.
                time = pd.Timestamp(time)
            except ValueError:
                return None
        if self._is_dated and isinstance(time, date | np.datetime64) and not pd.isna(time):
            times = pd.DatetimeIndex([time])
        elif self._timing and not self._is_dated and isinstance(time, _NUMBERS):
            times = pd.Index(np.array([time])) if np.isfinite(time) else None
        else:
            times = pd.RangeIndex(1) if time is None and not self._timing else None
        values = without_infinities(np.array([cells], dtype=float), [])
        return None if times is None else Series(values, channels, times)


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
