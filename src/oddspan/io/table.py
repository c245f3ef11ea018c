"""Any input as a table with distinct column names."""

import io
import os
from collections.abc import Callable, Iterator, Mapping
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
from oddspan.io.numbers import as_text, decimal_mark, sample_of, to_numbers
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
    known: tuple[str, ...] = ()
    """The channels of the training data."""
    kinds: dict[str, str] = field(init=False)
    """NumPy's letter for each column's type."""
    _numbers: dict[str, pd.Series | None] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        kinds = (dtype.kind for dtype in self.frame.dtypes.tolist())
        self.kinds = dict(zip(self.frame.columns.tolist(), kinds, strict=True))

    @cached_property
    def text(self) -> dict[str, list[str]]:
        """A sample of each column that has yet to be parsed."""
        return {name: sample_of(self.frame[name]) for name, k in self.kinds.items() if k in "OSU"}

    def holds_dates(self, name: str) -> bool:
        """Whether a column holds datetimes, or text that is mostly dates."""
        return self.kinds[name] == "M" or self._mostly(name, is_date)

    def holds_clock(self, name: str) -> bool:
        """Whether a column holds times of day."""
        return self._mostly(name, is_clock)

    def _mostly(self, name: str, holds: Callable[[str], bool]) -> bool:
        sample = self.text.get(name, [])
        sample = sample[:: len(sample) // 16 + 1]
        return bool(sample) and 2 * sum(map(holds, sample)) >= len(sample)

    def numbers(self, name: str) -> pd.Series | None:
        """A column as numbers, or None if it holds something else."""
        column = self.frame[name]
        if column.dtype.kind == "m":
            return column.dt.total_seconds()
        if name not in self.text:
            return column if column.dtype.kind in "biuf" else None
        if name not in self._numbers:
            self._numbers[name] = to_numbers(column, self._decimal_mark, self.notes)
        return self._numbers[name]

    @cached_property
    def _decimal_mark(self) -> str | None:
        cells = (cell for sample in self.text.values() for cell in sample[::5])
        return self.options.decimal or self.decimal or decimal_mark(cells)


@contextmanager
def opened(
    data: Any, options: ReadOptions | None, known: tuple[str, ...] = (), keys: tuple[str, ...] = ()
) -> Iterator[Table]:
    """The table in a path, frame, array or list. Errors raised meanwhile name the file.

    The columns ``keys`` name things, so a text file's 007 and NA stay as they are written.
    """
    options = options or ReadOptions()
    is_path = isinstance(data, str | os.PathLike)
    if not is_path and not isinstance(data, io.IOBase):
        yield Table(_frame(data), options, known=known)
        return
    notes: list[str] = []
    try:
        content, decimal = read_file(
            Path(data).expanduser() if is_path else data, options, notes, keys
        )
        is_file = isinstance(content, pd.DataFrame)
        table = Table(_frame(content), options, notes, decimal, is_file, known)
        del content
        yield table
        # Arrow keeps freed memory for itself, which detection now needs.
        del table.frame
        pa.default_memory_pool().release_unused()
    except InputError as error:
        if not is_path:
            raise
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


def _frame(data: Any) -> pd.DataFrame:
    """The data under distinct, trimmed names. The caller's frame is neither copied nor changed."""
    frame = data if isinstance(data, pd.DataFrame) else _converted(data)
    limits.check_shape(*frame.shape)
    if frame.index.nlevels > 1 and not set(frame.index.names) & {None, *frame.columns}:
        frame = frame.reset_index()
    given = frame.columns.tolist()
    if (names := distinct_names(given)) != given:
        frame = frame.copy(deep=False)
        frame.columns = pd.Index(names)
    return frame


def _converted(data: Any) -> pd.DataFrame:
    if hasattr(data, "collect_schema") and hasattr(data, "collect"):
        data = data.collect()
    if hasattr(data, "to_frame") and not isinstance(data, pd.Index):
        data = data.to_frame("0" if data.name in (None, "") else data.name)
        if isinstance(data, pd.DataFrame):
            return data
    if hasattr(data, "__arrow_c_stream__") and not isinstance(data, pa.ChunkedArray):
        return pa.table(data).to_pandas(split_blocks=True, date_as_object=False)
    try:
        if isinstance(data, Mapping):
            is_row = all(np.ndim(value) == 0 for value in data.values())
            return pd.DataFrame([data] if is_row else data)
        if isinstance(data, list | tuple) and data and isinstance(data[0], Mapping | tuple):
            return pd.DataFrame(list(data))
        array = data if isinstance(data, np.ma.MaskedArray) else np.asarray(data)
    except (ValueError, TypeError) as error:
        raise InputError(f"The data is not a table with rows of one length: {error}") from None
    if array.ndim not in (1, 2):
        what = f"an array of shape {array.shape}" if array.ndim else type(data).__name__
        raise InputError(
            "Give a path, a data frame, or an array of shape (rows,) or (rows, channels), "
            f"not {what}."
        )
    limits.check_shape(*(*array.shape, 1)[:2])
    if array.dtype.kind in "OSU":
        return pd.DataFrame(data).infer_objects()
    return pd.DataFrame(array.astype(array.dtype.newbyteorder("="), copy=False), copy=False)
