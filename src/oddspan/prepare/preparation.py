"""From a series to the segments that a detector sees."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any, Literal

import numpy as np

from oddspan.core.component import Component
from oddspan.core.series import Series
from oddspan.core.types import Bools, Floats
from oddspan.prepare.cadence import Timetable
from oddspan.prepare.grid import Grid, build_grid


class Preparation(Component):
    """Puts rows on a time grid, fills what is missing, and optionally removes a linear trend."""

    step: float | str | None = None
    """Average rows into buckets this long, from the first time. By default the step is inferred."""

    fill: Literal["linear", "mean"] = "linear"
    """Fill from the neighbouring readings, or with the training mean."""

    detrend: bool = False

    means_: Floats

    def __init__(self, **settings: Any) -> None:
        if isinstance(step := settings.get("step"), timedelta):
            settings["step"] = f"{step.total_seconds():f}s"
        super().__init__(**settings)

    def fit(self, training: Sequence[Series]) -> None:
        """Learn each channel's mean: 0 if it has no reading."""
        totals = counts = np.zeros(len(training[0].channels))
        for series in training:
            values = series.values
            if self.step is not None:
                values = build_grid(series.times, self.step).place(values)
            present = ~np.isnan(values)
            with np.errstate(over="ignore", invalid="ignore"):
                totals = totals + np.sum(values, axis=0, where=present)
            counts = counts + np.count_nonzero(present, axis=0)
        self.means_ = np.nan_to_num(totals) / np.maximum(counts, 1)

    def segments(
        self, series: Series, keep_missing: bool, learned: Timetable | None = None
    ) -> tuple[Grid, list[Floats]]:
        """A series' grid, and the values of each of its segments."""
        grid = build_grid(series.times, self.step, learned)
        values = grid.place(series.values)
        return grid, [self._finish(values[a:b], keep_missing) for a, b in grid.segments]

    def _finish(self, segment: Floats, keep_missing: bool) -> Floats:
        missing = np.isnan(segment)
        if missing.any() and (self.fill == "mean" or self.detrend or not keep_missing):
            segment = np.where(missing, self.means_, segment)
            if self.fill == "linear":
                _interpolate(segment, missing)
        if self.detrend:
            segment = without_trend(segment)
            if keep_missing and self.fill == "linear":
                segment[missing] = np.nan  # They were filled only to fit the trend.
        # One memory layout for every source, so that sums round alike.
        segment = np.ascontiguousarray(segment).view()
        segment.flags.writeable = False
        return segment


def _interpolate(values: Floats, missing: Bools) -> None:
    for channel in np.flatnonzero(missing.any(axis=0) & ~missing.all(axis=0)):
        gaps, known = np.flatnonzero(missing[:, channel]), np.flatnonzero(~missing[:, channel])
        values[gaps, channel] = np.interp(gaps, known, values[known, channel])


def without_trend(values: Floats) -> Floats:
    """Each channel less its least-squares line over the row number."""
    position = np.arange(len(values)) - (len(values) - 1) / 2
    centred = values - values.mean(axis=0)
    slope = position @ centred / max(position @ position, 1e-12)
    return centred - position[:, None] * slope
