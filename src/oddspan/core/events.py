"""Row ranges, and the one conversion between them and the user's inclusive times."""

import numpy as np
import pandas as pd

from oddspan.core.ticks import ticks_of
from oddspan.core.types import Bools, Float32s, Floats, Ints, Spans


def spans_of(flags: Bools) -> Spans:
    """The maximal runs of true rows."""
    padded = np.zeros(len(flags) + 2, dtype=bool)
    padded[1:-1] = flags
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2)


def typed_ranges(labels: Ints) -> tuple[Spans, Ints]:
    """The maximal runs of one non-zero label, and the label of each."""
    edges = np.flatnonzero(np.diff(labels, prepend=0, append=0))
    runs = np.column_stack([edges[:-1], edges[1:]])
    types = labels[edges[:-1]]
    return runs[types != 0], types[types != 0]


def padded_runs(flags: Bools, padding: int) -> Spans:
    """Each run of flags, widened on both sides. Widened runs may overlap."""
    return np.clip(spans_of(flags) + np.array([-padding, padding]), 0, len(flags))


def flags_of(spans: Spans, rows: int) -> Bools:
    """Which of ``rows`` rows lie in any span. Spans may overlap."""
    steps = np.zeros(rows + 1, dtype=np.int32)
    np.add.at(steps, spans[:, 0], 1)
    np.add.at(steps, spans[:, 1], -1)
    return np.cumsum(steps[:-1], dtype=np.int32) > 0


def span_peaks(scores: Floats | Float32s, spans: Spans) -> Floats:
    """The highest score in each non-empty span."""
    return np.maximum.reduceat(np.append(scores, 0.0), spans.ravel())[::2]


def spans_to_times(ordered_times: pd.Index, spans: Spans) -> pd.DataFrame:
    """An event table, ``start`` and ``end`` both included, from non-empty spans of rows."""
    return pd.DataFrame(
        {"start": ordered_times[spans[:, 0]], "end": ordered_times[spans[:, 1] - 1]}
    )


def times_to_spans(ordered_times: pd.Index, events: pd.DataFrame) -> Spans:
    """The rows of each event in a table. An event that holds no row gives an empty span."""
    if events.empty:
        return np.empty((0, 2), dtype=np.int64)
    times, starts, ends = (
        ticks_of(pd.Index(part)) for part in (ordered_times, events["start"], events["end"])
    )
    return np.column_stack(
        [times.searchsorted(starts, side="left"), times.searchsorted(ends, side="right")]
    ).astype(np.int64)


def labels_of(times: pd.Index, events: pd.DataFrame) -> Ints:
    """A label for each row, in the rows' own order: 0, or the ``type`` of the event that holds it.

    Events without a ``type`` column are of type 1. Where events overlap, the later one wins.
    """
    order = np.argsort(times, kind="stable")
    types = events["type"] if "type" in events else np.ones(len(events), dtype=np.int64)
    labels = np.zeros(len(times), dtype=np.int64)
    for (start, stop), kind in zip(times_to_spans(times[order], events), types, strict=True):
        labels[order[start:stop]] = kind
    return labels
