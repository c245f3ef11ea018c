"""Sharing a page's points between the whole series and the rows around each event."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from oddspan.core.types import Floats, Ints, Spans
from oddspan.prepare.thinning import extremes

CONTEXT_ROWS = 150
"""The least that is shown on each side of an event, while there is room."""

_MOST_POINTS = 600
_LEAST_POINTS = 4
_POINTS_TO_ONE_OF_A_BAND = 3


@dataclass(frozen=True)
class CloseUp:
    """The rows before, in and after an event, and how many points each of the three may keep."""

    edges: tuple[int, int, int, int]
    points: int

    @property
    def size(self) -> int:
        """The most points that it takes of one curve."""
        return int(np.minimum(np.diff(self.edges), self.points).sum())

    def rows(self, values: Floats) -> Ints:
        parts = zip(self.edges, self.edges[1:], strict=False)
        return np.concatenate([a + extremes(values[a:b], self.points) for a, b in parts])


def close_ups(spans: Spans, curves: Sequence[int], rows: int, points: int) -> list[CloseUp]:
    """A close-up of each event, given strongest first with the count of curves that it shows.

    When ``points`` cannot hold them all in full, the weakest give up detail first.
    """
    spare = max(points / 3 - _LEAST_POINTS * sum(curves), 0)
    weights = (20 + np.arange(len(spans))) ** -0.75
    shares = _LEAST_POINTS + spare * weights / max(weights @ np.array(curves), 1e-9)
    found = []
    for (start, stop), share in zip(spans.tolist(), shares.astype(int).tolist(), strict=True):
        context = max(2 * (stop - start), min(CONTEXT_ROWS, share))
        edges = max(start - context, 0), start, stop, min(stop + context, rows)
        found.append(CloseUp(edges, min(share, _MOST_POINTS)))
    return found


def overview_points(points: int, leading: int, others: int) -> tuple[int, int]:
    """The points for each curve that is drawn at first, and for each of the others."""
    each_other = min(points // (leading + others), points * 3 // 4 // max(others, 1))
    return (points - each_other * others) // leading, each_other


def kept_rows(values: Floats, points: int, near: Iterable[CloseUp]) -> Ints:
    """The rows of one curve that a page holds."""
    return np.unique(np.concatenate([extremes(values, points), *(up.rows(values) for up in near)]))


def kept_band_rows(expected: Floats, points: int, near: Iterable[CloseUp]) -> Ints:
    """The rows of a band that a page holds. It is smoother than the readings, so needs fewer."""
    fewer = (replace(up, points=up.points // _POINTS_TO_ONE_OF_A_BAND) for up in near)
    roomy = [up for up in fewer if up.points >= _LEAST_POINTS]
    return kept_rows(expected, points // _POINTS_TO_ONE_OF_A_BAND, roomy)
