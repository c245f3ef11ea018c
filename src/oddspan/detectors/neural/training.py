"""The one training loop, its optimiser, and the choice of device."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim.adam import adam

from oddspan.core.errors import InputError
from oddspan.core.progress import progress
from oddspan.core.types import Floats
from oddspan.prepare.windows import window_starts

Device: TypeAlias = Literal["auto", "cpu", "cuda"]

Update: TypeAlias = Callable[[Tensor, int], None]
"""Learns from one batch of windows, in the given epoch."""


def find_device(name: Device) -> torch.device:
    """CUDA if there is one and the setting allows it, so a trained model scores anywhere."""
    if name != "cpu" and torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed PyTorch for a while, and leave the caller's random state as it was."""
    on_cuda = device.type == "cuda"
    with torch.random.fork_rng([device] if on_cuda else []):
        torch.default_generator.manual_seed(seed % 2**64)
        if on_cuda:
            torch.cuda.manual_seed(seed % 2**64)
        # Fading gradients reach the denormal range, where a CPU is many times slower.
        torch.set_flush_denormal(True)
        try:
            yield
        finally:
            torch.set_flush_denormal(False)


class Adam:
    """Adam with Keras's constants. PyTorch's class would import its compiler: a second's wait."""

    def __init__(self, parameters: Iterable[Tensor], rate: float) -> None:
        self.parameters = list(parameters)
        self.rate = rate
        self.means = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.squares = [torch.zeros_like(parameter) for parameter in self.parameters]
        self.counts = [parameter.new_zeros(()) for parameter in self.parameters]

    def gradients(self, loss: Tensor) -> list[Tensor]:
        """The gradient of a loss for each parameter."""
        return list(torch.autograd.grad(loss, self.parameters, materialize_grads=True))

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor]) -> None:
        """Move the parameters against their gradients."""
        # The fused kernel pairs values by their place in memory, whatever the strides say.
        dense = [gradient.contiguous() for gradient in gradients]
        adam(
            self.parameters,
            dense,
            self.means,
            self.squares,
            [],
            self.counts,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.rate,
            weight_decay=0.0,
            eps=1e-7,
            maximize=False,
        )

    def minimise(self, loss: Tensor) -> None:
        """Take one step down a loss."""
        self.step(self.gradients(loss))


class Network(nn.Module, ABC):
    """A network that knows its loss and how to learn. Batches are (windows, rows, channels)."""

    @abstractmethod
    def loss(self, batch: Tensor) -> Tensor:
        """The mean loss over a batch. Validation watches it."""

    def updater(self, rate: float) -> Update:
        """A fresh optimiser, as a function of a batch."""
        optimiser = Adam(self.parameters(), rate)
        return lambda batch, epoch: optimiser.minimise(self.loss(batch))


class Examples:
    """The windows of some segments, copied out one batch at a time.

    The last share ``validation`` of each segment's windows is kept apart.
    """

    def __init__(
        self,
        segments: Sequence[Floats],
        length: int,
        stride: int,
        validation: float,
        device: torch.device,
    ) -> None:
        rows = torch.from_numpy(np.concatenate(segments, dtype=np.float32)).to(device)
        self.windows = rows.unfold(0, length, 1).transpose(1, 2)
        starts = window_starts(segments, length, stride)
        ends = np.cumsum([len(segment) for segment in segments])
        training, held_out = [], []
        for own in np.split(starts, np.searchsorted(starts, ends[:-1])):
            cut = max(1, int(len(own) * (1 - validation)))
            training.append(own[:cut])
            held_out.append(own[cut:])
        self.training = torch.from_numpy(np.concatenate(training))
        self.validation = torch.from_numpy(np.concatenate(held_out))


@dataclass(frozen=True)
class Schedule:
    """How long to train, in what batches, and which weights to keep."""

    epochs: int
    batch_size: int
    patience: int | None
    min_gain: float
    keep_best: bool = False
    whole_batches: bool = False


def train(network: Network, update: Update, examples: Examples, schedule: Schedule) -> None:
    """Learn from shuffled batches until the epochs or the patience run out."""
    count = len(examples.training)
    if schedule.whole_batches and count > schedule.batch_size:
        count -= count % schedule.batch_size
    best_loss, best_epoch, best_weights = math.inf, -1, None
    with progress("Training", schedule.epochs * count) as advance:
        for epoch in range(schedule.epochs):
            network.train()
            shuffled = examples.training[torch.randperm(len(examples.training))[:count]]
            for starts in shuffled.split(schedule.batch_size):
                update(examples.windows[starts], epoch)
                advance(len(starts))
            network.eval()
            if not len(examples.validation):
                continue
            loss = _validation_loss(network, examples, schedule.batch_size)
            if loss < best_loss - schedule.min_gain:
                best_loss, best_epoch = loss, epoch
                if schedule.keep_best:
                    best_weights = copy.deepcopy(network.state_dict())
            elif epoch - best_epoch == schedule.patience:
                break
    if best_weights is not None:
        network.load_state_dict(best_weights)
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise InputError("Training diverged. Lower the setting learning_rate.")


@torch.no_grad()
def _validation_loss(network: Network, examples: Examples, batch_size: int) -> float:
    parts = examples.validation.split(batch_size)
    total = sum(float(network.loss(examples.windows[starts])) * len(starts) for starts in parts)
    return total / len(examples.validation)
