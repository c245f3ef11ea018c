"""From a table to a `Series`: times, channels and labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from oddspan.core.errors import InputError, counted, listed
from oddspan.core.series import Series
from oddspan.core.types import Floats, Ints
from oddspan.io import limits
from oddspan.io.channels import channel_columns, channel_values, without_infinities
from oddspan.io.labels import label_columns, to_labels
from oddspan.io.names import (
    is_identifier,
    is_label,
    may_name_series,
)
from oddspan.io.numbers import any_number, as_text
from oddspan.io.options import ReadOptions
from oddspan.io.table import Table, opened
from oddspan.io.timecolumn import time_columns
from oddspan.io.timeline import read_times, whole_if_possible

_MOST_UNTIMED_FOOTER_ROWS = 5


def read_series(
    data: Any, options: ReadOptions | None = None, known: tuple[str, ...] = ()
) -> Series:
    """The channels and times of a path, a pandas or Polars frame or series, an array or a list.

    Columns that are ``known`` as channels, from training data, stay channels whatever they hold.
    """
    if isinstance(data, Series):
        return data
    if (series := _from_bare_array(data, options or ReadOptions())) is not None:
        return series
    with opened(data, options, known) as table:
        return _read(table)[0]


def read_labelled(data: Any, options: ReadOptions | None = None) -> tuple[Series, Ints | None]:
    """A series, and from its label column, if it has one, 0 or an anomaly type for each row."""
    if isinstance(data, Series):
        return data, None
    with opened(data, options) as table:
        series, rows = _read(table)
        names = label_columns(table)
        return series, to_labels(table.frame[names[0]].iloc[rows]) if names else None


def _from_bare_array(data: Any, options: ReadOptions) -> Series | None:
    """An array of numbers needs no table, which would cost a stream a millisecond a row."""
    if type(data) is not np.ndarray or data.dtype.kind not in "biuf" or data.ndim not in (1, 2):
        return None
    values = data[:, None] if data.ndim == 1 else data
    limits.check_shape(*values.shape)
    channels = tuple(map(str, range(values.shape[1])))
    if options.time_column or options.label_column or not values.size:
        return None
    if options.columns not in (None, channels):
        return None
    notes: list[str] = []
    values = without_infinities(values.astype(float, copy=False), notes)
    return Series(values, channels, pd.RangeIndex(len(values)), tuple(notes))


def _read(table: Table) -> tuple[Series, slice | Ints]:
    timing = time_columns(table) if len(table.frame) else ()
    series, rows = series_of(table, timing)
    refuse_long_table(table, rows, series.times, timing)
    return series, rows


def series_of(table: Table, timing: tuple[str, ...]) -> tuple[Series, slice | Ints]:
    """The series whose time is in the columns ``timing``, and which of the rows it holds."""
    if not len(table.frame):
        raise InputError("There are no rows of data.")
    times = read_times(table, timing)
    channels = channel_columns(table, timing)
    values = without_infinities(channel_values(table, channels), table.notes)
    rows: slice | Ints = slice(None)
    if times.hasnans:
        rows = _timed_rows(table, timing, times, values)
        times, values = times[rows], values[rows]
    if table.is_file and times.dtype.kind in "if" and not isinstance(times, pd.RangeIndex):
        times = whole_if_possible(times)
    return Series(values, tuple(channels), times, tuple(dict.fromkeys(table.notes))), rows


def _timed_rows(table: Table, timing: tuple[str, ...], times: pd.Index, values: Floats) -> Ints:
    """All rows, but for a file's empty rows and untimed footer. Any other row needs a time."""
    untimed, timed = np.flatnonzero(times.isna()), np.flatnonzero(times.notna())
    if table.is_file and len(timed):
        untimed = untimed[~np.isnan(values[untimed]).all(axis=1)]
        if 0 < len(untimed) <= _MOST_UNTIMED_FOOTER_ROWS and untimed[0] > timed[-1]:
            cells = as_text(table.frame[timing[0]].iloc[untimed]).to_pylist() if timing else []
            if not any(character.isdigit() for cell in cells for character in cell):
                table.notes.append(
                    f"Skipped {counted(len(untimed), 'row')} with no time below the data."
                )
                return timed
        if not len(untimed):
            return timed
    row = untimed[0]
    cell = " ".join(as_text(table.frame[name].iloc[[row]])[0].as_py() for name in timing).strip()
    raise InputError(
        f"Data row {row + 1:,} has "
        + (f"{cell!r} for a time, which cannot be read" if cell else "no time")
        + (f" ({len(untimed):,} rows are like it)" if len(untimed) > 1 else "")
        + ". Correct or remove it, or name another column with --time-column."
    )


def refuse_long_table(
    table: Table,
    rows: slice | Ints,
    times: pd.Index,
    timing: tuple[str, ...],
    grouped: Sequence[str] = (),
) -> None:
    """Several series in one table would be taken for one, since their times repeat."""
    used = {*timing, *table.known, *(table.options.columns or ())}
    keys = [
        name
        for name, kind in table.kinds.items()
        if name not in used and not is_label(name)
        if is_identifier(name)
        or (kind in "iuO" and may_name_series(name))
        or (name in table.text and not any(map(any_number, table.text[name][:20])))
    ]
    if not keys or times.is_unique or times.nunique() > 0.7 * len(times):
        return
    stamps = pd.factorize(times)[0]
    for name in keys:
        coded = as_text(table.frame[name].iloc[rows]).dictionary_encode()
        kinds = coded.dictionary
        pairs = len(pd.unique(stamps * len(kinds) + coded.indices.to_numpy()))
        if 2 * len(kinds) <= len(times) and pairs >= 1.4 * (stamps.max() + 1):
            both = [*grouped, name]
            raise InputError(
                f"The table holds several series: its times repeat for each {name!r} "
                f"({listed(kinds.to_pylist(), 3)}). "
                f"Pass --group {','.join(both)} (in Python, group={both if grouped else name!r})."
            )
