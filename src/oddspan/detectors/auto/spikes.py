"""Short spikes that stand clear of well-behaved noise, however many there are."""

import numpy as np

from oddspan.core.events import span_peaks, spans_of
from oddspan.core.types import Ints, Singles
from oddspan.detectors.auto.arrays import around, quantiles
from oddspan.detectors.auto.autoregression import MOST_LAGS

WIDEST = 3
"""A spike's rows lie this close to both its rise and its fall."""

FALSE_ALARM_ODDS = 200
NOISE_FLOOR = 1e-4
NOISE_BLOCK = 64
LARGE = 3.3
"""In deviations. About one normal value in a thousand is larger."""

MOST_SHARE = 0.02
ROUTINE_COUNT = 10
NEARBY = 4
LEFTOVER = 0.4


def spikiness(forward: Singles, backward: Singles) -> Singles:
    """How far each row is from both predictions. A spike's echo spoils only one of them."""
    reach = WIDEST - 1
    heights = np.minimum(around(np.abs(forward), reach, 0), around(np.abs(backward), 0, reach))
    # Near a piece's edge only one direction predicts, so one of the usual jumps looks like a spike.
    one_sided = around((forward == backward).astype(np.float32), reach, reach) > 0
    jumps = np.abs(forward) > 3 * around(heights, MOST_LAGS, MOST_LAGS)
    heights[one_sided & (heights < 1.5 * np.abs(forward[jumps]).max(initial=0))] = 0
    return heights


def spike_scores(
    channel: Singles, forward: Singles, heights: Singles, trained: int, channels: int
) -> Singles:
    """At least 1 in each clear spike of one channel, and 0 elsewhere.

    ``forward`` is NaN where a reading is missing. The first ``trained`` rows are training data.
    """
    none, rows = np.zeros_like(channel), len(channel)
    deviation, normal_bulk = _noise(forward)
    line = float(np.sqrt(2 * np.log(FALSE_ALARM_ODDS * rows * channels)))
    if not normal_bulk or heights.max() < line * deviation or np.mean(np.diff(channel) == 0) > 0.5:
        return none
    heights = heights / np.float32(deviation)
    spans = spans_of(heights > LARGE)
    clear = span_peaks(heights, spans) >= line
    # A heavy tail fills the band between the noise and the spikes; true outliers leave it empty.
    if np.sum(~clear) > 3 + rows / 1000 or clear.sum() > 1 + MOST_SHARE * rows:
        return none
    if _routine(spans[clear, 0]):
        return none
    heights /= np.maximum(1, _local_deviation(forward) / (1.5 * deviation))
    line = max(line, 1.5 * heights[:trained].max(initial=0))
    return heights / line * ((heights >= line) & (heights >= around(heights, 8, 8) / 2))


def confirmed(spikes: Singles, heights: Singles, repairs: Singles, left: Singles) -> Singles:
    """The spikes that leave ordinary noise behind once repaired, and none if few of them do.

    ``repairs`` is how far each row was moved, and ``left`` the forward error after that. A step
    or a heartbeat also defeats both predictions, but no change to a few rows mends it.
    """
    # Where the echoes of two spikes meet, a sound row looks like a third, but needs no repair.
    spikes = spikes * (repairs > 0.4 * heights)
    deviation, _ = _noise(left)
    allowed = np.maximum(LARGE * deviation, LEFTOVER * heights)
    mended = around(np.nan_to_num(np.abs(left)), NEARBY, NEARBY) < allowed
    return spikes * mended * (mended[spikes > 0].sum() >= 0.75 * np.count_nonzero(spikes))


def _noise(errors: Singles) -> tuple[float, bool]:
    """The deviation of the errors, and whether their bulk is like normal noise."""
    half, most = quantiles(np.abs(errors)[None], [0.5, 0.8]).ravel()
    return max(half / 0.6745, most / 1.2816, NOISE_FLOOR), most <= 2.3 * half + NOISE_FLOOR


def _routine(starts: Ints) -> bool:
    """Whether the spikes keep a timetable, as those of a nightly job do."""
    if len(starts) < ROUTINE_COUNT:
        return False
    intervals = np.diff(starts)
    usual = np.median(intervals)
    return bool(np.median(np.abs(intervals - usual)) <= 0.02 * usual)


def _local_deviation(errors: Singles) -> Singles:
    blocks = np.pad(np.abs(errors), (0, -len(errors) % NOISE_BLOCK), mode="reflect")
    medians = np.nan_to_num(quantiles(blocks.reshape(-1, NOISE_BLOCK), [0.5]))
    return medians.repeat(NOISE_BLOCK)[: len(errors)] / 0.6745
