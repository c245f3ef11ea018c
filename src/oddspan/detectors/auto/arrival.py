"""A channel that is off from its first scored row on, for longer than its training lasted.

That is a fault, and stays flagged, unless the training merely has nothing to say of these rows.
"""

import numpy as np

from oddspan.detectors.auto.channel import Reading, Rows, learn, widened
from oddspan.detectors.auto.robust import median
from oddspan.thresholds.peaks import SHOULDER

ARRIVAL_ROWS = 32

NEGLIGIBLE = 0.01
"""An offset of this share of both the channel's level and its range is another calibration."""


def unless_outdated(reading: Reading, rows: Rows, wide: bool) -> Reading:
    """The reading, or if its training is outdated, one that is judged by its own rows.

    In a ``wide`` table one such channel would drown all others, so only its arrival is flagged.
    """
    off, expectation = reading.scan.scores() >= SHOULDER, reading.channel.expectation
    if len(off) <= expectation.level.rows or not off[:ARRIVAL_ROWS].any() or off.mean() <= 0.8:
        return reading
    readings, expected, _ = reading.forecast
    first, due = median(readings[:ARRIVAL_ROWS]), median(expected[:ARRIVAL_ROWS])
    extent = np.fmax.reduce(readings) - np.fmin.reduce(readings)
    # A level that starts again where it has been is another run of the same process.
    harmless = expectation.has_been_at(first) or abs(first - due) < NEGLIGIBLE * min(
        abs(due), extent
    )
    if not (harmless or wide):
        return reading
    own = learn(rows, not wide, wide)
    if harmless:
        return widened(own)
    own.scan.lasting[:ARRIVAL_ROWS] = reading.scan.lasting[:ARRIVAL_ROWS]
    return own
