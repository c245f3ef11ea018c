"""The columns that tell the series of a long table apart."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from oddspan.core.durations import DAY
from oddspan.core.errors import listed
from oddspan.core.series import SeriesKeys
from oddspan.core.ticks import ticks_of, ticks_per_second
from oddspan.core.types import Floats, Ints
from oddspan.io.cells.names import counts_within_a_time, is_identifier, is_label, may_name_series
from oddspan.io.cells.numbers import any_number
from oddspan.io.columns.table import Table
from oddspan.io.errors import RowError, TableError

_EXAMINED_ROWS = 100_000


class LongTableError(TableError):
    """Several series in one table would be taken for one."""

    def __init__(self, name: str, cells: Sequence[object], grouped: Sequence[str]) -> None:
        both = [*grouped, name]
        super().__init__(
            f"The table holds several series, one for each {name!r} "
            f"({listed(map(str, pd.Series(cells).unique()), 3)}). "
            f"Pass --group {','.join(both)} (in Python, group={both if grouped else name!r})."
        )


def series_keys(table: Table, rows: slice | Ints = slice(None)) -> SeriesKeys:
    """Each row's series, in order of first appearance. Several columns give names like a/cpu."""
    codes, names = np.zeros(0, np.int64), list[object]()
    for column in table.group:
        own, cells = pd.factorize(table.frame[column].iloc[rows])
        if cells.dtype.kind == "f" and (cells % 1 == 0).all():
            cells = cells.astype(np.int64)
        spelt = [c.strip() if isinstance(c, str) else c for c in cells.tolist()]
        if own.min(initial=0) < 0 or "" in spelt:
            unnamed = np.flatnonzero(np.array([*spelt, ""], dtype=object)[own] == "")
            raise RowError(unnamed, f"has no {column}", "Fill it in, or remove the row.")
        if len(set(spelt)) < len(spelt):
            again, cells = pd.factorize(pd.Index(spelt, dtype=object))
            own, spelt = again[own], cells.tolist()
        if names:
            own, pairs = pd.factorize(codes * len(spelt) + own)
            spelt = [f"{names[p // len(spelt)]}/{spelt[p % len(spelt)]}" for p in pairs.tolist()]
        codes, names = own, spelt
    return SeriesKeys(codes, names)


def key_columns(
    table: Table, times: pd.Index, timing: Collection[str], channels: Collection[str]
) -> list[str]:
    """The columns that could name series, the likeliest first."""
    used = {*timing, *channels}
    found = [
        name
        for name, kind in table.kinds.items()
        if (kind in "iuO" and may_name_series(name) and name not in table.known.channels)
        or (name not in used and (is_identifier(name) or _holds_words(table, name)))
    ]
    found.sort(key=lambda name: (name not in table.text, not may_name_series(name)))
    first, *others = [name for name in table.kinds if name not in (*timing, *table.group)] or [""]
    # Whole numbers ahead of the readings may number a core or a meter, under any name.
    if (
        others
        and table.kinds[first] in "iu"
        and not counts_within_a_time(first)
        and _is_bunched(times)
    ):
        found += [] if first in found or first in table.known.channels else [first]
    taken = (*table.group, *(table.options.columns or ()))
    return [name for name in found if name not in taken and not is_label(name)]


def _holds_words(table: Table, name: str) -> bool:
    return name in table.text and not any(map(any_number, table.text[name][:20]))


def _is_bunched(times: pd.Index) -> bool:
    intervals = np.diff(np.sort(ticks_of(times[:_EXAMINED_ROWS].dropna())))
    return len(intervals) > 2 and bool(np.quantile(intervals, 0.25) <= intervals.mean() / 4)


def refuse_long_table(
    table: Table,
    rows: slice | Ints,
    times: pd.Index,
    timing: Collection[str],
    channels: Collection[str] = (),
) -> None:
    """Raise if a column splits the rows into several series."""
    for name in key_columns(table, times, timing, channels):
        cells = table.frame[name].iloc[rows]
        if splits_series(name, cells, ticks_of(times), ticks_per_second(times)):
            raise LongTableError(name, cells, table.group)


def splits_series(name: str, cells: pd.Series, ticks: Ints | Floats, second: int | None) -> bool:
    """Whether the rows of each value are a series, beside the others and over the same time."""
    if len(ticks) > _EXAMINED_ROWS:
        earliest = np.flatnonzero(ticks <= np.partition(ticks, _EXAMINED_ROWS)[_EXAMINED_ROWS])
        cells, ticks = cells.iloc[earliest], ticks[earliest]
    codes, kinds = pd.factorize(
        cells.astype(str) if cells.dtype == object else cells, use_na_sentinel=False
    )
    if not 2 <= len(kinds) <= len(ticks) / 2:
        return False
    stamps, distinct = pd.factorize(ticks)
    pairs = len(pd.unique(stamps * len(kinds) + codes))
    is_word = isinstance(kinds[0], str)
    if pairs >= 1.4 * len(distinct):
        # Readings differ within a repeated time too, but do not all come once at every time.
        is_complete = pairs >= 0.9 * max(len(ticks), len(kinds) * (len(distinct) - 1))
        return is_word or is_identifier(name) or may_name_series(name) or is_complete
    # Series may also be stamped a little apart. Each then keeps a rhythm of its own.
    order = np.lexsort((ticks, codes))
    is_within = np.diff(codes[order]) == 0
    own = pd.Series(np.diff(ticks[order])[is_within], dtype=float)
    steps = own.groupby(codes[order][1:][is_within]).transform("median")
    is_regular = (own - steps).abs() < steps / 4
    between = np.diff(np.sort(distinct)).astype(float)
    covered = between[between < 1.25 * steps.median()].sum()
    if (
        len(own) < 3 * len(kinds)
        or is_regular.mean() < 0.7
        or own[is_regular].sum() < 1.4 * covered
    ):
        return False
    # A weekday or a shift comes round too, but its rows are evenly spread among the others,
    # and a day or more apart.
    is_quick = is_word and second is not None and steps.median() < 0.9 * DAY * second
    is_bunched = np.quantile(between, 0.25) < 0.45 * steps.median() / len(kinds)
    # Numbers under a name such as "signal" may be its readings.
    is_named = is_identifier(name) or (may_name_series(name) and is_word)
    return bool(is_bunched or is_quick or is_named)
