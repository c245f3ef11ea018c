"""TadGAN, the cycle-consistent adversarial reconstruction of Geiger et al. (2020)."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, Literal

import numpy as np
import torch
from annotated_types import Ge
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from oddspan.core.component import PositiveFloat, PositiveInt
from oddspan.core.types import Floats
from oddspan.detectors.errors import ErrorKind, centred_mean
from oddspan.detectors.neural.base import ValidationShare
from oddspan.detectors.neural.layers import AlongTime, BidirectionalLstm, Dropout, StepDense, dense
from oddspan.detectors.neural.shapes import Reconstructor
from oddspan.detectors.neural.training import Adam, Network, Schedule, Update
from oddspan.prepare.scaling import standard_scaling
from oddspan.prepare.windows import batches, sliding_windows

LATENT, CRITIC_ROUNDS, PENALTY_WEIGHT, CYCLE_WEIGHT = 20, 5, 10, 10


class _Generator(nn.Module):
    def __init__(self, window: int, channels: int) -> None:
        super().__init__()
        self.window = window
        self.outline = dense(LATENT, (window + 1) // 2)
        self.coarse = BidirectionalLstm(1, 64, dropout=0.2)
        self.fine = BidirectionalLstm(128, 64, dropout=0.2)
        self.output = StepDense(128, channels)

    def forward(self, code: Tensor) -> Tensor:
        coarse = self.coarse(self.outline(code)[..., None]).permute(1, 2, 0)
        doubled = coarse.repeat_interleave(2, dim=0)[: self.window].permute(2, 0, 1)
        return self.output(self.fine(doubled)).tanh()


def _critic(layers: Sequence[nn.Module], dropout: float, features: int) -> nn.Sequential:
    stages = [nn.Sequential(layer, nn.LeakyReLU(0.2), Dropout(dropout)) for layer in layers]
    return nn.Sequential(*stages, nn.Flatten(), dense(features, 1))


def _critic_loss(critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
    """The Wasserstein loss with a gradient penalty, which is taken without dropout."""
    share = torch.rand(len(real), *[1] * (real.ndim - 1), device=real.device)
    between = torch.lerp(fake, real, share).requires_grad_()
    (slope,) = torch.autograd.grad(critic.eval()(between).sum(), between, create_graph=True)
    penalty = (slope.flatten(1).norm(dim=1) - 1).square().mean()
    critic.train()
    return critic(fake).mean() - critic(real).mean() + PENALTY_WEIGHT * penalty


class _TadGanNetwork(Network):
    def __init__(self, window: int, channels: int) -> None:
        super().__init__()
        self.encoder = nn.Sequential(
            BidirectionalLstm(channels, 100), nn.Flatten(), dense(200 * window, LATENT)
        )
        self.generator = _Generator(window, channels)
        convolutions = [AlongTime(*sizes, width=5) for sizes in pairwise([channels, *[64] * 4])]
        self.signal_critic = _critic(convolutions, 0.25, 64 * (window - 16))
        self.code_critic = _critic([dense(LATENT, 20), dense(20, 20)], 0.2, 20)

    def forward(self, batch: Tensor) -> Tensor:
        return self.generator(self.encoder(batch))

    def loss(self, batch: Tensor) -> Tensor:
        return mse_loss(self(batch), batch)

    def updater(self, rate: float) -> Update:
        signal_optimiser = Adam(self.signal_critic.parameters(), rate)
        code_optimiser = Adam(self.code_critic.parameters(), rate)
        optimiser = Adam([*self.encoder.parameters(), *self.generator.parameters()], rate)

        def update(group: Tensor, epoch: int) -> None:
            for batch in group.chunk(CRITIC_ROUNDS):
                noise = torch.randn(len(batch), LATENT, device=batch.device)
                with torch.no_grad():
                    made, code = self.generator(noise), self.encoder(batch)
                signal_optimiser.minimise(_critic_loss(self.signal_critic, batch, made))
                code_optimiser.minimise(_critic_loss(self.code_critic, noise, code))
            code = self.encoder(batch)
            realness = self.signal_critic(self.generator(noise)) + self.code_critic(code)
            optimiser.minimise(
                CYCLE_WEIGHT * mse_loss(self.generator(code), batch) - realness.mean()
            )

        return update


def densest(window_values: Floats, window: int) -> Floats:
    """For each row, the value of highest Gaussian kernel density among the windows that hold it."""
    covering = sliding_windows(np.pad(window_values, window - 1, constant_values=np.nan), window)
    modes = np.empty(len(covering))
    for rows in batches(len(covering), max(1, 2**18 // window**2)):
        values = torch.tensor(covering[rows])
        present = ~values.isnan()
        count = present.sum(dim=1, keepdim=True)
        centred = (values - values.nanmean(dim=1, keepdim=True)).nan_to_num()
        variance = centred.square().sum(dim=1, keepdim=True) / (count - 1)
        # Scott's bandwidth. Where all values are equal, this is 0 / 0 and any of them will do.
        points = (centred / (2 * variance * count**-0.4).sqrt()).nan_to_num().float()
        kernel = (points[:, :, None] - points[:, None]).square_().neg_().exp_()
        density = (kernel @ present[..., None].float())[..., 0] * present
        modes[rows] = values.gather(1, density.argmax(dim=1, keepdim=True))[:, 0].numpy()
    return modes


class TadGan(Reconstructor):
    """Joins an adversarial reconstruction's error with how unreal a critic finds each window."""

    window: Annotated[int, Ge(17)] = 100
    learning_rate: PositiveFloat = 0.0005
    validation: ValidationShare = 0.0
    patience: PositiveInt | None = None
    error: ErrorKind = "dtw"
    combination: Literal["mult", "sum", "rec"] = "mult"

    def build(self, channels: int) -> Network:
        return _TadGanNetwork(self.window, channels)

    def schedule(self) -> Schedule:
        group = CRITIC_ROUNDS * self.batch_size
        return replace(super().schedule(), batch_size=group, whole_batches=True)

    def smoothed_rows(self, windows: int) -> int:
        return int(windows * self.smoothing)

    def errors(self, scaled: Floats) -> Floats:
        errors = super().errors(scaled)
        mean, deviation = standard_scaling([errors])
        reconstruction = 1 + np.maximum((errors - mean) / deviation, 0)
        if self.combination == "rec":
            return reconstruction
        critic = self._critic_score(scaled)
        return (
            critic * reconstruction
            if self.combination == "mult"
            else (critic + reconstruction) / 2 - 1
        )

    def _critic_score(self, scaled: Floats) -> Floats:
        outputs = self.gathered(self._network.signal_critic, sliding_windows(scaled, self.window))
        by_row = densest(outputs[:, 0], self.window)[:, None]
        low, high = np.quantile(by_row, [0.25, 0.75])
        usual = by_row[(by_row >= low) & (by_row <= high)].mean()
        critic = 1 + np.abs(by_row - usual) / standard_scaling([by_row])[1]
        return centred_mean(critic, self.smoothed_rows(len(outputs)))
