"""A constant threshold."""

import numpy as np

from oddspan.core.types import Bools, Floats
from oddspan.thresholds.base import Threshold


class Level(Threshold):
    """Flags every score at or above a given level."""

    causal = True

    level: float = 3.0

    def flag(self, scores: Floats) -> Bools:
        return scores >= self.level

    def line(self, scores: Floats) -> Floats:
        return np.full(len(scores), self.level)
