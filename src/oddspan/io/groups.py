"""Long tables: a row for each series and time."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from oddspan.core.errors import InputError
from oddspan.core.series import Series
from oddspan.core.types import Ints
from oddspan.io.names import find_name
from oddspan.io.options import ReadOptions
from oddspan.io.series import series_of
from oddspan.io.table import opened
from oddspan.io.timecolumn import time_columns


def read_groups(
    data: Any, group: str, options: ReadOptions | None = None, known: tuple[str, ...] = ()
) -> dict[str, tuple[Series, Ints]]:
    """A long table split by the column ``group``, in order of first appearance.

    Each series comes with the positions of its rows in the table.
    """
    with opened(data, options, known) as table:
        frame = table.frame
        if frame.index.name == group and group not in frame:
            frame = frame.reset_index()
        group = find_name(group, frame.columns)
        rest = replace(table, frame=frame.drop(columns=group))
        keys = frame[group]
        # Within one series, a column of times is easier to tell.
        largest = rest.frame[keys.isin(keys.mode()[:1]).to_numpy()]
        whole, rows = series_of(rest, time_columns(replace(rest, frame=largest)))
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
