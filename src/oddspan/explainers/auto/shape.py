"""A stretch that looks like no other stretch of its channel."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from oddspan.core.types import Floats, Ints
from oddspan.explainers.auto.departure import SOME_SUPPORT
from oddspan.explainers.auto.findings import Finding
from oddspan.explainers.auto.scene import Scene
from oddspan.explainers.readings import present
from oddspan.explainers.rules import Condition
from oddspan.explainers.wording import numbers

_POINTS = 32
_PROBES = 16
_UNLIKE = 1.5


def shape(scene: Scene, columns: Ints) -> Finding | None:
    """The one of ``columns`` that is furthest from its closest match, if that is clearly far."""
    length = scene.stop - scene.start
    step = -(-(length + length // 2) // _POINTS)
    width, rows = _POINTS * step, scene.line.shape[1]
    starts = np.arange(0, rows - width + 1, max(step // 4, 1))
    starts = starts[(starts + width <= scene.start) | (starts >= scene.stop)]
    if len(starts) * max(step // 4, 1) < 3 * width:
        return None
    own = np.clip((scene.start + scene.stop - width) // 2, 0, rows - width)
    probes = np.append(starts[np.linspace(0, len(starts) - 1, _PROBES).astype(int)], own)
    overlaps = np.abs(probes[:, None] - starts) < width
    overlaps[-1] = False
    best: tuple[float, int, Floats] | None = None
    for column in columns.tolist():
        sums = np.cumsum(np.append(0.0, scene.line[column]))
        means = (sums[step:] - sums[:-step]) / step
        windows = sliding_window_view(means, width - step + 1)[:, ::step]
        others, asked = windows[starts], windows[probes]
        asked -= asked.mean(axis=1, keepdims=True)
        sizes = np.einsum("ij,ij->i", others, others) - others.sum(axis=1) ** 2 / _POINTS
        squares = np.where(overlaps, np.inf, sizes - 2 * asked @ others.T).min(axis=1)
        gaps = np.sqrt(np.maximum(squares + (asked**2).sum(axis=1), 0) / _POINTS)
        ratio = gaps[-1] / (np.sort(gaps[:-1])[-2] + 1e-6)
        if ratio > _UNLIKE and (best is None or ratio > best[0]):
            best = ratio, column, gaps
    return _finding(scene, *best) if best else None


def _finding(scene: Scene, ratio: float, column: int, gaps: Floats) -> Finding | None:
    rows = present(scene.rows[column])
    if not len(rows):
        return None
    gap, usual = numbers(*(np.array([gaps[-1], np.median(gaps[:-1])]) * scene.units[column]))
    phrase = (
        f"{scene.names[column]} has an unusual shape, "
        f"off its closest match by {gap} (normally {usual})"
    )
    condition = Condition(column, ((float(rows.min()), float(rows.max())),))
    return Finding(condition, phrase, SOME_SUPPORT, ratio, True)
