"""Small series and detectors that several tests use."""

import numpy as np
import pandas as pd

import oddspan
from oddspan.thresholds.level import Level

SPIKE = slice(1500, 1503)


def server(rows=2000, seed=0, spike=True):
    """Two metrics every five minutes, with three rows of high memory."""
    rng = np.random.default_rng(seed)
    memory = rng.normal(2000, 20, rows)
    memory[SPIKE] += 900 * spike
    return pd.DataFrame(
        {
            "time": pd.date_range("2026-01-05", periods=rows, freq="5min"),
            "cpu": 50 + 10 * np.sin(np.arange(rows) * 2 * np.pi / 96) + rng.normal(0, 1, rows),
            "memory_mb": memory,
        }
    )


class MedianDistance(oddspan.Detector):
    multichannel = False

    power: float = 1.0

    def fit(self, segments):
        self.median_ = np.median(np.concatenate(segments))

    def score(self, values):
        return np.abs(values[:, 0] - self.median_) ** self.power


class Jump(oddspan.CausalDetector):
    def fit(self, segments):
        self.last_ = None

    def update(self, chunk):
        rows = np.vstack([chunk[:1] if self.last_ is None else self.last_, chunk])
        self.last_ = rows[-1:]
        return np.abs(np.diff(rows, axis=0)).max(axis=1)

    def default_threshold(self):
        return Level(level=500)
