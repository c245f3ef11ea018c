"""MacroBase (Bailis et al. 2017), as the Exathlon benchmark runs it."""

import heapq
from typing import NamedTuple, TypeVar

import numpy as np

from oddspan.core.component import NonNegativeFloat, PositiveInt, Share
from oddspan.core.types import Bools, Floats, Ints
from oddspan.explainers.contrast import ContrastExplainer
from oddspan.explainers.rules import Condition, Rule

Count = TypeVar("Count", int, Ints)


class MacroBase(ContrastExplainer):
    """Finds the combination of value bins with the highest risk ratio.

    The search takes the best supported combinations first. It is exact unless it needs more than
    ``budget`` steps; then it gives the best found so far.
    """

    bins: PositiveInt = 10
    min_support: Share = 0.4
    min_risk_ratio: NonNegativeFloat = 1.5
    budget: PositiveInt = 2_000_000

    def contrast(self, normal: Floats, anomalous: Floats) -> tuple[Floats, Rule]:
        sizes = len(anomalous), len(normal)
        edges = bin_edges(normal, self.bins)
        odd_bins, usual_bins = (_binned(part, edges) for part in (anomalous, normal))
        odd, usual = (_counts(part, self.bins) for part in (odd_bins, usual_bins))
        ratios = risk_ratio(odd, usual, *sizes)
        least = max(1, sizes[0] // 10, np.ceil(self.min_support * sizes[0] - 1e-9))
        columns, bins = np.nonzero((odd >= least) & (ratios >= self.min_risk_ratio))
        items = [
            _Item(_bits(odd_bins[:, column] == place), _bits(usual_bins[:, column] == place))
            for column, place in zip(columns, bins, strict=True)
        ]
        best = _best_itemset(items, int(least), sizes, self.budget)
        best.sort(key=lambda item: -ratios[columns[item], bins[item]])
        conditions = tuple(_condition(edges, int(columns[item]), bins[item]) for item in best)
        weights = np.where(odd >= least, ratios, 0.0).max(axis=1)
        weights[columns[best]] += weights.max()
        return weights, Rule((conditions,) if conditions else ())


def bin_edges(normal: Floats, bins: int) -> Floats:
    """Shape (bins + 1, channels): equal steps over the normal range, with infinite outer edges."""
    low, high = normal.min(axis=0), normal.max(axis=0)
    padding = np.where(low == high, 0.5, 0.0)
    edges = np.linspace(low - padding, high + padding, bins + 1)
    edges[0], edges[-1] = -np.inf, np.inf
    return edges


def risk_ratio(odd: Count, usual: Count, odd_rows: int, usual_rows: int) -> Floats:
    """How much likelier a matching row is to be anomalous than any other row."""
    missed = odd_rows - odd
    elsewhere = np.maximum(missed, 1) / np.maximum(missed + usual_rows - usual, 1)
    return odd / np.maximum(odd + usual, 1) / elsewhere


class _Item(NamedTuple):
    """The anomalous and the normal rows that fall in one bin of one channel, as bit sets."""

    odd: int
    usual: int


def _best_itemset(items: list[_Item], least: int, sizes: tuple[int, int], budget: int) -> list[int]:
    # Adding an item that costs no anomalous row never lowers the ratio. So the best itemset holds
    # every item that covers its anomalous rows, and only those sets of rows need a visit.
    odd_rows, usual_rows = sizes
    every_odd, every_usual = (1 << odd_rows) - 1, (1 << usual_rows) - 1
    queue, seen = [(-odd_rows, every_odd)], {every_odd}
    best: tuple[float, int, int] = (0.0, 0, 0)
    chosen: list[int] = []
    while queue and budget > 0:
        rows = heapq.heappop(queue)[1]
        support = rows.bit_count()
        # Fewer rows cannot do better than these would if they matched no normal row.
        if 1 + usual_rows / max(odd_rows - support, 1) < best[0] * (1 - 1e-12):
            break
        itemset, usual = [], every_usual
        for number, item in enumerate(items):
            shared = rows & item.odd
            if shared == rows:
                itemset.append(number)
                usual &= item.usual
            elif shared.bit_count() >= least and shared not in seen:
                seen.add(shared)
                heapq.heappush(queue, (-shared.bit_count(), shared))
        merit = float(risk_ratio(support, usual.bit_count(), *sizes)), support, len(itemset)
        if itemset and merit > best:
            best, chosen = merit, itemset
        # A step is one operation on 256 rows, and a visit costs about 20 besides its items.
        budget -= (len(items) + 20) * (1 + odd_rows // 256)
    return chosen


def _binned(values: Floats, edges: Floats) -> Ints:
    bins = np.zeros(values.shape, dtype=np.int64)
    for edge in edges[1:-1]:
        bins += values >= edge
    return bins


def _counts(binned: Ints, bins: int) -> Ints:
    channels = binned.shape[1]
    items = binned + bins * np.arange(channels)
    return np.bincount(items.ravel(), minlength=bins * channels).reshape(channels, bins)


def _bits(flags: Bools) -> int:
    return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def _condition(edges: Floats, column: int, place: int) -> Condition:
    low, high = edges[place : place + 2, column].tolist()
    return Condition(column, ((low, float(np.nextafter(high, low)) if high < np.inf else high),))
