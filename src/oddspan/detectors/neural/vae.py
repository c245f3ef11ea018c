"""Orion's variational autoencoder."""

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from oddspan.detectors.neural.autoencoders import lstm_decoder
from oddspan.detectors.neural.layers import Lstm, dense
from oddspan.detectors.neural.shapes import Reconstructor
from oddspan.detectors.neural.training import Network

UNITS, LATENT = 60, 20


class _VaeNetwork(Network):
    def __init__(self, window: int, channels: int) -> None:
        super().__init__()
        self.encoder = Lstm(channels, UNITS, last=True)
        self.centre, self.spread = dense(UNITS, LATENT), dense(UNITS, LATENT)
        self.decoder = lstm_decoder(LATENT, UNITS, window, channels)

    def _sample(self, batch: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        summary = self.encoder(batch)
        centre, spread = self.centre(summary), self.spread(summary)
        # The published model reads one head as a deviation here and as a log variance in its loss.
        return self.decoder(centre + spread * torch.randn_like(spread)), centre, spread

    def forward(self, batch: Tensor) -> Tensor:
        return self._sample(batch)[0]

    def loss(self, batch: Tensor) -> Tensor:
        estimate, centre, spread = self._sample(batch)
        return mse_loss(estimate, batch) - (1 + spread - centre**2 - spread.exp()).mean() / 2


class Vae(Reconstructor):
    """Reconstructs each window from a noisy code, with LSTMs on both sides."""

    def build(self, channels: int) -> Network:
        return _VaeNetwork(self.window, channels)
