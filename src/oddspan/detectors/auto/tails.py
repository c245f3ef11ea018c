"""Noise with a long tail, such as response times, whose largest values are no anomalies."""

import numpy as np

from oddspan.core.types import Singles
from oddspan.detectors.auto.arrays import quantiles

TAIL = 0.15
"""The share of a channel's values that makes up each tail."""

LONG_TAIL = 0.72
"""The 85th to the 95th percentile, over the median to the 85th. Normal noise has 0.59."""

FALSE_ALARM_ODDS = 100


def tamed(channel: Singles) -> Singles:
    """The channel with its tails drawn in to those of normal noise, if it is long-tailed noise."""
    shares = np.array([TAIL / 3, TAIL - 0.01, TAIL])
    marks = quantiles(channel[None], [*shares, 0.5, *(1 - shares[::-1])]).ravel()
    # In few rows, normal noise can seem long-tailed by chance.
    long_tail = max(LONG_TAIL, 0.6 + 7 / np.sqrt(len(channel)))
    for side, (middle, knee, beside, far) in ((1, marks[3:]), (-1, -marks[3::-1])):
        # Small counts have too few values for their percentiles to describe a tail.
        long = middle < knee < beside and far - knee > long_tail * (knee - middle)
        if long and _is_scattered(side * channel, knee, far):
            channel = side * _drawn_in(side * channel, middle, knee, (far - knee) / np.log(3))
    return channel


def _is_scattered(channel: Singles, knee: float, far: float) -> bool:
    """Whether high values come alone. Those that come together are bursts or shifts."""
    high = channel[:-1] > far
    return bool(np.sum(channel[1:][high] > knee) < 2 * TAIL * high.sum())


def _drawn_in(channel: Singles, middle: float, knee: float, decay: float) -> Singles:
    """Give a value of an exponential tail about the height that is as rare in normal noise.

    What even that tail does not explain keeps its size.
    """
    rarity = np.maximum(channel - knee, 0) / decay
    heights = middle + (knee - middle) * np.sqrt(1 + 1.5 * rarity)
    heights += decay * np.maximum(rarity - np.log(FALSE_ALARM_ODDS * TAIL * len(channel)), 0)
    return np.where(channel > knee, heights, channel).astype(np.float32)
