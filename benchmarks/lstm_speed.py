"""Time one training step of the compiled LSTM beside PyTorch's, in CPU milliseconds.

python benchmarks/lstm_speed.py
"""

import time
from functools import partial
from timeit import repeat

import torch

from oddspan.detectors.neural.layers import Lstm
from oddspan.detectors.neural.training import seeded

# Batch, steps, features and units.
LAYERS = {
    "aer": (64, 100, 1, 30),
    "lstm_autoencoder": (64, 100, 1, 60),
    "lstm_dynamic_threshold, second layer": (64, 250, 80, 80),
    "tadgan": (64, 100, 1, 100),
    "ganf": (512, 60, 1, 32),
    "exathlon_lstm": (32, 40, 19, 144),
}


def train_once(layer, inputs) -> None:
    layer(inputs).square().sum().backward()


def main() -> None:
    torch.set_num_threads(1)
    print("| Layer | Compiled | `torch.lstm` |\n|---|---|---|")
    for name, (batch, steps, features, units) in LAYERS.items():
        with seeded(0, torch.device("cpu")):
            lstm, inputs = Lstm(features, units), torch.randn(batch, steps, features)
            ours, native = (
                min(repeat(partial(train_once, layer, inputs), timer=time.process_time, number=2))
                for layer in (lstm, lstm.native)
            )
        print(f"| {name} | {ours * 500:.2f} | {native * 500:.2f} |")


if __name__ == "__main__":
    main()
