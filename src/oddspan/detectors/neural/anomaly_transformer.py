"""The Anomaly Transformer of Xu et al. (2022), as Orion runs it."""

import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss

from oddspan.core.component import PositiveFloat, PositiveInt
from oddspan.core.types import Floats
from oddspan.detectors.neural.base import NeuralDetector, ValidationShare
from oddspan.detectors.neural.training import Adam, Network, Update
from oddspan.prepare.scaling import standard_scaling
from oddspan.prepare.windows import sliding_windows
from oddspan.thresholds import THRESHOLDS, Threshold

LAYERS, HEADS, ASSOCIATION_WEIGHT = 3, 8, 3
CPU_PART = 8  # Windows at a time: their attention maps stay in the processor's cache.


def association_loss(attention: Tensor, prior: Tensor) -> Tensor:
    """The symmetric divergence between both. Descent draws the prior near and repels attention.

    One pass thus takes both phases of the paper's minimax.
    """
    loss: Tensor = _AssociationLoss.apply(attention, prior)
    return loss


class _AssociationLoss(torch.autograd.Function):
    """With its slopes in closed form, which halves the passes over the attention maps."""

    @staticmethod
    def forward(context: Any, attention: Tensor, prior: Tensor) -> Tensor:
        apart, attention, prior = attention - prior, attention + 1e-4, prior + 1e-4
        ratio = (attention / prior).log_()
        context.rows = attention.numel() // attention.shape[-1]
        context.save_for_backward(ratio.addcdiv(apart, attention), ratio.addcdiv(apart, prior))
        return apart.flatten().dot(ratio.flatten()) / context.rows

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor, ...]:
        # The prior's slope is minus what was saved, and that of attention is reversed.
        return tuple(saved * (-slopes[0] / context.rows) for saved in context.saved_tensors)


class _Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.query_key_value = nn.Linear(width, 3 * width)
        self.reach = nn.Linear(width, HEADS)
        self.merge = nn.Linear(width, width)
        self.mix = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.Linear(width, width))
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])

    def forward(
        self, rows: Tensor, projected: Tensor, discrepancies: list[Tensor] | None
    ) -> Tensor:
        """``projected`` is ``query_key_value`` of the rows."""
        query, key, value = projected.unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attention = (query / math.sqrt(query.shape[-1]) @ key.mT).softmax(dim=-1)
        if discrepancies is not None:
            discrepancies.append(association_loss(attention, self._prior(rows)))
        rows = self.norms[0](rows + self.merge((attention @ value).transpose(1, 2).flatten(2)))
        return self.norms[1](rows + self.mix(rows))

    def _prior(self, rows: Tensor) -> Tensor:
        """For each head and row, a bell over the rows nearby, of a learned width."""
        reach = 3 ** (torch.sigmoid(5 * self.reach(rows).mT) + 1e-5) - 1
        places = torch.arange(rows.shape[1], device=rows.device, dtype=rows.dtype)
        return ((places[:, None] - places).square() * (-0.5 / reach[..., None] ** 2)).softmax(-1)


class _Transformer(Network):
    positions: Tensor

    def __init__(self, window: int, channels: int, width: int) -> None:
        super().__init__()
        self.embed = nn.Conv1d(channels, width, 3, padding=1, padding_mode="circular", bias=False)
        nn.init.kaiming_normal_(self.embed.weight)
        angles = torch.arange(window)[:, None] * 1e-4 ** (torch.arange(0, width, 2) / width)
        self.register_buffer("positions", torch.stack([angles.sin(), angles.cos()], 2).flatten(1))
        self.blocks = nn.ModuleList(_Block(width) for _ in range(LAYERS))
        self.output = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, channels))

    def forward(self, batch: Tensor, discrepancies: list[Tensor] | None = None) -> Tensor:
        rows = (self.embed(batch.mT).mT + self.positions).contiguous()
        for depth, block in enumerate(self.blocks):
            project = cast(nn.Linear, block.query_key_value)
            is_narrow = depth == 0 and 2 * self.embed.weight[0].numel() < project.in_features
            projected = self._projected_readings(batch, project) if is_narrow else project(rows)
            rows = block(rows, projected, discrepancies)
        return self.output(rows)

    def _projected_readings(self, batch: Tensor, project: nn.Linear) -> Tensor:
        """The embedding is linear, so a few channels are projected without widening them first."""
        beside = torch.stack([batch.roll(1, 1), batch, batch.roll(-1, 1)], dim=3).flatten(2)
        weight = project.weight @ self.embed.weight.flatten(1)
        return beside @ weight.T + project(self.positions)

    def loss(self, batch: Tensor) -> Tensor:
        return mse_loss(self(batch), batch)

    def _minimax_loss(self, batch: Tensor) -> Tensor:
        discrepancies: list[Tensor] = []
        misfit = mse_loss(self(batch, discrepancies), batch)
        return 2 * misfit + ASSOCIATION_WEIGHT * torch.stack(discrepancies).mean()

    def updater(self, rate: float) -> Update:
        optimiser = Adam(self.parameters(), rate)

        def update(batch: Tensor, epoch: int) -> None:
            totals = [torch.zeros_like(parameter) for parameter in optimiser.parameters]
            for part in batch.split(CPU_PART if batch.is_cpu else len(batch)):
                gradients = optimiser.gradients(self._minimax_loss(part))
                for total, gradient in zip(totals, gradients, strict=True):
                    total.add_(gradient, alpha=len(part) / len(batch))
            optimiser.rate = rate / 2 ** max(0, epoch - 1)
            optimiser.step(totals)

        return update


class AnomalyTransformer(NeuralDetector):
    """Reconstructs windows with attention that is pushed away from each row's neighbours."""

    epochs: PositiveInt = 5
    learning_rate: PositiveFloat = 0.0001
    validation: ValidationShare = 0.0
    head_width: PositiveInt = 64

    def scaling(self, segments: Sequence[Floats]) -> tuple[Floats, Floats]:
        return standard_scaling(segments)

    def build(self, channels: int) -> Network:
        return _Transformer(self.window, channels, HEADS * self.head_width)

    def errors(self, scaled: Floats) -> Floats:
        windows = sliding_windows(scaled, self.window)
        estimate = np.empty_like(scaled)
        estimate[-self.window :] = self.gathered(self._network, windows[-1:])[0]
        tiled = np.concatenate(self.gathered(self._network, windows[:: self.window]))
        estimate[: len(tiled)] = tiled
        return (scaled - estimate) ** 2

    def default_threshold(self) -> Threshold:
        return THRESHOLDS.get("orion_percentile")()
