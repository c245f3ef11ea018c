"""Where each row falls in the cycles of the calendar."""

from typing import NamedTuple

import numpy as np

from oddspan.core.durations import DAY, MONTH, WEEK, YEAR
from oddspan.core.types import Ints
from oddspan.prepare.calendar import Clock

MOST_BINS = 1440
"""A day is cut no finer than into minutes."""


class Phases(NamedTuple):
    """For each row, the number of its cycle (-1 if it has none) and its bin within that cycle."""

    cycles: Ints
    bins: Ints
    size: int
    rows: float
    """Over how many rows the season cancels out."""


class Calendar:
    """The phases of some rows, worked out once for all channels."""

    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self._phases: dict[str, Phases] = {}
        step, span = clock.step, np.ptp(clock.seconds) + clock.step
        hourly, daily = step <= DAY / 2, step < 1.5 * DAY
        # A season needs two cycles to agree, and one with a single row a bin needs more.
        possible = {
            "day": hourly and span >= 2.5 * DAY,
            "weekend": daily and span >= (0.99 if hourly else 3) * WEEK,
            "week": daily and span >= (1.9 if hourly else 4) * WEEK,
            "month": daily and span >= 3 * MONTH,
            "year": step < YEAR / 3 and span >= (2.9 if hourly else 1.9) * YEAR,
        }
        self.seasons = [name for name, shown in possible.items() if shown]
        """The seasons that these rows could show, shortest first."""

    def phases(self, season: str) -> Phases:
        if season not in self._phases:
            self._phases[season] = _phases(season, self.clock)
        return self._phases[season]

    def bins(self, season: str, count: int) -> Ints:
        """Each row's place among so many equal parts of a season."""
        phases = self.phases(season)
        return phases.bins * count // phases.size


def _phases(season: str, clock: Clock) -> Phases:
    step = clock.step
    per_day = int(np.clip(round(DAY / step), 1, MOST_BINS))
    # The small excess keeps a time on a bin's edge from rounding into the one before.
    days, times = np.divmod((clock.seconds * (per_day / DAY) + 1e-3).astype(np.int64), per_day)
    weeks, weekdays = np.divmod(days + 3, 7)
    if season == "day":
        return Phases(days - days.min(), times, per_day, WEEK / step)
    if season == "weekend":
        weekend_days = np.where(weekdays > 4, 2 * (weeks - weeks.min()) + weekdays - 5, -1)
        return Phases(weekend_days, times, per_day, WEEK / step)
    if season == "week":
        return Phases(weeks - weeks.min(), weekdays * per_day + times, 7 * per_day, WEEK / step)
    dates = days.astype("M8[D]")
    months, years = dates.astype("M8[M]"), dates.astype("M8[Y]")
    if season == "year":
        cycles = (years - years.min()).astype(np.int64)
        if step < 0.9 * MONTH:
            # Bins of a week, so that a holiday stays an event.
            weeks = np.minimum((dates - years).astype(np.int64) // 7, 51)
            return Phases(cycles, weeks, 52, YEAR / step)
        per_bin = round(step / MONTH)
        return Phases(
            cycles, months.astype(np.int64) % 12 // per_bin, -(-12 // per_bin), YEAR / step
        )
    hours = min(per_day, 24)
    days = (dates - months if season == "month" else months + 1 - (dates + 1)).astype(np.int64)
    cycles = (months - months.min()).astype(np.int64)
    return Phases(cycles, days * hours + times * hours // per_day, 31 * hours, MONTH / step)
