"""EXstream (Zhang, Diao and Meliou 2017), as the Exathlon benchmark runs it."""

from typing import NamedTuple

import numpy as np

from oddspan.core.types import Bools, Floats, Ints
from oddspan.explainers.contrast import ContrastExplainer
from oddspan.explainers.rules import Condition, Rule

_NORMAL, _ANOMALOUS, _MIXED = range(3)


class Exstream(ContrastExplainer):
    """Keeps the channels whose sorted values split most cleanly into normal and anomalous runs.

    A channel is dropped when its normal part drifts one way, or when that part's deviation has a
    z-score of ``deviation_limit`` or more among all channels, so channels should share a scale.
    """

    deviation_limit: float = 1.64

    def contrast(self, normal: Floats, anomalous: Floats) -> tuple[Floats, Rule]:
        found = segments(normal, anomalous)
        weights = rewards(found, len(normal), len(anomalous))
        weights[unreliable(normal, self.deviation_limit)] = 0
        kept = _above_largest_drop(weights)
        if len(kept) > 1:
            cluster = clusters(np.concatenate([normal, anomalous]))
            kept = kept[np.sort(np.unique(cluster[kept], return_index=True)[1])]
        every = [_condition(found, int(column)) for column in kept]
        conditions = tuple(condition for condition in every if condition.intervals)
        # A reward is at most 1, so the chosen channels rank above those that they stand for.
        weights[kept] += 1
        return weights, Rule((conditions,) if conditions else ())


class Segments(NamedTuple):
    """Maximal runs of one mark in each channel's sorted values, channel after channel."""

    column: Ints
    mark: Ints
    size: Ints
    anomalous: Ints
    low: Floats
    high: Floats


def segments(normal: Floats, anomalous: Floats) -> Segments:
    """Cut each channel into normal, anomalous and mixed runs. The outer ones reach infinity."""
    both = np.concatenate([normal, anomalous]).T
    rows = both.shape[1]
    order = np.argsort(both, axis=1)
    values = np.take_along_axis(both, order, axis=1).ravel()
    first = np.arange(len(values)) % rows == 0
    distinct = np.flatnonzero(first | (values != np.roll(values, 1)))
    odd = np.add.reduceat((order >= len(normal)).ravel(), distinct, dtype=np.int64)
    every = np.diff(distinct, append=len(values))
    marks = np.select([odd == 0, odd == every], [_NORMAL, _ANOMALOUS], _MIXED)
    opens = first[distinct] | (marks != np.roll(marks, 1))
    starts = distinct[opens]
    stops = np.append(starts[1:], len(values))
    low = np.where(starts % rows == 0, -np.inf, values[starts])
    high = np.where(stops % rows == 0, np.inf, values[stops - 1])
    anomalous_rows = np.add.reduceat(odd, np.flatnonzero(opens))
    return Segments(starts // rows, marks[opens], stops - starts, anomalous_rows, low, high)


def rewards(found: Segments, normal_rows: int, anomalous_rows: int) -> Floats:
    """Each channel's class entropy over its segment entropy: 1 for a clean split."""
    rows = normal_rows + anomalous_rows

    def entropy_terms(sizes: Ints) -> Floats:
        return sizes / rows * np.log(rows / sizes)

    mixed = found.mark == _MIXED
    disorder = np.bincount(found.column, entropy_terms(found.size) + mixed * np.log(found.size))
    classes = entropy_terms(np.array([normal_rows, anomalous_rows])).sum()
    return np.where(np.bincount(found.column, ~mixed) > 0, classes / disorder, 0.0)


def unreliable(normal: Floats, deviation_limit: float) -> Bools:
    """The channels that vary far more than the others, or drift one way, in the normal part."""
    deviation = normal.std(axis=0)
    wide = deviation - deviation.mean() >= deviation_limit * deviation.std()
    size = max(1, len(normal) // 5)
    starts = np.minimum(np.arange(0, len(normal), size), len(normal) - size)
    steps = np.diff([normal[start : start + size].mean(axis=0) for start in starts], axis=0)
    drifts = (steps > 0).all(axis=0) | (steps < 0).all(axis=0)
    return (wide & (np.ptp(deviation) > 0)) | (drifts & (len(steps) > 0))


def clusters(values: Floats) -> Ints:
    """A cluster for each channel: complete linkage on correlation, cut at half the diameter."""
    from scipy.cluster.hierarchy import fcluster, linkage
    from scipy.spatial.distance import squareform

    centred = values - values.mean(axis=0)
    unit = centred / np.where(np.ptp(values, axis=0) > 0, np.linalg.norm(centred, axis=0), np.inf)
    distances = squareform(np.maximum(1 - np.abs(unit.T @ unit), 0), checks=False)
    return fcluster(linkage(distances, "complete"), distances.max() / 2, "distance")


def _above_largest_drop(weights: Floats) -> Ints:
    order = np.argsort(-weights, kind="stable")
    drops = -np.diff(weights[order])
    kept = order[: drops.argmax() + 1] if drops.any() else order
    return kept[weights[kept] > 0]


def _condition(found: Segments, column: int) -> Condition:
    # A single value that is mostly normal would only cost precision.
    telling = (found.low < found.high) | (2 * found.anomalous > found.size)
    odd = (found.column == column) & (found.mark != _NORMAL) & telling
    intervals = zip(found.low[odd].tolist(), found.high[odd].tolist(), strict=True)
    return Condition(column, tuple(intervals))
