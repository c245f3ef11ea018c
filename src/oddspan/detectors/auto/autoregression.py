"""Predicting a channel from its neighbouring rows, forwards and backwards."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from oddspan.core.types import Bools, Floats, Ints, Singles
from oddspan.detectors.auto.arrays import median

MOST_LAGS = 32
ROWS_PER_LAG = 20
FITTED_WINDOWS = 2048
FILLING_STEPS = 12


def fit_filter(windows: Floats) -> Floats:
    """Weights, the last of them 1, that turn each window of a channel into a prediction error.

    The same weights reversed predict backwards. Windows with a large error count for less.
    """
    lags = windows.shape[1] - 1
    weights = np.ones(len(windows))
    for refits_left in (2, 1, 0):
        centred = windows - (weights @ windows).mean() / weights.sum()
        weighted = centred * np.sqrt(weights)[:, None]
        products = weighted.T @ weighted
        products = products + products[::-1, ::-1]
        ridge = 1e-9 * len(windows) * np.eye(lags)
        taps = np.append(-np.linalg.solve(products[:-1, :-1] + ridge, products[:-1, -1]), 1.0)
        if refits_left:
            forward, backward = np.abs(centred @ taps), np.abs(centred @ taps[::-1].copy())
            large = 3 * np.sort(forward)[int(0.9 * len(forward))] + 1e-6
            weights = np.maximum(1, np.maximum(forward, backward) / large) ** -2.0
    return taps


@dataclass(frozen=True, eq=False)
class Autoregression:
    """One channel's error filter, for rows that lie in several unconnected pieces."""

    taps: Singles
    connected: Bools
    """For each window as long as the filter, whether it lies within one piece."""

    @classmethod
    def fit(cls, channel: Singles, pieces: Ints, unknown: Bools) -> "Autoregression":
        """Learn from the windows that hold no unknown row, if there are enough of them."""
        lags = int(np.clip(len(channel) // ROWS_PER_LAG, 1, MOST_LAGS))
        connected = pieces[lags:] == pieces[:-lags]
        usable = connected
        if unknown.any():
            count = np.concatenate([[0], np.cumsum(unknown)])
            known = connected & (count[lags + 1 :] == count[: -lags - 1])
            usable = known if known.sum() >= 10 * lags else connected
        starts = np.flatnonzero(usable)
        if not len(starts):
            return cls(np.zeros(lags + 1, dtype=np.float32), connected)
        sample = starts[:: len(starts) // FITTED_WINDOWS | 1]
        windows = sliding_window_view(channel, lags + 1)[sample].astype(np.float64)
        return cls(fit_filter(windows).astype(np.float32), connected)

    def errors(self, channel: Singles) -> tuple[Singles, Singles, Singles]:
        """Each row's error given the rows before it, those after it, and both.

        Near the edge of a piece, the direction that has enough rows stands in for the others.
        A row that has neither gets the mean error.
        """
        ahead, behind = (
            self._innovations(channel, self.taps),
            self._innovations(channel, self.taps[::-1]),
        )
        edge = np.zeros(len(self.taps) - 1, dtype=np.float32)
        forward, backward = np.concatenate([edge, ahead]), np.concatenate([behind, edge])
        has_past = np.concatenate([edge > 0, self.connected])
        has_future = np.concatenate([self.connected, edge > 0])
        both = np.convolve(ahead, self.taps) / max(float(np.linalg.norm(self.taps)), 1.0)
        both = np.where(has_past & has_future, both, forward + backward)
        predicted = has_past | has_future
        if predicted.any() and not predicted.all():
            both[~predicted] = np.abs(both[predicted]).mean()
        return (
            np.where(has_past, forward, backward),
            np.where(has_future, backward, forward),
            both,
        )

    def filled(self, channel: Singles, unknown: Bools) -> Singles:
        """The channel with its unknown rows moved to where the errors are least."""

        def gradient(
            values: Singles, innovations: Callable[[Singles, Singles], Singles]
        ) -> Singles:
            return unknown * sum(
                np.convolve(innovations(values, taps) * self.connected, taps)
                for taps in (self.taps, self.taps[::-1])
            )

        # Conjugate gradients, which reach the optimum of a short gap in a few steps.
        direction = descent = -gradient(channel, self._innovations)
        for _ in range(FILLING_STEPS):
            bent = gradient(direction, np.correlate)
            slope, curvature = float(descent @ descent), float(direction @ bent)
            if min(slope, curvature) < 1e-12:
                break
            channel = channel + slope / curvature * direction
            descent = descent - slope / curvature * bent
            direction = descent + float(descent @ descent) / slope * direction
        return channel

    def _innovations(self, channel: Singles, taps: Singles) -> Singles:
        filtered = np.correlate(channel, taps)
        return (filtered - median(filtered[None])[0]) * self.connected
