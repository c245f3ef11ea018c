"""Exathlon's rules: a centre plus a multiple of the spread of held-out scores."""

from abc import abstractmethod

import numpy as np

from oddspan.core.component import NonNegativeFloat, PositiveFloat, PositiveInt
from oddspan.core.types import Bools, Floats
from oddspan.prepare.scaling import MAD_TO_DEVIATION
from oddspan.thresholds.base import Threshold

_MEAN_DISTANCE_TO_DEVIATION = np.sqrt(np.pi / 2)
_ROUNDING = 1e-12


class Spread(Threshold):
    """Flags scores at or above ``centre + factor * spread``.

    Each further pass refits on the scores up to ``removal_factor`` times the level so far.
    """

    calibrated = True
    causal = True

    factor: NonNegativeFloat = 3.0
    passes: PositiveInt = 1
    removal_factor: PositiveFloat = 1.0

    level_: float

    @abstractmethod
    def centre_and_spread(self, scores: Floats) -> tuple[float, float]:
        """Where normal scores lie, and how widely."""

    def fit(self, held_out: Floats) -> None:
        self.level_ = self._level(held_out)
        for _ in range(self.passes - 1):
            kept = held_out[held_out <= self.removal_factor * self.level_]
            if len(kept):
                self.level_ = self._level(kept)

    def _level(self, scores: Floats) -> float:
        centre, spread = self.centre_and_spread(scores)
        if spread == 0:
            # Most scores are equal, and a level at their value would flag them all.
            spread = _MEAN_DISTANCE_TO_DEVIATION * np.abs(scores - centre).mean()
        just_above = np.nextafter(centre + _ROUNDING * abs(centre), np.inf)
        return float(max(centre + self.factor * spread, just_above))

    def flag(self, scores: Floats) -> Bools:
        return scores >= self.level_

    def line(self, scores: Floats) -> Floats:
        return np.full(len(scores), self.level_)


class Std(Spread):
    """The mean of held-out scores plus a multiple of their standard deviation."""

    def centre_and_spread(self, scores: Floats) -> tuple[float, float]:
        return float(scores.mean()), float(scores.std())


class Mad(Spread):
    """The median of held-out scores plus a multiple of their median absolute deviation."""

    def centre_and_spread(self, scores: Floats) -> tuple[float, float]:
        median = float(np.median(scores))
        return median, MAD_TO_DEVIATION * float(np.median(np.abs(scores - median)))


class Iqr(Spread):
    """The upper quartile of held-out scores plus a multiple of their interquartile range."""

    def centre_and_spread(self, scores: Floats) -> tuple[float, float]:
        lower, upper = np.percentile(scores, [25, 75])
        return float(upper), float(upper - lower)
