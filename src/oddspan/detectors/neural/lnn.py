"""A liquid time-constant network (Hasani et al., 2021) behind two convolutions."""

from collections.abc import Sequence
from typing import Annotated, Any, cast

import numpy as np
import torch
from annotated_types import Ge
from numpy.typing import NDArray
from torch import Tensor, nn

from oddspan.core.errors import require_extra
from oddspan.core.types import Floats
from oddspan.detectors.neural.layers import AlongTime, dense
from oddspan.detectors.neural.shapes import Forecasting, TrainedForecaster
from oddspan.detectors.neural.training import Update
from oddspan.prepare.scaling import range_scaling

require_extra("neural", "ncps")

FEATURES, HIDDEN_NEURONS, UNFOLDS = 32, 31, 6


def _uniform(count: int, low: float, high: float) -> nn.Parameter:
    return nn.Parameter(torch.empty(count).uniform_(low, high))


class Synapses(nn.Module):
    """Only the synapses that the wiring has: about an eighth of all pairs of neurons."""

    sources: Tensor
    targets: Tensor

    def __init__(self, polarities: NDArray[Any]) -> None:
        super().__init__()
        sources, targets = np.nonzero(polarities)
        self.register_buffer("sources", torch.eye(polarities.shape[0])[sources])
        self.register_buffer("targets", torch.eye(polarities.shape[1])[:, targets])
        self.weight = _uniform(len(sources), 0.001, 1.0)
        self.steepness = _uniform(len(sources), 3.0, 8.0)
        self.midpoint = _uniform(len(sources), 0.3, 0.8)
        self.reversal = nn.Parameter(torch.tensor(polarities[sources, targets]).float())

    def matrices(self) -> tuple[Tensor, Tensor, Tensor]:
        """``b, A, C``: ``C @ sigmoid(A @ potentials + b)`` stacks currents on conductances."""
        conductances = self.targets * self.weight
        return (
            -(self.steepness * self.midpoint)[:, None],
            self.sources * self.steepness[:, None],
            torch.cat([conductances * self.reversal, conductances]),
        )


class Liquid(nn.Module):
    """The LTC layer of ``ncps`` on its AutoNCP wiring. Gives the motor neurons' last state."""

    def __init__(self, inputs: int, outputs: int) -> None:
        from ncps.wirings import AutoNCP

        super().__init__()
        neurons = HIDDEN_NEURONS + outputs
        self.wiring = AutoNCP(neurons, outputs)
        self.wiring.build(inputs)
        self.sensory = Synapses(self.wiring.sensory_adjacency_matrix)
        self.inner = Synapses(self.wiring.adjacency_matrix)
        self.leak = _uniform(neurons, 0.001, 1.0)
        self.rest = _uniform(neurons, -0.2, 0.2)
        self.capacitance = _uniform(neurons, 0.4, 0.6)
        self.input_gain, self.input_bias = _uniform(inputs, 1, 1), _uniform(inputs, 0, 0)
        self.output_gain, self.output_bias = _uniform(outputs, 1, 1), _uniform(outputs, 0, 0)

    def forward(self, sequence: Tensor) -> Tensor:
        inputs = (sequence * self.input_gain + self.input_bias).permute(1, 2, 0)
        inertia = self.capacitance * UNFOLDS
        passive = torch.cat([self.leak * self.rest, inertia + self.leak + 1e-8])[:, None]
        inertia = inertia[:, None]
        sense_bias, sense, sensed = self.sensory.matrices()
        bias, gather, scatter = self.inner.matrices()
        potentials = sequence.new_zeros(len(inertia), len(sequence))
        for step in inputs.contiguous():
            outside = torch.addmm(passive, sensed, torch.addmm(sense_bias, sense, step).sigmoid_())
            for _ in range(UNFOLDS):
                opened = torch.addmm(bias, gather, potentials).sigmoid_()
                current, conductance = torch.addmm(outside, scatter, opened).chunk(2)
                potentials = torch.addcmul(current, inertia, potentials) / conductance
        return potentials[: len(self.output_gain)].T * self.output_gain + self.output_bias

    @torch.no_grad()
    def constrain(self) -> None:
        """Conductances and capacitances cannot be negative."""
        for parameter in (self.sensory.weight, self.inner.weight, self.leak, self.capacitance):
            parameter.clamp_(min=0)


class _LnnNetwork(Forecasting):
    def updater(self, rate: float) -> Update:
        descend, liquid = super().updater(rate), cast(Liquid, self.layers[-1])

        def update(batch: Tensor, epoch: int) -> None:
            descend(batch, epoch)
            liquid.constrain()

        return update


class Lnn(TrainedForecaster):
    """Forecasts each row with a small, sparsely wired network of differential equations."""

    window: Annotated[int, Ge(12)] = 250

    def scaling(self, segments: Sequence[Floats]) -> tuple[Floats, Floats]:
        return range_scaling(segments, 0, 1)

    def build(self, channels: int) -> Forecasting:
        return _LnnNetwork(
            AlongTime(channels, 64, width=5, pool=2),
            nn.ReLU(),
            AlongTime(64, 32, width=3, pool=2),
            nn.ReLU(),
            dense(32, FEATURES),
            Liquid(FEATURES, channels),
        )
