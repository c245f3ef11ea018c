"""Idling by a timetable, as a shop's sales do at night. Such rows say nothing of the noise."""

from typing import NamedTuple

import numpy as np

from oddspan.core.types import Bools, Floats
from oddspan.detectors.auto.expecting.noise import quantum
from oddspan.detectors.auto.robust import quantiles

LEAST_SHARE = 0.08
"""A channel is idle for at least this share of its rows, and busy for as many."""


class Idling(NamedTuple):
    rest: float
    """The one value of an idle channel."""
    tolerance: float
    """It is due to be idle where its expected value is this near."""

    def rows(self, readings: Floats, expected: Floats) -> Bools:
        due = np.abs(expected - self.rest) < self.tolerance
        # A profile is noisy, so a lone row of it does not end a rest.
        due[1:-1] |= due[:-2] & due[2:]
        return (readings == self.rest) & due

    def active(self, readings: Floats, expected: Floats) -> Floats:
        """With NaN where the channel is idle, and due to be."""
        return np.where(self.rows(readings, expected), np.nan, readings)


def find_idling(readings: Floats, expected: Floats) -> Idling | None:
    rest, busy = quantiles(readings, [LEAST_SHARE / 2, 1 - LEAST_SHARE / 2])
    idling = Idling(rest, (busy - rest) / 10)
    idle = idling.rows(readings, expected)
    # The lowest of a few coarse steps is no rest.
    if LEAST_SHARE < idle.mean() < 1 - LEAST_SHARE and idling.tolerance > quantum(readings[~idle]):
        return idling
    return None
