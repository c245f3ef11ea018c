"""Which columns are scored, and their values."""

import numpy as np

from oddspan.core.errors import InputError, counted, listed
from oddspan.core.types import Floats
from oddspan.io.cells.names import find_name, is_identifier, is_stamp, is_unnamed, may_count_rows
from oddspan.io.columns.labels import label_columns
from oddspan.io.columns.table import Table
from oddspan.io.columns.timecolumn import counts_time, holds_calendar
from oddspan.io.errors import RowError

_BLOCK_CELLS = 2**22


def channel_columns(table: Table, timing: tuple[str, ...], keep_empty: bool = False) -> list[str]:
    """The columns to score. The notes say which others there are."""
    chosen = list(dict.fromkeys(find_name(n, table.kinds) for n in table.options.columns or ()))
    known = set(table.known.channels)
    for name in chosen or table.known.channels:
        if table.kinds.get(name, "f") not in "biuf" and table.numbers(name) is None:
            raise InputError(" ".join([f"Column {name!r} does not hold numbers.", *table.notes]))
    if chosen:
        return chosen
    labels = label_columns(table)
    channels, skipped = [], []
    for name in table.kinds:
        if name in timing or name in table.group:
            continue
        if name in known:
            channels.append(name)
            continue
        reason = "label" if name in labels else _why_not_a_channel(table, name, timing)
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


def _why_not_a_channel(table: Table, name: str, timing: tuple[str, ...]) -> str | None:
    kind = table.kinds[name]
    if is_identifier(name) or may_count_rows(name):
        filled = table.frame[name].dropna()
        is_whole = kind != "f" or (filled % 1 == 0).all()
        counts_rows = filled.is_unique and (len(filled) > 1 or name == next(iter(table.kinds)))
        if name.startswith("X"):
            counts_rows = len(filled) > 2 and kind in "iu" and (np.diff(filled) == 1).all()
        if is_whole and (is_identifier(name) or is_unnamed(name) or counts_rows):
            return "ID" if len(filled) else "empty"
    if is_stamp(name) and table.options.time_column is None and counts_time(table, name):
        return "time"
    if len(table.kinds) > 1 + len(timing) + len(table.group) and holds_calendar(table, name):
        return "calendar"
    if is_unnamed(name) and 100 * table.frame[name].count() < len(table.frame):
        return "empty"
    if kind in "biuf":
        return None
    if table.holds_dates(name) or table.holds_clock(name):
        return "time"
    if (numbers := table.numbers(name)) is None:
        return "complex" if kind == "c" else "text"
    return "empty" if numbers.isna().all() else None


def channel_values(table: Table, channels: list[str]) -> Floats:
    """The channels as one array of floats. One that the table lacks is missing."""
    frame = table.frame
    numeric = dict.fromkeys(name for name in channels if table.kinds.get(name, "O") in "biuf")
    others = [name for name in table.kinds if name not in numeric]
    if len(others) < 10 and [name for name in table.kinds if name in numeric] == channels:
        # A view, where the frame keeps these columns in one block.
        return frame.drop(columns=others).to_numpy(dtype=float, na_value=np.nan)
    values = np.full((len(frame), len(channels)), np.nan, order="F")
    for position, name in enumerate(channels):
        if name in table.kinds and (numbers := table.numbers(name)) is not None:
            values[:, position] = numbers.to_numpy(dtype=float, na_value=np.nan)
        if name in table.formats and (unread := table.formats[name].unread) is not None:
            cell = str(frame[name].iloc[unread[0]]).strip()[:30]
            raise RowError(
                unread,
                f"has {cell!r} in {name!r}, which looks like a number but cannot be read "
                "as one of that column",
                "Correct or empty such cells, or leave the column out with --columns.",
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
