"""Ranking all channels, in a few passes over the data."""

from typing import NamedTuple

import numpy as np

from oddspan.core.types import Floats, Ints
from oddspan.explainers.auto.context import FLOOR, Context

_LAGS = (1, 4, 16)
_EDGE = 10
"""The rows on either side of the anomaly whose medians fix the straight line across it."""
_TINY = 1e-12
_EACH = 3
"""The leading channels that each sign adds to the shortlist."""
_FASTER, _SLOWER, _HEAVY = 1.5, 0.8, 0.25
"""A closer look needs this pace, this share of the top weight, or a shift of one deviation."""


class Ranking(NamedTuple):
    """Each channel's share of the top weight, its abruptness, and those worth a closer look."""

    shares: Floats
    abruptness: Floats
    order: Ints
    shortlist: Ints


def rank(context: Context) -> Ranking:
    """Weigh every channel.

    The weight is abruptness, how much faster than usual the channel moves, times size, how far it
    strays from a straight line across the anomaly as a share of its range.
    """
    inside, outside = np.transpose(
        [[_rms(part) for part in context.changes(lag)] for lag in _LAGS], (1, 0, 2)
    )
    abruptness = (inside / (outside + FLOOR)).mean(axis=0)
    weights = abruptness * _size(context)
    rows = context.scaled[:, context.start : context.stop]
    lead = context.scaled[:, : context.start] if context.start else context.scaled
    shift = np.abs(rows.mean(axis=1) - lead.mean(axis=1)) / (lead.std(axis=1) + FLOOR)
    # Some faults are small against the range: a spike on a trend, a sensor that stops moving.
    pace = (_rms(np.diff(rows)) + _TINY) / (outside[0] + _TINY)
    signs = [shift, inside[0] / (outside[0] + _TINY) / _FASTER, _SLOWER / pace]
    order = np.argsort(-weights, kind="stable")
    shares = weights / (weights.max() or 1)
    notable = np.any([sign >= 1 for sign in signs], axis=0) | (shares >= _HEAVY)
    leading = [order[: 2 * _EACH], *(np.argsort(-sign, kind="stable")[:_EACH] for sign in signs)]
    chosen = np.zeros(len(order), dtype=bool)
    chosen[np.concatenate(leading)] = True
    return Ranking(shares, abruptness, order, order[(chosen & notable)[order]])


def _size(context: Context) -> Floats:
    rows = context.scaled[:, context.start : context.stop]
    sides = (
        context.scaled[:, : context.start][:, -_EDGE:],
        context.scaled[:, context.stop :][:, :_EDGE],
    )
    levels = [np.median(side, axis=1) for side in sides if side.size] or [np.median(rows, axis=1)]
    progress = (np.arange(rows.shape[1]) + _EDGE / 2) / (rows.shape[1] + _EDGE)
    straight = levels[0][:, None] + (levels[-1] - levels[0])[:, None] * progress
    return np.abs(rows - straight).max(axis=1)


def _rms(steps: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", steps, steps) / max(steps.shape[1], 1))
