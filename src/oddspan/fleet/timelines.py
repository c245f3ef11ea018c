"""Which rows of different series were read at the same time."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from oddspan.core.ticks import ticks_of
from oddspan.core.types import Ints

_SAMPLED_SERIES = 100


class SlottedRows(NamedTuple):
    """A series' row numbers in time order, and the group's slot of each."""

    order: Ints | slice
    slots: Ints


def timelines_of(times: Sequence[pd.Index]) -> list[SlottedRows]:
    """Rows share a slot if they are nearest to the same step, as hosts are not read at once."""
    distinct = {id(index): ticks_of(index) for index in times}
    sample = list(distinct.values())[:: 1 + len(distinct) // _SAMPLED_SERIES]
    intervals = np.concatenate([np.diff(np.unique(ticks[:1000])) for ticks in sample])
    step = np.median(intervals) if len(intervals) else 1.0
    origin = sample[0][0]
    orders: list[Ints | slice] = []
    steps = []
    for ticks in distinct.values():
        ordered = (ticks[1:] >= ticks[:-1]).all()
        orders.append(slice(None) if ordered else np.argsort(ticks, kind="stable"))
        steps.append(np.rint((ticks[orders[-1]] - origin) / step))
    codes, _ = pd.factorize(np.concatenate(steps), sort=True)
    slots = np.split(codes.astype(np.int32), np.cumsum([len(own) for own in steps]))
    timelines = dict(zip(distinct, map(SlottedRows, orders, slots), strict=True))
    return [timelines[id(index)] for index in times]
