"""From the user's values to scaled, filled channels and their prediction errors."""

from dataclasses import dataclass

import numpy as np

from oddspan.core.types import Bools, Floats, Ints, Singles
from oddspan.detectors.auto.arrays import QUANTILE_SAMPLE, quantiles
from oddspan.detectors.auto.autoregression import Autoregression
from oddspan.detectors.auto.spikes import confirmed, spike_scores, spikiness
from oddspan.detectors.auto.stuck import stuck_scores
from oddspan.detectors.auto.tails import tamed

SPAN = 4.0
"""What the distance between a channel's 1st and 99th percentiles is scaled to."""

FEW_LEVELS = 16
CROWD = 64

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

    @property
    def crowded(self) -> bool:
        """Whether there are so many channels that some are always odd by chance."""
        return self.channels > CROWD


@dataclass(frozen=True, eq=False)
class Channels:
    """Some channels, each array of shape (channels, rows)."""

    values: Singles
    """With missing readings and clear faults replaced by their predictions."""
    known: Bools
    errors: Singles
    """The size of the error when a row is predicted from both sides."""
    spikiness: Singles
    faults: Singles
    """One score a row: at least 1 in a clear spike or a stuck run of any channel, else 0."""


def scaled(values: Floats) -> Singles:
    """Shape (channels, rows), free of unit and offset, less the channels that never change."""
    extent = np.fmax.reduce(values, axis=1) - np.fmin.reduce(values, axis=1)
    values, extent = np.ascontiguousarray(values[extent > 0]), extent[extent > 0, None]
    low, middle, high = np.nan_to_num(quantiles(values, [0.01, 0.5, 0.99]))
    values -= middle
    values *= SPAN / np.where(high - low > 1e-30 * extent, high - low, extent)
    wild = np.abs(values) > LINEAR_LIMIT
    excess = np.log(np.abs(values[wild]) / LINEAR_LIMIT)
    values[wild] = np.sign(values[wild]) * LINEAR_LIMIT * (1 + excess)
    return values.astype(np.float32)


def prepare(values: Singles, layout: Layout) -> Channels:
    """Predict each scaled channel from itself, and set its clear faults aside."""
    parts = [_prepare_one(channel, layout) for channel in values]
    filled, known, errors, heights, faults = map(np.stack, zip(*parts, strict=True))
    return Channels(filled, known, errors, heights, faults.max(axis=0))


def _prepare_one(channel: Singles, layout: Layout) -> tuple[np.ndarray, ...]:
    stuck = stuck_scores(channel, layout.trained)
    channel = tamed(channel)
    unknown = np.isnan(channel) | (stuck > 0)
    channel, forward, heights, errors = _predicted(channel, unknown, layout.pieces)
    spikes = spike_scores(channel, forward, heights, layout.trained, layout.channels)
    if spikes.any():
        suspect = unknown | (spikes > 0)
        repaired, left, left_heights, left_errors = _predicted(channel, suspect, layout.pieces)
        spikes = confirmed(spikes, heights, np.abs(repaired - channel), left)
        if spikes.any():
            channel, unknown, heights, errors = repaired, suspect, left_heights, left_errors
    return _dithered(channel), ~unknown, errors, heights, np.maximum(stuck, spikes)


def _dithered(channel: Singles) -> Singles:
    """Blur a busy channel of few levels, or its windows would have exact twins or seem unique."""
    steps = np.abs(np.diff(channel))
    busy = 0.05 < np.mean(steps > 0) < 0.8
    if not busy or len(np.unique(channel[:QUANTILE_SAMPLE])) > FEW_LEVELS:
        return channel
    noise = np.random.default_rng(0).standard_normal(len(channel), dtype=np.float32)
    return channel + steps.mean() / 2 * noise


def _predicted(channel: Singles, unknown: Bools, pieces: Ints) -> tuple[Singles, ...]:
    """The filled channel, and its forward error, spikiness and two-sided error."""
    if unknown.any():
        channel = _interpolated(channel, unknown, pieces)
    model = Autoregression.fit(channel, pieces, unknown)
    if unknown.any():
        channel = model.filled(channel, unknown)
    forward, backward, both = model.errors(channel)
    heights = spikiness(forward, backward)
    forward[unknown], heights[unknown], both[unknown] = np.nan, 0, 0
    return channel, forward, heights, np.abs(both)


def _interpolated(channel: Singles, unknown: Bools, pieces: Ints) -> Singles:
    # Pieces are set far apart, so that a hole at the edge of one is filled from its own side.
    position = np.arange(len(channel)) + pieces * 1e3 * len(channel)
    return np.interp(position, position[~unknown], channel[~unknown]).astype(np.float32)
