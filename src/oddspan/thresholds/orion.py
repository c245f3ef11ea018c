"""Orion's rules: a level for each sliding window of scores, then padding and pruning."""

import math
from abc import abstractmethod
from bisect import bisect_right
from collections.abc import Callable, Iterator

import numpy as np

from oddspan.core.component import (
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    Share,
)
from oddspan.core.events import flags_of, padded_runs, span_peaks, spans_of
from oddspan.core.types import Bools, Floats, Ints
from oddspan.thresholds.base import Threshold


def above_last_drop(heights: Floats, min_drop: float) -> Ints:
    """Positions of the heights that, in falling order, precede the last large relative drop."""
    order = np.argsort(-heights, kind="stable")
    falling = heights[order]
    drops = np.flatnonzero(falling[:-1] - falling[1:] >= min_drop * np.abs(falling[:-1]))
    return order[: drops[-1] + 1 if len(drops) else 0]


class Windowed(Threshold):
    """Flags, in each window, the padded runs above its level that stand out from the rest.

    ``scope`` is the window's length and ``shift`` its step. Up to 1 they are shares, of the series
    and of the window. Above 1 they are rows. ``two_sided`` also flags unusually low scores, and
    ``inverse`` flags only those.
    """

    scope: PositiveFloat = 0.33
    shift: PositiveFloat = 0.1
    padding: NonNegativeInt = 50
    min_drop: Share = 0.13
    two_sided: bool = False
    inverse: bool = False

    @abstractmethod
    def level(self, window: Floats) -> float:
        """The score above which a row of this window is marked."""

    def flag(self, scores: Floats) -> Bools:
        flags = np.zeros(len(scores), dtype=bool)
        for rows, window in self._windows(scores):
            flags[rows] |= self._flag_window(window)
            if self.two_sided:
                flags[rows] |= self._flag_window(2 * window.mean() - window)
        return flags

    def line(self, scores: Floats) -> Floats:
        lowest = np.full(len(scores), np.inf)
        for rows, window in self._windows(scores):
            np.minimum(lowest[rows], self.level(window), out=lowest[rows])
        return scores.max() - lowest if self.inverse else lowest

    def _windows(self, scores: Floats) -> Iterator[tuple[slice, Floats]]:
        if not len(scores):
            return
        scores = scores.max() - scores if self.inverse else scores
        length = _rows(self.scope, len(scores))
        step = min(_rows(self.shift, length), length)
        for start in range(0, max(len(scores) - length, 0) + step, step):
            yield slice(start, start + length), scores[start : start + length]

    def _flag_window(self, window: Floats) -> Bools:
        marked = window > self.level(window)
        if not marked.any():
            return marked
        marked = flags_of(padded_runs(marked, self.padding), len(window))
        runs = spans_of(marked)
        background = 0.0 if marked.all() else window[~marked].max()
        kept = above_last_drop(np.append(span_peaks(window, runs), background), self.min_drop)
        return flags_of(runs[kept[kept < len(runs)]], len(window))


def _rows(size: float, whole: int) -> int:
    return math.ceil(size * whole if size <= 1 else size)


class OrionFixed(Windowed):
    """Orion's fixed rule: each window's mean plus ``deviations`` standard deviations."""

    deviations: NonNegativeFloat = 4.0

    def level(self, window: Floats) -> float:
        return float(window.mean() + self.deviations * window.std())


class OrionDynamic(Windowed):
    """Orion's dynamic rule: the level that most calms a window for the fewest rows and runs.

    A local search starts from 0, 1, ... ``starts - 1`` deviations above the window's mean.
    """

    starts: PositiveInt = 12

    def level(self, window: Floats) -> float:
        if not np.ptp(window) > 0:
            return float(window.max())
        mean, deviation = float(window.mean()), float(window.std())
        cost = _removal_cost((window - mean) / deviation, deviation / mean if mean else 0.0)
        found = (_simplex_search(cost, float(start)) for start in range(self.starts))
        return mean + deviation * min(found, key=lambda end: end[0])[1]


def _removal_cost(standard: Floats, variation: float) -> Callable[[float], float]:
    """The cost of a level, in deviations. Sorting once makes each call two binary searches."""
    ordered = np.sort(standard)
    rows = len(ordered)
    # Memory views index as fast as lists, and cost nothing to make.
    values, sums, squares = ordered.data, ordered.cumsum().data, (ordered**2).cumsum().data
    joins = np.sort(np.minimum(standard[1:], standard[:-1])).data

    def cost(level: float) -> float:
        kept = bisect_right(values, level)
        if kept == rows:
            return math.inf
        if kept == 0:
            return 0.0
        runs = bisect_right(joins, level) + 1 - kept
        mean = sums[kept - 1] / kept
        deviation = math.sqrt(abs(squares[kept - 1] / kept - mean * mean))
        return (mean * variation + deviation - 1) / (rows - kept + runs * runs)

    return cost


def _simplex_search(cost: Callable[[float], float], start: float) -> tuple[float, float]:
    """The lowest cost found and its place: Nelder-Mead on a line, with SciPy's constants.

    The cost is a step function, so Orion's levels depend on this very path.
    """
    best, other = start, 1.05 * start or 0.00025
    best_cost, other_cost = cost(best), cost(other)
    for _ in range(100):
        if other_cost < best_cost:
            best, other, best_cost, other_cost = other, best, other_cost, best_cost
        if abs(other - best) <= 1e-4 and other_cost - best_cost <= 1e-4:
            break
        mirror = 2 * best - other
        mirror_cost = cost(mirror)
        if mirror_cost < best_cost:
            far = 3 * best - 2 * other
            far_cost = cost(far)
            other, other_cost = (far, far_cost) if far_cost < mirror_cost else (mirror, mirror_cost)
        elif best_cost == math.inf:
            break
        elif mirror_cost < other_cost and (near := cost((best + mirror) / 2)) <= mirror_cost:
            other, other_cost = (best + mirror) / 2, near
        else:
            other = (best + other) / 2
            other_cost = cost(other)
    return best_cost, best
