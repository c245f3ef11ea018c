"""Isolation forest (Liu et al., 2008): grown by scikit-learn, kept and scored as plain arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numba import njit
from numpy.typing import NDArray

from oddspan.core.component import PositiveInt
from oddspan.core.errors import InputError
from oddspan.core.types import Floats, Ints
from oddspan.detectors.classical.samples import SampleDetector, Samples
from oddspan.thresholds import Threshold
from oddspan.thresholds.orion import OrionFixed

_DEPTH = 8
_TREE_SAMPLES = 2**_DEPTH
_BLOCK = 64


class IsolationForest(SampleDetector):
    """How few random splits set a point apart, from 0 to 1, with scikit-learn's defaults."""

    trees: PositiveInt = 100

    def fit_samples(self, samples: Samples) -> None:
        from sklearn import ensemble

        points = samples.draw(self.trees * _TREE_SAMPLES, self.seed)
        forest = ensemble.IsolationForest(n_estimators=self.trees, random_state=self.seed)
        full = zip(
            *(_full_tree(tree.tree_) for tree in forest.fit(points).estimators_), strict=True
        )
        self.features_, self.cuts_, lengths = map(np.stack, full)
        self.lengths_ = lengths / _expected_length(np.array(forest.max_samples_))

    def score_samples(self, points: Floats) -> Floats:
        # scikit-learn's trees compare single-precision values.
        rounded = points.clip(-1e38, 1e38).astype(np.float32)
        return 2 ** (
            -_summed_lengths(rounded, self.features_, self.cuts_, self.lengths_) / len(self.cuts_)
        )

    def default_threshold(self) -> Threshold:
        return OrionFixed()

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        # The compiled loop does not check its indexes.
        shapes = {part.shape for part in (self.features_, self.cuts_, self.lengths_)}
        known = np.isin(self.features_, np.arange(self.window_ * len(self.mean_)))
        if shapes != {(self.trees, _TREE_SAMPLES)} or not known.all():
            raise InputError("The saved isolation forest is damaged.")


def _full_tree(tree: Any) -> tuple[Ints, Floats, Floats]:
    """A tree as a heap of full depth, from place 1. An early leaf is copied down to the bottom."""
    nodes, depths = np.zeros(1, dtype=np.int64), np.zeros(1)
    heap = [nodes]
    for _ in range(_DEPTH):
        heap.append(nodes)
        children = np.column_stack([tree.children_left[nodes], tree.children_right[nodes]]).ravel()
        nodes = np.where(children < 0, nodes.repeat(2), children)
        depths = depths.repeat(2) + (children >= 0)
    splits = np.concatenate(heap)
    lengths = depths + _expected_length(tree.n_node_samples[nodes])
    return np.maximum(tree.feature[splits], 0), tree.threshold[splits], lengths


def _expected_length(points: Ints) -> Floats:
    """The mean number of further splits that would isolate one of so many points."""
    harmonic = np.log(np.maximum(points - 1, 1)) + np.euler_gamma
    return np.where(points > 2, 2 * harmonic - 2 * (points - 1) / points, points - 1)


@njit(cache=True, nogil=True)
def _summed_lengths(
    points: NDArray[np.float32], features: Ints, cuts: Floats, lengths: Floats
) -> Floats:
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
                sums[start + row] += lengths[tree, np.int64(places[row]) - _TREE_SAMPLES]
    return sums
