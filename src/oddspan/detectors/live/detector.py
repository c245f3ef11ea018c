"""The default detector for live signals."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from oddspan.core.component import NonNegativeInt, PositiveFloat, PositiveInt, State
from oddspan.core.durations import HOUR, duration_seconds, plain_duration
from oddspan.core.types import Floats
from oddspan.detectors.base import CausalDetector
from oddspan.detectors.evidence import ExpectingDetector
from oddspan.detectors.live.trackers import Trackers, Verdicts
from oddspan.prepare.calendar import Clock
from oddspan.thresholds import Threshold
from oddspan.thresholds.level import Level

ACCEPT_SECONDS = 26.0 * HOUR
"""A day's outage, with time to spare."""

ACCEPT_ROWS = 1024.0
"""Its stand-in where times have no unit."""

MARGIN_PER_CHANNEL = 0.2
"""Each further channel is another chance of a false alarm, so limits grow with their log."""


class AutoCausal(ExpectingDetector, CausalDetector):
    """Flags what departs from the level, seasons and noise that it learns as rows arrive."""

    state_version = 2

    sensitivity: PositiveFloat = 1.0
    warm_up: NonNegativeInt | None = None
    """With no training part, the first rows that are only learned from. By default up to 256."""

    accept_after: PositiveInt | str | None = None
    """How long a change lasts before it is the new normal: rows, or a time. By default 26h."""

    def __init__(self, **settings: Any) -> None:
        span = settings["accept_after"] = plain_duration(settings.get("accept_after"))
        super().__init__(**settings)
        self.accept_seconds = duration_seconds("accept_after", span) or ACCEPT_SECONDS
        self.accept_rows = ACCEPT_ROWS
        if isinstance(self.accept_after, int):
            self.accept_seconds, self.accept_rows = math.nan, self.accept_after
        self.learned: Trackers | None = None

    def learn(self, segments: Sequence[Floats], clocks: Sequence[Clock | None]) -> None:
        self.learned = None
        if segments:
            self.learned = self._started(segments[0].shape[1])
            clocks = clocks if all(clocks) else [None] * len(segments)
            self.learned.train(segments, list(map(_seconds, segments, clocks)))

    def examine(self, values: Floats, clock: Clock | None) -> Verdicts:
        return _follow(self._started(values.shape[1]), values, clock)

    def update(self, chunk: Floats) -> Floats:
        self.learned = self.learned or self._started(chunk.shape[1])
        return _follow(self.learned, chunk, None).scores

    def default_threshold(self) -> Threshold:
        return Level(level=1.0)

    def new_trackers(self, channels: int) -> Trackers:
        """Memory for any number of series, with these settings and no series yet."""
        return Trackers(
            channels,
            margin=(1 + MARGIN_PER_CHANNEL * math.log(channels)) / self.sensitivity,
            warm_up=math.nan if self.warm_up is None else self.warm_up,
            accept_seconds=self.accept_seconds,
            accept_rows=self.accept_rows,
            is_stated=self.accept_after is not None,
        )

    def state(self) -> State:
        return {"learned": self.learned and self.learned.state()}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.learned = None
        if (saved := state["learned"]) is not None:
            self.learned = self.new_trackers(saved["width"])
            self.learned.restore(saved)

    def _started(self, channels: int) -> Trackers:
        trackers = self.new_trackers(channels)
        trackers.start(np.zeros(1, np.int64), self.learned)
        return trackers


def _follow(trackers: Trackers, values: Floats, clock: Clock | None) -> Verdicts:
    numbers = np.zeros(len(values), np.int64)
    return trackers.follow(numbers, numbers + 1, _seconds(values, clock), values)


def _seconds(values: Floats, clock: Clock | None) -> Floats:
    return np.full(len(values), np.nan) if clock is None else clock.seconds
