"""A stretch that looks like no other stretch of its channel."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from oddspan.core.types import Floats, Ints
from oddspan.explainers.auto.departure import SOME_SUPPORT
from oddspan.explainers.auto.findings import Finding
from oddspan.explainers.auto.scene import Scene
from oddspan.explainers.readings import moving_means, present
from oddspan.explainers.rules import Condition
from oddspan.explainers.wording import numbers

_POINTS = 32
_PROBES = 16
"""The normal stretches that show how close a match usually is."""
_UNLIKE = 1.5
"""A shape is clearly unusual when its match is this many times worse than theirs."""


def shape(scene: Scene, columns: Ints) -> Finding | None:
    """The one of ``columns`` that is furthest from its closest match, against normal stretches.

    The stretch is half as long again as the anomaly. If that shows nothing, it is made longer.
    """
    columns = columns[~np.isnan(scene.rows[columns]).all(axis=1)]
    step = -(-3 * (scene.stop - scene.start) // (2 * _POINTS))
    best, column, gaps = 1.0, None, np.zeros(2)
    for scale in (step, 4 * step):
        for candidate, found in _gaps(scene, columns, scale):
            # One probe may well have hit another anomaly, so the highest is passed over.
            ratio = found[-1] / (np.sort(found[:-1])[-2] + 1e-6)
            if ratio > best:
                best, column, gaps = ratio, candidate, found
        if best > _UNLIKE:
            break
    if column is None:
        return None
    gap, usual = numbers(*(np.array([gaps[-1], np.median(gaps[:-1])]) * scene.units[column]))
    clear = best > _UNLIKE
    phrase = (
        f"{scene.names[column]} has {'an' if clear else 'a slightly'} unusual shape, "
        f"off its closest match by {gap} (normally {usual})"
    )
    condition = Condition.spanning(column, present(scene.rows[column]))
    return Finding(condition, phrase, SOME_SUPPORT, best, clear)


def _gaps(scene: Scene, columns: Ints, step: int) -> Iterator[tuple[int, Floats]]:
    """For each column, how far some normal stretches, then the anomaly's, are from their match.

    A stretch is ``_POINTS`` means of ``step`` rows each, less its own mean.
    """
    width, rows, stride = _POINTS * step, scene.line.shape[1], max(step // 4, 1)
    starts = np.arange(0, rows - width + 1, stride)
    starts = starts[(starts + width <= scene.start) | (starts >= scene.stop)]
    if len(starts) * stride <= 2 * width:
        return
    own = np.clip((scene.start + scene.stop - width) // 2, 0, rows - width)
    probes = np.append(starts[np.linspace(0, len(starts) - 1, _PROBES).astype(int)], own)
    barred = np.where(np.abs(probes[:, None] - starts) < width, np.inf, 0.0)
    for column in columns.tolist():
        means = moving_means(scene.line[column], step)
        windows = sliding_window_view(means, width - step + 1)[:, ::step]
        others, asked = windows[starts], windows[probes]
        asked -= asked.mean(axis=1, keepdims=True)
        sizes = np.einsum("ij,ij->i", others, others) - others.sum(axis=1) ** 2 / _POINTS
        squares = (sizes - 2 * asked @ others.T + barred).min(axis=1) + (asked**2).sum(axis=1)
        yield column, np.sqrt(np.maximum(squares, 0) / _POINTS)
