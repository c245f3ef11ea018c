"""Laying out what ``auto`` fitted as the tables that the kernel reads."""

import numpy as np

from oddspan.core.durations import DAY, WEEK
from oddspan.core.events import spans_of
from oddspan.core.types import Floats
from oddspan.detectors.auto.expecting.calendar import Calendar
from oddspan.detectors.auto.expecting.expectation import unscaled_by
from oddspan.detectors.auto.expecting.modes import Follower, Leader, Modes
from oddspan.detectors.auto.expecting.seasons import Season, seasonal_part
from oddspan.detectors.auto.expecting.spread import Spread
from oddspan.detectors.auto.robust import quantiles
from oddspan.detectors.live.memory import (
    CALENDAR,
    CELL_SECONDS,
    DAY_PROFILE,
    FIRST_BIN,
    FOUND,
    MOST_MODES,
    PROFILES,
    SPREAD_BINS,
    SPREAD_KNOTS,
)
from oddspan.detectors.live.records import Record
from oddspan.detectors.live.surveying.history import History
from oddspan.prepare.calendar import Clock

WEEKLY = ("day", "weekend", "week")
"""The seasons that repeat after a week. Others are laid out for the dates ahead."""

PHASE_CYCLES, FEWEST_PHASE_ROWS = 4, 128
"""A found period makes up an error of phase over so many cycles, and at least so many rows."""

SETTLING_MARGIN = 1.5
"""A switch of mode may take this many times as long as the slow ones did."""

MODE_DEVIATIONS = 3.0
"""A reading further from its mode may be on its way to another."""

_ROOM = np.diff(FIRST_BIN).tolist()


def calendar_parts(seasons: list[Season], times: Floats, step: float) -> Floats:
    """What the calendar's seasons add at these times."""
    named = [season for season in seasons if season.name]
    return seasonal_part(named, times, Calendar(Clock(times, step)) if named else None, 0.0)


def lay_calendar(channel: Record, fits: list[tuple[list[Season], History]]) -> None:
    """Lay out the sum of the calendar's seasons of each fit. The first has the longest step."""
    names = {season.name for seasons, _ in fits for season in seasons} - {""}
    channel["bins"][:FOUND], channel["is_dated"] = 0, not names.issubset(WEEKLY)
    if not names:
        return
    step, now = fits[0][1].step, float(fits[0][1].times[-1])
    width, bins = min(max(step, CELL_SECONDS), DAY), _ROOM[CALENDAR]
    if channel["is_dated"]:
        width = max(width, step / 8)
    else:
        bins = round(WEEK / width)
        width = WEEK / bins
    if step < CELL_SECONDS:
        now = (now // width + 0.5) * width - step / 2
    total = np.zeros(bins)
    for seasons, history in fits:
        is_fine = history.step < CELL_SECONDS
        slow = [season for season in seasons if not (is_fine and season.name == "day")]
        total += calendar_parts(slow, now + width * np.arange(bins), history.step)
        if len(slow) < len(seasons):
            (day,) = (season.profile for season in seasons if season.name == "day")
            first = history.times[-1] % history.step + max(DAY / len(day) - history.step, 0) / 2
            _lay(channel, DAY_PROFILE, day, len(day) / DAY, first)
    # A cell stands for the rows within it.
    _lay(channel, CALENDAR, total, 1 / width, now + (step - fits[-1][1].step) / 2)


def lay_periods(channel: Record, seasons: list[Season], rows: int) -> None:
    """The found periods, at the last of the ``rows`` that they were fitted to."""
    channel["bins"][FOUND:] = channel["rises"] = 0
    found = [season for season in seasons if not season.name]
    for profile, (_, period, values) in zip(range(FOUND, PROFILES), found, strict=False):
        if len(values) > (room := _ROOM[profile]):
            places = np.arange(room) * len(values) / room
            values = np.interp(places, np.arange(len(values)), values, period=len(values))
        pace = len(values) / period
        _lay(channel, profile, values, pace, (rows - 1) % period * pace)
        rises = np.mean((np.roll(values, -1) - np.roll(values, 1)) ** 2) / 4
        # Sharp pulses at a whole number of rows have no slope to steer by, and need none.
        steers = rises > 0.75 * np.mean(np.diff(values) ** 2) or not period.is_integer()
        gain = channel["gains"][profile] = 1 / max(PHASE_CYCLES * period, FEWEST_PHASE_ROWS)
        channel["pulls"][profile] = gain / rises if steers and rises else 0.0


def _lay(channel: Record, profile: int, values: Floats, pace: float, position: float) -> None:
    if size := np.abs(values).max():
        channel["profiles"][FIRST_BIN[profile] :][: len(values)] = values / size
        channel["bins"][profile], channel["sizes"][profile] = len(values), size
        channel["paces"][profile], channel["positions"][profile] = pace, position


def lay_modes(
    channel: Record,
    modes: Modes | Follower | None,
    values: Floats,
    leader: Leader | None,
    guide: Floats | None,
) -> None:
    """A channel's own modes, or those of the leader that it follows."""
    channel["leader"], channel["has_modes"] = -1, modes is not None
    if modes is None:
        return
    if isinstance(modes, Follower):
        assert leader is not None
        assert guide is not None
        channel["leader"], levels, scale = leader.column, leader.levels, modes.slope
        channel["levels"], settled = modes.intercept, modes.intercept + modes.slope * guide
    else:
        levels, scale, settled = modes.levels, 1.0, modes.levels[modes.visited(values)]
        channel["levels"] = 0.0
        channel["mode_tolerance"] = MODE_DEVIATIONS * modes.deviations.max()
    levels = levels[:MOST_MODES]
    channel["modes"], channel["mode_scale"] = len(levels), scale
    channel["mode_levels"][: len(levels)] = levels
    ways = np.diff(spans_of(modes.expected(values, guide) != settled))[:, 0].astype(np.float64)
    channel["settling_rows"] = SETTLING_MARGIN * quantiles(ways, [0.9])[0] + 2
    channel["settled_rows"] = channel["settling_rows"] + 1


def lay_spread(channel: Record, spread: Spread, level: float, parts: Floats, step: float) -> float:
    """The spread about this level, by what the seasons add and by time. Returns the usual one."""
    low, usual, high = quantiles(parts, [0, 0.5, 1])
    knots = np.append(np.linspace(low, high, SPREAD_KNOTS), usual)
    expected = unscaled_by(level + knots, float(channel["offset"]))
    sizes = spread.at(expected, None) * np.ones(len(knots))
    channel["spread_by_season"], channel["first_knot"] = sizes / sizes[-1], low
    channel["knot_pace"] = (SPREAD_KNOTS - 1) / (high - low) if np.ptp(sizes) and high > low else 0
    channel["has_timed_spread"] = bool(spread.by_time or spread.jitter)
    if channel["has_timed_spread"]:
        calendar = Calendar(Clock(np.linspace(0, WEEK, SPREAD_BINS, endpoint=False), step))
        timed = spread.at(np.full(SPREAD_BINS, expected[-1]), calendar)
        channel["spread_by_time"] = timed / sizes[-1]
    return float(sizes[-1])
