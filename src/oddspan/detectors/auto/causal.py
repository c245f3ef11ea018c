"""The default detector for live signals."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from oddspan.core.component import NonNegativeInt, PositiveFloat, State
from oddspan.core.types import Bools, Floats
from oddspan.detectors.auto.autoregression import fit_filter
from oddspan.detectors.auto.causal_bounds import (
    EMPTY_BLOCK,
    FIELDS,
    HIGH,
    LOW,
    bounds,
    merged_in_pairs,
)
from oddspan.detectors.auto.causal_kernel import CHANNEL, ORDER, SETTLING_ROWS, WINDOWS, advance
from oddspan.detectors.base import CausalDetector
from oddspan.thresholds import Threshold
from oddspan.thresholds.level import Level

MERGED_AT_BLOCKS, MOST_BLOCKS = 32, 64
FIRST_BLOCK_ROWS, LONGEST_BLOCK_ROWS = 8, 1024
FORECAST_ROWS, FITTED_WINDOWS = 2048, 1024
"""The forecast is refitted on a sample of windows from this many of the latest rows."""

ROWS_BETWEEN_FITS = 8192

SETTLED_BLOCKS = 8
"""A lasting change is entered in this many blocks, so that it does not count as a lone peak."""


class AutoCausal(CausalDetector):
    """Flags a channel whose level, forecast error or roughness leaves the range it has kept to."""

    takes_missing = True

    sensitivity: PositiveFloat = 1.0
    warm_up: NonNegativeInt = 256
    """With no training part, this many first rows are only learned from."""

    def fit(self, segments: Sequence[Floats]) -> None:
        self.rows_ = 0
        self.ready_at_ = np.inf
        for segment in segments:
            self.update(segment)
            self._forget_recent_rows()
        self.ready_at_ = self.rows_ or self.warm_up
        if segments:
            self._renew_bounds(slice(None))

    def update(self, chunk: Floats) -> Floats:
        if self.rows_ == 0:
            self._start(chunk.shape[1])
        ratios = np.zeros(len(chunk))
        done = 0
        while done < len(chunk):
            # A copy gives the kernel one array type, whatever the chunk's layout and flags.
            rows = np.array(chunk[done : done + self.block_ends_at_ - self.rows_], order="C")
            taken = advance(rows, self._channels, self.rows_, ratios[done:])
            self.recent_[(self.rows_ + np.arange(taken)) % FORECAST_ROWS] = rows[:taken]
            self.rows_ += taken
            done += taken
            if self.rows_ == self.block_ends_at_:
                self._close_block()
            elif self._channels["stale"].any():
                self._renew_bounds(self._channels["stale"].copy())
        # A change in a constant channel is infinitely far out, and a score must stay readable.
        return np.where(ratios > 1, 1 + np.log(np.clip(ratios, 1, 1e12)), ratios)

    def default_threshold(self) -> Threshold:
        return Level(level=1.0)

    def state(self) -> State:
        if self.rows_ == 0:
            return super().state()
        fields = {name: self._channels[name].copy() for name in CHANNEL.names or ()}
        return super().state() | {"channels": fields}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        if self.rows_:
            self._channels = np.zeros(len(state["channels"]["origin"]), CHANNEL)
            for name, field in state["channels"].items():
                self._channels[name] = field

    def _start(self, count: int) -> None:
        self._channels = channels = np.zeros(count, CHANNEL)
        channels["origin"] = channels["intercept"] = np.nan
        channels["weights"][:, -1] = channels["roughness_floor"] = 1.0
        channels["reach_up"] = channels["reach_down"] = np.inf
        self._forget_recent_rows()
        self._empty_block()
        self.blocks_ = np.empty((0, len(FIELDS), count, len(WINDOWS)))
        self.block_rows_ = self.block_ends_at_ = FIRST_BLOCK_ROWS
        self.recent_: Floats = np.full((FORECAST_ROWS, count), np.nan)
        self.refit_at_ = 4 * ORDER

    def _forget_recent_rows(self) -> None:
        """The next rows need not follow on from the last."""
        self._channels["blind_rows"], self._channels["steady_rows"] = ORDER, 0

    def _current_block(self) -> Floats:
        return np.stack([self._channels[field] for field in FIELDS])

    def _empty_block(self) -> None:
        for field, empty in zip(FIELDS, EMPTY_BLOCK, strict=True):
            self._channels[field] = empty

    def _close_block(self) -> None:
        self._renew_bounds(slice(None))
        self.blocks_ = np.concatenate([self.blocks_, self._current_block()[None]])
        self._empty_block()
        if len(self.blocks_) == MERGED_AT_BLOCKS and self.block_rows_ < LONGEST_BLOCK_ROWS:
            self.blocks_ = merged_in_pairs(self.blocks_)
            self.block_rows_ *= 2
        self.blocks_ = self.blocks_[-MOST_BLOCKS:]
        self.block_ends_at_ += self.block_rows_
        if self.rows_ >= self.refit_at_:
            self._refit_forecast(self._channels["event_rows"] == 0)
            self.refit_at_ = self.rows_ + min(self.rows_ // 4, ROWS_BETWEEN_FITS)

    def _renew_bounds(self, which: slice | Bools) -> None:
        channels = self._channels
        settling = (channels["settling_rows"] > 0) | channels["settled"]
        if settling.any():
            latest = self.blocks_[-SETTLED_BLOCKS:]
            latest[:, HIGH, settling] = np.maximum(latest[:, HIGH], channels["high"])[:, settling]
            latest[:, LOW, settling] = np.minimum(latest[:, LOW], channels["low"])[:, settling]
            self._refit_forecast(channels["settling_rows"] == SETTLING_ROWS)
        channels["stale"] = channels["settled"] = False
        if self.rows_ < self.ready_at_:
            return
        blocks = np.concatenate([self.blocks_, self._current_block()[None]])[:, :, which]
        # Each further channel is another chance of a false alarm.
        margin = (1 + 0.1 * np.log(len(channels))) / self.sensitivity
        for name, field in bounds(blocks, channels["origin"][which], margin).items():
            channels[name][which] = field

    def _refit_forecast(self, which: Bools) -> None:
        channels = self._channels
        for column in np.flatnonzero(which):
            values = np.roll(self.recent_[:, column], -self.rows_)[-self.rows_ :]
            if fitted := _forecaster(values - channels["origin"][column]):
                channels["weights"][column], channels["intercept"][column] = fitted


def _forecaster(values: Floats) -> tuple[Floats, float] | None:
    """The weights and intercept of a one-step forecast, if there are enough whole windows."""
    windows = sliding_window_view(values, ORDER + 1)[:: -(-len(values) // FITTED_WINDOWS) | 1]
    windows = windows[~np.isnan(windows.sum(axis=1))]
    if len(windows) < 2 * ORDER:
        return None
    low, high = np.quantile(windows[:, -1], [0.01, 0.99])
    if low == high:
        return np.eye(ORDER)[-1], 0.0
    taps = fit_filter((windows - low) / (high - low))
    return -taps[:-1], float(np.median(windows @ taps))
