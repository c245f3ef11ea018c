"""Operating modes: a few levels, such as on and off, between which a channel switches."""

from typing import NamedTuple

import numpy as np

from oddspan.core.events import spans_of
from oddspan.core.types import Floats, Ints
from oddspan.detectors.auto.robust import at_share, bridged, middle, ordered, running_median

MODE_SHARE = 0.11
"""A mode holds at least this share of the rows. Anything rarer is an incident."""

FEWEST_SWITCHES = 3
"""One step, or one step and back, is an incident too."""

SHORTEST_VISIT = 3
FEWEST_ROWS = 60


class Modes(NamedTuple):
    levels: Floats
    deviations: Floats

    def visited(self, values: Floats) -> tuple[Floats, Ints]:
        """The values without spikes, and the nearest mode at each row."""
        smooth = running_median(bridged(values), 2 * SHORTEST_VISIT - 1)
        return smooth, np.searchsorted((self.levels[1:] + self.levels[:-1]) / 2, smooth)

    def expected(self, values: Floats) -> Floats:
        """The level of each row's mode. On the way from one to another, any value between."""
        smooth, modes = self.visited(values)
        expected = self.levels[modes]
        away = np.abs(smooth - expected) > self.deviations[modes]
        away[1:] |= modes[1:] != modes[:-1]
        spans = spans_of(away)
        ends = expected[np.clip(spans + np.array([-1, 0]), 0, len(values) - 1)]
        switched = ends[:, 0] != ends[:, 1]
        for (start, stop), between in zip(spans[switched], np.sort(ends[switched]), strict=True):
            expected[start:stop] = np.clip(smooth[start:stop], *between)
        return expected


def find_modes(values: Floats) -> Modes | None:
    """Narrow, well separated clusters of values, if the channel keeps switching between them."""
    sample = ordered(values)
    if len(sample) < FEWEST_ROWS:
        return None
    count = int(MODE_SHARE * len(sample))
    extent = at_share(sample, 0.98) - at_share(sample, 0.02)
    dense = spans_of(sample[count:] - sample[:-count] < extent / 12) + np.array([0, count])
    if len(dense) < 2:
        return None
    apart = np.flatnonzero(dense[1:, 0] >= dense[:-1, 1] - 1)
    clusters = [sample[part[0, 0] : part[-1, 1]] for part in np.split(dense, apart + 1)]
    levels = np.array([middle(cluster) for cluster in clusters])
    deviations = np.array([at_share(c, 0.75) - at_share(c, 0.25) for c in clusters]) / 1.35
    steps = np.diff(levels)
    between = sample.searchsorted(levels[1:] - steps / 4) - sample.searchsorted(
        levels[:-1] + steps / 4
    )
    if (
        not len(steps)
        or (steps < 4 * (deviations[1:] + deviations[:-1])).any()
        or between.max() > count / 2
    ):
        return None
    modes = Modes(levels, deviations)
    visited = modes.visited(values)[1]
    switches = np.count_nonzero(np.diff(visited))
    near = np.abs(values - levels[visited]) <= np.maximum(4 * deviations[visited], steps.min() / 20)
    shares = np.bincount(visited[near], minlength=len(levels)) / np.count_nonzero(~np.isnan(values))
    flickers = np.count_nonzero(np.diff(np.searchsorted(levels[1:] - steps / 2, bridged(values))))
    lasting = FEWEST_SWITCHES <= switches <= len(values) / 20 and flickers <= 1.1 * switches + 20
    return modes if lasting and shares.sum() > 0.7 and shares.max() < 0.84 else None
