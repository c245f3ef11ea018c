"""From the scores of many channels to one score a row.

In a wide table of real metrics some channel is always odd. So each is measured against its own
usual peaks, and an event needs several channels at once, or one far beyond its peaks.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from oddspan.core.types import Bools, Floats
from oddspan.detectors.auto.robust import block_peak, median
from oddspan.detectors.auto.scoring.residuals import Scan
from oddspan.detectors.auto.scoring.spans import Windows
from oddspan.detectors.auto.tails import Limits
from oddspan.thresholds.peaks import SHOULDER

FEW_UNRULY = 3
"""A table is narrow if no more of its channels leave more than plain noise. Each then counts."""

LEAST_PEAK = 0.5
TRAINING_PEAK = 0.97
OWN_PEAK = 0.85
"""A channel's usual peak, as a quantile over blocks. Rows with no training hold incidents too."""

MARGIN = 4.5
"""An event is so many usual peaks: of brief scores, of the pool of lasting ones, or of one."""

TOGETHER = 2.0
"""The pool of brief scores is also this many times its own usual peak."""

LASTING_CAP = 1.5
"""In usual peaks, so that the pool of lasting scores rises only with several channels."""

LEAST_SPIKE = 0.1
ROUGH_SPAN = 8
ROUGH = 3.0
"""Many channels can turn a little rough at once. Their spikes, in middling peaks, are pooled over
that many rows. One channel adds at most this, which is also the pool's least limit."""

POOLED_SPAN = 32
LEAST_POOLED = 1.3
"""The pool of lasting scores is a mean over that many rows, and its limit is at least this."""


class UsualPeaks(NamedTuple):
    """A channel's usual peak scores."""

    brief: float
    lasting: float
    spike: float
    trusted: bool
    """Whether it is plain noise that has no events of its own, so any that it has is real."""


class PoolLimits(NamedTuple):
    brief: Limits
    rough: Limits
    lasting: Limits
    narrow: bool


def usual_peaks(
    scan: Scan, readings: Floats, held: Bools, plain: bool, trained: bool
) -> UsualPeaks:
    """Rows that left their level say how far the channel strays, but not how high it spikes."""
    share = TRAINING_PEAK if trained else OWN_PEAK
    peaks = (block_peak(scores, share) for scores in (scan.brief * ~held, scan.lasting))
    brief, lasting = (max(peak, LEAST_PEAK) for peak in peaks)
    noisy = 2 * np.count_nonzero(readings[1:] == readings[:-1]) < len(readings)
    spike = max(block_peak(scan.spikes, 0.5), LEAST_SPIKE)
    return UsualPeaks(brief, lasting, spike, bool(plain and noisy and (brief < 1 or not trained)))


class Pool:
    """Gathers the channels' scores. Pools are root sums of squares."""

    def __init__(self, rows: int, channels: int) -> None:
        # Each further channel is a further chance of a false alarm.
        self._caution = max(channels / 8, 1) ** 0.035
        self._brief, self._rough, self._lasting, self._highest, self._alone = np.zeros((5, rows))

    def add(self, scan: Scan, peaks: UsualPeaks) -> Floats:
        """Take one channel's scores, and return its part in a wide table's."""
        own = scan.scores() / self._caution
        # A channel's own incidents may raise its peaks, but never hide a gross and lasting one.
        alone = own if peaks.trusted else scan.lasting / (MARGIN * min(peaks.lasting, 1))
        np.maximum(self._highest, own, out=self._highest)
        np.maximum(self._alone, alone, out=self._alone)
        brief = scan.brief / peaks.brief
        lasting = np.minimum(scan.lasting / peaks.lasting, LASTING_CAP)
        self._brief += brief * brief
        self._rough += np.minimum(scan.spikes / peaks.spike, ROUGH) ** 2
        self._lasting += lasting * lasting
        return np.maximum(alone, np.maximum(brief, lasting) / MARGIN)

    def limits(self, narrow: bool) -> PoolLimits:
        brief = _limits(np.sqrt(self._brief), TOGETHER, MARGIN)
        rough = _limits(self._rough_pool(), TOGETHER, ROUGH)
        return PoolLimits(brief, rough, _limits(self._lasting_pool(), MARGIN, LEAST_POOLED), narrow)

    def scores(self, limits: PoolLimits | None) -> Floats:
        """With no limits, as for a single channel, its own scores."""
        if limits is None:
            return self._highest
        alone = self._highest if limits.narrow else self._alone
        brief = limits.brief.scores(np.sqrt(self._brief))
        lasting = limits.lasting.scores(self._lasting_pool())
        if not limits.narrow:
            lasting = np.maximum(lasting, limits.rough.scores(self._rough_pool()))
        scores = np.maximum(alone, brief)
        # Long windows reach past a fault, whose own rows bound it better than the pool does.
        near = (
            maximum_filter1d(scores >= 1, 8 * POOLED_SPAN + 1)
            & (scores < 1)
            & (self._highest < SHOULDER)
        )
        return np.maximum(scores, np.where(near, np.minimum(lasting, 0.99 * SHOULDER), lasting))

    def _lasting_pool(self) -> Floats:
        return _running_mean(np.sqrt(self._lasting), POOLED_SPAN)

    def _rough_pool(self) -> Floats:
        return np.sqrt(np.maximum(_running_mean(self._rough, ROUGH_SPAN), 0))


def _running_mean(values: Floats, span: int) -> Floats:
    windows, span = Windows(values), min(span, len(values))
    return windows.centred(span, windows.means(span, 0)[0])


def _limits(pool: Floats, margin: float, least: float) -> Limits:
    """Channels that move together peak together, so a pool has usual peaks of its own."""
    centre = median(pool)
    return Limits(centre, math.inf, max(margin * (block_peak(pool, OWN_PEAK) - centre), least))
