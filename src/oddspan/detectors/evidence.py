"""The contract of a detector that has an expectation, and can say what raised a score."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from oddspan.core.types import Floats, Ints
from oddspan.detectors.base import Detector
from oddspan.prepare.calendar import Clock

Scorer: TypeAlias = Literal["residual", "variance", "pattern", "stuck", "relation"]
"""``residual``: values away from the expected ones, over a short or a long span.
``variance``: readings that scatter much more, or much less, than usual.
``pattern``: a window unlike its nearest neighbours.
``stuck``: one value repeated for far longer than the channel ever does.
``relation``: a channel away from what the other channels predict.
"""


class Band(NamedTuple):
    """What was expected, and the range of ordinary readings: (rows, channels), in user units."""

    expected: Floats
    lower: Floats
    upper: Floats


class Evidence(ABC):
    """What a detector found in one segment. Anything by channel is computed on request."""

    scores: Floats
    """One for each row. An event opens at 1, whichever scorer it comes from."""

    @abstractmethod
    def band(self, rows: slice, channels: Ints) -> Band:
        """The expectation of some channels, finite even where a reading is missing."""

    @abstractmethod
    def channel_scores(self, rows: slice) -> dict[Scorer, Floats]:
        """For each scorer that ran, each channel's highest score in these rows."""

    def expected_by(self, scorer: Scorer, rows: slice, channel: int) -> Floats:
        """The values that one scorer expected: the nearest pattern, or the others' prediction."""
        return self.band(rows, np.array([channel])).expected[:, 0]


class ExpectingDetector(Detector):
    """A detector that reads the clock, and returns its evidence with its scores.

    With no training part ``learn`` gets no segments, and ``examine`` learns from the rows that
    it is given. Missing and ignored readings arrive as NaN.
    """

    takes_missing = True

    @abstractmethod
    def learn(self, segments: Sequence[Floats], clocks: Sequence[Clock | None]) -> None:
        """Learn from mostly normal segments, forgetting any earlier fit."""

    @abstractmethod
    def examine(self, values: Floats, clock: Clock | None) -> Evidence:
        """The evidence in one segment. Changes no state."""

    def fit(self, segments: Sequence[Floats]) -> None:
        self.learn(segments, [None] * len(segments))

    def score(self, values: Floats) -> Floats:
        return self.examine(values, None).scores
