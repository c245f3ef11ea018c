"""How far a channel's readings usually go. Beyond that, no heavy tail excuses one."""

from typing import NamedTuple

import numpy as np

from oddspan.core.types import Floats
from oddspan.detectors.auto.expecting.noise import LEAST_CHANGES
from oddspan.detectors.auto.robust import at_share, block_peaks

FEWEST_ROWS = 512

PEAK_SPREADS = 2.0
RANGES = 0.5
"""An extreme lies so far beyond the usual peaks: in their own spread, plus in usual ranges."""


class Extremes(NamedTuple):
    """The usual troughs and peaks, and the margins beyond them."""

    low: float
    high: float
    below: float
    above: float

    def reach(self, expected: Floats) -> Floats:
        """Shape (2, rows): how far below and above the expected values a reading may lie."""
        usual = np.maximum([expected - self.low, self.high - expected], 0)
        return usual + np.array([[self.below], [self.above]])

    def joined(self, other: "Extremes | None") -> "Extremes":
        other = other or self
        return Extremes(min(self.low, other.low), *map(max, self[1:], other[1:]))


def fit_extremes(readings: Floats, change: float) -> Extremes | None:
    """From the smallest ordinary ``change``. None if the channel is short, or mostly rests."""
    troughs, peaks = block_peaks(-readings), block_peaks(readings)
    low, lower, high, higher = (at_share(x, q) for x in (troughs, peaks) for q in (0.5, 0.85))
    if len(readings) < FEWEST_ROWS or high + low <= 0:
        return None
    below, above = (
        max(PEAK_SPREADS * spread + RANGES * (high + low), LEAST_CHANGES * change)
        for spread in (lower - low, higher - high)
    )
    return Extremes(-lower, higher, below, above)
