"""Orion's plain autoencoders."""

from itertools import pairwise

from torch import nn

from oddspan.detectors.neural.layers import Dropout, Lstm, StepDense, dense
from oddspan.detectors.neural.shapes import Reconstructing, Reconstructor


def dense_autoencoder(
    window: int, channels: int, hidden: tuple[int, ...], dropout: float = 0
) -> Reconstructing:
    """ReLU layers of the given sizes over the flattened window, then a linear one."""
    layers: list[nn.Module] = [nn.Flatten()]
    for inputs, outputs in pairwise((window * channels, *hidden)):
        layers += [dense(inputs, outputs), nn.ReLU(), Dropout(dropout)]
    output = dense(hidden[-1], window * channels)
    return Reconstructing(*layers, output, nn.Unflatten(1, (window, channels)))


def lstm_decoder(latent: int, units: int, window: int, channels: int) -> nn.Sequential:
    """Unrolls one vector into a window."""
    return nn.Sequential(Lstm(latent, units, repeat=window), StepDense(units, channels))


class DenseAutoencoder(Reconstructor):
    """Reconstructs each window through three small fully connected layers."""

    def build(self, channels: int) -> Reconstructing:
        return dense_autoencoder(self.window, channels, (60, 20, 60), dropout=0.3)


class LstmAutoencoder(Reconstructor):
    """Reconstructs each window from an LSTM's summary of it."""

    def build(self, channels: int) -> Reconstructing:
        encoder = Lstm(channels, 60, last=True)
        return Reconstructing(encoder, lstm_decoder(60, 60, self.window, channels))
