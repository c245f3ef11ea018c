"""The rule of Orion's anomaly transformer."""

from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from oddspan.core.component import NonNegativeInt, Share
from oddspan.core.events import flags_of, padded_runs
from oddspan.core.types import Bools, Floats
from oddspan.thresholds.base import Threshold
from oddspan.thresholds.orion import above_last_drop


class OrionPercentile(Threshold):
    """Marks scores above a percentile of held-out and new scores together, then pads and prunes."""

    calibrated = True

    percentile: Annotated[float, Ge(0), Le(100)] = 99.0
    padding: NonNegativeInt = 50
    min_drop: Share = 0.1

    held_out_: Floats

    def fit(self, held_out: Floats) -> None:
        self.held_out_ = held_out

    def flag(self, scores: Floats) -> Bools:
        runs = padded_runs(scores > self.line(scores), self.padding)
        # Pruning compares runs with each other, so it cannot judge a lone one.
        if len(runs) > 1:
            sums = np.concatenate([[0.0], scores.cumsum()])
            means = (sums[runs[:, 1]] - sums[runs[:, 0]]) / (runs[:, 1] - runs[:, 0])
            runs = runs[above_last_drop(means, self.min_drop)]
        return flags_of(runs, len(scores))

    def line(self, scores: Floats) -> Floats:
        level = np.percentile(np.concatenate([self.held_out_, scores]), self.percentile)
        return np.full(len(scores), level)
