"""From a table to a `Series`: times, channels and labels."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from oddspan.core.errors import InputError, listed
from oddspan.core.series import Series
from oddspan.core.types import Floats, Ints
from oddspan.io.labels import label_columns, to_labels
from oddspan.io.names import find_name, is_identifier, is_unnamed
from oddspan.io.numbers import as_text
from oddspan.io.options import ReadOptions
from oddspan.io.table import Table, opened
from oddspan.io.timeline import read_times, time_columns

_BLOCK_CELLS = 2**22
_MOST_UNTIMED_FOOTER_ROWS = 5


def read_series(data: Any, options: ReadOptions | None = None) -> Series:
    """The channels and times of a path, a pandas or Polars frame or series, an array or a list."""
    if isinstance(data, Series):
        return data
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
        if table.frame.index.name == group and group not in table.frame:
            table.frame = table.frame.reset_index()
        group = find_name(group, table.frame.columns)
        keys = table.frame.pop(group)
        whole, rows = _read(table, grouped=True)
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
    frame = table.frame
    if table.options.columns:
        chosen = list(dict.fromkeys(find_name(n, frame.columns) for n in table.options.columns))
        for name in chosen:
            if table.numbers(name) is None:
                raise InputError(f"Column {name!r} does not hold numbers.")
        return chosen
    labels = label_columns(table)
    channels, skipped = [], []
    for name, dtype in frame.dtypes.items():
        if name in timing:
            continue
        reason = "label" if name in labels else _why_not_a_channel(table, name, dtype.kind)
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
    if is_identifier(name) and not table.is_array:
        numbers = table.numbers(name) if kind != "O" else None
        if numbers is None or (numbers.dropna() % 1 == 0).all():
            return "empty" if table.frame[name].isna().all() else "ID"
    if kind in "biuf":
        return "empty" if is_unnamed(name) and table.frame[name].isna().all() else None
    if table.holds_dates(name) or table.holds_clock(name):
        return "time"
    if (numbers := table.numbers(name)) is None:
        return "complex" if kind == "c" else "text"
    return "empty" if numbers.isna().all() else None


def _read(table: Table, grouped: bool = False) -> tuple[Series, slice | Ints]:
    """The series, and which of the table's rows it holds."""
    if not len(table.frame):
        if table.is_file or not (chosen := table.options.columns):
            raise InputError("There are no rows of data.")
        return Series(np.empty((0, len(chosen))), chosen, pd.RangeIndex(0)), slice(None)
    timing = time_columns(table)
    times = read_times(table, timing)
    channels = channel_columns(table, timing)
    values = _without_infinities(_values(table, channels), table.notes)
    rows = _timed_rows(table, timing, times, values)
    times = times[rows]
    if (
        times.dtype.kind == "f"
        and timing
        and not isinstance(rows, slice)
        and (times % 1 == 0).all()
    ):
        times = times.astype(np.int64)
    if not grouped:
        _refuse_long_table(table, rows, times, {*timing, *channels, *label_columns(table)})
    return Series(values[rows], tuple(channels), times, tuple(dict.fromkeys(table.notes))), rows


def _values(table: Table, channels: list[str]) -> Floats:
    frame = table.frame
    positions = frame.columns.get_indexer(channels)
    if (np.diff(positions) == 1).all() and (frame.dtypes.iloc[positions] == np.float64).all():
        # A view, where the frame keeps these columns in one block.
        return frame.iloc[:, positions[0] : positions[-1] + 1].to_numpy()
    values = np.empty((len(frame), len(channels)), order="F")
    for position, name in enumerate(channels):
        numbers = table.numbers(name)
        assert numbers is not None
        values[:, position] = numbers.to_numpy(dtype=float, na_value=np.nan)
    return values


def _without_infinities(values: Floats, notes: list[str]) -> Floats:
    step = max(1, _BLOCK_CELLS // values.shape[1])
    count = sum(
        np.count_nonzero(np.isinf(values[at : at + step])) for at in range(0, len(values), step)
    )
    if not count:
        return values
    notes.append(f"{count:,} infinite value(s) count as missing.")
    return np.where(np.isinf(values), np.nan, values)


def _timed_rows(
    table: Table, timing: tuple[str, ...], times: pd.Index, values: Floats
) -> slice | Ints:
    """All rows, but for a file's empty rows and untimed footer. Any other row needs a time."""
    if not times.hasnans:
        return slice(None)
    untimed, timed = np.flatnonzero(times.isna()), np.flatnonzero(times.notna())
    if table.is_file and len(timed):
        untimed = untimed[~np.isnan(values[untimed]).all(axis=1)]
        if 0 < len(untimed) <= _MOST_UNTIMED_FOOTER_ROWS and untimed[0] > timed[-1]:
            cells = as_text(table.frame[timing[0]].iloc[untimed]).to_pylist() if timing else []
            if not any(character.isdigit() for cell in cells for character in cell):
                table.notes.append(f"Skipped {len(untimed)} row(s) with no time below the data.")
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
    keys = [name for name in table.frame.columns if name not in used]
    if not keys or times.is_unique or times.nunique() > 0.7 * len(times):
        return
    stamps = pd.factorize(times)[0]
    for name in keys:
        codes, kinds = pd.factorize(table.frame[name].iloc[rows])
        if not 1 < len(kinds) <= len(times) / 2 or (
            table.options.columns and name not in table.text and not is_identifier(name)
        ):
            continue
        if len(pd.unique(stamps * (len(kinds) + 1) + codes)) >= 1.4 * (stamps.max() + 1):
            raise InputError(
                f"The table holds several series: its times repeat for each {name!r} "
                f"({listed(map(str, kinds), 3)}). Pass --group {name} (in Python, group={name!r})."
            )
