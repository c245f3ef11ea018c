"""The row-by-row loop of ``auto_causal``.

It is sequential in every sum, so that no result depends on where a chunk begins or ends.
"""

import numpy as np
from numba import njit

from oddspan.core.types import Floats

LEVEL, SURPRISE, SHORT_MEAN, LONG_MEAN, ROUGHNESS = range(5)
WINDOWS = np.array([1, 1, 16, 64, 64])
"""The rows that each view looks back over."""

ORDER = 16
"""The rows that a forecast is made from."""

CLOSING_LEVEL = 0.9
LINGER_SHARE, LONGEST_LINGER = 0.25, 50
LONGEST_SPIKE = 4
LONGEST_LEARNED_EVENT = 300
SETTLING_ROWS = 256
SHORTEST_PATIENCE, LONGEST_PATIENCE, FULL_PATIENCE_AFTER = 64, 1024, 7168

_VIEWS = len(WINDOWS)

CHANNEL = np.dtype(
    [
        # The forecast.
        ("origin", "f8"),
        ("history", "f8", ORDER),
        ("weights", "f8", ORDER),
        ("intercept", "f8"),
        ("blind_rows", "i8"),
        ("spike_rows", "i8"),
        # The views, and what is normal for each.
        ("steady_rows", "i8"),
        ("previous", "f8"),
        ("views", "f8", _VIEWS),
        ("centre", "f8", _VIEWS),
        ("reach_up", "f8", _VIEWS),
        ("reach_down", "f8", _VIEWS),
        ("roughness_floor", "f8"),
        ("stale", "?"),
        # The normal rows of the current block.
        ("high", "f8", _VIEWS),
        ("low", "f8", _VIEWS),
        ("total", "f8", _VIEWS),
        ("count", "f8", _VIEWS),
        # The open event.
        ("event_rows", "i8"),
        ("quiet_rows", "i8"),
        ("event_high", "f8", _VIEWS),
        ("event_low", "f8", _VIEWS),
        ("settling_rows", "i8"),
        ("settled", "?"),
    ]
)
"""All that is remembered of one channel."""


@njit(cache=True, error_model="numpy")
def advance(values: Floats, channels: np.ndarray, past: int, ratios: Floats) -> int:
    """Take rows until they run out or a channel's bounds go stale. Returns how many were taken.

    ``past`` counts the rows before these. ``ratios`` gets each row's largest distance from
    normal, where 1 opens an event.
    """
    for row in range(len(values)):
        stale = False
        for column in range(len(channels)):
            channel = channels[column]
            if np.isnan(values[row, column]):
                _skip(channel)
                ratio = 1.0 if channel.event_rows else 0.0
            else:
                ratio = _decide(channel, _observe(channel, values[row, column]), past + row)
            ratios[row] = max(ratios[row], ratio)
            stale |= channel.stale
        if stale:
            return row + 1
    return len(values)


@njit(inline="always")
def _forecast(channel: np.record) -> float:
    forecast = channel.intercept
    for lag in range(ORDER):
        forecast += channel.weights[lag] * channel.history[lag]
    return forecast


@njit(inline="always")
def _remember(channel: np.record, value: float) -> None:
    for lag in range(ORDER - 1):
        channel.history[lag] = channel.history[lag + 1]
    channel.history[ORDER - 1] = value


@njit(inline="always")
def _skip(channel: np.record) -> None:
    """Bridge a missing reading, and distrust the forecast for as many rows."""
    channel.previous = np.nan
    if channel.blind_rows < ORDER:
        _remember(channel, _forecast(channel))
        channel.blind_rows += 1


@njit
def _observe(channel: np.record, reading: float) -> float:
    """Update the views with a reading, and give the largest of their distances from normal."""
    if np.isnan(channel.origin):
        channel.origin = reading
    value, forecast = reading - channel.origin, _forecast(channel)
    views = channel.views
    views[LEVEL] = value
    views[SURPRISE] = np.nan if channel.blind_rows else value - forecast
    channel.blind_rows = max(channel.blind_rows - 1, 0)

    # A spike must not echo through the forecast, nor a far value linger in the slow views.
    channel.spike_rows = channel.spike_rows + 1 if _distance(channel, SURPRISE) >= 1 else 0
    smoothed = forecast if 0 < channel.spike_rows <= LONGEST_SPIKE else value
    _remember(channel, smoothed)
    value, smoothed = _within_bounds(channel, value), _within_bounds(channel, smoothed)

    change = abs(smoothed - channel.previous) if channel.steady_rows else 0.0
    channel.previous = smoothed
    channel.steady_rows += 1
    for slow in range(SHORT_MEAN, _VIEWS):
        newest = change if slow == ROUGHNESS else value
        if not np.isnan(newest):
            views[slow] += (newest - views[slow]) / min(channel.steady_rows, WINDOWS[slow] // 2)

    largest = 0.0
    for kind in range(_VIEWS):
        if _is_valid(channel, kind):
            largest = max(largest, _distance(channel, kind))
    return largest


@njit(inline="always")
def _within_bounds(channel: np.record, value: float) -> float:
    if channel.settling_rows:
        return value
    centre = channel.centre[LEVEL]
    return min(max(value, centre - channel.reach_down[LEVEL]), centre + channel.reach_up[LEVEL])


@njit(inline="always")
def _is_valid(channel: np.record, kind: int) -> bool:
    return channel.steady_rows >= WINDOWS[kind] and not np.isnan(channel.views[kind])


@njit(inline="always")
def _distance(channel: np.record, kind: int) -> float:
    value = channel.views[kind]
    if kind == ROUGHNESS:
        value = np.log(value + channel.roughness_floor)
    offset = value - channel.centre[kind]
    return offset / channel.reach_up[kind] if offset > 0 else -offset / channel.reach_down[kind]


@njit
def _decide(channel: np.record, ratio: float, past: int) -> float:
    """Open, keep or close the channel's event, and learn from the row unless one is open."""
    if channel.settling_rows:
        channel.settling_rows -= 1
        channel.stale = channel.settled = channel.settling_rows == 0
        ratio = 0.0
    if ratio >= 1 or channel.event_rows:
        if not channel.event_rows:
            for kind in range(_VIEWS):
                channel.event_high[kind], channel.event_low[kind] = -np.inf, np.inf
        channel.event_rows += 1
        channel.quiet_rows = 0 if ratio >= CLOSING_LEVEL else channel.quiet_rows + 1
        loud_rows = channel.event_rows - channel.quiet_rows
        if channel.event_rows > _patience(past - channel.event_rows):
            # The change has lasted: take it for the new normal.
            channel.settling_rows, channel.steady_rows = SETTLING_ROWS, 0
            channel.stale = True
        elif channel.quiet_rows <= min(LINGER_SHARE * loud_rows, LONGEST_LINGER):
            _widen(channel, channel.event_high, channel.event_low)
            return max(ratio, 1.0)
        elif channel.event_rows <= LONGEST_LEARNED_EVENT:
            # A brief event leaves its mark once it is over, so that a habit stops alarming.
            for kind in range(_VIEWS):
                channel.high[kind] = max(channel.high[kind], channel.event_high[kind])
                channel.low[kind] = min(channel.low[kind], channel.event_low[kind])
            channel.stale = True
        channel.event_rows = channel.quiet_rows = 0
        return min(ratio, CLOSING_LEVEL)

    _widen(channel, channel.high, channel.low)
    for kind in range(_VIEWS):
        if _is_valid(channel, kind):
            channel.total[kind] += channel.views[kind]
            channel.count[kind] += 1
    return ratio


@njit(inline="always")
def _widen(channel: np.record, high: Floats, low: Floats) -> None:
    for kind in range(_VIEWS):
        if _is_valid(channel, kind):
            high[kind] = max(high[kind], channel.views[kind])
            low[kind] = min(low[kind], channel.views[kind])


@njit(inline="always")
def _patience(past: int) -> float:
    """How long an event may last. A short past is weak evidence against a new level."""
    return max(LONGEST_PATIENCE * min(past / FULL_PATIENCE_AFTER, 1.0) ** 2, SHORTEST_PATIENCE)
