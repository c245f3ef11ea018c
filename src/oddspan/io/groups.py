"""Tables that hold several series."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from oddspan.core.schema import Schema
from oddspan.core.series import Series
from oddspan.core.types import Ints
from oddspan.io.columns.keys import refuse_long_table, series_keys
from oddspan.io.columns.table import Table, opened
from oddspan.io.columns.timecolumn import time_columns
from oddspan.io.columns.timeline import read_times
from oddspan.io.options import ReadOptions
from oddspan.io.series import from_bare_array, merged, read_sensors, series_of, single_series

_WHOLE_NUMBER = re.compile(r"0|[1-9]\d{0,17}")


@dataclass(frozen=True, eq=False)
class Grouped:
    """Series by name, in order of first appearance, each with the positions of its rows."""

    column: str
    members: dict[Any, tuple[Series, Ints]]


def read_any(
    data: Any,
    group: str | Sequence[str] | None = None,
    options: ReadOptions | None = None,
    known: Schema | tuple[str, ...] = (),
) -> Series | Grouped:
    """One series, or those of a long table split by the column ``group``, or by several.

    An answer of Prometheus or CloudWatch, and sensors with a time column each, need no group.
    """
    if group is None:
        bare = data if isinstance(data, Series) else from_bare_array(data, options or ReadOptions())
        if bare is not None:
            return bare
    wanted = tuple(map(str, group if isinstance(group, list | tuple) else [group]))
    with opened(data, options, known, None if group is None else wanted) as table:
        if table.group:
            return Grouped("/".join(table.group), _members(table))
        if not (sensors := read_sensors(table)):
            return single_series(table)[0]
        if len(sensors) == 1 or table.known.channels:
            return merged(sensors)
    rows = np.split(np.arange(sum(map(len, sensors))), np.cumsum([len(own) for own in sensors]))
    names = ("/".join(own.channels) for own in sensors)
    return Grouped(
        "sensor", {n: (own, at) for n, own, at in zip(names, sensors, rows, strict=False)}
    )


def read_groups(
    data: Any,
    group: str | Sequence[str],
    options: ReadOptions | None = None,
    known: Schema | tuple[str, ...] = (),
) -> dict[Any, tuple[Series, Ints]]:
    """The members of a long table, as `read_any` finds them."""
    grouped = read_any(data, group, options, known)
    assert isinstance(grouped, Grouped)
    return grouped.members


def long_time_columns(table: Table, codes: Ints) -> tuple[str, ...]:
    """The time columns of a long table, which are easier to tell within its largest series."""
    rows = np.flatnonzero(codes == np.bincount(codes).argmax())
    largest = replace(table, frame=table.frame.iloc[rows].drop(columns=list(table.group)))
    timing = time_columns(largest)
    refuse_long_table(largest, slice(None), read_times(largest, timing), timing)
    return timing


def _members(table: Table) -> dict[Any, tuple[Series, Ints]]:
    key = table.frame[table.group[0]]
    if table.is_file and (key.hasnans or key.isin([""]).any()):
        table.frame = table.frame[(table.frame.notna() & ~table.frame.isin([""])).any(axis=1)]
    codes, names = series_keys(table)
    whole, rows = series_of(table, long_time_columns(table, codes) if len(codes) else ())
    if not isinstance(rows, slice):
        codes, names = series_keys(table, rows)
    if table.is_file and all(_WHOLE_NUMBER.fullmatch(str(name)) for name in names):
        names = list(map(int, names))
    # NumPy sorts small integers by radix.
    order = np.argsort(codes.astype(np.min_scalar_type(len(names))), kind="stable")
    stops = np.cumsum(np.bincount(codes)).tolist()
    values, members, times = whole.values[order], {}, whole.times[:0]
    is_numbered = isinstance(whole.times, pd.RangeIndex)
    for name, start, stop in zip(names, [0, *stops], stops, strict=False):
        own = pd.RangeIndex(stop - start) if is_numbered else whole.times[order[start:stop]]
        # Series that share one index share its grid.
        times = times if own.equals(times) else own
        members[name] = replace(whole, values=values[start:stop], times=times), order[start:stop]
    return members
