"""The tick that an event's id is made from. Another window of the series should give it again."""

import numpy as np

from oddspan.core.types import Floats, Ints
from oddspan.explainers.causes import Cause
from oddspan.explainers.readings import present

SLACK = 3
"""Another fit may start an event this many rows before or after a jump."""

JUMP, USUAL_ROWS = 5, 64
"""A jump is this many times the median move of so many rows before it."""

ABRUPT = 1.5
"""An event that opens this many times as far out as its band has a start that no fit moves."""

COARSE_STEPS = 64
"""A gradual fault starts where the fit says, give or take some rows, so its start is rounded."""


def onset_tick(ticks: Ints | Floats, readings: Floats, start: int, cause: Cause) -> float:
    """From all of a series' ordered ticks, and the readings of the first channel at fault."""
    if cause.kind == "stuck":
        first = start + int(np.argmax(readings[start:] == cause.observed))
        changes = np.flatnonzero(readings[:first] != cause.observed)
        return ticks[changes[-1] + 1 if len(changes) else 0].item()
    earliest = max(start - SLACK, 1)
    usual = present(np.abs(np.diff(readings[max(earliest - USUAL_ROWS, 0) : earliest])))
    moves = np.abs(np.diff(readings[earliest - 1 : start + SLACK + 1]))
    if len(usual) and (jumps := np.flatnonzero(moves > JUMP * np.median(usual))).size:
        return ticks[earliest + jumps[0]].item()
    expected, lower, upper = (part[0] for part in cause.band)
    edge = upper if readings[start] > expected else lower
    step = np.median(np.diff(ticks[max(start - USUAL_ROWS, 0) : start + 1])) if start else 0
    if not step > 0 or abs(readings[start] - expected) > ABRUPT * abs(edge - expected):
        return ticks[start].item()
    # A power of two is the same in every window, however their median steps differ.
    length = 2.0 ** round(np.log2(COARSE_STEPS * step))
    return float(ticks[start] // length * length)
