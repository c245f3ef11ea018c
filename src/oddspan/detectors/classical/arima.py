"""Orion's ARIMA pipeline, with every window fitted at once."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from annotated_types import Ge

from oddspan.core.component import Share
from oddspan.core.types import Floats
from oddspan.detectors.base import Detector, window_note
from oddspan.detectors.errors import regression_error
from oddspan.prepare.scaling import range_scaling
from oddspan.prepare.windows import batches
from oddspan.thresholds import Threshold
from oddspan.thresholds.orion import OrionFixed

_SHORTEST_WINDOW = 4
_BISECTIONS = 24
_BLOCK = 8192


class Arima(Detector):
    """The error of a one-step forecast by AR(1) with a linear trend, refitted on every window."""

    unsupervised = True

    window: Annotated[int, Ge(_SHORTEST_WINDOW)] = 250
    smoothing: Share = 0.01

    offset_: Floats
    scale_: Floats

    @property
    def min_rows(self) -> int:
        return 2 * _SHORTEST_WINDOW

    def fit(self, segments: Sequence[Floats]) -> None:
        self.offset_, self.scale_ = range_scaling(segments, -1, 1)

    def notes_on(self, rows: int) -> tuple[str, ...]:
        return window_note(self.window, self._window_for(rows))

    def _window_for(self, rows: int) -> int:
        return min(self.window, rows // 2)

    def score(self, values: Floats) -> Floats:
        window = self._window_for(len(values))
        errors = np.zeros(len(values))
        for channel, offset, scale in zip(values.T, self.offset_, self.scale_, strict=True):
            scaled = (channel - offset) / scale
            # The first rows have no window before them, so they are forecast backwards in time.
            lead = forecasts(scaled[2 * window - 1 : 0 : -1], window)[::-1]
            expected = np.concatenate([lead, forecasts(scaled[:-1], window)])
            errors += regression_error(scaled, expected, self.smoothing)
        return errors / values.shape[1]

    def default_threshold(self) -> Threshold:
        return OrionFixed(scope=2000, shift=100)


def forecasts(values: Floats, window: int) -> Floats:
    """For each sliding window, the maximum-likelihood forecast of the value after it."""
    blocks = batches(len(values) - window + 1, _BLOCK)
    return np.concatenate([_fit(values[b.start : b.stop + window - 1], window) for b in blocks])


def _fit(values: Floats, window: int) -> Floats:
    # The model is y[t] = slope * t + u[t] for t = 1..window, where u[t] = phi * u[t - 1] + noise.
    # Its exact likelihood depends on a window only through its ends and three sums.
    steps, ones = np.arange(1.0, window + 1), np.ones(window)
    first, last = values[: 1 - window], values[window - 1 :]
    yy = np.correlate(values**2, ones)
    ty = np.correlate(values, steps)
    tt = steps @ steps
    # Each product in three forms: over all rows, between neighbours, and without both ends.
    y_with_y = yy, 2 * np.correlate(values[1:] * values[:-1], ones[1:]), yy - first**2 - last**2
    t_with_y = ty, 2 * ty - (window + 1) * last, ty - first - window * last
    t_with_t = tt, 2 * steps[1:] @ steps[:-1], tt - 1 - window**2

    phi = np.zeros(len(first))
    for halving in range(1, _BISECTIONS + 1):
        slope = _whitened(t_with_y, phi) / _whitened(t_with_t, phi)
        whole, lagged, inner = (
            a - slope * (2 * b - slope * c)
            for a, b, c in zip(y_with_y, t_with_y, t_with_t, strict=True)
        )
        squares = _whitened((whole, lagged, inner), phi)
        gradient = window * (lagged / 2 - phi * inner) * (1 - phi * phi) - phi * squares
        phi += np.sign(gradient) * 0.5**halving
    slope = _whitened(t_with_y, phi) / _whitened(t_with_t, phi)
    return slope * (window + 1) + phi * (last - slope * window)


def _whitened(product: tuple[Floats, Floats, Floats], phi: Floats) -> Floats:
    whole, lagged, inner = product
    return whole - phi * (lagged - phi * inner)
