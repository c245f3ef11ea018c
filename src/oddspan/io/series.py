"""From a table to a `Series`: times, channels and labels."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from oddspan.core.errors import InputError, counted
from oddspan.core.schema import Schema
from oddspan.core.series import Series
from oddspan.core.types import Bools, Floats, Ints
from oddspan.io import limits
from oddspan.io.cells.names import find_name
from oddspan.io.cells.numbers import as_text
from oddspan.io.cells.times import refuse_half_days
from oddspan.io.columns.channels import channel_columns, channel_values, without_infinities
from oddspan.io.columns.keys import refuse_long_table
from oddspan.io.columns.labels import label_columns, to_labels
from oddspan.io.columns.table import Table, opened
from oddspan.io.columns.timecolumn import sensor_tables, time_columns
from oddspan.io.columns.timeline import times_and_kind, whole_if_possible
from oddspan.io.errors import RowError
from oddspan.io.files.layout import HEAD_ROWS
from oddspan.io.options import ReadOptions

_MOST_UNTIMED_FOOTER_ROWS = 5


def read_series(
    data: Any, options: ReadOptions | None = None, known: Schema | tuple[str, ...] = ()
) -> Series:
    """The channels and times of a path, a pandas or Polars frame or series, an array or a list.

    ``known`` is the training data's schema, or just its channels. Those stay channels whatever they
    hold, and keep their units.
    """
    if isinstance(data, Series):
        return data
    if (series := from_bare_array(data, options or ReadOptions())) is not None:
        return series
    with opened(data, options, known) as table:
        return merged(sensors) if (sensors := read_sensors(table)) else single_series(table)[0]


def read_labelled(data: Any, options: ReadOptions | None = None) -> tuple[Series, Ints | None]:
    """A series, and from its label column, if it has one, 0 or an anomaly type for each row."""
    if isinstance(data, Series):
        return data, None
    with opened(data, options) as table:
        names = label_columns(table)
        if not names and (sensors := read_sensors(table)):
            return merged(sensors), None
        series, rows = single_series(table)
        return series, to_labels(table.frame[names[0]].iloc[rows]) if names else None


def from_bare_array(data: Any, options: ReadOptions) -> Series | None:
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


def single_series(table: Table) -> tuple[Series, slice | Ints]:
    """The one series in a table, and which of the rows it holds."""
    timing = time_columns(table) if len(table.frame) else ()
    series, rows = series_of(table, timing)
    refuse_long_table(table, rows, series.times, timing, series.channels)
    if isinstance(series.times, pd.DatetimeIndex) and not series.times.is_monotonic_increasing:
        refuse_half_days(series.times)
    return series, rows


def read_sensors(table: Table) -> list[Series]:
    """Each sensor's series, where they have a time column each. Else none."""
    parts = sensor_tables(table)
    if parts and table.options.columns:
        chosen = [find_name(name, table.kinds) for name in table.options.columns]
        for part in parts:
            part.options = replace(
                part.options, columns=tuple(n for n in chosen if n in part.kinds)
            )
        parts = [part for part in parts if part.options.columns]
    if parts:
        table.notes.append("Each sensor was read with its own column of times.")
    return [single_series(part)[0] for part in parts]


def merged(sensors: list[Series]) -> Series:
    """Sensors as the channels of one series, with a row for each time that any of them has."""
    if len(sensors) == 1:
        return sensors[0]
    limits.check_shape(sum(map(len, sensors)), sum(len(own.channels) for own in sensors))
    frames = (pd.DataFrame(own.values, own.times, own.channels) for own in sensors)
    frame = pd.concat([own.groupby(level=0).mean() for own in frames], axis=1, sort=True)
    schemas = [own.schema or Schema() for own in sensors]
    units = {name: unit for schema in schemas for name, unit in schema.units.items()}
    schema = replace(schemas[0], channels=tuple(frame.columns), units=units)
    values, last = frame.to_numpy(dtype=float), sensors[-1]
    return Series(values, schema.channels, frame.index, last.notes, schema, source=last.source)


def series_of(
    table: Table, timing: tuple[str, ...], channels: list[str] | None = None
) -> tuple[Series, slice | Ints]:
    """The series whose time is in the columns ``timing``, and which of the rows it holds.

    Every file, frame and chunk of a stream becomes a series here.
    """
    if not len(table.frame):
        raise InputError("There are no rows of data.")
    said = len(table.notes)
    times, kind = times_and_kind(table, timing)
    if table.is_settled:
        del table.notes[said:]  # How the times are read was said of the first rows.
    channels = channels or channel_columns(table, timing)
    values = without_infinities(channel_values(table, channels), table.notes)
    rows: slice | Ints = slice(None)
    if times.hasnans:
        rows = _timed_rows(table, timing, times, values)
        times, values = times[rows], values[rows]
    if table.is_file and times.dtype.kind in "if" and not isinstance(times, pd.RangeIndex):
        times = whole_if_possible(times)
    forms = {name: table.formats[name] for name in channels if name in table.formats}
    decimals = dict.fromkeys(channels, table.decimal) | {n: f.decimal for n, f in forms.items()}
    has_readings: Bools = np.any(np.abs(values[:HEAD_ROWS]) > 0, axis=0)
    plain = dict.fromkeys(compress(channels, has_readings.tolist()), "")
    units = plain | {name: form.unit for name, form in forms.items() if form.unit}
    is_zoned = timing and timing[0] in table.text and getattr(times, "tz", None) and len(times)
    schema = Schema(
        tuple(channels),
        timing,
        kind,
        table.day_first,
        times[0].utcoffset().total_seconds() if is_zoned else None,
        {name: mark for name, mark in decimals.items() if mark},
        units,
    )
    notes = tuple(dict.fromkeys(table.notes))
    return Series(values, schema.channels, times, notes, schema, source=table.source), rows


def _timed_rows(table: Table, timing: tuple[str, ...], times: pd.Index, values: Floats) -> Ints:
    """All rows, but for a file's empty rows and untimed footer. Any other row needs a time."""
    untimed, timed = np.flatnonzero(times.isna()), np.flatnonzero(times.notna())
    if table.is_file and len(timed) and not table.is_settled:
        cells = as_text(table.frame[timing[0]].iloc[untimed]) if timing else [""] * len(untimed)
        is_stamped = np.array(pc.match_substring_regex(cells, r"^\d"), bool)
        is_filled = is_stamped | ~np.isnan(values[untimed]).all(axis=1)
        if not len(untimed := untimed[is_filled]):
            return timed
        is_footer = len(untimed) <= _MOST_UNTIMED_FOOTER_ROWS and untimed[0] > timed[-1]
        if is_footer and not np.array(pc.match_substring_regex(cells, r"\d"))[is_filled].any():
            table.notes.append(
                f"Skipped {counted(len(untimed), 'row')} with no time below the data."
            )
            return timed
    row = untimed[0]
    cell = " ".join(as_text(table.frame[name].iloc[[row]])[0].as_py() for name in timing).strip()
    raise RowError(
        untimed,
        f"has {cell[:60]!r} for a time, which cannot be read" if cell else "has no time",
        "Correct or remove it, or name another column with --time-column.",
    )
