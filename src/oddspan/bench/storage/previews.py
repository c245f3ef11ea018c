"""Thinned copies of signals and scores, small enough to keep for every job and draw later."""

import zlib
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from safetensors.numpy import load, save

from oddspan.core.events import flags_of, span_peaks, spans_of
from oddspan.core.ticks import is_timed
from oddspan.core.types import Bools, Floats, Ints
from oddspan.datasets import Signal
from oddspan.pipeline.result import Result
from oddspan.prepare.thinning import extremes, most_straying

MOST_POINTS = 2000
MOST_CHANNELS = 8
_SEPARATOR = "\0"


class Curve(NamedTuple):
    times: pd.Index
    values: Floats


class Preview:
    """One job's signal and what it found, in the signal's own time. A failed job found nothing.

    A long curve is thinned to ``MOST_POINTS`` rows, which keep its spikes.
    """

    def __init__(self, signal: bytes, result: bytes | None) -> None:
        self._known = load(signal)
        self._found = load(result) if result else defaultdict(lambda: np.empty(0))
        time_type, *self._names = self._known["text"].tobytes().decode().split(_SEPARATOR)
        self._time_type = pd.api.types.pandas_dtype(time_type)

    @cached_property
    def channels(self) -> dict[str, Curve]:
        """At most ``MOST_CHANNELS``, those that differ most in the true anomalies."""
        return {
            name: Curve(self._times(self._known[f"times {n}"]), self._known[f"values {n}"])
            for n, name in enumerate(self._names)
        }

    @cached_property
    def scores(self) -> Curve:
        return Curve(self._times(self._found["times"]), self._found["score"])

    @property
    def threshold(self) -> Curve:
        return Curve(self.scores.times, self._found["threshold"])

    @property
    def true_edges(self) -> dict[str, pd.Index]:
        """The ``start`` and ``end`` of each true anomaly."""
        return self._edges(self._known)

    @property
    def event_edges(self) -> dict[str, pd.Index]:
        """The ``start`` and ``end`` of each event."""
        return self._edges(self._found)

    @property
    def truth(self) -> pd.DataFrame:
        """``start``, ``end`` and ``type``."""
        return pd.DataFrame(self.true_edges | {"type": self._known["type"]})

    @property
    def events(self) -> pd.DataFrame:
        """``start``, ``end`` and ``score``."""
        return pd.DataFrame(self.event_edges | {"score": self._found["peak"]})

    @cached_property
    def row_times(self) -> pd.Index | None:
        """The time of every input row. None in a run of format 1."""
        if "row times" not in self._known:
            return None
        steps = np.frombuffer(zlib.decompress(self._known["row times"].tobytes()), np.int64)
        return self._times(steps.cumsum().view(_wide(self._known["start"]).dtype))

    @property
    def row_flags(self) -> Bools | None:
        """The flag of every input row. None in a run of format 1."""
        if self.row_times is None or "flagged" not in self._found:
            return None
        return flags_of(self._found["flagged"], len(self.row_times))

    def _edges(self, arrays: Mapping[str, np.ndarray]) -> dict[str, pd.Index]:
        return {edge: self._times(arrays[edge]) for edge in ("start", "end")}

    def _times(self, raw: np.ndarray) -> pd.Index:
        ticks = raw.astype(np.int64) if self._time_type.kind in "mM" else raw
        return pd.Index(ticks, self._time_type)


def pack_signal(signal: Signal) -> bytes:
    """The signal's part of a preview."""
    series, truth = signal.test.in_time_order(), signal.truth
    columns = _telling_columns(signal)
    text = [str(series.times.dtype), *(series.channels[column] for column in columns)]
    arrays = {
        "text": np.frombuffer(_SEPARATOR.join(text).encode(), dtype=np.uint8),
        "start": _raw(truth["start"], series.times),
        "end": _raw(truth["end"], series.times),
        "type": truth["type"].to_numpy(dtype=np.int64),
    }
    # Steps that repeat take almost no room. Those between the bits of floats are exact too.
    steps = np.diff(_wide(_raw(signal.test.times, series.times)).view(np.int64), prepend=0)
    arrays["row times"] = np.frombuffer(zlib.compress(steps.tobytes(), 1), np.uint8)
    times = _raw(series.times, series.times)
    for place, column in enumerate(columns):
        rows = extremes(series.values[:, column], MOST_POINTS)
        arrays |= {f"times {place}": times[rows], f"values {place}": series.values[rows, column]}
    return _pack(arrays)


def pack_result(result: Result) -> bytes:
    """The detector's part of a preview."""
    like = result.series.times
    times = _raw(like, like)
    order = np.argsort(times, kind="stable")
    rows = order[extremes(result.scores[order], MOST_POINTS)]
    events = spans_of(result.flags[order])
    return _pack(
        {
            "times": times[rows],
            "score": result.scores[rows],
            "threshold": result.threshold[rows],
            "start": times[order[events[:, 0]]],
            "end": times[order[events[:, 1] - 1]],
            "peak": span_peaks(result.scores[order], events),
            "flagged": spans_of(result.flags),
        }
    )


def _pack(arrays: Mapping[str, np.ndarray]) -> bytes:
    return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})


def _raw(times: pd.Index | pd.Series, like: pd.Index) -> np.ndarray:
    """Times as plain numbers, in the unit of ``like``."""
    if is_timed(like):
        return type(like)(times).as_unit(like.unit).asi8
    return np.asarray(times, dtype=like.dtype)


def _wide(raw: np.ndarray) -> np.ndarray:
    return raw.astype(np.float64 if raw.dtype.kind == "f" else np.int64)


def _telling_columns(signal: Signal) -> Ints:
    order = most_straying(signal.test.values, signal.labels > 0)
    return np.sort(order[:MOST_CHANNELS])
