"""From the scores of many channels to one score a row.

In a wide table of real metrics some channel is always odd. So each is measured against its own
usual peaks, and an event needs several channels at once, or one far beyond its peaks.
"""

from typing import NamedTuple

import numpy as np

from oddspan.core.types import Floats
from oddspan.detectors.auto.residuals import Scan
from oddspan.detectors.auto.robust import block_peak, median
from oddspan.detectors.auto.spans import Windows
from oddspan.detectors.auto.tails import Limits

FEW_UNRULY = 3
"""A table is narrow if no more of its channels leave more than plain noise. Each then counts."""

LEAST_PEAK = 0.5
TRAINING_PEAK = 0.97
OWN_PEAK = 0.85
"""A channel's usual peak, as a quantile over blocks. Rows with no training hold incidents too."""

BRIEF_LIMIT = 4.0
"""For the root sum of squares of brief scores, in usual peaks."""

SPANS = (64, 256)
FEWEST = 6
DECAY = 0.1
POOL_PEAK = 0.85
LASTING_CAP = 1.5
LASTING_MARGIN = 3.0
LEAST_LASTING_LIMIT = 0.8
"""Lasting scores are capped, so it takes several, and measured against the peaks of their pool."""

ALONE = 4.0
"""One unruly channel opens an event if its lasting score is this many usual peaks, or this high."""
CAPPED = 1.0


class Peaks(NamedTuple):
    """A channel's usual peak scores."""

    brief: float
    lasting: float
    trusted: bool
    """Whether it is plain noise that has no events of its own, so any that it has is real."""

    @property
    def weight(self) -> float:
        """What the channel's score counts for in a wide table."""
        return 1.0 if self.trusted else 1 / (ALONE * max(self.brief, self.lasting))


class PoolLimits(NamedTuple):
    brief_centre: float
    lasting: dict[int, Limits]
    """By span."""
    narrow: bool


def usual_peaks(scan: Scan, readings: Floats, plain: bool, trained: bool) -> Peaks:
    share = TRAINING_PEAK if trained else OWN_PEAK
    brief, lasting = (max(block_peak(x, share), LEAST_PEAK) for x in (scan.brief, scan.lasting))
    noisy = 2 * np.count_nonzero(readings[1:] == readings[:-1]) < len(readings)
    return Peaks(brief, lasting, bool(plain and noisy and (brief < 1 or not trained)))


class Pool:
    """Gathers the channels' scores."""

    def __init__(self, rows: int) -> None:
        self._brief, self._lasting, self._highest, self._alone = np.zeros((4, rows))

    def add(self, scan: Scan, peaks: Peaks) -> Floats:
        """Take one channel's scores, and return the higher at each row."""
        own = np.maximum(scan.brief, scan.lasting)
        alone = own if peaks.trusted else scan.lasting / (ALONE * min(peaks.lasting, CAPPED))
        np.maximum(self._highest, own, out=self._highest)
        np.maximum(self._alone, alone, out=self._alone)
        self._brief += (scan.brief / peaks.brief) ** 2
        self._lasting += np.minimum(scan.lasting / peaks.lasting, LASTING_CAP) ** 2
        return own

    def limits(self, narrow: bool) -> PoolLimits:
        windows, lasting = Windows(np.sqrt(self._lasting)), {}
        for span in (span for span in SPANS if span * FEWEST <= len(self._lasting)):
            means = windows.means(span, 0)[0]
            centre = median(means)
            limit = LASTING_MARGIN * (block_peak(means, POOL_PEAK) - centre)
            lasting[span] = Limits(
                centre, np.inf, max(limit, LEAST_LASTING_LIMIT * (span / 16) ** -DECAY)
            )
        return PoolLimits(median(np.sqrt(self._brief)), lasting, narrow)

    def scores(self, limits: PoolLimits | None) -> Floats:
        """With no limits, as for a single channel, its own scores."""
        if limits is None:
            return self._highest
        brief = (np.sqrt(self._brief) - limits.brief_centre) / BRIEF_LIMIT
        scores = np.maximum(self._highest if limits.narrow else self._alone, brief)
        windows = Windows(np.sqrt(self._lasting))
        for span, fitted in limits.lasting.items():
            if span <= len(scores):
                found = windows.row_scores(span, *windows.means(span, 0), fitted, 0)
                np.maximum(scores, found, out=scores)
        return scores
