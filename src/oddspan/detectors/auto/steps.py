"""A change of level that lasts. No window on either side of it is rare, so the views miss it."""

import numpy as np

from oddspan.core.types import Singles
from oddspan.detectors.auto.arrays import median, stride_of
from oddspan.detectors.auto.channels import Layout

LENGTH = 64
"""The means of this many rows before and after each point are compared."""

CLEAR_RATIO = 3.0
"""A step is flagged if it is this many times as large as any other."""

FLAGGED_ROWS = 32


def step_scores(means: Singles, layout: Layout) -> Singles:
    """Shape (channels, rows): at least 1 just after a channel's one clear step, else 0.

    ``means`` are those of the windows of ``LENGTH`` rows, with NaN where one is not usable.
    """
    stride = stride_of(LENGTH)
    apart = LENGTH // stride
    changes = means[:, apart:] - means[:, :-apart]
    pieces = layout.pieces[::stride][: means.shape[1]]
    sizes = np.nan_to_num(np.abs(changes - median(changes))) * (pieces[apart:] == pieces[:-apart])
    places, largest = sizes.argmax(axis=1), sizes.max(axis=1)
    elsewhere = np.abs(np.arange(sizes.shape[1]) - places[:, None]) > apart
    ratios = largest / (CLEAR_RATIO * (sizes * elsewhere).max(axis=1) + 1e-2)
    scores = np.zeros((len(means), len(layout.pieces)), dtype=np.float32)
    for channel in np.flatnonzero(ratios >= 1):
        place = places[channel]
        # A brief excursion is gone one window later, and is left to the views.
        later = means[channel, place + 2 * apart :][:1] - means[channel, place]
        start = place * stride + LENGTH - stride // 2
        if start >= layout.trained and np.any(later / changes[channel, place] > 0.5):
            scores[channel, start : start + FLAGGED_ROWS] = ratios[channel]
    return scores
