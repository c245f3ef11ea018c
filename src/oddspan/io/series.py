"""From a table to a `Series`: times, channels and labels."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
import pandas as pd

from oddspan.core.errors import InputError, counted, listed
from oddspan.core.series import Series
from oddspan.core.types import Floats, Ints
from oddspan.io import limits
from oddspan.io.labels import label_columns, to_labels
from oddspan.io.names import (
    find_name,
    is_identifier,
    is_label,
    is_stamp,
    is_unnamed,
    may_count_rows,
)
from oddspan.io.numbers import as_text
from oddspan.io.options import ReadOptions
from oddspan.io.table import Table, opened
from oddspan.io.timecolumn import counts_time, time_columns
from oddspan.io.timeline import read_times, whole_if_possible

_BLOCK_CELLS = 2**22
_MOST_UNTIMED_FOOTER_ROWS = 5


def read_series(data: Any, options: ReadOptions | None = None) -> Series:
    """The channels and times of a path, a pandas or Polars frame or series, an array or a list."""
    if isinstance(data, Series):
        return data
    if (series := _from_bare_array(data, options or ReadOptions())) is not None:
        return series
    with opened(data, options) as table:
        return _read(table)[0]


def read_labelled(data: Any, options: ReadOptions | None = None) -> tuple[Series, Ints | None]:
    """A series, and from its label column, if it has one, 0 or an anomaly type for each row."""
    if isinstance(data, Series):
        return data, None
    with opened(data, options) as table:
        series, rows = _read(table)
        names = label_columns(table)
        return series, to_labels(table.frame[names[0]].iloc[rows]) if names else None


def read_groups(
    data: Any, group: str, options: ReadOptions | None = None
) -> dict[str, tuple[Series, Ints]]:
    """A long table split by the column ``group``, in order of first appearance.

    Each series comes with the positions of its rows in the table.
    """
    with opened(data, options) as table:
        frame = table.frame
        if frame.index.name == group and group not in frame:
            frame = frame.reset_index()
        group = find_name(group, frame.columns)
        rest = replace(table, frame=frame.drop(columns=group))
        keys = frame[group]
        # Within one series, a column of times is easier to tell.
        largest = rest.frame[keys.isin(keys.mode()[:1]).to_numpy()]
        whole, rows = _read(rest, time_columns(replace(rest, frame=largest)))
        codes, names = pd.factorize(keys.iloc[rows])
        if (codes < 0).any():
            raise InputError(f"Data row {np.argmax(codes < 0) + 1:,} has no {group!r}.")
    if names.dtype.kind == "f" and (names % 1 == 0).all():
        names = names.astype(np.int64)
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    groups = {}
    for name, positions in zip(names, members, strict=True):
        part = whole.take(positions)
        if isinstance(whole.times, pd.RangeIndex):
            part = replace(part, times=pd.RangeIndex(len(part)))
        groups[str(name)] = part, positions
    return groups


def channel_columns(table: Table, timing: tuple[str, ...], keep_empty: bool = False) -> list[str]:
    """The columns to score. The notes say which others there are."""
    if table.options.columns:
        chosen = list(dict.fromkeys(find_name(n, table.kinds) for n in table.options.columns))
        for name in chosen:
            if table.kinds[name] not in "biuf" and table.numbers(name) is None:
                raise InputError(
                    " ".join([f"Column {name!r} does not hold numbers.", *table.notes])
                )
        return chosen
    labels = label_columns(table)
    channels, skipped = [], []
    for name, kind in table.kinds.items():
        if name in timing:
            continue
        reason = "label" if name in labels else _why_not_a_channel(table, name, kind)
        if reason is None or (reason == "empty" and keep_empty and not is_unnamed(name)):
            channels.append(name)
        elif not (reason == "empty" and is_unnamed(name)):
            skipped.append(f"{name} ({reason})")
    if not channels:
        found = listed([f"{name} (time)" for name in timing] + skipped)
        raise InputError(
            f"There is no column of numbers to score. Found: {found or 'nothing'}. "
            + " ".join([*table.notes, "See --columns, --separator and --decimal."])
        )
    if skipped:
        table.notes.append(f"Columns not scored: {listed(skipped)}.")
    return channels


def _why_not_a_channel(table: Table, name: str, kind: str) -> str | None:
    if is_identifier(name) or may_count_rows(name):
        filled = table.frame[name].dropna()
        is_whole = kind != "f" or (filled % 1 == 0).all()
        if is_whole and (
            is_identifier(name) or is_unnamed(name) or (len(filled) > 1 and filled.is_unique)
        ):
            return "ID" if len(filled) else "empty"
    if is_stamp(name) and table.options.time_column is None and counts_time(table, name):
        return "time"
    if kind in "biuf":
        return "empty" if is_unnamed(name) and table.frame[name].isna().all() else None
    if table.holds_dates(name) or table.holds_clock(name):
        return "time"
    if (numbers := table.numbers(name)) is None:
        return "complex" if kind == "c" else "text"
    return "empty" if numbers.isna().all() else None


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


def _read(table: Table, group_timing: tuple[str, ...] | None = None) -> tuple[Series, slice | Ints]:
    """The series, and which of the table's rows it holds."""
    if not len(table.frame):
        if table.is_file or not (chosen := table.options.columns):
            raise InputError("There are no rows of data.")
        return Series(np.empty((0, len(chosen))), chosen, pd.RangeIndex(0)), slice(None)
    timing = time_columns(table) if group_timing is None else group_timing
    times = read_times(table, timing)
    channels = channel_columns(table, timing)
    values = without_infinities(_values(table, channels), table.notes)
    rows: slice | Ints = slice(None)
    if times.hasnans:
        rows = _timed_rows(table, timing, times, values)
        times, values = times[rows], values[rows]
    if table.is_file and times.dtype.kind in "if" and not isinstance(times, pd.RangeIndex):
        times = whole_if_possible(times)
    if group_timing is None:
        _refuse_long_table(table, rows, times, {*timing, *channels})
    return Series(values, tuple(channels), times, tuple(dict.fromkeys(table.notes))), rows


def _values(table: Table, channels: list[str]) -> Floats:
    frame, names = table.frame, list(table.kinds)
    first = names.index(channels[0])
    run = slice(first, first + len(channels))
    if names[run] == channels and all(table.kinds[name] in "biuf" for name in channels):
        # A view, where the frame keeps these columns in one block.
        block = frame if len(names) == len(channels) else frame.iloc[:, run]
        return block.to_numpy(dtype=float, na_value=np.nan)
    values = np.empty((len(frame), len(channels)), order="F")
    for position, name in enumerate(channels):
        values[:, position] = cast(pd.Series, table.numbers(name)).to_numpy(
            dtype=float, na_value=np.nan
        )
    return values


def without_infinities(values: Floats, notes: list[str]) -> Floats:
    """The values with NaN for each infinity, copied only if there is one."""
    step = max(1, _BLOCK_CELLS // values.shape[1])
    count = sum(
        np.count_nonzero(np.isinf(values[at : at + step])) for at in range(0, len(values), step)
    )
    if not count:
        return values
    notes.append(f"Infinities count as missing ({counted(int(count), 'value')}).")
    return np.where(np.isinf(values), np.nan, values)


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


def _refuse_long_table(table: Table, rows: slice | Ints, times: pd.Index, used: set[str]) -> None:
    """Several series in one table would be averaged into one, since their times repeat."""
    keys = [name for name in table.kinds if name not in used and not is_label(name)]
    keys = [name for name in keys if name in table.text or is_identifier(name)]
    if not keys or times.is_unique or times.nunique() > 0.7 * len(times):
        return
    stamps = pd.factorize(times)[0]
    for name in keys:
        coded = as_text(table.frame[name].iloc[rows]).dictionary_encode()
        kinds = coded.dictionary
        pairs = len(pd.unique(stamps * len(kinds) + coded.indices.to_numpy()))
        if 2 * len(kinds) <= len(times) and pairs >= 1.4 * (stamps.max() + 1):
            raise InputError(
                f"The table holds several series: its times repeat for each {name!r} "
                f"({listed(kinds.to_pylist(), 3)}). "
                f"Pass --group {name} (in Python, group={name!r})."
            )
