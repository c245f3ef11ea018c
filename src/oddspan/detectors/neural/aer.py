"""AER, the autoencoder with regression of Wong et al. (2022)."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge
from numpy.typing import NDArray
from torch import Tensor

from oddspan.core.component import Share
from oddspan.core.types import Floats
from oddspan.detectors.errors import AerCombination, ErrorKind, aer_error, median_reconstruction
from oddspan.detectors.neural.base import NeuralDetector
from oddspan.detectors.neural.layers import BidirectionalLstm, StepDense
from oddspan.detectors.neural.shapes import Reconstructing
from oddspan.prepare.windows import sliding_windows

UNITS = 30


class _AerNetwork(Reconstructing):
    def forward(self, batch: Tensor) -> Tensor:
        return self.layers(batch[:, 1:-1])

    def loss(self, batch: Tensor) -> Tensor:
        by_row = (self(batch) - batch).square().mean(dim=(0, 2))
        return (by_row[0] + by_row[-1]) / 4 + by_row[1:-1].mean() / 2


class Aer(NeuralDetector):
    """Reconstructs the inside of each window and predicts both its ends, with one network."""

    window: Annotated[int, Ge(3)] = 100
    combination: AerCombination = "mult"
    error: ErrorKind = "dtw"
    smoothing: Share = 0.01

    def build(self, channels: int) -> Reconstructing:
        return _AerNetwork(
            BidirectionalLstm(channels, UNITS, last=True),
            BidirectionalLstm(2 * UNITS, UNITS, repeat=self.window),
            StepDense(2 * UNITS, channels),
        )

    def errors(self, scaled: Floats) -> Floats:
        ends = []

        def insides() -> Iterator[NDArray[Any]]:
            for estimates in self.outputs(self._network, sliding_windows(scaled, self.window)):
                ends.append(estimates[:, [0, -1]])
                yield estimates[:, 1:-1]

        inner = median_reconstruction(insides())
        first, last = np.concatenate(ends, dtype=np.float64).swapaxes(0, 1)
        return aer_error(scaled, first, inner, last, self.combination, self.error, self.smoothing)
