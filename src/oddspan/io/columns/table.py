"""Any input as a table with distinct column names."""

import io
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from oddspan.core.errors import InputError
from oddspan.core.schema import Schema
from oddspan.io import limits
from oddspan.io.cells.names import distinct_names, find_name, is_unnamed, rejoined
from oddspan.io.cells.numbers import NumberFormat, as_text, decimal_mark, sample_of, to_numbers
from oddspan.io.cells.times import is_clock, is_date, to_times
from oddspan.io.files.dialect import Dialect
from oddspan.io.files.formats import read_file
from oddspan.io.files.monitoring import Answer, parse_answer
from oddspan.io.options import ReadOptions


@dataclass
class Table:
    """Columns as they came, parsed on demand: an unused column can never stop the reading."""

    frame: pd.DataFrame
    options: ReadOptions
    notes: list[str] = field(default_factory=list)
    decimal: str | None = None
    first_day: str = ""
    """The date of the first row, where the rows have only times of day."""
    is_file: bool = False
    known: Schema = field(default_factory=Schema)
    """That of the training data. It settles what this table leaves open."""
    is_settled: bool = False
    """Whether ``known`` comes from earlier rows of this very table, and so is binding."""
    group: tuple[str, ...] = ()
    """The columns that tell the series apart."""
    source: str = ""
    kinds: dict[str, str] = field(init=False)
    """NumPy's letter for each column's type."""
    formats: dict[str, NumberFormat] = field(init=False, default_factory=dict)
    day_first: bool | None = field(init=False)
    _numbers: dict[str, pd.Series | None] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        kinds = (dtype.kind for dtype in self.frame.dtypes.tolist())
        self.kinds = dict(zip(self.frame.columns.tolist(), kinds, strict=True))
        self.day_first = self.options.day_first
        if self.day_first is None and self.is_settled:
            self.day_first = self.known.day_first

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
            form = self.formats[name] = NumberFormat(
                self.decimal_of(name), self.known.units.get(name)
            )
            is_channel = self.is_settled and name in self.known.channels
            self._numbers[name] = to_numbers(column, form, self.notes, is_channel)
        return self._numbers[name]

    def decimal_of(self, name: str) -> str | None:
        """The decimal mark of a column whose own cells show none."""
        known = self.known.decimals.get(name)
        return known if known and self.is_settled else self._decimal_mark or known

    def times(self, text: pa.Array) -> pd.DatetimeIndex:
        """The dates in some text of this table."""
        times, self.day_first = to_times(text, self.day_first, self.notes, self.known.day_first)
        return times

    @cached_property
    def _decimal_mark(self) -> str | None:
        cells = (cell for sample in self.text.values() for cell in sample[::5])
        return self.options.decimal or self.decimal or decimal_mark(cells)


def table_of(
    frame: Any, options: ReadOptions, group: tuple[str, ...], dialect: Dialect | None, **facts: Any
) -> Table:
    """A frame, array or list as a table, with the columns that the user named looked up."""
    frame = _frame(frame)
    if frame.index.name in group and frame.index.name not in frame:
        frame = frame.reset_index()
    if options.columns:
        options = replace(options, columns=rejoined(options.columns, frame.columns))
    group = group and tuple(find_name(n, frame.columns) for n in rejoined(group, frame.columns))
    if dialect:
        facts |= {"decimal": dialect.decimal, "first_day": dialect.first_day}
    return Table(frame, options, group=group, **facts)


@contextmanager
def opened(
    data: Any,
    options: ReadOptions | None,
    known: Schema | tuple[str, ...] = (),
    group: tuple[str, ...] | None = (),
) -> Iterator[Table]:
    """The table in a path, frame, array or list. Errors raised meanwhile name the file.

    With a ``group`` of None, an answer of Prometheus or CloudWatch is grouped by its series.
    """
    options = options or ReadOptions()
    known = known if isinstance(known, Schema) else Schema(known)
    is_path = isinstance(data, str | os.PathLike)
    is_read = is_path or isinstance(data, io.IOBase)
    notes: list[str] = []
    try:
        if is_read:
            source = Path(data).expanduser() if is_path else data
            content, dialect = read_file(source, options, notes, group or ())
        else:
            content, dialect = (isinstance(data, dict) and parse_answer(data)) or data, None
        if isinstance(content, Answer):
            if group is None and (own := content.group_for(options.columns or known.channels)):
                group = (own,)
            notes, content = notes + content.notes, content.table(group or ())
        table = table_of(content, options, group or (), dialect, notes=notes, known=known)
        table.is_file = is_read and isinstance(content, pd.DataFrame)
        table.source = Path(data).name if is_path and os.fspath(data) != "-" else ""
        del content
        yield table
        if is_read:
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
                columns[name] = pd.Series(table.times(as_text(column)), column.index)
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
