"""The past that a survey learns from: recent rows, four weeks of cells, or a training part."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from oddspan.core.durations import YEAR
from oddspan.core.types import Floats, Ints
from oddspan.detectors.auto.expecting.calendar import Calendar
from oddspan.detectors.auto.expecting.counters import increases
from oddspan.detectors.auto.survey import LARGEST_READING
from oddspan.detectors.live.memory import CELL_SECONDS, CELLS, RECENT_ROWS, UNJUDGED
from oddspan.detectors.live.records import Record
from oddspan.prepare.calendar import Clock
from oddspan.prepare.feed import LONGEST_GAP

TRAINING_ROWS = 2**16
"""So many of the last training rows are surveyed."""


class History(NamedTuple):
    """A channel's rows up to the latest, with NaN in empty slots."""

    readings: Floats
    marks: NDArray[np.int8]
    times: Floats
    step: float
    clocked: bool

    @property
    def known(self) -> int:
        """The number of readings."""
        return int(np.count_nonzero(~np.isnan(self.readings)))

    def calendar(self) -> Calendar | None:
        if not self.clocked:
            return None
        calendar = Calendar(Clock(self.times, self.step))
        # After a leap in time, few rows can span years.
        if len(self.times) * self.step < YEAR and "year" in calendar.seasons:
            calendar.seasons.remove("year")
        return calendar

    def values(self, channel: Record) -> Floats:
        """What is modelled: of a counter, its rises."""
        return increases(self.readings) if channel["is_counter"] else self.readings

    def last(self, rows: int) -> "History":
        return History(self.readings[-rows:], self.marks[-rows:], self.times[-rows:], *self[3:])


def places_of(series: Record, rows: int) -> Ints:
    """Where so many of the latest rows lie in the rings."""
    return np.arange(series["rows"] - rows, series["rows"]) & (RECENT_ROWS - 1)


def recent_rows(series: Record, channel: Record) -> History:
    step, rows = float(series["step"]), min(int(series["rows"]), RECENT_ROWS)
    places = places_of(series, rows)
    times = np.append(0, np.cumsum(series["intervals"][places[1:]], dtype=np.float64))
    times += series["time"] - times[-1]
    readings, marks = channel["recent"][places], channel["marks"][places]
    return History(readings, marks, times, step, bool(series["clocked"]))


def cells_before(series: Record, channel: Record, history: History) -> History | None:
    """The cells, if they reach further back than the history."""
    numbers = np.arange(series["cell"] - series["cell_count"], series["cell"])
    means = channel["cells"][numbers % CELLS].astype(np.float64)
    times, known = numbers * float(CELL_SECONDS), np.flatnonzero(~np.isnan(means))
    if not len(known) or times[known[0]] >= history.times[0] - CELL_SECONDS:
        return None
    cells = History(means, np.zeros(len(means), np.int8), times, float(CELL_SECONDS), True)
    return cells.last(len(means) - known[0])


def forget_cells(series: Record, channel: Record, before: float) -> None:
    """Empty the cells that began before a time."""
    numbers = np.arange(series["cell"] - series["cell_count"], series["cell"])
    channel["cells"][numbers[numbers * CELL_SECONDS < before] % CELLS] = np.nan


def training_rows(
    series: Record, segments: Sequence[Floats], seconds: Sequence[Floats]
) -> list[History]:
    """Each channel's rows in some segments, with a long gap between one and the next."""
    gap = np.full((LONGEST_GAP, segments[0].shape[1]), np.nan)
    table = np.concatenate([part for rows in segments for part in (gap, rows)][1:])[-TRAINING_ROWS:]
    times = np.arange(float(len(table)))
    if series["clocked"]:
        padded = [np.pad(part, (LONGEST_GAP, 0), "edge") for part in seconds]
        times = np.concatenate(padded)[-len(table) :]
    marks, clock = np.full(len(table), UNJUDGED, np.int8), (series["step"], series["clocked"])
    columns = np.ascontiguousarray(np.clip(table.T, -LARGEST_READING, LARGEST_READING))
    return [History(readings, marks, times, *clock) for readings in columns]
