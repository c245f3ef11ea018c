"""Operating modes: levels, such as on and off or set points, between which a machine switches."""

from typing import NamedTuple

import numpy as np

from oddspan.core.events import spans_of
from oddspan.core.types import Floats, Ints
from oddspan.detectors.auto.robust import (
    at_share,
    bridged,
    deviation,
    median,
    middle,
    ordered,
    running_median,
    runs_of,
    sampled,
)

MODE_SHARE = 0.16
"""A channel spends this share of its rows away from its usual mode. Anything rarer is incidents."""

FEWEST_SWITCHES = 3
"""One step, or one step and back, is an incident too."""

SHORTEST_VISIT = 3
FEWEST_ROWS = 60

FEWEST_VISITS = 12
OVERDUE = 5.0
"""With that many visits to a mode, one that lasts so many times a long one is stuck there."""

FOLLOWS = 0.85
"""The correlation from which a channel is taken to follow the mode of its table."""


class Modes(NamedTuple):
    """A channel's own modes."""

    levels: Floats
    deviations: Floats
    stays: Floats
    """The rows of a long visit to each mode, or infinity if it has too few visits to say."""

    def visited(self, values: Floats) -> Ints:
        return _nearest(self.levels, values)

    def expected(self, values: Floats, guide: Floats | None) -> Floats:
        modes = self.visited(values)
        expected = _settling(values, self.levels[modes], self.deviations[modes])
        starts, lengths = runs_of(modes)
        stays = self.stays[modes[starts]]
        for visit in np.flatnonzero(lengths > OVERDUE * stays):
            start, rows = starts[visit], int(lengths[visit])
            other = modes[start - 1] if start else int(modes[0] == 0)
            expected[start + int(stays[visit]) : start + rows] = self.levels[other]
        return expected


class Follower(NamedTuple):
    """A channel whose level is a linear function of the table's guide."""

    slope: float
    intercept: float
    deviation: float

    def expected(self, values: Floats, guide: Floats | None) -> Floats:
        assert guide is not None
        return _settling(values, self.intercept + self.slope * guide, self.deviation)


class Leader(NamedTuple):
    """The channel that shows best which mode a table is in: a set point, or one that switches."""

    column: int
    levels: Floats
    """Empty for a set point, which is its own level."""

    def guide(self, table: Floats) -> Floats:
        values = table[:, self.column]
        if not len(self.levels):
            return _despiked(values)
        return self.levels[_nearest(self.levels, values)]


def find_leader(table: Floats) -> Leader | None:
    """The first set point that another channel follows, or else the channel of sharpest modes."""
    candidates = []
    for column in range(table.shape[1]):
        values = np.ascontiguousarray(table[:, column])
        known = values[~np.isnan(values)]
        changes = int(np.count_nonzero(known[1:] != known[:-1]))
        if 1 < changes <= len(known) / 50:
            counts = np.unique(known, return_counts=True)[1]
            varied = max(changes, len(counts)) >= FEWEST_SWITCHES
            if varied and counts.max() < (1 - MODE_SHARE) * len(known):
                candidates.append((0.0, Leader(column, np.empty(0))))
        elif modes := find_modes(values):
            misfit = np.abs(values - modes.levels[modes.visited(values)]) / np.ptp(modes.levels)
            candidates.append(
                (float(np.nanmean(np.minimum(misfit, 1))), Leader(column, modes.levels))
            )
    for _, leader in sorted(candidates, key=lambda pair: pair[0])[:3]:
        guide, others = leader.guide(table), set(range(table.shape[1])) - {leader.column}
        if any(find_follower(table[:, column], guide) for column in others):
            return leader
    return None


def find_follower(values: Floats, guide: Floats) -> Follower | None:
    values, guide = values[sampled(len(values))], guide[sampled(len(guide))]
    values, guide = values[~np.isnan(values)], guide[~np.isnan(values)]
    levels = np.unique(guide)
    if len(levels) < 2 or np.diff(levels).min() < 1e-12 * np.abs(levels).max() + 1e-60:
        return None
    medians = np.array([median(values[guide == level]) for level in levels])
    slope = median(np.diff(medians) / np.diff(levels))
    intercept = median(values - slope * guide)
    errors, swing = values - slope * guide - intercept, abs(slope) * guide.std()
    if not np.mean(np.minimum(errors**2, 4 * swing**2)) < (1 / FOLLOWS**2 - 1) * swing**2:
        return None
    noisiest = max(deviation(errors[guide == level]) for level in levels)
    return Follower(slope, intercept, noisiest)


def find_modes(values: Floats) -> Modes | None:
    """Narrow, well separated clusters of values, if the channel keeps switching between them."""
    sample = ordered(values)
    if len(sample) < FEWEST_ROWS:
        return None
    count = int(MODE_SHARE / 2 * len(sample))
    extent = at_share(sample, 0.98) - at_share(sample, 0.02)
    dense = spans_of(sample[count:] - sample[:-count] < extent / 16) + np.array([0, count])
    apart = np.flatnonzero(dense[1:, 0] >= dense[:-1, 1] - 1)
    if not len(apart):
        return None
    clusters = [sample[part[0, 0] : part[-1, 1]] for part in np.split(dense, apart + 1)]
    levels = np.array([middle(cluster) for cluster in clusters])
    deviations = np.array([at_share(c, 0.75) - at_share(c, 0.25) for c in clusters]) / 1.35
    steps = np.diff(levels)
    between = np.diff(
        sample.searchsorted([levels[:-1] + steps / 4, levels[1:] - steps / 4]), axis=0
    )
    if (steps < 4 * (deviations[1:] + deviations[:-1])).any() or between.max() > count:
        return None
    visited = _nearest(levels, values)
    switches = np.count_nonzero(np.diff(visited))
    flickers = np.count_nonzero(np.diff(np.searchsorted(levels[1:] - steps / 2, bridged(values))))
    near = np.abs(values - levels[visited]) <= np.maximum(4 * deviations[visited], steps.min() / 20)
    lasting = FEWEST_SWITCHES <= switches <= len(values) / 20 and flickers <= 1.1 * switches + 20
    shared = np.bincount(visited).max() < (1 - MODE_SHARE) * len(values)
    if not (lasting and shared and near.sum() > 0.7 * np.sum(~np.isnan(values))):
        return None
    starts, lengths = runs_of(visited)
    by_mode = (lengths[visited[starts] == mode] for mode in range(len(levels)))
    stays = [np.quantile(x, 0.85) if len(x) >= FEWEST_VISITS else np.inf for x in by_mode]
    return Modes(levels, deviations, np.array(stays))


def _nearest(levels: Floats, values: Floats) -> Ints:
    return np.searchsorted((levels[1:] + levels[:-1]) / 2, _despiked(values))


def _despiked(values: Floats) -> Floats:
    return running_median(bridged(values), 2 * SHORTEST_VISIT - 1)


def _settling(values: Floats, levels: Floats, deviations: Floats | float) -> Floats:
    """The levels, but on the way from one to another any value between them."""
    smooth, expected = _despiked(values), levels.copy()
    switches = np.append(False, levels[1:] != levels[:-1])
    spans = spans_of((np.abs(smooth - levels) > deviations) | switches)
    ends = levels[np.clip(spans + np.array([-1, 0]), 0, len(values) - 1)]
    # The series may begin or end on the way.
    unfinished = (spans[:, 0] == 0) | (spans[:, 1] == len(values))
    unfinished &= spans[:, 1] - spans[:, 0] < len(values) / (2 * switches.sum() + 8)
    ends[unfinished] = levels.min(), levels.max()
    moving = ends[:, 0] != ends[:, 1]
    for (start, stop), between in zip(spans[moving], np.sort(ends[moving]), strict=True):
        expected[start:stop] = np.clip(bridged(values[start:stop]), *between)
    return expected
