"""Lasting departures from a steady state. They may recur, so they cannot be judged by rarity."""

import numpy as np

from oddspan.core.events import span_peaks, spans_of
from oddspan.core.types import Floats
from oddspan.detectors.auto.arrays import Singles, around, at_centres, median, quantiles, stride_of

LENGTHS = (32, 128)
"""The windows whose summaries are watched."""

SHORTEST = 128
DEVIATIONS = 4.0
SHOULDER = 0.7
MOST_DEPARTURES = 10
MOST_SHARE = 0.4
ONSET = 128
"""How many rows are flagged of a step out of the training range that does not end."""


def departure_scores(summaries: Singles, length: int, trained: int, rows: int) -> Singles:
    """For each row, at least 1 if a summary of its window has left its steady value, else 0."""
    stride = stride_of(length)
    distances = np.abs(summaries - median(summaries))
    deviations = quantiles(distances, [0.6])[0] / 0.84 + 0.01
    heights = np.nan_to_num(distances / (DEVIATIONS * deviations))
    heights = heights[heights.max(axis=1) > 1]
    reach = (SHORTEST + 2 * length) // stride // 2
    lasting = around(around(heights, reach, reach, np.minimum), reach, reach)
    scores = np.zeros(summaries.shape[1], dtype=np.float32)
    for index in np.flatnonzero(lasting.max(axis=1) > 1):
        for start, stop, score in _departures(
            heights[index], lasting[index], length // stride, trained // stride
        ):
            np.maximum(scores[start:stop], score, out=scores[start:stop])
    return at_centres(scores, length, rows)


def _departures(
    heights: Singles, lasting: Singles, overlap: int, trained: int
) -> list[tuple[int, int, float]]:
    windows = len(heights)
    rest = heights[around(lasting, overlap, overlap) <= SHOULDER]
    if len(rest) < windows / 2:
        return []
    # A drift or a heavy tail leaves no clear space between the departures and the rest.
    lasting = lasting / max(1, 2 * np.quantile(rest, 0.98))
    spans = spans_of(lasting > SHOULDER)
    spans = spans[span_peaks(lasting, spans) > 1]
    routine = len(spans) > MOST_DEPARTURES or np.diff(spans).sum() > MOST_SHARE * windows
    if routine or np.any(spans.mean(axis=1) < trained):
        return []
    found = []
    for start, stop in spans:
        returns = start > trained + overlap and stop < windows
        # Anything longer is a new normal, and only the change to it is strange.
        if stop - start < windows / (5 if returns else 10):
            height = float(np.median(lasting[start:stop]))
            inside = start + np.flatnonzero(lasting[start:stop] >= height / 2)
            found.append((inside[0], inside[-1] + 1, max(height, 1.0)))
    return found


def escape_scores(values: Floats, low: Floats, high: Floats) -> Floats:
    """Where a channel first leaves its training range, if it lands further out than that is wide.

    This finds what a series cannot show by itself: that it differs from training throughout.
    """
    scores = np.zeros(len(values))
    reach = high - low
    far = (np.fmin.reduce(values) < low - reach) | (np.fmax.reduce(values) > high + reach)
    for channel in np.flatnonzero(far):
        outside = np.maximum(low[channel] - values[:, channel], values[:, channel] - high[channel])
        start, stop = spans_of(outside > 0)[0]
        if outside[start] > reach[channel]:
            scores[start : min(stop, start + ONSET)] = 1.5
    return scores
