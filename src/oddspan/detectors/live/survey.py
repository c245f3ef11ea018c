"""What only many rows together can show: that a channel counts, and its period."""

import numpy as np

from oddspan.core.durations import DAY, WEEK
from oddspan.core.types import Floats
from oddspan.detectors.auto.expecting.counters import increases, is_counter
from oddspan.detectors.auto.expecting.periods import find_period, without_extremes
from oddspan.prepare.preparation import without_trend

LEAST_CORRELATION = 0.8
"""A period that predicts less than this is not worth keeping in phase with."""

NEAR_SEASON = 0.1
"""A period within this share of a day or a week is left to the calendar."""


def surveyed(readings: Floats, step: float | None) -> tuple[bool, float]:
    """Whether a channel counts, and its period or 0: in seconds, or in rows if it has no step."""
    counts = is_counter(readings)
    values = without_extremes(increases(readings) if counts else readings)
    rows, correlation = find_period(without_trend(values[:, None])[:, 0])
    period = rows * (step or 1)
    is_calendar = step and np.isclose(period, [DAY, WEEK], rtol=NEAR_SEASON).any()
    return counts, 0.0 if is_calendar or correlation < LEAST_CORRELATION else period
