"""The two common kinds of network, and Orion's way of scoring by each."""

from abc import abstractmethod

from torch import Tensor, nn
from torch.nn.functional import mse_loss

from oddspan.core.component import PositiveInt, Share
from oddspan.core.types import Floats
from oddspan.detectors.errors import (
    ErrorKind,
    median_reconstruction,
    reconstruction_error,
    regression_error,
    smoothing_width,
)
from oddspan.detectors.neural.base import NeuralDetector, TorchDetector, with_lead
from oddspan.detectors.neural.training import Network
from oddspan.prepare.windows import sliding_windows


class Reconstructing(Network):
    """Layers that learn to give back their window."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers)

    def forward(self, batch: Tensor) -> Tensor:
        return self.layers(batch)

    def loss(self, batch: Tensor) -> Tensor:
        return mse_loss(self(batch), batch)


class Forecasting(Reconstructing):
    """Layers that learn to give the row after their window."""

    def loss(self, batch: Tensor) -> Tensor:
        return mse_loss(self(batch[:, :-1]), batch[:, -1])


class Reconstructor(NeuralDetector):
    """Compares each row with the median of its reconstructions."""

    error: ErrorKind = "point"
    smoothing: Share = 0.01

    def errors(self, scaled: Floats) -> Floats:
        windows = sliding_windows(scaled, self.window)
        estimate = median_reconstruction(self.outputs(self._network, windows))
        return reconstruction_error(scaled, estimate, self.error, self.smoothed_rows(len(windows)))

    def smoothed_rows(self, windows: int) -> int:
        """The width of the moving mean over the errors."""
        return smoothing_width(windows, self.smoothing)


class Forecaster(TorchDetector):
    """Compares each row with its forecast from the window before."""

    window: PositiveInt = 250
    smoothing: Share = 0.01

    @property
    def min_rows(self) -> int:
        return self.window + 1

    @abstractmethod
    def forecast(self, batch: Tensor) -> Tensor:
        """The row that follows each window."""

    def errors(self, scaled: Floats) -> Floats:
        forecasts = self.forecasts(self.forecast, scaled)
        errors = regression_error(scaled[self.window :], forecasts, self.smoothing)
        return with_lead(errors, self.window)


class TrainedForecaster(Forecaster, NeuralDetector):
    """A forecaster that learns from the training rows."""

    def forecast(self, batch: Tensor) -> Tensor:
        return self._network(batch)
