"""A sensor that repeats one value, although it otherwise never does."""

import numpy as np

from oddspan.core.events import spans_of
from oddspan.core.types import Singles

SHORTEST = 16
MOST_RUNS = 10
MOST_OTHER_REPEATS = 0.05


def stuck_scores(channel: Singles, trained: int) -> Singles:
    """At least 1 in each long run of one value, and 0 elsewhere.

    Nothing is flagged if such runs are many, or lie in the first ``trained`` rows too.
    """
    scores = np.zeros_like(channel)
    runs = spans_of(channel[1:] == channel[:-1])
    lengths = runs[:, 1] - runs[:, 0]
    long = lengths >= SHORTEST
    live = np.count_nonzero(~np.isnan(channel)) - lengths[long].sum()
    usual = (
        lengths[~long].sum() > MOST_OTHER_REPEATS * live
        or np.sum(lengths >= SHORTEST / 2) > MOST_RUNS
        or np.any(runs[long, 0] < trained)
        or live < len(channel) / 2
    )
    if not usual:
        for start, stop in runs[long]:
            scores[start + 1 : stop + 1] = 1 + np.log((stop - start) / SHORTEST)
    return scores
