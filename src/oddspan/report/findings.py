"""A result in time order, and the channels and events that a report should put first."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from oddspan.core.errors import counted
from oddspan.core.events import times_to_spans
from oddspan.core.types import Floats, Ints, Spans
from oddspan.pipeline.result import Result
from oddspan.prepare.thinning import most_straying
from oddspan.report.curves import TimeAxis

LANES = 6
"""How many channels are drawn at first."""

_TIME_LENGTHS = {"D": 10, "min": 16, "s": 19, "ms": 23, "us": 26, "ns": 29}


@dataclass(frozen=True, eq=False)
class Findings:
    """Rows here are in time order, and a column is a channel's position."""

    result: Result

    @cached_property
    def _order(self) -> slice | Ints:
        times = self.result.series.times
        return slice(None) if times.is_monotonic_increasing else np.argsort(times, kind="stable")

    @cached_property
    def times(self) -> pd.Index:
        times = self.result.series.times
        return times if isinstance(self._order, slice) else times[self._order]

    @cached_property
    def axis(self) -> TimeAxis:
        return TimeAxis.of(self.times)

    @cached_property
    def places(self) -> Floats:
        return self.axis.places(self.times)

    @cached_property
    def scores(self) -> Floats:
        return self.result.scores[self._order]

    @cached_property
    def threshold(self) -> Floats:
        return self.result.threshold[self._order]

    @cached_property
    def spans(self) -> Spans:
        return times_to_spans(self.times, self.result.events)

    def readings(self, column: int) -> Floats:
        return self.result.series.values[self._order, column]

    def strongest(self, most: int) -> Ints:
        """The positions of the events with the highest scores, highest first."""
        return np.argsort(-self.result.events["score"].to_numpy(), kind="stable")[:most]

    def named(self, event: int) -> tuple[int, ...]:
        """The columns that an event's explanation uses."""
        return self.result.explanations[event].columns if self.result.explanations else ()

    @cached_property
    def blame(self) -> dict[int, list[int]]:
        """For each column that is at fault in any event, those events."""
        events: dict[int, list[int]] = {}
        for event, why in enumerate(self.result.explanations):
            for column in set(why.columns) - set(why.yardsticks):
                events.setdefault(column, []).append(event)
        return events

    @cached_property
    def ranked_columns(self) -> list[int]:
        """Every column: those named in most events, then those that stray most in events."""
        named = Counter(c for event in self.strongest(len(self.spans)) for c in self.named(event))
        first = [column for column, _ in named.most_common()]
        others = most_straying(self.result.series.values, self.result.flags).tolist()
        return list(dict.fromkeys(first + others))

    @property
    def headline(self) -> str:
        events = counted(len(self.spans), "event") if len(self.spans) else "No events"
        return f"{events} in {counted(len(self.times), 'row')}"

    def written(self, times: pd.Index | pd.Series) -> list[str]:
        """Times as text, down to the finest unit that the series uses."""
        if not isinstance(self.times, pd.DatetimeIndex):
            return [str(time) for time in times]
        sample = self.times[:1000].append(pd.DatetimeIndex(times)).tz_localize(None)
        length = next(
            n for unit, n in _TIME_LENGTHS.items() if (sample.floor(unit) == sample).all()
        )
        return [time.tz_localize(None).isoformat(" ", "nanoseconds")[:length] for time in times]

    def rows_of(self, events: Ints) -> list[dict[str, Any]]:
        """What a table says of each of these events."""
        table = self.result.events.iloc[events]
        lengths = np.diff(self.spans[events]).ravel()
        columns = {
            "number": (events + 1).tolist(),
            "start": self.written(table["start"]),
            "end": self.written(table["end"]),
            "rows": lengths.tolist(),
            "score": table["score"].tolist(),
            "sentence": table["explanation"].tolist(),
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
