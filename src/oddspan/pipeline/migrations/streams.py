"""The memory of a saved stream of any released format, as today's."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from oddspan.core.component import State
from oddspan.core.ticks import epoch_unit
from oddspan.detectors.live.detector import AutoCausal
from oddspan.io import ReadOptions
from oddspan.io.streams.chunks import ChunkReader
from oddspan.pipeline.live.alarms import columns_of, extend, new_event
from oddspan.pipeline.live.following import Following
from oddspan.pipeline.live.judges import Rows
from oddspan.pipeline.migrations.causal import recent_rows
from oddspan.pipeline.model import Model
from oddspan.prepare.feed import Feed


def migrated(state: Mapping[str, Any], model: Model) -> State:
    """The ``stream`` part of a saved state. ``model`` is its model, already restored."""
    old: State = state["stream"]
    if "reader" in old:
        return old
    following = Following(model, 1)
    if old["rows_seen"]:
        _resume(following, old, state["model"]["detector_state"])
    return {
        "reader": ChunkReader(ReadOptions(**old["read"]), known=model.schema).state(),
        "rows_seen": old["rows_seen"],
        "changes_seen": 0,
        "following": following.state(),
    }


def _resume(following: Following, old: State, old_detector: State) -> None:
    """Format 1 followed one series, with the model's own detector."""
    model, timeline = following.model, following.timeline
    if isinstance(model.fitted, AutoCausal) and model.fitted.learned:
        model.fitted.learned.series["is_broken"] = False
    following.enrol([None], model)
    last = old["feed"]["last_ticks_"][-1]
    timeline.feed = Feed.from_format_1(old["feed"])
    timeline.like = pd.Index([], dtype="M8[us]" if old["timed"] else type(last))
    timeline.ticks_per_second = 10**9 if old["timed"] else epoch_unit(np.array([last])) or 0
    following.silence.resume(0, float(last), old["rows_seen"])

    judged = following.judges.state()
    for memory in judged["last"].values():
        memory.update(score=old["last"][0], flag=old["last"][1], values=old["feed"]["last_values_"])
    following.judges.restore(judged)
    events = old["events"] or {"normal_": np.empty((0, len(model.channels))), "open_": None}
    opened = {0: _reopened(following, events["open_"], old_detector)} if events["open_"] else {}
    following.alarms.restore({"open": opened, "normal": {0: events["normal_"]}})


def _reopened(following: Following, old: State, old_detector: State) -> State:
    """The open event under its own start and score, with today's evidence for its rows."""
    values, verdicts = old["rows"], None
    is_ours = isinstance(following.model.fitted, AutoCausal)
    if is_ours and len(own := recent_rows(old_detector)[1]):
        values = own
    ticks = np.linspace(old["start"], old["end"], len(values)).astype(type(old["start"]))
    ticks[-1], ticks[0] = old["end"], old["start"]
    numbers = np.zeros(len(values), np.int64)
    rows = Rows(numbers, numbers + 1, ticks, np.full(len(values), np.nan), values)
    if is_ours:
        verdicts = following.judges.judge(rows)[2]
    columns = columns_of(rows, np.full(len(values), old["score"]), verdicts)
    event = new_event(columns)
    extend(event, columns, np.arange(len(values)))
    return event | {"lasts": True, "announced": True}
