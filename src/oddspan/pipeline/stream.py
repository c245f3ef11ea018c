"""Following a live signal with a causal model."""

import copy
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, cast

import numpy as np
import pandas as pd

from oddspan.core.component import State
from oddspan.core.errors import InputError
from oddspan.core.schema import Schema
from oddspan.core.ticks import is_timed, ticks_of, times_of
from oddspan.core.types import Bools, Floats
from oddspan.detectors import CausalDetector
from oddspan.explainers import Anomaly, Explanation
from oddspan.io import ReadOptions
from oddspan.io.streams.chunks import ROW_NUMBERS, ChunkReader
from oddspan.pipeline.archive import write_archive
from oddspan.pipeline.live_events import Change, LiveEvents
from oddspan.pipeline.model import Model
from oddspan.pipeline.result import with_explanations
from oddspan.pipeline.saving import model_state, restored_model
from oddspan.pipeline.scoring import checked_scores
from oddspan.prepare.slot_feed import SlotFeed as Feed


@dataclass(frozen=True, eq=False)
class Update:
    """What some new rows brought: a score and a flag for each, and the events that changed."""

    scores: Floats
    flags: Bools
    skipped: Bools
    """Rows that were late or repeated. Each carries the score and flag of the row before it."""
    times: pd.Index
    changes: tuple[Change, ...]

    @cached_property
    def events(self) -> pd.DataFrame:
        """Each event that opened or closed, once, with its latest ``status``."""
        return self._table({change.start: change for change in self.changes}.values())

    @cached_property
    def log(self) -> pd.DataFrame:
        """Every opening and every closing, in order."""
        return self._table(self.changes)

    def _table(self, changes: Collection[Change]) -> pd.DataFrame:
        return (
            _change_table(changes, self.times) if changes else _no_changes(self.times.dtype).copy()
        )


def _change_table(changes: Collection[Change], like: pd.Index) -> pd.DataFrame:
    events = pd.DataFrame(
        {
            "start": times_of([change.start for change in changes], like),
            "end": times_of([change.end for change in changes], like),
            "score": np.array([change.score for change in changes]),
        }
    )
    events = with_explanations(events, [c.explanation for c in changes if c.explanation])
    return events.assign(status=pd.Series([change.status for change in changes], dtype=str))


@lru_cache
def _no_changes(time_type: Any) -> pd.DataFrame:
    """Most updates change nothing, and building a frame takes longer than scoring a row."""
    return _change_table((), pd.Index([], dtype=time_type))


class Stream:
    """A causal model with a memory. It works on its own copy of the model."""

    def __init__(self, model: Model) -> None:
        if not model.parts.detector.causal:
            raise InputError(
                f"{model.name} looks ahead, so it cannot follow a stream. "
                "Use a causal detector, such as auto_causal."
            )
        if not model.parts.threshold.causal:
            rule = type(model.parts.threshold).__name__
            raise InputError(f"The rule {rule} looks ahead, so it cannot follow a stream.")
        self.model = copy.deepcopy(model)
        self.reader = ChunkReader(ReadOptions())
        self.rows_seen = 0
        self._timed = False
        self._last = (0.0, False)
        self._feed = Feed()
        self._events: LiveEvents | None = None

    def update(self, rows: Any) -> Update:
        """Take the next rows: a frame, an array, or one row as a mapping or a list."""
        if self.model.channels and not self.reader.schema.channels:
            self.reader.schema = Schema(self.model.channels)
        series = self.reader.read(rows)
        if len(series) == 0:
            return Update(np.empty(0), np.empty(0, bool), np.empty(0, bool), series.times, ())
        model = self.model
        if model.fitted is None:
            model.fit_empty(series.channels)
        values, times = series.select(model.channels).values, self._continued(series.times)
        ticks = ticks_of(times)

        placed, slots, used = self._feed.place(ticks, values, model.parts.detector.takes_missing)
        scores, flags = self._score(placed)
        scores, flags = scores[slots], flags[slots]
        self._events = self._events or LiveEvents(len(model.channels))
        changes = self._events.update(
            ticks[used], values[used], scores[used], flags[used], self._explain
        )
        self.rows_seen += len(series)
        return Update(scores, flags, ~used, times, tuple(changes))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole state. ``oddspan.stream(model=path)`` resumes from it exactly."""
        write_archive(self.state(), path)

    def state(self) -> State:
        """The model and the stream's own memory, as arrays and JSON values."""
        memory = {
            "rows_seen": self.rows_seen,
            "read": vars(self.reader.options),
            "timed": self._timed,
            "last": self._last,
            "feed": self._feed.state(),
            "events": self._events and self._events.state(),
        }
        return {"model": model_state(self.model), "stream": memory}

    @classmethod
    def restored(cls, state: Mapping[str, Any], own_classes: tuple[type, ...] = ()) -> "Stream":
        """The stream that ``state`` described."""
        stream, memory = cls(restored_model(state["model"], own_classes)), state["stream"]
        stream.rows_seen = memory["rows_seen"]
        stream.reader.options = ReadOptions(**memory["read"])
        stream._timed, stream._last = memory["timed"], memory["last"]
        stream._feed.restore(memory["feed"])
        if memory["events"] is not None:
            stream._events = LiveEvents(len(stream.model.channels))
            stream._events.restore(memory["events"])
        return stream

    def _continued(self, times: pd.Index) -> pd.Index:
        """Rows without times of their own are numbered on from those before."""
        if self.rows_seen and is_timed(times) != self._timed:
            earlier = "datetimes" if self._timed else "numbers"
            raise InputError(f"The stream's times have been {earlier}, but these rows' are not.")
        self._timed = is_timed(times)
        is_numbered = isinstance(times, pd.RangeIndex) or times.name == ROW_NUMBERS
        if self.rows_seen and is_numbered and times[0] < len(times):
            return times + max(int(self._feed.last_ticks_[-1]) + 1 - times[0], 0)
        return times

    def _score(self, placed: Floats) -> tuple[Floats, Bools]:
        """Scores and flags by slot, and last those of the slot before them, for slot -1."""
        scores = np.full(len(placed) + 1, self._last[0])
        flags = np.full(len(placed) + 1, self._last[1])
        if len(placed):
            returned = cast(CausalDetector, self.model.fitted).update(placed)
            scores[:-1] = checked_scores(self.model.name, returned, len(placed))
            flags[:-1] = self.model.parts.threshold.update(scores[:-1])
            self._last = (scores[-2].item(), flags[-2].item())
        return scores, flags

    def _explain(self, rows: Floats, before: Floats) -> Explanation | None:
        model, none = self.model, rows[:0]
        if model.parts.explainer is None:
            return None
        training = none if model.reference is None else model.reference
        anomaly = Anomaly(model.channels, rows, before, none, training, model.scorer)
        return model.parts.explainer.explain(anomaly)
