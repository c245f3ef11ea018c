"""The contract of a detector."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from oddspan.core.component import Component, NonNegativeInt
from oddspan.core.types import Floats
from oddspan.thresholds import THRESHOLDS, Threshold


class Detector(Component, ABC):
    """Gives each row a score: the higher, the stranger.

    A detector sees only values: float64 arrays of shape (rows, channels) on a regular time grid,
    in the user's units. It must not write to them. When the user gives no training part, ``fit``
    gets the very segments that are then scored.
    """

    multichannel: ClassVar[bool] = True
    """If false, each channel gets its own copy of the detector and the highest score counts."""

    causal: ClassVar[bool] = False
    """Whether a score depends only on rows up to its own. See ``CausalDetector``."""

    takes_missing: ClassVar[bool] = False
    """If true, missing readings arrive as NaN. Otherwise they are filled first."""

    seed: NonNegativeInt = 0

    @property
    def min_rows(self) -> int:
        """The length of the shortest segment that ``fit`` and ``score`` can use."""
        return 1

    @abstractmethod
    def fit(self, segments: Sequence[Floats]) -> None:
        """Learn from unlabelled segments, forgetting any earlier fit. They may hold anomalies."""

    @abstractmethod
    def score(self, values: Floats) -> Floats:
        """One finite score for each row of a segment. Changes no state."""

    def default_threshold(self) -> Threshold:
        """The rule that flags this detector's scores unless the user names another."""
        return THRESHOLDS.get("mad")()


class CausalDetector(Detector):
    """A detector that can follow a live signal.

    With no training part, ``fit`` gets no segments and the detector warms up on its first rows.
    """

    causal = True

    @abstractmethod
    def update(self, chunk: Floats) -> Floats:
        """Score the next rows and remember them. How rows are cut into chunks must not matter."""

    def score(self, values: Floats) -> Floats:
        return copy.deepcopy(self).update(values)
