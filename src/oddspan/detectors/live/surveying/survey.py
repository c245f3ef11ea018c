"""A survey: ``auto`` learns from a channel's past, and the channel goes on from what it found."""

from typing import NamedTuple

import numpy as np

from oddspan.core.durations import DAY
from oddspan.core.events import spans_of
from oddspan.core.types import Bools, Floats
from oddspan.detectors.auto.channel import Reading, Rows, learn
from oddspan.detectors.auto.expecting.counters import is_counter
from oddspan.detectors.auto.expecting.expectation import Expectation, fit_expectation, scaled_by
from oddspan.detectors.auto.expecting.modes import MODE_SHARE, Leader
from oddspan.detectors.auto.expecting.noise import Noise
from oddspan.detectors.auto.robust import median
from oddspan.detectors.live.memory import (
    DOUBTED,
    EXCURSIONS,
    FEWEST_ROWS,
    FOUND,
    RECENT_ROWS,
    SLOW,
    UNJUDGED,
    VARIANCE,
)
from oddspan.detectors.live.records import Record, Records
from oddspan.detectors.live.rowwise.replay import LEARNED, SKIPPED
from oddspan.detectors.live.surveying import tables
from oddspan.detectors.live.surveying.calibration import UNKNOWN_NOISE
from oddspan.detectors.live.surveying.history import History
from oddspan.detectors.live.surveying.incidents import reviewed, roles_of, wild_rows
from oddspan.detectors.live.surveying.past import Past, parts_of, without_seasons
from oddspan.detectors.live.surveying.relearning import relearn

REFIT_SHARE = 0.01
"""The fit is made again without the stream's lasting incidents, if they hold this share of rows."""

SLIP_SHARE = 0.01
"""A found period may be out by this share of a cycle, up to half a row."""


class Lead(NamedTuple):
    """The channel that tells the mode of its series, with its readings and the modes they show."""

    leader: Leader
    readings: Floats
    guide: Floats


class _Fit(NamedTuple):
    reading: Reading
    """Of the rows, less what the cells showed."""
    expectation: Expectation
    step: float
    """These two are of the cells if they show a season, and else of the rows."""
    past: Past
    parts: Floats
    adjusted: Floats
    """What seasons or modes add to each row, and its value without that."""


def start(own: Records, history: History) -> Bools:
    """Learn the one channel in ``own`` from its first rows, with no seasons. Returns wild rows.

    Many series may end their warm-up at once, and a survey of each would take too long.
    """
    channel = own[0]
    channel["is_counter"] = is_counter(history.readings)
    channel["amplitude"], channel["is_young"], past = 1.0, True, Past.of(channel, history)
    wild = wild_rows(past.values)
    relearn(own, past, history, roles_of(wild), past.values, UNKNOWN_NOISE)
    channel["floors"][:, VARIANCE] = np.inf
    # Any of them may be the first run of a job.
    for first, stop in spans_of(wild)[-EXCURSIONS:].tolist():
        channel["excursion_count"] += 1
        excursion = past.times[first], past.values[first] - channel["levels"][SLOW], stop - first
        channel["excursions"][channel["excursion_count"] % EXCURSIONS] = excursion
    return wild


def survey(own: Records, history: History, cells: History | None, lead: Lead | None) -> Bools:
    """Learn the one channel in ``own`` afresh. Returns the rows that were not normal."""
    channel, was_counter = own[0], own[0]["is_counter"]
    fit = _fit(own, history, history.readings, cells, lead)
    roles = reviewed(history, fit.reading, fit.adjusted, _excuses_events(channel, history))
    incidents = (roles == SKIPPED) & (history.marks != UNJUDGED)
    if incidents.mean() > REFIT_SHARE:
        fit = _fit(own, history, np.where(incidents, np.nan, history.readings), cells, lead)
    if channel["is_counter"] != was_counter:
        channel["started"], channel["cells"] = False, np.nan
    if channel["has_modes"] or not channel["started"]:
        channel["former_until"] = 0
    channel["is_young"] = _is_young(channel, cells or history, history.step)

    latest = fit.adjusted[(roles == LEARNED) & ~np.isnan(fit.adjusted)][-FEWEST_ROWS:]
    noise = _lay_trend_and_noise(channel, fit, median(latest), history.step)
    relearn(own, fit.past, history, roles, fit.adjusted, noise)
    channel["needs_phase"] = channel["bins"][FOUND] and history.marks[-1] != UNJUDGED
    return np.asarray(roles != LEARNED)


def _is_young(channel: Record, longest: History, step: float) -> bool:
    """Whether the day cannot be known yet, but will be a large part of what is seen until then."""
    calendar = longest.calendar()
    is_early = channel["readings"] < RECENT_ROWS and RECENT_ROWS * step > DAY / 4
    return bool(calendar and not calendar.seasons and is_early)


def _excuses_events(channel: Record, history: History) -> bool:
    """Rare events at an even spacing of over a day are a recurring fault, and no timetable."""
    is_slow = channel["bins"][FOUND] * history.step > DAY * channel["paces"][FOUND] > 0
    return not (history.clocked and is_slow and 0 < np.mean(history.marks == DOUBTED) < MODE_SHARE)


def _fit(
    own: Records, history: History, shown: Floats, cells: History | None, lead: Lead | None
) -> _Fit:
    """Fill the tables of seasons and modes from the readings that are ``shown`` of the history.

    The calendar comes from the cells if they show one, and the rows then add what is finer.
    """
    channel, rows, modes = own[0], history._replace(readings=shown), None
    channel["bins"], channel["has_modes"] = 0, False
    channel["amplitude"], channel["reference"] = 1.0, 0.0
    guide = lead.guide[-len(shown) :] if lead else None
    if cells and (expectation := _calendar_of(cells)):
        tables.lay_calendar(channel, [(expectation.seasons, cells), ([], rows)])
        past, step = Past.of(channel, rows), cells.step
        rest = scaled_by(past.values, expectation.offset) - parts_of(own, past)
        reading = learn(Rows(rest - median(rest), rows.calendar(), None), True, True)
        seasons = reading.channel.expectation.seasons
        tables.lay_calendar(channel, [(expectation.seasons, cells), (seasons, rows)])
    else:
        reading, step = learn(Rows(shown, rows.calendar(), guide), True, True), rows.step
        expectation = reading.channel.expectation
        seasons, modes = expectation.seasons, expectation.modes
        channel["is_counter"] = expectation.counter
        tables.lay_calendar(channel, [(seasons, rows)])
    channel["offset"] = expectation.offset
    tables.lay_periods(channel, seasons, len(shown))
    tables.lay_modes(channel, modes, rows.values(channel), lead.leader if lead else None, guide)

    past = Past.of(channel, history, lead.readings if lead and channel["leader"] >= 0 else None)
    if channel["is_dated"]:
        past = past._replace(calendar=tables.calendar_parts(expectation.seasons, past.times, step))
    parts = parts_of(own, past)
    adjusted = without_seasons(channel, past.values, parts)
    return _Fit(reading, expectation, step, past, parts, adjusted)


def _calendar_of(cells: History) -> Expectation | None:
    """The expectation of the cells, if it has a season of the calendar."""
    if not ((calendar := cells.calendar()) and calendar.seasons):
        return None
    expectation = fit_expectation(cells.readings, calendar)[0]
    is_seasonal = any(season.name for season in expectation.seasons)
    return expectation if is_seasonal and not expectation.counter else None


def _lay_trend_and_noise(channel: Record, fit: _Fit, latest: float, step: float) -> Noise:
    """Set the slope and the spread at the ``latest`` level. Returns the noise, in its units."""
    offset, drift = fit.expectation.offset, fit.expectation.level.drift
    level = float(scaled_by(np.array(latest), offset))
    scale = np.exp(level) if offset else 1.0
    channel["slope"], channel["has_trend"] = drift * scale * step / fit.step, bool(drift)
    channel["reference"] = scale if offset and drift else 0.0
    unit = tables.lay_spread(channel, fit.expectation.spread, level, fit.parts, fit.step)
    if (of_rows := fit.reading.channel.expectation) is not fit.expectation:
        unit = of_rows.spread.unit * scale
    bins = min(SLIP_SHARE * channel["bins"][FOUND], channel["paces"][FOUND] / 2)
    channel["slip"], noise = bins * scale / unit, of_rows.noise
    sizes = {name: unit * getattr(noise, name) for name in ("resolution", "waveform", "rounding")}
    return noise._replace(**sizes, timetabled=bool(channel["bins"][:FOUND].any()))
