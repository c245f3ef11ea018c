"""The contract of a threshold rule."""

from abc import ABC, abstractmethod
from typing import ClassVar

from oddspan.core.component import Component
from oddspan.core.types import Bools, Floats


class Threshold(Component, ABC):
    """Turns one segment's scores into flags. Each run of flagged rows is an event."""

    calibrated: ClassVar[bool] = False
    """Whether ``fit`` needs scores of training rows that the detector was not fitted on."""

    causal: ClassVar[bool] = False
    """Whether a flag depends only on scores up to its row, so that ``update`` works."""

    def fit(self, held_out: Floats) -> None:
        """Learn from held-out scores. Called only on a ``calibrated`` rule."""

    @abstractmethod
    def flag(self, scores: Floats) -> Bools:
        """A flag for each score. Changes no state."""

    @abstractmethod
    def line(self, scores: Floats) -> Floats:
        """For each row, the score at which an event opens. Reports draw it."""

    def update(self, scores: Floats) -> Bools:
        """Flags for the next scores of a stream. A causal rule with a memory overrides this."""
        return self.flag(scores)
