"""The default detector."""

from collections.abc import Sequence

import numpy as np

from oddspan.core.types import Floats
from oddspan.detectors.base import Detector
from oddspan.thresholds import Threshold
from oddspan.thresholds.peaks import Peaks


class Auto(Detector):
    """Finds anomalies of many kinds with no setting."""

    def fit(self, segments: Sequence[Floats]) -> None:
        rows = np.concatenate(segments)
        low, self.centre_, high = np.quantile(rows, [0.05, 0.5, 0.95], axis=0)
        self.scale_ = np.where(high > low, high - low, np.maximum(np.ptp(rows, axis=0), 1e-30))

    def score(self, values: Floats) -> Floats:
        return np.log2(1 + (np.abs(values - self.centre_) / self.scale_).max(axis=1) / 1.7)

    def default_threshold(self) -> Threshold:
        return Peaks()
