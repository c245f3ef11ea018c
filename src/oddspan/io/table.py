"""Any input as a table with distinct column names."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from oddspan.core.errors import InputError
from oddspan.io import limits
from oddspan.io.formats import read_file
from oddspan.io.names import distinct_names, is_unnamed
from oddspan.io.numbers import as_text, decimal_mark, is_text, sample_of, to_numbers
from oddspan.io.options import ReadOptions
from oddspan.io.times import is_clock, is_date, to_times


@dataclass
class Table:
    """Columns as they came, parsed on demand: an unused column can never stop the reading."""

    frame: pd.DataFrame
    options: ReadOptions
    notes: list[str] = field(default_factory=list)
    decimal: str | None = None
    is_file: bool = False
    is_array: bool = False
    _numbers: dict[str, pd.Series | None] = field(default_factory=dict)

    @cached_property
    def text(self) -> dict[str, list[str]]:
        """A sample of each text column."""
        dtypes = self.frame.dtypes.items()
        return {name: sample_of(self.frame[name]) for name, kind in dtypes if kind.kind in "OSU"}

    def holds_dates(self, name: str) -> bool:
        """Whether a column holds datetimes, or text that is mostly dates."""
        sample = self.text.get(name, [])[::7]
        return self.frame.dtypes[name].kind == "M" or 2 * sum(map(is_date, sample)) > len(sample)

    def holds_clock(self, name: str) -> bool:
        """Whether a column holds times of day."""
        sample = self.text.get(name, [])[::7]
        return 2 * sum(map(is_clock, sample)) > len(sample)

    def numbers(self, name: str) -> pd.Series | None:
        """A column as numbers, or None if it holds something else."""
        column = self.frame[name]
        if column.dtype.kind == "m":
            return column.dt.total_seconds()
        if not is_text(column):
            return column if column.dtype.kind in "biuf" else None
        if name not in self._numbers:
            values = to_numbers(column, self._decimal_mark, self.notes)
            self._numbers[name] = (
                None if values is None else pd.Series(values, column.index, name=name, copy=False)
            )
        return self._numbers[name]

    @cached_property
    def _decimal_mark(self) -> str | None:
        cells = (cell for sample in self.text.values() for cell in sample[::5])
        return self.options.decimal or self.decimal or decimal_mark(cells)


@contextmanager
def opened(data: Any, options: ReadOptions | None) -> Iterator[Table]:
    """The table in a path, frame, array or list. Errors raised meanwhile name the file."""
    options = options or ReadOptions()
    if not isinstance(data, str | os.PathLike):
        yield _table(data, options)
        return
    notes: list[str] = []
    try:
        content, decimal = read_file(Path(data).expanduser(), options, notes)
        table = _table(content, options)
        del content
        table.notes, table.decimal, table.is_file = notes, decimal, True
        yield table
    except InputError as error:
        raise InputError(f"{os.fspath(data)}: {error}") from error.__cause__


def read_table(data: Any, options: ReadOptions | None = None) -> pd.DataFrame:
    """A table with trimmed names, its numbers and dates parsed, and no empty rows."""
    with opened(data, options) as table:
        columns = {}
        for name, column in table.frame.items():
            if is_unnamed(name) and column.isna().all():
                continue
            columns[name] = column
            if name in table.text and table.holds_dates(name):
                times = to_times(as_text(column), table.options.day_first, table.notes)
                columns[name] = pd.Series(times, column.index)
            elif name in table.text and (numbers := table.numbers(name)) is not None:
                columns[name] = numbers
        return pd.DataFrame(columns, copy=False).dropna(how="all")


def _table(data: Any, options: ReadOptions) -> Table:
    if hasattr(data, "collect_schema") and hasattr(data, "collect"):
        data = data.collect()
    if hasattr(data, "to_frame") and not isinstance(data, pd.DataFrame | pd.Index):
        data = data.to_frame("0" if data.name in (None, "") else data.name)
    is_array = False
    if isinstance(data, pd.DataFrame):
        frame = data
    elif hasattr(data, "__arrow_c_stream__") and not isinstance(data, pa.ChunkedArray):
        frame = pa.table(data).to_pandas(split_blocks=True, date_as_object=False)
    else:
        try:
            frame, is_array = _from_values(data)
        except (ValueError, TypeError) as error:
            if isinstance(error, InputError):
                raise
            raise InputError(f"The data is not a table with rows of one length: {error}") from None
    limits.check_shape(*frame.shape)
    frame = frame.copy(deep=False)
    frame.columns = pd.Index(distinct_names(frame.columns))
    levels = [name for name in frame.index.names if name is not None]
    if levels and not set(map(str, levels)) & set(frame.columns) and frame.index.nlevels > 1:
        frame = frame.reset_index().rename(columns=str)
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.PeriodDtype):
            frame[name] = frame[name].dt.to_timestamp()
    return Table(frame, options, is_array=is_array)


def _from_values(data: Any) -> tuple[pd.DataFrame, bool]:
    """A frame from plain Python or NumPy values, and whether they were a bare array."""
    if isinstance(data, Mapping):
        is_row = all(np.ndim(value) == 0 for value in data.values())
        return pd.DataFrame([data] if is_row else data), False
    if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping):
        return pd.DataFrame(list(data)), False
    array = data if isinstance(data, np.ma.MaskedArray) else np.asarray(data)
    if array.dtype.names:
        return pd.DataFrame(array), False
    if array.ndim not in (1, 2):
        what = f"an array of shape {array.shape}" if array.ndim else type(data).__name__
        raise InputError(
            f"Give a path, a data frame, or an array of shape (rows,) or (rows, channels), "
            f"not {what}."
        )
    limits.check_shape(*(*array.shape, 1)[:2])
    if array.dtype.kind in "OSU":
        return pd.DataFrame(data).infer_objects(), False
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder())
    return pd.DataFrame(array, copy=False), True
