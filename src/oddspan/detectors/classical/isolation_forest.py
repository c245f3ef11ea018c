"""Isolation forest (Liu et al., 2008), with scikit-learn's defaults, as plain arrays.

Each tree is a heap of full depth: the root is at place 1, and the children of a place are at twice
that place and the next. Below a leaf, every cut is infinite, so its points keep to the left.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from oddspan.core.component import PositiveInt
from oddspan.core.errors import InputError
from oddspan.core.jit import compiled
from oddspan.core.types import Floats, Ints
from oddspan.detectors.classical.samples import SampleDetector, Samples
from oddspan.thresholds import Threshold
from oddspan.thresholds.orion import OrionFixed

_DEPTH = 8
_PLACES = 2**_DEPTH
"""The places at the bottom of a tree, and the most points that it grows from."""
_BLOCK = 64


class IsolationForest(SampleDetector):
    """How few random splits set a point apart, from 0 to 1."""

    trees: PositiveInt = 100

    features_: Ints
    cuts_: Floats
    lengths_: Floats

    def fit_samples(self, samples: Samples) -> None:
        rng = np.random.default_rng(self.seed)
        grown = [_grow_tree(samples.draw(_PLACES, rng), rng) for _ in range(self.trees)]
        self.features_, self.cuts_, sizes = map(np.stack, zip(*grown, strict=True))
        splits = np.isfinite(self.cuts_)
        depths = sum(splits[:, (_PLACES + np.arange(_PLACES)) >> up] for up in range(1, _DEPTH + 1))
        self.lengths_ = (depths + _expected_length(sizes)) / _expected_length(sizes[0].sum())

    def score_samples(self, points: Floats) -> Floats:
        lengths = _summed_lengths(points, self.features_, self.cuts_, self.lengths_)
        return 2 ** (-lengths / self.trees)

    def default_threshold(self) -> Threshold:
        # Scores crowd between 0.4 and 0.7, so even a clear anomaly stands out by only a little.
        return OrionFixed(scope=1, deviations=3, padding=0, min_drop=0.02)

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        # The compiled loop does not check its indexes.
        shapes = {part.shape for part in (self.features_, self.cuts_, self.lengths_)}
        known = np.isin(self.features_, np.arange(self.window_ * len(self.mean_)))
        if shapes != {(self.trees, _PLACES)} or not known.all():
            raise InputError("The saved isolation forest is damaged.")


def _grow_tree(points: Floats, rng: np.random.Generator) -> tuple[Ints, Floats, Ints]:
    """The feature and the cut of each inner place, and how many points reach each bottom one."""
    features, cuts = np.zeros(_PLACES, dtype=np.int64), np.full(_PLACES, np.inf)
    places = np.ones(len(points), dtype=np.int64)
    depth = math.ceil(math.log2(len(points)))
    order = rng.permutation(points.shape[1])
    _split(points, order, rng.random((_PLACES, 2)), depth, features, cuts, places)
    return features, cuts, np.bincount((places << (_DEPTH - depth)) - _PLACES, minlength=_PLACES)


@compiled(nogil=True)
def _split(
    points: Floats,
    order: Ints,
    draws: Floats,
    depth: int,
    features: Ints,
    cuts: Floats,
    places: Ints,
) -> None:
    """Cut each place anywhere in the range of a random feature that varies among its points."""
    rows = np.empty(len(points), dtype=np.int64)
    for place in range(1, 1 << depth):
        count = 0
        for row in range(len(points)):
            rows[count] = row
            count += places[row] == place
        for tried in range(len(order) if count > 1 else 0):
            feature = order[(int(draws[place, 0] * len(order)) + tried) % len(order)]
            low, high = np.inf, -np.inf
            for row in rows[:count]:
                low, high = min(low, points[row, feature]), max(high, points[row, feature])
            if low < high:
                features[place], cuts[place] = feature, low + draws[place, 1] * (high - low)
                break
        for row in rows[:count]:
            places[row] = 2 * place + (points[row, features[place]] > cuts[place])


def _expected_length(points: Ints) -> Floats:
    """The mean number of further splits that would isolate one of so many points."""
    harmonic = np.log(np.maximum(points - 1, 1)) + np.euler_gamma
    return np.where(points > 2, 2 * harmonic - 2 * (points - 1) / np.maximum(points, 1), points > 1)


@compiled(nogil=True)
def _summed_lengths(points: Floats, features: Ints, cuts: Floats, lengths: Floats) -> Floats:
    sums = np.zeros(len(points))
    places = np.empty(_BLOCK, dtype=np.uint64)
    for start in range(0, len(points), _BLOCK):
        block = points[start : start + _BLOCK]
        for tree in range(len(cuts)):
            feature, cut = features[tree], cuts[tree]
            places[:] = 1
            # A block of points descends together, so that no step waits for the one before.
            for _ in range(_DEPTH):
                for row in range(len(block)):
                    place = places[row]
                    right = block[row, np.uint64(feature[place])] > cut[place]
                    places[row] = place + place + np.uint64(right)
            for row in range(len(block)):
                sums[start + row] += lengths[tree, np.int64(places[row]) - _PLACES]
    return sums
