"""Compiled loops for the CPU: an LSTM's two passes, and dropout masks.

The batch is the last axis, so each gate is one contiguous run that the compiler vectorises, and
each time step is one matrix product. Gates come in PyTorch's order: input, forget, new, output.
A batch must be a multiple of ``LANES``, and a weight's columns a multiple of ``TILE``.
"""

import numpy as np
from numpy import float32 as f32

from oddspan.core.jit import compiled
from oddspan.core.types import Float32s

ONE, HALF = f32(1), f32(0.5)
TILE, LANES = 4, 16
ROUNDING = np.finfo(f32).eps

kernel = compiled(nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy")


@compiled(inline="always")
def _add_product(left: Float32s, right: Float32s, out: Float32s, width: int) -> None:
    """``out += left @ right``, a ``TILE`` by ``TILE`` block of ``left`` at a time.

    ``right`` and ``out`` are flat. Unsigned indexes spare the test for negative ones.
    """
    u = np.uint64
    for tile in range(len(left) // TILE):
        top = tile * TILE
        for block in range(left.shape[1] // TILE):
            for column in range(width):
                at = top * width + column
                a, b = out[u(at)], out[u(at + width)]
                c, d = out[u(at + 2 * width)], out[u(at + 3 * width)]
                for offset in range(TILE):
                    k = block * TILE + offset
                    value = right[u(k * width + column)]
                    a += left[u(top), u(k)] * value
                    b += left[u(top + 1), u(k)] * value
                    c += left[u(top + 2), u(k)] * value
                    d += left[u(top + 3), u(k)] * value
                out[u(at)], out[u(at + width)] = a, b
                out[u(at + 2 * width)], out[u(at + 3 * width)] = c, d


@kernel
def _multiply_add(left: Float32s, right: Float32s, out: Float32s) -> None:
    """``out += left @ right``. On matrices this small, BLAS spends much of its time repacking."""
    # A width that the compiler knows makes the loop half as fast again. These are the usual ones.
    width = right.shape[1]
    if width == 64:
        _add_product(left, right.ravel(), out.ravel(), 64)
    elif width == 32:
        _add_product(left, right.ravel(), out.ravel(), 32)
    else:
        _add_product(left, right.ravel(), out.ravel(), width)


@kernel
def _copy(source: Float32s, target: Float32s) -> None:
    for k in range(len(source)):
        target[k] = source[k]


@kernel
def _tanh(x: f32) -> f32:
    # The [9/8] Pade approximant, within 1e-5 everywhere. Unlike libm's tanh, it vectorises.
    x = min(max(x, f32(-6.29)), f32(6.29))
    s = x * x
    above = (((s + f32(990)) * s + f32(135135)) * s + f32(4729725)) * s + f32(34459425)
    below = (((f32(45) * s + f32(13860)) * s + f32(945945)) * s + f32(16216200)) * s
    return x * above / (below + f32(34459425))


@kernel
def _activate(gates: Float32s, squash: f32) -> None:
    """A sigmoid when ``squash`` is one half, and tanh when it is one."""
    for k in range(len(gates)):
        gates[k] = squash * _tanh(squash * gates[k]) + (ONE - squash)


@kernel
def lstm_forward(
    weight: Float32s, drive: Float32s, seen: Float32s, gates: Float32s, cells: Float32s
) -> None:
    """Run an LSTM whose gates get ``weight @ seen[step] + drive``.

    ``seen[step]`` holds the previous output, which this fills in, above the step's input.
    ``gates`` and ``cells`` are rings: they can be short when no gradient is wanted.
    """
    size = cells[0].size
    for step in range(len(seen) - 1):
        _copy(drive.ravel(), gates[step % len(gates)].ravel())
        _multiply_add(weight, seen[step], gates[step % len(gates)])
        gate = gates[step % len(gates)].reshape(4, size)
        for which in range(4):
            _activate(gate[which], ONE if which == 2 else HALF)
        enter, forget, new, leave = gate[0], gate[1], gate[2], gate[3]
        before, cell = cells[step % len(cells)].ravel(), cells[(step + 1) % len(cells)].ravel()
        output = seen[step + 1].ravel()
        for k in range(size):
            cell[k] = forget[k] * before[k] + enter[k] * new[k]
        for k in range(size):
            output[k] = leave[k] * _tanh(cell[k])


@kernel
def _through_gates(
    gate: Float32s,
    before: Float32s,
    cell: Float32s,
    d_output: Float32s,
    d_cell: Float32s,
    d: Float32s,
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


@kernel
def _add(total: Float32s, more: Float32s) -> None:
    for k in range(len(more)):
        total[k] += more[k]


@kernel
def _magnitude(values: Float32s) -> f32:
    total = f32(0)
    for k in range(len(values)):
        total += abs(values[k])
    return total


@kernel
def lstm_backward(
    weight: Float32s, seen: Float32s, gates: Float32s, cells: Float32s, d_outputs: Float32s
) -> tuple[Float32s, Float32s, Float32s]:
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
    width = -(-len(transposed) // LANES) * LANES
    d_weight, by_window = np.zeros((len(weight), width), f32), np.zeros((batch, width), f32)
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
        d_seen[:] = 0
        _multiply_add(transposed, d_gates, d_seen)
        for window in range(batch):
            for feature in range(len(transposed)):
                by_window[window, feature] = seen[step, feature, window]
        _multiply_add(d_gates, by_window, d_weight)
        _add(d_drive.ravel(), d_gates.ravel())
        _add(d_inputs[step].ravel(), d_seen.ravel()[size:])
    return d_weight[:, : len(transposed)], d_drive, d_inputs


@kernel
def fill_dropout_mask(mask: Float32s, rate: float, seed: int) -> None:
    """Write 0 with probability ``rate``, else ``1 / (1 - rate)``, by hashing each position."""
    u32 = np.uint32
    cut, kept = u32(rate * 2.0**32), f32(1 / (1 - rate))
    for k in range(len(mask)):
        # MurmurHash3's finaliser.
        bits = u32(u32(k) + u32(seed))
        bits = u32(u32(bits ^ (bits >> u32(16))) * u32(0x85EBCA6B))
        bits = u32(u32(bits ^ (bits >> u32(13))) * u32(0xC2B2AE35))
        mask[k] = kept if u32(bits ^ (bits >> u32(16))) >= cut else f32(0)
