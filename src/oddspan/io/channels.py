"""Which columns are scored, and their values."""

from typing import cast

import numpy as np
import pandas as pd

from oddspan.core.errors import InputError, counted, listed
from oddspan.core.types import Floats
from oddspan.io.labels import label_columns
from oddspan.io.names import find_name, is_identifier, is_stamp, is_unnamed, may_count_rows
from oddspan.io.table import Table
from oddspan.io.timecolumn import counts_time

_BLOCK_CELLS = 2**22


def channel_columns(table: Table, timing: tuple[str, ...], keep_empty: bool = False) -> list[str]:
    """The columns to score. The notes say which others there are."""
    chosen = list(dict.fromkeys(find_name(n, table.kinds) for n in table.options.columns or ()))
    for name in chosen or table.known:
        if table.kinds.get(name, "f") not in "biuf" and table.numbers(name) is None:
            raise InputError(" ".join([f"Column {name!r} does not hold numbers.", *table.notes]))
    if chosen:
        return chosen
    labels = label_columns(table)
    channels, skipped = [], []
    for name, kind in table.kinds.items():
        if name in timing:
            continue
        if name in table.known:
            channels.append(name)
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
        counts_rows = filled.is_unique and (len(filled) > 1 or name == next(iter(table.kinds)))
        if is_whole and (is_identifier(name) or is_unnamed(name) or counts_rows):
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


def channel_values(table: Table, channels: list[str]) -> Floats:
    """The channels as one array of floats."""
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
