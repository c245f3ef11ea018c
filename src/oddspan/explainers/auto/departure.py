"""How one quantity leaves its normal values: the best cut, and whether it is more than chance."""

import math
from dataclasses import dataclass

import numpy as np

from oddspan.core.types import Floats, Ints
from oddspan.explainers.readings import present, usual_range
from oddspan.explainers.rules import Intervals
from oddspan.explainers.wording import roundest

SOME_SUPPORT = 0.5
"""The support of a finding that is sure, but that no cut on single rows can show well."""

_FAR = 4.0
"""Mean absolute deviations from the normal median that make a lasting departure clear."""
_SPIKE = 1.5
"""A brief departure is clear when it goes this many times further than any normal value."""
_LASTING = 0.5
_MOST_ALIKE = 0.25


@dataclass(frozen=True)
class Departure:
    """The anomaly's values beyond ``cut``: above it if ``sign`` is 1, below it if -1."""

    sign: int
    cut: float
    extreme: float
    usual: tuple[float, float]
    caught: int
    rows: int
    false: int
    false_share: float
    distance: float
    spread: float
    clear: bool
    repeated: bool

    @property
    def f1(self) -> float:
        """How well the cut tells the anomaly's rows from normal ones."""
        return 2 * self.caught / (self.caught + self.false + self.rows)

    @property
    def support(self) -> float:
        """F1, but a clear spike, or a state seen in a few other spells, counts as one half."""
        return SOME_SUPPORT * self.f1 if self.repeated else max(self.f1, SOME_SUPPORT * self.clear)

    @property
    def intervals(self) -> Intervals:
        """The values beyond the cut."""
        return ((self.cut, math.inf),) if self.sign > 0 else ((-math.inf, self.cut),)


def departures(normal: Floats, rows: Floats) -> list[Departure]:
    """The upward and the downward departure, the better first. Empty if a part has no value."""
    normal, rows = np.sort(present(normal)), np.sort(present(rows))
    if not (len(normal) and len(rows)):
        return []
    both = [_upward(normal, rows, 1), _upward(-normal[::-1], -rows[::-1], -1)]
    return sorted(both, key=lambda found: (found.clear, found.support), reverse=True)


def _upward(every: Floats, rows: Floats, sign: int) -> Departure:
    """From sorted values, which were multiplied by ``sign``."""
    normal = _without_alike(every, rows)
    centre = _median(normal)
    caught = np.arange(len(rows), 0, -1)
    false = len(normal) - np.searchsorted(normal, rows)
    f1 = 2 * caught / (caught + false + len(rows))
    spread = float(np.abs(normal - centre).mean())
    best = _best_within(f1, false, len(normal) / 2)
    spike = rows[-1] - centre > _SPIKE * (normal[-1] - centre)
    if spike and f1[best] < _LASTING:
        best = _best_within(f1, false, len(normal) / 100)
    distance = _median(rows[best:]) - centre
    clear = spike or (f1[best] >= _LASTING and distance > _FAR * spread)
    under = len(normal) - false[best]
    below = float(normal[under - 1]) if under else float(rows[best]) - (spread or 1.0)
    quarter = (rows[best] - below) / 4
    cut = roundest(below + quarter, float(rows[best] - quarter))
    low, high = sorted(sign * edge for edge in usual_range(normal))
    return Departure(
        sign=sign,
        cut=sign * cut,
        extreme=sign * float(rows[-1]),
        usual=(low, high),
        caught=int(caught[best]),
        rows=len(rows),
        false=int(false[best]),
        false_share=(false[best] + len(every) - len(normal)) / len(every),
        distance=distance,
        spread=spread,
        clear=bool(clear),
        repeated=len(every) - len(normal) > len(rows) / 4,
    )


def _best_within(f1: Floats, false: Ints, most_false: float) -> int:
    """The best cut that flags few enough normal values, or else the highest."""
    first = int(np.argmax(false <= max(most_false, false[-1])))
    return first + int(f1[first:].argmax())


def _without_alike(normal: Floats, rows: Floats) -> Floats:
    """The normal values less those of other, unlabelled incidents of the same kind.

    They are a minority that lies far nearer to the anomaly than the rest of the values reach.
    """
    centre = _median(normal)
    gap = _median(rows) - centre
    kept = int(np.searchsorted(normal, centre + gap / 4, "right"))
    if gap <= 0 or kept < (1 - _MOST_ALIKE) * len(normal):
        return normal
    apart = normal[kept - 1 - kept // 20] - centre < gap / 10
    return normal[:kept] if apart else normal


def _median(ordered: Floats) -> float:
    return float(ordered[len(ordered) // 2])
