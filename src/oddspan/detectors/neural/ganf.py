"""GANF, the graph-augmented normalising flow of Dai and Chen (2022)."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from oddspan.core.component import PositiveFloat, PositiveInt
from oddspan.core.types import Floats
from oddspan.detectors.neural.base import NeuralDetector, ValidationShare
from oddspan.detectors.neural.layers import Lstm
from oddspan.detectors.neural.training import Adam, Examples, Network, Update
from oddspan.prepare.scaling import standard_scaling
from oddspan.prepare.windows import sliding_windows
from oddspan.thresholds import THRESHOLDS, Threshold

UNITS, WEIGHT_DECAY = 32, 0.0005
MOST_ROUNDS, HARSHEST_PENALTY, ACYCLIC = 20, 1e16, 1e-4


class _Flow(Network):
    mean: Tensor
    variance: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        edges = nn.init.xavier_uniform_(torch.empty(channels, channels)).abs()
        self.graph = nn.Parameter(edges.fill_diagonal_(0))
        self.history = Lstm(1, UNITS)
        for parameter in self.history.parameters():
            nn.init.uniform_(parameter, -(UNITS**-0.5), UNITS**-0.5)
        self.from_parents = nn.Linear(UNITS, UNITS)
        self.from_past = nn.Linear(UNITS, UNITS, bias=False)
        self.conditioner = nn.Sequential(
            nn.ReLU(),
            nn.Linear(UNITS, UNITS),
            nn.Linear(UNITS, UNITS),
            nn.Tanh(),
            nn.Linear(UNITS, UNITS),
            nn.Tanh(),
            nn.Linear(UNITS, 2),
        )
        self.log_gain, self.shift = nn.Parameter(torch.zeros(())), nn.Parameter(torch.zeros(()))
        self.register_buffer("mean", torch.zeros(()))
        self.register_buffer("variance", torch.ones(()))
        self.penalty, self.multiplier = 1.0, 0.0

    def forward(self, batch: Tensor) -> Tensor:
        """Each window's mean negative log-likelihood, by channel."""
        values = batch.mT
        states = self.history(values.flatten(0, 1)[..., None]).contiguous()
        states = states.unflatten(0, values.shape[:2])
        parents = self.from_parents(torch.einsum("wsrf,st->wtrf", states, self.graph))
        past = nn.functional.pad(self.from_past(states)[:, :, :-1], (0, 0, 1, 0))
        # With one value a channel, the masked autoregressive block is an affine map.
        centre, log_spread = self.conditioner(parents + past).unbind(-1)
        noise, log_slope = self._normalised((values - centre) * torch.exp(-log_spread))
        return (noise**2 / 2 + log_spread).mean(dim=2) - log_slope + math.log(math.tau) / 2

    def _normalised(self, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Batch normalisation as a layer of the flow: its output and the logarithm of its slope."""
        mean, variance = self.mean, self.variance
        if self.training:
            variance, mean = torch.var_mean(noise, correction=0)
            self.mean.lerp_(mean.detach(), 0.1)
            self.variance.lerp_(variance.detach(), 0.1)
        log_slope = self.log_gain - torch.log(variance + 1e-5) / 2
        return (noise - mean) * log_slope.exp() + self.shift, log_slope

    def loss(self, batch: Tensor) -> Tensor:
        return self(batch).mean()

    def cyclicity(self) -> Tensor:
        """Zero just when the graph of channels has no cycle."""
        return torch.matrix_exp(self.graph.double() ** 2).trace() - len(self.graph)

    def updater(self, rate: float) -> Update:
        optimiser = Adam(self.parameters(), rate)

        def update(batch: Tensor, epoch: int) -> None:
            cycles = self.cyclicity()
            loss = self.loss(batch) + (self.penalty * cycles / 2 + self.multiplier) * cycles
            gradients = optimiser.gradients(loss)
            with torch.no_grad():
                for place, parameter in enumerate(optimiser.parameters):
                    if parameter is not self.graph:
                        gradients[place] = gradients[place].clamp(-1, 1) + WEIGHT_DECAY * parameter
                optimiser.step(gradients)
                self.graph.clamp_(0, 1).fill_diagonal_(0)

        return update


class Ganf(NeuralDetector):
    """Scores windows by their likelihood, given each channel's past and a learned channel graph.

    ``epochs`` counts for each round of tightening the graph. One channel needs two rounds.
    """

    channels_apart = True

    window: PositiveInt = 60
    stride: PositiveInt = 10
    batch_size: PositiveInt = 512
    epochs: PositiveInt = 1
    learning_rate: PositiveFloat = 0.002
    validation: ValidationShare = 0.1

    def scaling(self, segments: Sequence[Floats]) -> tuple[Floats, Floats]:
        return standard_scaling(segments)

    def build(self, channels: int) -> Network:
        return _Flow(channels)

    def learn(self, examples: Examples) -> None:
        """The augmented Lagrangian method: penalise cycles harder until the graph has none."""
        flow, before = self._network, math.inf
        for _ in range(MOST_ROUNDS):
            while flow.penalty < HARSHEST_PENALTY:
                super().learn(examples)
                cycles = flow.cyclicity().item()
                if cycles <= before / 2:
                    break
                flow.penalty *= 10
            before = cycles
            flow.multiplier += flow.penalty * cycles
            if cycles <= ACYCLIC or flow.penalty >= HARSHEST_PENALTY:
                break
        super().learn(examples)

    def errors(self, scaled: Floats) -> Floats:
        windows = sliding_windows(scaled, self.window)
        starts = np.arange(0, len(windows), self.stride)
        # The negative log-likelihood of each window and channel.
        nll = self.gathered(self._network, windows[:: self.stride])
        if starts[-1] != len(windows) - 1:
            starts = np.append(starts, len(windows) - 1)
            nll = np.concatenate([nll, self.gathered(self._network, windows[-1:])])
        rows, middles = np.arange(len(scaled)), starts + (self.window - 1) / 2
        return np.column_stack([np.interp(rows, middles, channel) for channel in nll.T])

    def default_threshold(self) -> Threshold:
        # Orion pads by 50 scores, and has one score for each stride.
        return THRESHOLDS.get("orion_fixed")(padding=50 * self.stride)
