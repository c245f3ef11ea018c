"""Compiled loops for the CPU: an LSTM's two passes, and dropout masks.

The batch is the last axis, so each gate is one contiguous run that the compiler vectorises, and
each time step is one matrix product. Gates come in PyTorch's order: input, forget, new, output.
"""

from typing import TypeAlias

import numpy as np
from numba import njit
from numpy import float32 as f32
from numpy.typing import NDArray

Singles: TypeAlias = NDArray[np.float32]

ONE, HALF = f32(1), f32(0.5)
ROUNDING = np.finfo(f32).eps

compiled = njit(cache=True, nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy")


@compiled
def _tanh(x: f32) -> f32:
    # The [9/8] Pade approximant, within 1e-5 everywhere. Unlike libm's tanh, it vectorises.
    x = min(max(x, f32(-6.29)), f32(6.29))
    s = x * x
    above = (((s + f32(990)) * s + f32(135135)) * s + f32(4729725)) * s + f32(34459425)
    below = (((f32(45) * s + f32(13860)) * s + f32(945945)) * s + f32(16216200)) * s
    return x * above / (below + f32(34459425))


@compiled
def _activate(gates: Singles, drive: Singles, squash: f32) -> None:
    """A sigmoid when ``squash`` is one half, and tanh when it is one."""
    for k in range(len(gates)):
        gates[k] = squash * _tanh(squash * (gates[k] + drive[k])) + (ONE - squash)


@compiled
def lstm_forward(
    weight: Singles, drive: Singles, seen: Singles, gates: Singles, cells: Singles
) -> None:
    """Run an LSTM whose gates get ``weight @ seen[step] + drive``.

    ``seen[step]`` holds the previous output, which this fills in, above the step's input.
    ``gates`` and ``cells`` are rings: they can be short when no gradient is wanted.
    """
    size = cells[0].size
    driven = drive.reshape(4, size)
    for step in range(len(seen) - 1):
        np.dot(weight, seen[step], gates[step % len(gates)])
        gate = gates[step % len(gates)].reshape(4, size)
        for which in range(4):
            _activate(gate[which], driven[which], ONE if which == 2 else HALF)
        enter, forget, new, leave = gate[0], gate[1], gate[2], gate[3]
        before, cell = cells[step % len(cells)].ravel(), cells[(step + 1) % len(cells)].ravel()
        output = seen[step + 1].ravel()
        for k in range(size):
            cell[k] = forget[k] * before[k] + enter[k] * new[k]
        for k in range(size):
            output[k] = leave[k] * _tanh(cell[k])


@compiled
def _through_gates(
    gate: Singles, before: Singles, cell: Singles, d_output: Singles, d_cell: Singles, d: Singles
) -> None:
    """Fill ``d`` with the gradient at the gates' inputs, and move ``d_cell`` one step back."""
    enter, forget, new, leave = gate[0], gate[1], gate[2], gate[3]
    d_enter, d_forget, d_new, d_leave = d[0], d[1], d[2], d[3]
    for k in range(len(cell)):
        squashed, passed = _tanh(cell[k]), d_output[k] * leave[k]
        d_leave[k] = passed * squashed * (ONE - leave[k])
        d_cell[k] += passed * (ONE - squashed * squashed)
    for k in range(len(cell)):
        entered, candidate, gap = d_cell[k] * enter[k], new[k], ONE - enter[k]
        d_enter[k] = entered * candidate * gap
        d_new[k] = entered * (ONE - candidate * candidate)
    for k in range(len(cell)):
        kept = d_cell[k] * forget[k]
        d_forget[k] = kept * before[k] * (ONE - forget[k])
        d_cell[k] = kept


@compiled
def _add(total: Singles, more: Singles) -> None:
    for k in range(len(more)):
        total[k] += more[k]


@compiled
def _magnitude(values: Singles) -> f32:
    total = f32(0)
    for k in range(len(values)):
        total += abs(values[k])
    return total


@compiled
def lstm_backward(
    weight: Singles, seen: Singles, gates: Singles, cells: Singles, d_outputs: Singles
) -> tuple[Singles, Singles, Singles]:
    """Gradients of the weight, the drive and the inputs, given those of the last outputs.

    A gradient fades on its way back through steps that add none. The pass stops once it is below
    float32's rounding of what it was, which spares much of a long window.
    """
    steps, (units, batch), size = len(gates), cells[0].shape, cells[0].size
    first_given = steps - len(d_outputs)
    first_fed = 0
    while first_fed < len(d_outputs) and _magnitude(d_outputs[first_fed].ravel()) == 0:
        first_fed += 1
    first_fed += first_given

    transposed = np.ascontiguousarray(weight.T)
    d_weight, one_step = np.zeros_like(weight), np.empty_like(weight)
    d_drive, d_gates = np.zeros_like(gates[0]), np.empty_like(gates[0])
    d_seen, d_cell = np.zeros_like(seen[0]), np.zeros(size, f32)
    d_output = d_seen.ravel()[:size]
    d_inputs = np.zeros((steps, len(d_seen) - units, batch), f32)
    peak = f32(0)
    for step in range(steps - 1, -1, -1):
        if step >= first_fed:
            _add(d_output, d_outputs[step - first_given].ravel())
        alive = _magnitude(d_output) + _magnitude(d_cell)
        peak = max(peak, alive)
        if step < first_fed and alive <= ROUNDING * peak:
            break
        before, cell = cells[step].ravel(), cells[step + 1].ravel()
        gate, d_gate = gates[step].reshape(4, size), d_gates.reshape(4, size)
        _through_gates(gate, before, cell, d_output, d_cell, d_gate)
        np.dot(transposed, d_gates, d_seen)
        np.dot(d_gates, seen[step].T, one_step)
        _add(d_weight.ravel(), one_step.ravel())
        _add(d_drive.ravel(), d_gates.ravel())
        _add(d_inputs[step].ravel(), d_seen.ravel()[size:])
    return d_weight, d_drive, d_inputs


@compiled
def fill_dropout_mask(mask: Singles, rate: float, seed: int) -> None:
    """Write 0 with probability ``rate``, else ``1 / (1 - rate)``, by hashing each position."""
    u32 = np.uint32
    cut, kept = u32(rate * 2.0**32), f32(1 / (1 - rate))
    for k in range(len(mask)):
        # MurmurHash3's finaliser.
        bits = u32(u32(k) + u32(seed))
        bits = u32(u32(bits ^ (bits >> u32(16))) * u32(0x85EBCA6B))
        bits = u32(u32(bits ^ (bits >> u32(13))) * u32(0xC2B2AE35))
        mask[k] = kept if u32(bits ^ (bits >> u32(16))) >= cut else f32(0)
