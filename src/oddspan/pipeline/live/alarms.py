"""The events that flags open and close, each described from a bounded sample of its rows."""

import copy
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from oddspan.core.component import State
from oddspan.core.types import Bools, Floats, Ints
from oddspan.detectors.evidence import Band
from oddspan.detectors.live.trackers import Verdicts
from oddspan.events.builder import NEARBY_ROWS, describe, needs_context
from oddspan.events.filters import Filters
from oddspan.events.table import Event, event_id
from oddspan.explainers import Anomaly
from oddspan.pipeline.live.judges import Rows
from oddspan.pipeline.live.roster import Roster
from oddspan.pipeline.live.timeline import Timeline
from oddspan.pipeline.live.update import Change, Reason
from oddspan.pipeline.model import Model

SAMPLED_ROWS = 128
"""A longer event keeps evenly spaced rows, its worst and its last."""

NORMAL_CELLS = 200_000
MOST_NORMAL_ROWS = 1024


class Alarms:
    """An event begins at a flagged row, and is announced once the filters want it.

    What is kept of it depends only on its rows, so never on how they were cut into chunks.
    """

    def __init__(self, model: Model, roster: Roster, timeline: Timeline) -> None:
        self._model, self._roster, self._timeline = model, roster, timeline
        self._explains_context = needs_context(model.parts.explainer, model.expects)
        self._normal_rows = 0
        if self._explains_context or not model.expects:
            fitting = max(NORMAL_CELLS // (len(model.channels) or 1), NEARBY_ROWS)
            self._normal_rows = min(fitting, MOST_NORMAL_ROWS)
        self._open: dict[int, State] = {}
        self._normal: dict[int, Floats] = {}

    def take(
        self, rows: Rows, watched: Bools, scores: Floats, flags: Bools, verdicts: Verdicts | None
    ) -> Iterator[tuple[int, Change]]:
        """The changes, each with its row. Rows of an event not yet announced lose their flag."""
        if not self._normal_rows:
            if not (self._open or flags.any()):
                return
            watched = watched & np.isin(
                rows.numbers, [*self._open, *np.unique(rows.numbers[flags])]
            )
        columns = columns_of(rows, scores, verdicts)
        for number, own in rows.by_series(watched):
            edges = np.flatnonzero(np.diff(flags[own])) + 1
            for start, stop in pairwise([0, *edges.tolist(), len(own)]):
                run = own[start:stop]
                if flags[run[0]]:
                    yield from self._take_flagged(number, run, columns, flags)
                    continue
                if change := self._close(number):
                    yield int(run[0]), change
                if self._normal_rows:
                    both = [self._normal_of(number), rows.values[run[-self._normal_rows :]]]
                    self._normal[number] = np.concatenate(both)[-self._normal_rows :]

    def _close(self, number: int, reason: Reason | None = None) -> Change | None:
        """End a series' event. Returns the change, if the event had been announced."""
        event, change = self._open.get(number), None
        if event is not None and event["announced"]:
            reason = reason or ("accepted" if event["accepted"] else "recovered")
            change = self._announced(number)._replace(reason=reason)
        self._open.pop(number, None)
        return change

    def forget(self, number: int) -> list[Change]:
        """Give up on a series, whose event then closes as accepted."""
        change = self._close(number, "accepted")
        self._normal.pop(number, None)
        return [change] if change else []

    def open_now(self) -> list[Change]:
        """The announced events as they stand."""
        return [self._announced(number) for number, one in self._open.items() if one["announced"]]

    def state(self) -> State:
        return copy.deepcopy({"open": self._open, "normal": self._normal})

    def restore(self, state: Mapping[str, Any]) -> None:
        self._open, self._normal = dict(state["open"]), dict(state["normal"])

    def _take_flagged(
        self, number: int, run: Ints, columns: State, flags: Bools
    ) -> Iterator[tuple[int, Change]]:
        if number not in self._open:
            self._open[number] = new_event(columns)
        event = self._open[number]
        while len(run) and not event["announced"]:
            row, run = run[:1], run[1:]
            is_news = extend(event, columns, row)
            filters, (first, last) = self._model.parts.filters, event["sample"]["tick"][[0, -1]]
            if not event["lasts"]:
                seconds = self._timeline.seconds_spanned(number, first, last)
                is_news = event["lasts"] = filters.lasts(event["slots"], seconds)
            if is_news and (change := self._change(number, filters)):
                event["announced"] = True
                yield int(row[0]), change
            flags[row] = event["announced"]
        if len(run):
            extend(event, columns, run)

    def _announced(self, number: int) -> Change:
        change = self._change(number, self._model.parts.filters) or self._change(number, Filters())
        assert change is not None
        return change

    def _normal_of(self, number: int) -> Floats:
        return self._normal.get(number, np.empty((0, len(self._model.channels))))

    def _change(self, number: int, filters: Filters) -> Change | None:
        model, sample = self._model, self._open[number]["sample"]
        readings, normal = sample["readings"], self._normal_of(number)
        evidence = anomaly = None
        if "tests" in sample:
            band = Band(*(sample[part] for part in Band._fields))
            found = Verdicts(sample["channel_scores"], sample["tests"], band, sample["accepted"])
            evidence = found, slice(None)
        if self._explains_context:
            training = normal[:0] if model.context is None else model.context
            anomaly = Anomaly(model.channels, readings, normal, normal[:0], training, model.scorer)
        ticks = sample["tick"].tolist()
        described = describe(
            model.channels,
            readings,
            self._timeline.moments(number, ticks),
            filters,
            model.parts.explainer,
            evidence,
            anomaly,
            normal[-NEARBY_ROWS:],
        )
        if described is None:
            return None
        cause, why = described
        key = event_id(self._roster.label(number), model.channels, ticks[0])
        event = Event.of(ticks[0], ticks[-1], float(sample["score"].max()), why, key, cause)
        return Change(self._roster.names[number], event)


def columns_of(rows: Rows, scores: Floats, verdicts: Verdicts | None) -> State:
    """What an event keeps of each row."""
    columns: State = {
        "tick": rows.ticks,
        "advance": rows.advances,
        "score": scores,
        "readings": rows.values,
    }
    if verdicts is not None:
        columns |= verdicts.expectation._asdict() | {
            "channel_scores": verdicts.by_channel,
            "tests": verdicts.tests,
            "accepted": verdicts.accepted,
        }
    return columns


def new_event(columns: State) -> State:
    """An event with no row yet, whose sample has these columns."""
    sample = {name: part[:0] for name, part in columns.items()} | {"place": np.empty(0, np.int64)}
    flags = dict.fromkeys(("lasts", "announced", "accepted"), False)
    return {"sample": sample, "rows": 0, "slots": 0, **flags}


def extend(event: State, columns: State, run: Ints) -> bool:
    """Add rows to an event. Returns whether the last of them will stay in its sample."""
    advances = columns["advance"][run]
    event["slots"] += int(advances.sum() if event["rows"] else advances[1:].sum() + 1)
    event["accepted"] |= "accepted" in columns and bool(columns["accepted"][run].any())
    new = {name: part[run] for name, part in columns.items()}
    new["place"] = event["rows"] + np.arange(len(run))
    event["rows"] += len(run)
    joined = {name: np.concatenate([part, new[name]]) for name, part in event["sample"].items()}
    stride = 1 << ((event["rows"] - 1) // SAMPLED_ROWS).bit_length()
    kept = joined["place"] % stride == 0
    kept[joined["score"].argmax()] = True
    stays, kept[-1] = bool(kept[-1]), True
    event["sample"] = {name: part[kept] for name, part in joined.items()}
    return stays
