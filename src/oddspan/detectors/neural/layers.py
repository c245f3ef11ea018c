"""Layers that start as Keras starts them, since the published networks were trained with it.

Sequences have shape (batch, steps, features). On a CPU they lie in memory as the kernels want
them, with the batch last.
"""

from typing import Any, Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from oddspan.core.types import Float32s
from oddspan.detectors.neural import kernels

Layer = TypeVar("Layer", nn.Linear, nn.Conv2d)


def glorot(layer: Layer) -> Layer:
    """Give a layer Keras's initial weights."""
    nn.init.xavier_uniform_(layer.weight)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return layer


def dense(inputs: int, outputs: int) -> nn.Linear:
    """A fully connected layer."""
    return glorot(nn.Linear(inputs, outputs))


class StepDense(nn.Module):
    """A fully connected layer for each step of an LSTM's output, which it reads in place."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.layer = dense(inputs, outputs)

    def forward(self, sequence: Tensor) -> Tensor:
        weight = self.layer.weight.expand(sequence.shape[1], -1, -1)
        return torch.bmm(weight, sequence.permute(1, 2, 0)).permute(2, 0, 1) + self.layer.bias


class AlongTime(nn.Module):
    """A convolution over steps without padding, then the maximum of each ``pool`` steps."""

    def __init__(self, inputs: int, filters: int, width: int, pool: int = 1) -> None:
        super().__init__()
        self.layer = glorot(nn.Conv2d(inputs, filters, (1, width)))
        self.pool = nn.MaxPool2d((1, pool)) if pool > 1 else nn.Identity()

    def forward(self, sequence: Tensor) -> Tensor:
        # As a picture one pixel high, with features last, which is how the CPU convolves fastest.
        picture = sequence.contiguous()[:, None].permute(0, 3, 1, 2)
        return self.pool(self.layer(picture)).permute(0, 2, 3, 1).squeeze(1)


def dropout_mask(like: Tensor, rate: float) -> Tensor:
    """What dropout multiplies ``like`` by. PyTorch's own draw takes ten times as long on a CPU."""
    mask = torch.empty_like(like)
    if not mask.is_cpu:
        return mask.bernoulli_(1 - rate).div_(1 - rate)
    flat = mask.as_strided([mask.numel()], [1]).numpy()
    kernels.fill_dropout_mask(flat, rate, int(torch.randint(2**32, ())))
    return mask


class Dropout(nn.Dropout):
    """Dropout with the faster mask."""

    def forward(self, input: Tensor) -> Tensor:
        return input * dropout_mask(input, self.p) if self.training and self.p else input


class Lstm(nn.Module):
    """One LSTM layer.

    It reads a sequence or, with ``repeat``, one vector that many times. It gives every step's
    output or, with ``last``, only the final one.
    """

    def __init__(self, inputs: int, units: int, *, last: bool = False, repeat: int = 0) -> None:
        super().__init__()
        self.last, self.repeat = last, repeat
        self.spare: list[Float32s] = []
        self.input_weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(4 * units, inputs)))
        self.state_weight = nn.Parameter(nn.init.orthogonal_(torch.empty(4 * units, units)))
        self.bias = nn.Parameter(torch.tensor([0.0, 1.0, 0.0, 0.0]).repeat_interleave(units))

    def forward(self, inputs: Tensor) -> Tensor:
        if not inputs.is_cpu:
            return self.native(inputs)
        count = len(inputs)
        if count % kernels.LANES:
            filler = inputs.new_zeros(-count % kernels.LANES, *inputs.shape[1:])
            return self.forward(torch.cat([inputs, filler]))[:count]
        if self.repeat:
            # The same input at each step needs projecting only once.
            weight: Tensor = self.state_weight
            drive = torch.addmm(self.bias[:, None], self.input_weight, inputs.T)
            sequence = inputs.new_empty(self.repeat, 0, count)
        else:
            weight = torch.cat([self.state_weight, self.input_weight], dim=1)
            drive = self.bias[:, None].expand(-1, count)
            sequence = inputs.permute(1, 2, 0)
        outputs = _CompiledLstm.apply(weight, drive, sequence, self, torch.is_grad_enabled())
        return outputs[0].T if self.last else outputs.permute(2, 0, 1)

    def borrow(self, size: int) -> Float32s:
        """Working memory. A finished backward pass hands it back, as fresh pages are slow."""
        if self.training and self.spare and len(room := self.spare.pop()) >= size:
            return room
        return torch.empty(size).numpy()

    def train(self, mode: bool = True) -> Self:
        self.spare.clear()
        return super().train(mode)

    def native(self, inputs: Tensor) -> Tensor:
        """The same by PyTorch's own operator, for devices other than the CPU."""
        if self.repeat:
            inputs = inputs[:, None].expand(-1, self.repeat, -1)
        start = inputs.new_zeros(1, len(inputs), self.state_weight.shape[1])
        weights = [self.input_weight, self.state_weight, self.bias, torch.zeros_like(self.bias)]
        outputs = torch.lstm(inputs, [start, start], weights, True, 1, 0.0, True, False, True)[0]
        return outputs[:, -1] if self.last else outputs


class BidirectionalLstm(nn.Module):
    """Two LSTMs that read in opposite directions, with their outputs side by side."""

    def __init__(self, inputs: int, units: int, *, dropout: float = 0, **options: Any) -> None:
        super().__init__()
        self.dropout = dropout
        self.onward = Lstm(inputs, units, **options)
        self.backward = Lstm(inputs, units, **options)

    def forward(self, inputs: Tensor) -> Tensor:
        onward = self.onward(self._dropped(inputs))
        backward = self.backward(self._dropped(inputs if self.onward.repeat else inputs.flip(1)))
        if self.onward.last:
            return torch.cat([onward, backward], dim=1)
        both = [onward.permute(1, 2, 0), backward.permute(1, 2, 0).flip(0)]
        return torch.cat(both, dim=1).permute(2, 0, 1)

    def _dropped(self, sequence: Tensor) -> Tensor:
        if not (self.training and self.dropout):
            return sequence
        # As in Keras, a feature is dropped for all of a sequence's steps or none.
        return sequence * dropout_mask(sequence[:, :1], self.dropout)


class _CompiledLstm(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, weight: Tensor, drive: Tensor, sequence: Tensor, layer: Lstm, learning: bool
    ) -> Tensor:
        steps, features, batch = sequence.shape
        units = len(weight) // 4
        ctx.features = features
        weight = nn.functional.pad(weight, (0, -(units + features) % kernels.TILE))
        seen = weight.new_empty(steps + 1, weight.shape[1], batch).numpy()
        kept = steps if learning else 1
        ctx.layer, ctx.room = layer, layer.borrow((5 * kept + 1) * units * batch)
        room = ctx.room[: (5 * kept + 1) * units * batch].reshape(-1, units, batch)
        gates, cells = room[: 4 * kept].reshape(kept, -1, batch), room[4 * kept :]
        seen[0, :units] = seen[:, units + features :] = cells[0] = 0
        seen[:steps, units : units + features] = sequence.numpy()
        kernels.lstm_forward(_array(weight), _array(drive), seen, gates, cells)
        ctx.arrays = _array(weight), seen, gates, cells
        return torch.from_numpy(seen[steps if layer.last else 1 :, :units])

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        padded, seen, gates, cells = vars(ctx).pop("arrays")
        arrays = kernels.lstm_backward(padded, seen, gates, cells, _array(gradients[0]))
        ctx.layer.spare.append(vars(ctx).pop("room"))
        weight, drive, inputs = map(torch.from_numpy, arrays)
        unpadded = len(weight) // 4 + ctx.features
        return weight[:, :unpadded], drive, inputs[:, : ctx.features], None, None


def _array(tensor: Tensor) -> Float32s:
    return np.ascontiguousarray(tensor.detach().numpy())
