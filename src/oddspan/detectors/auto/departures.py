"""Lasting departures from a steady state. They may recur, so they cannot be judged by rarity."""

import numpy as np

from oddspan.core.events import span_peaks, spans_of
from oddspan.core.types import Floats, Singles, Spans
from oddspan.detectors.auto.arrays import around, at_centres, median, quantiles, stride_of
from oddspan.detectors.auto.channels import Layout

STEADY_LENGTHS = (32, 128)
"""The windows whose summaries are watched."""

SWING_ROWS = 8
SHORTEST = 128
DEVIATIONS = 4.0
SHOULDER = 0.7
MOST_DEPARTURES = 10
ONSET = 128
"""How many rows are flagged of a step out of the training range that does not end."""

ESCAPE_SCORE = 1.5
LEAST_ESCAPE = 0.02
"""As a share of the channel's whole range. Less is rounding, or trivial beside another change."""


def watched(length: int, rows: int) -> bool:
    """Whether departures are looked for in the windows of a length."""
    return length in STEADY_LENGTHS and rows >= 20 * length


def swing(values: Singles) -> Singles:
    """The change over several rows. Unlike that over one, it shows a new rhythm through noise."""
    lag = SWING_ROWS
    return np.pad(np.abs(values[:, lag:] - values[:, :-lag]), ((0, 0), (lag, 0)), mode="edge")


def departure_scores(summaries: Singles, length: int, layout: Layout) -> Singles:
    """Shape (channels, rows): at least 1 where a summary has left its steady value, else 0.

    ``summaries`` has shape (channels, windows).
    """
    stride, rows = stride_of(length), len(layout.pieces)
    distances = np.abs(summaries - median(summaries))
    deviations = quantiles(distances, [0.6])[0] / 0.84 + 0.01
    heights = distances / (DEVIATIONS * deviations)
    reach = (SHORTEST + 2 * length) // stride // 2
    scores = np.zeros((len(summaries), rows), dtype=np.float32)
    for channel in np.flatnonzero(np.count_nonzero(heights > 1, axis=1) > reach):
        height = np.nan_to_num(heights[channel])
        lasting = around(around(height, reach, reach, np.minimum), reach, reach)
        if lasting.max() > 1:
            found = _departures(height, lasting, length // stride, layout.trained // stride)
            scores[channel] = at_centres(found, length, rows)
    return scores


def _departures(heights: Singles, lasting: Singles, overlap: int, trained: int) -> Singles:
    windows, scores = len(heights), np.zeros_like(heights)
    rest = heights[around(lasting, overlap, overlap) <= SHOULDER]
    if len(rest) < windows / 2:
        return scores
    # A drift or a heavy tail leaves no clear space between the departures and the rest.
    lasting = lasting / max(1, 2 * float(np.quantile(rest, 0.98)))
    spans = spans_of(lasting > SHOULDER)
    spans = spans[span_peaks(lasting, spans) > 1]
    if len(spans) > MOST_DEPARTURES or np.any(spans.mean(axis=1) < trained):
        return scores
    if _is_cycle(heights, spans, overlap):
        return scores
    for start, stop in spans:
        returns = start > trained + overlap and stop < windows
        # Anything longer is a new normal, and only the change to it is strange.
        if stop - start < windows / (5 if returns else 10):
            height = float(np.median(lasting[start:stop]))
            inside = start + np.flatnonzero(lasting[start:stop] >= height / 2)
            scores[inside[0] : inside[-1] + 1] = max(height, 1)
    return scores


def _is_cycle(heights: Singles, spans: Spans, overlap: int) -> bool:
    """Whether the departures are round humps on a timetable, like days between flat nights."""
    if len(spans) < 3:
        return False
    intervals = np.diff(spans.mean(axis=1))
    periods = intervals / intervals.min()
    humps = [heights[start:stop] for start, stop in spans]
    tops = sum(np.sum(hump >= 0.8 * np.quantile(hump, 0.9)) + overlap for hump in humps)
    return bool(np.abs(periods - periods.round()).max() < 0.1 and tops < 0.7 * sum(map(len, humps)))


def escape_scores(values: Floats, low: Floats, high: Floats) -> Floats:
    """Flags the first rows in which a channel lies further outside its range than that is wide.

    This is for what a series cannot show by itself: that it differs from the training data from
    its start, or that it moves at all. Any other channel may be following a trend.
    """
    scores = np.zeros(len(values))
    with np.errstate(over="ignore"):
        floor, ceiling = low - (high - low), high + (high - low)
    opening = values[:ONSET]
    from_start = ((opening < floor) | (opening > ceiling)).mean(axis=0) > 0.5
    for channel in np.flatnonzero(from_start | (low == high)):
        readings = values[:, channel]
        margin = LEAST_ESCAPE * np.fmax.reduce(np.abs(readings - low[channel]))
        outside = (readings < floor[channel] - margin) | (readings > ceiling[channel] + margin)
        first = outside.argmax()
        rows = first + np.flatnonzero(outside[first : first + ONSET])
        if 2 * len(rows) > min(ONSET, len(values) - first):
            scores[first : rows[-1] + 1] = ESCAPE_SCORE
    return scores
