"""Noticing that a stream holds several series, even when its rows come one at a time."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from oddspan.core.series import Series
from oddspan.core.ticks import ticks_of, ticks_per_second
from oddspan.io.cells.names import may_name_series
from oddspan.io.columns.keys import LongTableError, splits_series

_MOST_KEPT_ROWS = 4096


class SeriesLookout:
    """Keeps the times and ``columns`` of recent rows, and examines them each time they double.

    In a stream with a ``group``, it follows the first series.
    """

    def __init__(self, columns: list[str], group: tuple[str, ...]) -> None:
        self.columns, self._group = columns, group
        self._ticks: list[float] = []
        self._cells: dict[str, list[Any]] = {name: [] for name in columns}
        self._followed: Any = None

    def check(self, cells: Mapping[str, list[Any]], series: Series) -> None:
        """Take the next rows, and raise if a column tells series apart."""
        if not self.columns or not len(series) or isinstance(series.times, pd.RangeIndex):
            return
        ticks, before = ticks_of(series.times), len(self._ticks)
        if series.keys:
            codes, names = series.keys
            self._followed = names[0] if self._followed is None else self._followed
            if self._followed not in names:
                return
            rows = np.flatnonzero(codes == names.index(self._followed))
            ticks, cells = ticks[rows], {n: [own[at] for at in rows] for n, own in cells.items()}
        self._ticks += ticks.tolist()
        for name, kept in self._cells.items():
            kept += cells[name]
            if self._follow_in_turn(name, before) or (
                len(kept).bit_length() > before.bit_length()
                and kept.count(kept[0]) < len(kept)
                and splits_series(
                    name, pd.Series(kept), np.array(self._ticks), ticks_per_second(series.times)
                )
            ):
                error = LongTableError(name, kept, self._group)
                self._forget(slice(before, None))
                raise error
        if len(self._ticks) > _MOST_KEPT_ROWS:
            self._forget(slice(-1))

    def _follow_in_turn(self, name: str, before: int) -> bool:
        """Whether time goes back to a new name: one series after another, each from its start."""
        kept, ticks = self._cells[name], self._ticks
        turns = (at for at in range(max(before, 1), len(kept)) if ticks[at] <= ticks[at - 1])
        return may_name_series(name) and any(
            isinstance(kept[at], str) and isinstance(kept[at - 1], str) and kept[at] != kept[at - 1]
            for at in turns
        )

    def _forget(self, rows: slice) -> None:
        for kept in (self._ticks, *self._cells.values()):
            del kept[rows]
