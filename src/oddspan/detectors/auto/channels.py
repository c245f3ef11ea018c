"""From the user's values to scaled, filled channels and their prediction errors."""

from dataclasses import dataclass

import numpy as np

from oddspan.core.types import Bools, Floats, Ints
from oddspan.detectors.auto.arrays import Singles, quantiles
from oddspan.detectors.auto.autoregression import Autoregression
from oddspan.detectors.auto.spikes import spike_scores, spikiness

SPAN = 4.0
"""What the distance between a channel's 1st and 99th percentiles is scaled to."""

LINEAR_LIMIT = 8.0
"""Values beyond this grow logarithmically, so that one wild reading cannot drown the rest."""


@dataclass(frozen=True, eq=False)
class Layout:
    """How the rows that are scored together, training rows first, were put end to end."""

    pieces: Ints
    """For each row, the number of its unbroken piece."""
    trained: int
    """How many rows are training data."""
    channels: int


@dataclass(frozen=True, eq=False)
class Channels:
    """Some channels, each array of shape (channels, rows)."""

    values: Singles
    """With missing readings and clear spikes replaced by their predictions."""
    known: Bools
    errors: Singles
    """The size of the error when a row is predicted from both sides."""
    spikiness: Singles
    spikes: Singles


def scaled(rows: Floats) -> Singles:
    """Shape (channels, rows), free of unit and offset. Channels that never change are left out."""
    values = np.ascontiguousarray(rows.T)
    extent = np.fmax.reduce(values, axis=1) - np.fmin.reduce(values, axis=1)
    values, extent = values[extent > 0], extent[extent > 0, None]
    low, middle, high = np.nan_to_num(quantiles(values, [0.01, 0.5, 0.99]))
    values -= middle
    values *= SPAN / np.where(high - low > 1e-30 * extent, high - low, extent)
    wild = np.abs(values) > LINEAR_LIMIT
    excess = np.log(np.abs(values[wild]) / LINEAR_LIMIT)
    values[wild] = np.sign(values[wild]) * LINEAR_LIMIT * (1 + excess)
    return values.astype(np.float32)


def prepare(values: Singles, layout: Layout) -> Channels:
    """Predict each scaled channel from itself, and set its clear spikes aside."""
    known = ~np.isnan(values)
    parts = [
        _prepare_one(channel, ~seen, layout) for channel, seen in zip(values, known, strict=True)
    ]
    filled, errors, heights, spikes = map(np.stack, zip(*parts, strict=True))
    return Channels(filled, known, errors, heights, spikes)


def _prepare_one(channel: Singles, missing: Bools, layout: Layout) -> tuple[Singles, ...]:
    def predict(channel: Singles, unknown: Bools) -> tuple[Autoregression, Singles]:
        if not unknown.any():
            return Autoregression.fit(channel, layout.pieces, unknown), channel
        channel = _interpolated(channel, unknown, layout.pieces)
        model = Autoregression.fit(channel, layout.pieces, unknown)
        return model, model.filled(channel, unknown)

    model, channel = predict(channel, missing)
    forward, backward, both = model.errors(channel)
    heights = spikiness(forward, backward) * ~missing
    forward[missing] = np.nan
    spikes = spike_scores(channel, forward, heights, layout.trained, layout.channels)
    if spikes.any():
        model, channel = predict(channel, missing | (spikes > 0))
        forward, backward, both = model.errors(channel)
        heights = spikiness(forward, backward) * ~missing
    return channel, np.abs(both) * ~missing, heights, spikes


def _interpolated(channel: Singles, unknown: Bools, pieces: Ints) -> Singles:
    # Pieces are set far apart, so that a hole at the edge of one is filled from its own side.
    position = np.arange(len(channel)) + pieces * 1e3 * len(channel)
    return np.interp(position, position[~unknown], channel[~unknown]).astype(np.float32)
