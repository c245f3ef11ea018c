"""Long tables: a row for each series and time."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from oddspan.core.errors import InputError, listed
from oddspan.core.series import Series
from oddspan.core.types import Ints
from oddspan.io.names import find_name
from oddspan.io.options import ReadOptions
from oddspan.io.series import refuse_long_table, series_of
from oddspan.io.table import opened
from oddspan.io.timecolumn import time_columns
from oddspan.io.timeline import read_times


def read_groups(
    data: Any,
    group: str | Sequence[str],
    options: ReadOptions | None = None,
    known: tuple[str, ...] = (),
) -> dict[Any, tuple[Series, Ints]]:
    """A long table split by the column ``group``, or by several, in order of first appearance.

    Each series comes with the positions of its rows in the table.
    """
    wanted = tuple(map(str, group)) if isinstance(group, list | tuple) else (str(group),)
    with opened(data, options, known, wanted) as table:
        frame = table.frame
        if frame.index.name in wanted and frame.index.name not in frame:
            frame = frame.reset_index()
        columns = [find_name(name, frame.columns) for name in wanted]
        rest = replace(table, frame=frame.drop(columns=columns))
        keys = frame[columns[0]]
        for name in columns[1:]:
            keys = keys.astype("string") + "/" + frame[name].astype("string")
        # Within one series, a column of times is easier to tell.
        largest = replace(rest, frame=rest.frame[keys.isin(keys.mode()[:1]).to_numpy()], notes=[])
        timing = time_columns(largest)
        rest.notes += largest.notes
        whole, rows = series_of(rest, timing)
        refuse_long_table(largest, slice(None), read_times(largest, timing), timing, columns)
        codes, names = pd.factorize(keys.iloc[rows])
        if (codes < 0).any():
            raise InputError(f"Data row {np.argmax(codes < 0) + 1:,} has no {listed(columns)}.")
    is_written_whole = table.is_file and names.astype(str).str.fullmatch(r"0|[1-9]\d{0,17}").all()
    if is_written_whole or (names.dtype.kind == "f" and (names % 1 == 0).all()):
        names = names.astype(np.int64)
    members = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    groups = {}
    for name, positions in zip(names.tolist(), members, strict=True):
        part = whole.take(positions)
        if isinstance(whole.times, pd.RangeIndex):
            part = replace(part, times=pd.RangeIndex(len(part)))
        groups[name] = part, positions
    return groups
