"""How each reading of a channel departs from what was expected of it."""

from typing import NamedTuple

import numpy as np

from oddspan.core.types import Floats
from oddspan.detectors.auto.expecting.expectation import Expectation, Forecast
from oddspan.detectors.auto.robust import runs_of

BACKING = 0.3
"""Independent noise has lone extremes. One counts if the next reading goes this far towards it."""


class Departures(NamedTuple):
    """For each row. Sizes are in spreads, and NaN where a row says nothing."""

    residuals: Floats
    changes: Floats
    """The size of the change from the residual before."""
    repeats: Floats
    """The length of the run of equal readings that a row lies in."""
    reach: Floats | None
    """Shape (2, rows): the residuals below and above at which a reading is extreme."""


def departures_of(forecast: Forecast, expectation: Expectation) -> Departures:
    residuals, (readings, expected, spread) = forecast.residuals(), forecast
    changes = np.abs(np.diff(residuals, prepend=np.nan))
    # A machine that is off, or on its way to another mode, is not stuck.
    unchanged = (readings[1:] == readings[:-1]) | (changes[1:] == 0)
    if expectation.modes:
        unchanged |= expected[1:] != expected[:-1]
    changes[1:][unchanged] = np.nan if expectation.modes else 0
    # Where the spread allows for a peak, the usual noise is no calm.
    changes[spread > 2 * expectation.spread.widest] = np.nan
    repeats = np.ones(len(readings))
    if not expectation.modes and unchanged.any():
        lengths = runs_of(readings)[1]
        repeats *= lengths.repeat(lengths)
    reach = expectation.extremes and expectation.extremes.reach(expected) / spread
    if reach is not None and expectation.noise.plain:
        reach = _backed(reach, residuals)
    return Departures(residuals, changes, repeats, reach)


def _backed(reach: Floats, residuals: Floats) -> Floats | None:
    """With no limit but beside a reading that comes close to its own."""
    if not (np.abs(residuals) > reach.min(axis=0)).any():
        return None
    known = np.flatnonzero(~np.isnan(residuals))
    close = (np.array([-residuals, residuals]) > BACKING * reach)[:, known]
    backed = np.zeros(reach.shape, dtype=bool)
    backed[:, known[1:]] = close[:, :-1]
    backed[:, known[:-1]] |= close[:, 1:]
    return np.where(backed, reach, np.inf)
