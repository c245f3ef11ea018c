"""Learning a channel's levels and limits afresh, by a replay of rows whose roles are known."""

import numpy as np

from oddspan.core.durations import DAY
from oddspan.core.types import Floats
from oddspan.detectors.auto.expecting.noise import Noise
from oddspan.detectors.auto.robust import deviation, median
from oddspan.detectors.auto.scoring.statistics import LONGEST_BRIEF
from oddspan.detectors.auto.tails import ALARM
from oddspan.detectors.live.memory import (
    CENTRE,
    DOWN,
    FEWEST_ROWS,
    FOUND,
    LEVEL_OF,
    MEDIUM,
    SLOW,
    UP,
    VARIANCE,
)
from oddspan.detectors.live.records import Record, Records, copied
from oddspan.detectors.live.rowwise.expectation import MEDIUM_ROWS
from oddspan.detectors.live.rowwise.limits import RECORD_MARGINS
from oddspan.detectors.live.rowwise.replay import BURST, LEARNED, SKIPPED, Roles
from oddspan.detectors.live.surveying.calibration import (
    RANGE_TESTS,
    Calibration,
    calibrate,
    least_change,
)
from oddspan.detectors.live.surveying.history import History
from oddspan.detectors.live.surveying.past import Past, statistics_of

MARGINS = (1.25, 1.2, 1.0, 0.95, 1.5, 1.0, 0.8, 0.9)
"""For each test, a factor of its limit. The quick levels meet the most harmless jumps."""

WANDERING_ERROR = 0.7
WANDERING_RANGE = 2.0
"""Noise wanders if the medium level has less than that share of the slow one's error. It then
keeps leaving its range, whose limits are this much wider."""

LAG_MARGIN = 2.0
"""A trend may end at any time, so no limit is within this many times the lag that it causes."""

FEWEST_LEVEL_ROWS, MOST_LEVEL_ROWS = 128.0, 1024.0
"""The slow level averages a day within these bounds, and the most rows with no clock."""

STILL_CHANGES = 0.08
"""This share of the least change is added to the roughness, since a channel may rest."""

SAME_ERROR = 0.7
"""Unless errors fall below this share, what older rows showed still counts."""

KEPT_LAW = 0.8
"""A law then falls to no less than this share, since the recent rows may just have been calm."""


def relearn(
    own: Records, past: Past, history: History, roles: Roles, adjusted: Floats, noise: Noise
) -> None:
    """``own`` holds the one channel, and ``adjusted`` the values without their seasons."""
    channel, before = own[0], copied(own)[0]
    day = DAY / history.step if history.clocked else np.inf
    channel["level_rows"] = min(max(day, FEWEST_LEVEL_ROWS), MOST_LEVEL_ROWS)
    statistics = _replayed_afresh(own, past, roles, adjusted)
    found = calibrate(statistics, past.values, roles, noise)
    if (usual := (roles == BURST) & _is_within(statistics[SLOW], found)).any():
        # The kernel will learn from bursts like these, so its statistics must be theirs too.
        channel["slope"], roles = before["slope"], np.where(usual, np.int8(LEARNED), roles)
        statistics = _replayed_afresh(own, past, roles, adjusted)
        found = calibrate(statistics, past.values, roles, noise)
    for name, learned in found._asdict().items():
        channel[name] = learned
    channel["anchor"] = before["anchor"]
    if before["started"]:
        _keep_older(channel, before, len(roles))

    allow_for_slope(channel, LAG_MARGIN * channel["slope"])
    if channel["has_modes"]:
        channel["floors"][:, VARIANCE] = np.inf
    channel["margins"], errors = MARGINS, channel["errors"]
    if noise.linear and errors[MEDIUM] < WANDERING_ERROR * errors[SLOW]:
        channel["margins"][RANGE_TESTS] *= WANDERING_RANGE
    channel["surveyed_error"], channel["events"] = errors[SLOW], 0
    channel["started"], channel["normal_readings"] = True, channel["readings"]


def allow_for_slope(channel: Record, slope: float) -> None:
    """Raise the floors to how far each level lags behind such a trend."""
    lags = {MEDIUM: MEDIUM_ROWS, SLOW: channel["level_rows"]}
    least = [abs(slope) * lags.get(level, 0) for level in LEVEL_OF]
    channel["floors"] = np.maximum(channel["floors"], least)


def _replayed_afresh(own: Records, past: Past, roles: Roles, adjusted: Floats) -> Floats:
    """The statistics. Levels start again wherever they are others after skipped or absent rows."""
    channel, normal = own[0], past.values[roles == LEARNED]
    channel["resolution"] = STILL_CHANGES * least_change(normal, adjusted[roles == LEARNED])
    channel["errors"] = channel["roughness"] = channel["accepted_at"] = 0
    channel["learned"] = channel["growth"] = 1
    channel["levels"][[SLOW, CENTRE]] = median(adjusted), median(normal)
    if channel["reference"]:
        level = abs(median(adjusted[:FEWEST_ROWS]) + channel["offset"])
        channel["growth"] = level / channel["reference"]
    rises = channel["slope"] * channel["growth"] * np.arange(1, len(roles) + 1)
    rows, seats = (
        np.flatnonzero((roles == LEARNED) & ~np.isnan(adjusted)),
        np.full(len(roles), np.nan),
    )
    seats[0] = median((adjusted - rises)[rows[:FEWEST_ROWS]])
    skips = np.diff(np.cumsum(roles == SKIPPED)[rows])
    # A found period may slip in an event, and then its adjusted values say nothing of the level.
    compared = past.values if channel["bins"][FOUND] else adjusted
    usual = deviation(np.diff(compared[rows])) / np.sqrt(2)
    for place in np.flatnonzero((np.diff(rows) > LONGEST_BRIEF + 1) | (skips > 0)) + 1:
        before, after = rows[:place][-FEWEST_ROWS:], rows[place:][:FEWEST_ROWS]
        if _is_other_level(compared[before], compared[after], usual):
            seats[after[0]] = median(adjusted[after])
    return statistics_of(own, past, roles, seats)


def _is_other_level(before: Floats, after: Floats, usual: float) -> bool:
    former, level = median(before), median(after)
    noise = max(deviation(before - former), deviation(after - level), usual)
    return abs(level - former) > noise * (ALARM / 2 if len(after) == FEWEST_ROWS else ALARM)


def _is_within(residuals: Floats, found: Calibration) -> np.ndarray:
    nearer = np.minimum(found.laws, RECORD_MARGINS[SLOW] * found.records[1])
    limits = np.maximum(nearer, found.floors)[:, SLOW]
    return np.asarray((residuals < limits[UP]) & (-residuals < limits[DOWN]))


def _keep_older(channel: Record, before: Record, rows: int) -> None:
    """Keep the records and laws from ``before``, unless the new expectation is much better."""
    is_same = channel["errors"][SLOW] > SAME_ERROR * before["errors"][SLOW]
    channel["records"] = np.maximum(channel["records"], before["records"] * (RANGE_TESTS | is_same))
    if is_same and before["surveyed_row"] and before["readings"] > rows and not before["rests"]:
        channel["laws"] = np.maximum(channel["laws"], KEPT_LAW * before["laws"])
