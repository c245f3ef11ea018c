"""Events of a stream: opened and closed as flags arrive, and explained from bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, TypeAlias

import numpy as np

from oddspan.core.component import Component, State
from oddspan.core.types import Bools, Floats, Ints
from oddspan.explainers import Explanation

KEPT_CELLS = 200_000
MOST_KEPT_ROWS = 1024
FEWEST_KEPT_ROWS = 64

Explain: TypeAlias = Callable[[Floats, Floats], Explanation | None]
"""From an event's rows and the normal rows before them to its explanation."""


@dataclass(frozen=True)
class Change:
    """An event opened or closed. Its times are ticks."""

    status: Literal["open", "closed"]
    start: float
    end: float
    score: float
    explanation: Explanation | None


class LiveEvents(Component):
    """Keeps the latest normal rows, and the first rows of the event that is open."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self._kept = min(max(KEPT_CELLS // channels, FEWEST_KEPT_ROWS), MOST_KEPT_ROWS)
        self.normal_: Floats = np.empty((0, channels))
        self.open_: State | None = None

    def update(
        self, ticks: Ints | Floats, values: Floats, scores: Floats, flags: Bools, explain: Explain
    ) -> Iterator[Change]:
        """The changes that these rows bring, the same however the rows are cut into chunks."""
        edges = np.flatnonzero(flags[1:] != flags[:-1]) + 1
        for start, stop in pairwise([0, *edges.tolist(), len(flags)] if len(flags) else []):
            if flags[start]:
                if self.open_ is None:
                    self.open_ = {
                        "start": ticks[start].item(),
                        "score": -np.inf,
                        "rows": values[:0],
                    }
                    self._extend(ticks, values, scores, start, start + 1)
                    yield self._change("open", explain)
                    start += 1
                if start < stop:
                    self._extend(ticks, values, scores, start, stop)
            else:
                if self.open_ is not None:
                    yield self._change("closed", explain)
                    self.open_ = None
                latest = values[start:stop][-self._kept :]
                self.normal_ = np.concatenate([self.normal_, latest])[-self._kept :]

    def _extend(
        self, ticks: Ints | Floats, values: Floats, scores: Floats, start: int, stop: int
    ) -> None:
        event = self.open_
        assert event is not None
        event["end"] = ticks[stop - 1].item()
        event["score"] = max(event["score"], scores[start:stop].max().item())
        if room := self._kept - len(event["rows"]):
            event["rows"] = np.concatenate([event["rows"], values[start:stop][:room]])

    def _change(self, status: Literal["open", "closed"], explain: Explain) -> Change:
        event = self.open_
        assert event is not None
        why = explain(event["rows"], self.normal_)
        return Change(status, event["start"], event["end"], event["score"], why)
