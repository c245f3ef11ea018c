"""Compiled loops for the CPU: an LSTM's two passes, and dropout masks.

The batch is the last axis, so each gate is one contiguous run that the compiler vectorises, and
each time step is one matrix product. Gates come in PyTorch's order: input, forget, new, output.
A batch must be a multiple of ``LANES``.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import float32 as f32

from oddspan.core.jit import compiled
from oddspan.core.types import Singles

ONE, HALF = f32(1), f32(0.5)
TILE_ROWS, LANES = 6, 16  # A tile's sums fill twelve of AVX2's sixteen registers.
ROUNDING = np.finfo(f32).eps

kernel = compiled(nogil=True, fastmath={"contract", "reassoc"}, error_model="numpy")


@intrinsic
def _tile(typing: Any, start: Any, left: Any, right: Any, out: Any, top: Any, edge: Any) -> Any:
    """One tile of ``_multiply_add``, summed in registers. Plain Python cannot ask for that."""

    def emit(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        start, left, right, out = (
            context.make_array(kind)(context, code, array)
            for kind, array in zip(signature.args[:4], arguments, strict=False)
        )
        top, edge = arguments[4:]
        height, depth = cgutils.unpack_tuple(code, left.shape)
        width = code.extract_value(right.shape, 1)
        vector = ir.VectorType(ir.FloatType(), LANES)
        first_lane = ir.VectorType(ir.IntType(32), LANES)(None)

        def lanes(array: Any, row: Any) -> Any:
            place = code.gep(array.data, [code.add(code.mul(row, width), edge)])
            return code.bitcast(place, vector.as_pointer())

        # Rows past the end repeat the last one, and so store the same values again.
        last = code.sub(height, height.type(1))
        rows = [code.add(top, top.type(offset)) for offset in range(TILE_ROWS)]
        rows = [code.select(code.icmp_signed("<", row, last), row, last) for row in rows]
        sums = [
            cgutils.alloca_once_value(code, code.load(lanes(start, row), align=4)) for row in rows
        ]
        with cgutils.for_range(code, depth) as loop:
            values = code.load(lanes(right, loop.index), align=4)
            for row, total in zip(rows, sums, strict=True):
                one = code.load(code.gep(left.data, [code.add(code.mul(row, depth), loop.index)]))
                spread = code.insert_element(vector(None), one, ir.IntType(32)(0))
                spread = code.shuffle_vector(spread, spread, first_lane)
                product = code.fmul(spread, values, flags=["contract"])
                code.store(code.fadd(code.load(total), product, flags=["contract"]), total)
        for row, total in zip(rows, sums, strict=True):
            code.store(code.load(total), lanes(out, row), align=4)

    matrix = types.float32[:, ::1]
    return types.void(matrix, matrix, matrix, matrix, types.intp, types.intp), emit


@kernel
def _multiply_add(start: Singles, left: Singles, right: Singles, out: Singles) -> None:
    """``out = start + left @ right``, for a width that is a multiple of ``LANES``.

    On matrices this small, BLAS spends over a third of its time repacking them.
    """
    for top in range(0, len(left), TILE_ROWS):
        for edge in range(0, right.shape[1], LANES):
            _tile(start, left, right, out, top, edge)


@kernel
def _tanh(x: f32) -> f32:
    # The [9/8] Pade approximant, within 1e-5 everywhere. Unlike libm's tanh, it vectorises.
    x = min(max(x, f32(-6.29)), f32(6.29))
    s = x * x
    above = (((s + f32(990)) * s + f32(135135)) * s + f32(4729725)) * s + f32(34459425)
    below = (((f32(45) * s + f32(13860)) * s + f32(945945)) * s + f32(16216200)) * s
    return x * above / (below + f32(34459425))


@kernel
def _activate(gates: Singles, squash: f32) -> None:
    """A sigmoid when ``squash`` is one half, and tanh when it is one."""
    for k in range(len(gates)):
        gates[k] = squash * _tanh(squash * gates[k]) + (ONE - squash)


@kernel
def lstm_forward(
    weight: Singles, drive: Singles, seen: Singles, gates: Singles, cells: Singles
) -> None:
    """Run an LSTM whose gates get ``weight @ seen[step] + drive``.

    ``seen[step]`` holds the previous output, which this fills in, above the step's input.
    ``gates`` and ``cells`` are rings: they can be short when no gradient is wanted.
    """
    size = cells[0].size
    for step in range(len(seen) - 1):
        _multiply_add(drive, weight, seen[step], gates[step % len(gates)])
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


@kernel
def _add(total: Singles, more: Singles) -> None:
    for k in range(len(more)):
        total[k] += more[k]


@kernel
def _magnitude(values: Singles) -> f32:
    total = f32(0)
    for k in range(len(values)):
        total += abs(values[k])
    return total


@kernel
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
    width = -(-len(transposed) // LANES) * LANES
    d_weight, by_window = np.zeros((len(weight), width), f32), np.zeros((batch, width), f32)
    nothing = np.zeros_like(seen[0])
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
        _multiply_add(nothing, transposed, d_gates, d_seen)
        for window in range(batch):
            for feature in range(len(transposed)):
                by_window[window, feature] = seen[step, feature, window]
        _multiply_add(d_weight, d_gates, by_window, d_weight)
        _add(d_drive.ravel(), d_gates.ravel())
        _add(d_inputs[step].ravel(), d_seen.ravel()[size:])
    return d_weight[:, : len(transposed)], d_drive, d_inputs


@kernel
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
