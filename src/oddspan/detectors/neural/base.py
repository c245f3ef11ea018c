"""What the neural detectors share: settings, scaling, fitting and state."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np
import torch
from annotated_types import Ge, Lt
from numpy.typing import NDArray
from torch import Tensor

from oddspan.core.component import NonNegativeFloat, PositiveFloat, PositiveInt, State
from oddspan.core.errors import InputError
from oddspan.core.types import Floats
from oddspan.detectors.base import Detector
from oddspan.detectors.neural.training import (
    Device,
    Examples,
    Network,
    Schedule,
    find_device,
    seeded,
    train,
)
from oddspan.prepare.scaling import range_scaling
from oddspan.prepare.windows import batches, sliding_windows
from oddspan.thresholds import THRESHOLDS, Threshold

FARTHEST = 1e9
"""Scaled values are clipped here, so that their squares fit in float32."""

ValidationShare = Annotated[float, Ge(0), Lt(1)]


class TorchDetector(Detector):
    """Scales each channel as in training, and scores by a PyTorch model's errors on windows."""

    channels_apart: ClassVar[bool] = False
    """Whether the model reads each channel alone. Each then counts towards ``batch_size``."""

    window: PositiveInt = 100
    batch_size: PositiveInt = 64
    device: Device = "auto"

    offset_: Floats
    scale_: Floats
    constant_: Floats

    @property
    def min_rows(self) -> int:
        return self.window

    @property
    def windows_at_once(self) -> int:
        """How many windows go through the model together."""
        return max(1, self.batch_size // (len(self.scale_) if self.channels_apart else 1))

    def scaling(self, segments: Sequence[Floats]) -> tuple[Floats, Floats]:
        """Each channel's offset and scale."""
        return range_scaling(segments, -1, 1)

    @abstractmethod
    def errors(self, scaled: Floats) -> Floats:
        """An error for each row, or for each row and channel."""

    def default_threshold(self) -> Threshold:
        return THRESHOLDS.get("orion_fixed")()

    def fit(self, segments: Sequence[Floats]) -> None:
        if self.device == "cuda" and not torch.cuda.is_available():
            raise InputError("The setting device is 'cuda', but PyTorch finds no CUDA device here.")
        self.offset_, self.scale_ = self.scaling(segments)
        rows = np.concatenate(segments)
        self.constant_ = np.where(np.ptp(rows, axis=0) == 0, rows[0], np.nan)

    def score(self, values: Floats) -> Floats:
        # A channel that has never moved shows only the network's own noise.
        moved = (values != self.constant_).any(axis=0)
        if not moved.any():
            return np.zeros(len(values))
        with seeded(self.seed, find_device(self.device)), torch.no_grad():
            errors = self.errors(self.scaled(values))
        return errors[:, moved].mean(axis=1) if errors.ndim == 2 else errors

    def scaled(self, values: Floats) -> Floats:
        """Values as the model takes them."""
        return np.clip((values - self.offset_) / self.scale_, -FARTHEST, FARTHEST)

    def outputs(self, model: Callable[[Tensor], Tensor], windows: Floats) -> Iterator[NDArray[Any]]:
        """What a model makes of each batch of windows."""
        device = find_device(self.device)
        for part in batches(len(windows), self.windows_at_once):
            batch = torch.from_numpy(windows[part].astype(np.float32, order="C")).to(device)
            # A copy, since a slice of the output would keep the model's buffers alive.
            yield model(batch).cpu().numpy().copy()

    def gathered(self, model: Callable[[Tensor], Tensor], windows: Floats) -> Floats:
        """What a model makes of every window. For outputs much smaller than a window."""
        return np.concatenate(list(self.outputs(model, windows)), dtype=np.float64)

    def forecasts(self, model: Callable[[Tensor], Tensor], scaled: Floats) -> Floats:
        """A forecast of each row after the first window, from the window before it."""
        return self.gathered(model, sliding_windows(scaled[:-1], self.window))


def with_lead(errors: Floats, rows: int) -> Floats:
    """Give the first rows, which have no forecast, the median error: it sways no threshold."""
    return np.concatenate([np.repeat(np.median(errors, axis=0)[None], rows, axis=0), errors])


class NeuralDetector(TorchDetector):
    """Trains a network on windows of ``min_rows`` rows. The defaults are Orion's."""

    epochs: PositiveInt = 35
    learning_rate: PositiveFloat = 0.001
    validation: ValidationShare = 0.2
    patience: PositiveInt | None = 10
    min_gain: NonNegativeFloat = 0.0003
    stride: PositiveInt = 1

    _network: Any

    @abstractmethod
    def build(self, channels: int) -> Network:
        """An untrained network."""

    def schedule(self) -> Schedule:
        """How the settings drive the training loop."""
        return Schedule(self.epochs, self.windows_at_once, self.patience, self.min_gain)

    def learn(self, examples: Examples) -> None:
        """Train the fresh network."""
        train(self._network, self._network.updater(self.learning_rate), examples, self.schedule())

    def fit(self, segments: Sequence[Floats]) -> None:
        super().fit(segments)
        device = find_device(self.device)
        scaled = [self.scaled(segment) for segment in segments]
        with seeded(self.seed, device), torch.enable_grad():
            self._network = self.build(len(self.scale_)).to(device)
            self.learn(Examples(scaled, self.min_rows, self.stride, self.validation, device))

    def state(self) -> State:
        weights = self._network.state_dict().items()
        return super().state() | {"weights": {key: it.cpu().numpy().copy() for key, it in weights}}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        device = find_device(self.device)
        with seeded(self.seed, device):
            self._network = self.build(len(self.scale_)).to(device).eval()
        weights = state["weights"].items()
        self._network.load_state_dict({key: torch.tensor(it) for key, it in weights})
