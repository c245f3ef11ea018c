"""Exathlon's forecaster and autoencoder (Jacob et al., 2021)."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from oddspan.core.component import NonNegativeFloat, PositiveFloat, PositiveInt
from oddspan.core.types import Floats
from oddspan.detectors.neural.autoencoders import dense_autoencoder
from oddspan.detectors.neural.base import NeuralDetector, ValidationShare, with_lead
from oddspan.detectors.neural.layers import Lstm, dense
from oddspan.detectors.neural.shapes import Forecasting
from oddspan.detectors.neural.training import Network, Schedule
from oddspan.prepare.scaling import standard_scaling
from oddspan.prepare.windows import mean_over_windows, sliding_windows
from oddspan.thresholds import THRESHOLDS, Threshold


class ExathlonDetector(NeuralDetector):
    """Exathlon's defaults. The weights with the lowest validation loss are kept."""

    window: PositiveInt = 40
    batch_size: PositiveInt = 32
    epochs: PositiveInt = 200
    validation: ValidationShare = 0.15
    min_gain: NonNegativeFloat = 0.0

    def scaling(self, segments: Sequence[Floats]) -> tuple[Floats, Floats]:
        return standard_scaling(segments)

    def schedule(self) -> Schedule:
        return replace(super().schedule(), keep_best=True)

    def default_threshold(self) -> Threshold:
        return THRESHOLDS.get("iqr")()


class ExathlonLstm(ExathlonDetector):
    """Scores each row by its distance from the forecast of two LSTMs."""

    learning_rate: PositiveFloat = 7.869e-4

    @property
    def min_rows(self) -> int:
        return self.window + 1

    def build(self, channels: int) -> Network:
        return Forecasting(Lstm(channels, 144), Lstm(144, 40, last=True), dense(40, channels))

    def errors(self, scaled: Floats) -> Floats:
        misses = scaled[self.window :] - self.forecasts(self._network, scaled)
        return with_lead(np.linalg.norm(misses, axis=1), self.window)


class ExathlonAutoencoder(ExathlonDetector):
    """Scores each row by the mean squared reconstruction error of the windows that hold it."""

    learning_rate: PositiveFloat = 3.602e-4

    def build(self, channels: int) -> Network:
        return dense_autoencoder(self.window, channels, (200, 32, 200))

    def window_scores(self, batch: Tensor) -> Tensor:
        """One score for each window."""
        return (self._network(batch) - batch).square().mean(dim=(1, 2))

    def errors(self, scaled: Floats) -> Floats:
        scores = self.gathered(self.window_scores, sliding_windows(scaled, self.window))
        return mean_over_windows(scores, self.window)
