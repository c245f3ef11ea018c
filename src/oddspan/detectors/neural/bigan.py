"""Exathlon's bidirectional adversarial network (Jacob et al., 2021)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from oddspan.core.component import PositiveFloat, PositiveInt
from oddspan.detectors.neural.autoencoders import lstm_decoder
from oddspan.detectors.neural.exathlon import ExathlonAutoencoder
from oddspan.detectors.neural.layers import Lstm, dense, glorot
from oddspan.detectors.neural.shapes import Reconstructing
from oddspan.detectors.neural.training import Adam, Network, Update

UNITS, LATENT, REAL, DISCRIMINATOR_PACE = 100, 32, 0.9, 4
CONVOLUTIONS = [(1, 16, 1, 0.3), (16, 32, 2, 0.3), (32, 64, 2, 0.3), (64, 64, 4, 0.2)]


class _Discriminator(nn.Module):
    def __init__(self, window: int, channels: int) -> None:
        super().__init__()
        self.picture = nn.Sequential()
        for inputs, filters, stride, slope in CONVOLUTIONS:
            self.picture.append(glorot(nn.Conv2d(inputs, filters, 3, stride, padding=1)))
            self.picture.append(nn.BatchNorm2d(filters, eps=1e-3, momentum=0.01))
            self.picture.append(nn.LeakyReLU(slope))
            window, channels = math.ceil(window / stride), math.ceil(channels / stride)
        self.code = nn.Sequential(
            dense(LATENT, 32), nn.LeakyReLU(0.2), dense(32, 32), nn.LeakyReLU(0.2)
        )
        self.verdict = dense(filters * window * channels + 32, 1)

    def features(self, windows: Tensor, codes: Tensor) -> Tensor:
        """What the verdict on each pair of window and code is made from."""
        pictures = windows.contiguous()[..., None].permute(0, 3, 1, 2)
        return torch.cat([self.picture(pictures).flatten(1), self.code(codes)], dim=1)

    def loss(self, windows: Tensor, codes: Tensor, targets: Tensor) -> Tensor:
        """The cross-entropy of the verdicts."""
        verdicts = self.verdict(self.features(windows, codes))[:, 0]
        return binary_cross_entropy_with_logits(verdicts, targets)


class _BiganNetwork(Reconstructing):
    def __init__(self, window: int, channels: int) -> None:
        encoder = nn.Sequential(Lstm(channels, UNITS, last=True), dense(UNITS, LATENT))
        super().__init__(encoder, lstm_decoder(LATENT, UNITS, window, channels))
        self.discriminator = _Discriminator(window, channels)

    def updater(self, rate: float) -> Update:
        encoder, generator = self.layers
        judge = Adam(self.discriminator.parameters(), DISCRIMINATOR_PACE * rate)
        maker = Adam(self.layers.parameters(), rate)

        def update(batch: Tensor, epoch: int) -> None:
            noise = torch.randn(len(batch), LATENT, device=batch.device)
            windows = torch.cat([batch, generator(noise)])
            codes = torch.cat([encoder(batch), noise])
            targets = batch.new_tensor([REAL, 0]).repeat_interleave(len(batch))
            judge.minimise(self.discriminator.loss(windows.detach(), codes.detach(), targets))
            maker.minimise(self.discriminator.loss(windows, codes, targets.flip(0)))

        return update


class ExathlonBigan(ExathlonAutoencoder):
    """Scores windows by reconstruction error, and by how a discriminator sees the difference."""

    learning_rate: PositiveFloat = 1e-4
    patience: PositiveInt | None = None

    def build(self, channels: int) -> Network:
        return _BiganNetwork(self.window, channels)

    def window_scores(self, batch: Tensor) -> Tensor:
        (encoder, generator), features = self._network.layers, self._network.discriminator.features
        code = encoder(batch)
        estimate = generator(code)
        seen_apart = (features(batch, code) - features(estimate, encoder(estimate))).abs().sum(1)
        return ((estimate - batch).square().mean(dim=(1, 2)) + seen_apart) / 2
