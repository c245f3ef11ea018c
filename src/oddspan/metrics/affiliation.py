"""Affiliation F (Huet et al., 2022): how much nearer flags are to an anomaly than chance."""

import math

import numpy as np

from oddspan.core.events import spans_of
from oddspan.core.types import Floats, Spans
from oddspan.metrics.counts import harmonic_mean
from oddspan.metrics.ranges import meetings


def affiliation_f1(events: Spans, predicted: Spans, rows: int) -> float:
    """The F1 score over each event's zone of the timeline. NaN without an event."""
    if not len(events):
        return math.nan
    if not len(predicted):
        return 0.0
    borders = np.concatenate([[0], (events[:-1, 1] + events[1:, 0]) / 2, [rows]])
    guess, zone = meetings(predicted, np.column_stack([borders[:-1], borders[1:]]))
    # From here on there is one entry for each piece of a prediction that lies in one zone.
    left, right, (begin, end) = borders[zone], borders[zone + 1], events[zone].T
    start, stop = np.maximum(predicted[guess, 0], left), np.minimum(predicted[guess, 1], right)
    hits = np.maximum(np.minimum(stop, end) - np.maximum(start, begin), 0)

    farther = sum(
        _ramp(margin, begin - stop, begin - start) + _ramp(margin, start - end, stop - end)
        for margin in (begin - left, right - end)
    )
    flagged = np.bincount(zone, stop - start)
    precisions = (
        np.bincount(zone, hits + farther / (right - left))[flagged > 0] / flagged[flagged > 0]
    )

    # Each piece is the nearest flag for the part of the event from low to high.
    same, halfway = zone[1:] == zone[:-1], (stop[:-1] + start[1:]) / 2
    low = np.append(-np.inf, np.where(same, halfway, -np.inf)).clip(begin, end)
    high = np.append(np.where(same, halfway, np.inf), np.inf).clip(begin, end)
    farther = _side(right - start, start - left, start - high, start - low)
    farther += _side(stop - left, right - stop, low - stop, high - stop)
    recall = np.sum((hits + farther / (right - left)) / (end - begin)) / len(events)
    return harmonic_mean(precisions.mean(), recall)


def best_affiliation_f1(events: Spans, scores: Floats) -> float:
    """TSB-AD's figure: the best of 100 thresholds. It is an oracle, since labels choose it."""
    return max(
        affiliation_f1(events, spans_of(scores > level), len(scores))
        for level in np.linspace(scores.min(), scores.max(), 100)
    )


def _ramp(room: Floats, near: Floats, far: Floats) -> Floats:
    """The integral of ``max(room - distance, 0)`` over positive distances from near to far."""
    return ((room - near.clip(0, room)) ** 2 - (room - far.clip(0, room)) ** 2) / 2


def _side(behind: Floats, room: Floats, near: Floats, far: Floats) -> Floats:
    """For instants on one side of a flag, the integral of the zone's length beyond its distance."""
    return behind * (far.clip(min=0) - near.clip(min=0)) + _ramp(room, 2 * near, 2 * far) / 2
