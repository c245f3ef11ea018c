"""What a series needs between rows: to start, to accept a change, and to be surveyed."""

import zlib
from collections.abc import Sequence

import numpy as np

from oddspan.core.durations import DAY
from oddspan.core.types import Floats
from oddspan.detectors.auto.expecting.modes import find_leader
from oddspan.detectors.auto.robust import quantiles
from oddspan.detectors.live.memory import (
    CALENDAR,
    FEWEST_ROWS,
    NORMAL,
    RECENT_ROWS,
    SLOW,
    UNJUDGED,
)
from oddspan.detectors.live.records import Record, Records
from oddspan.detectors.live.rowwise.replay import renew
from oddspan.detectors.live.rowwise.stamp import STAMP
from oddspan.detectors.live.surveying.changes import accept
from oddspan.detectors.live.surveying.history import (
    History,
    cells_before,
    forget_cells,
    places_of,
    recent_rows,
    training_rows,
)
from oddspan.detectors.live.surveying.phases import find_phase
from oddspan.detectors.live.surveying.relations import relate
from oddspan.detectors.live.surveying.survey import Lead, start, survey

FEWEST_READINGS = 8
"""A channel with fewer recent readings, even after training, goes on warming up."""

GROWTH, FIRST_WAIT = 0.5, 512
"""A series is surveyed before its rows have grown by this share, or by a day of up to so many."""

SAME_AMPLITUDE = 0.25
"""Seasons that changed in size by less than this share are the same ones."""


class Upkeep:
    """One series. All that is done here falls at rows that the series itself decides."""

    def __init__(self, series: Record, channels: Records, pairs: Records, margin: float) -> None:
        self._series, self._channels, self._pairs, self._margin = series, channels, pairs, margin
        self._width, self._rows = len(pairs) or len(channels), int(series["rows"])

    def attend(self) -> None:
        """Do what the kernel stopped for."""
        series, due = self._series, []
        for column in np.flatnonzero(self._channels["needs_upkeep"]).tolist():
            own, channel = self._channels[column : column + 1], self._channels[column]
            channel["needs_upkeep"] = False
            if not channel["started"]:
                self._start(own)
            elif channel["is_accepted"]:
                leader = channel["leader"]
                guides = self._history(leader).readings if leader >= 0 else None
                accept(series, own, self._history(column), guides)
                renew(own, self._margin, STAMP)
            elif channel["needs_phase"]:
                find_phase(series, own, self._history(column))
            else:
                due.append(column)
        if due:
            self._visit(due)

    def train(self, segments: Sequence[Floats], seconds: Sequence[Floats]) -> None:
        """Survey training rows, which the kernel has entered without judging them."""
        histories = training_rows(self._series, segments, seconds)
        wanted = [column for column, one in enumerate(histories) if one.known >= FEWEST_READINGS]
        if wanted:
            self._survey(histories, wanted, relates=bool(len(self._pairs)))
        for column in wanted:
            channel = self._channels[column]
            channel["trained_range"] = quantiles(histories[column].values(channel), [0.99, 0.01])
            channel["resumes"] = True

    def _history(self, column: int) -> History:
        return recent_rows(self._series, self._channels[column])

    def _start(self, own: Records) -> None:
        series, channel = self._series, own[0]
        if (history := recent_rows(series, channel)).known >= FEWEST_READINGS:
            wild = start(own, history)
            channel["marks"][places_of(series, len(wild))] = np.where(wild, UNJUDGED, NORMAL)
            if channel["is_counter"]:
                forget_cells(series, channel, np.inf)
            renew(own, self._margin, STAMP)
            channel["due_row"] = self._planned_row()

    def _visit(self, due: list[int]) -> None:
        """Survey the channels that are due. Relations are fitted again with all that can be."""
        histories = [self._history(column) for column in range(self._width)]
        is_planned = self._rows >= self._series["planned_row"]
        relates = bool(len(self._pairs)) and (is_planned or due[-1] == self._width)
        # Whatever cannot be surveyed now is asked again a little later.
        self._channels["due_row"][due] = self._rows + min(self._rows // 16, RECENT_ROWS // 16) + 1
        self._channels["events"][due] = 0
        self._channels["surveyed_error"][due] = self._channels["errors"][due, SLOW]
        columns = range(self._width) if relates else due
        wanted = [c for c in columns if self._is_ready(self._channels[c], histories[c])]
        if wanted:
            self._survey(histories, wanted, relates and not self._channels[-1]["event_rows"])

    def _is_ready(self, channel: Record, history: History) -> bool:
        """Whether a survey would see enough of what is normal now."""
        is_busy = channel["event_rows"] or channel["unphased_rows"] or channel["returned_at"]
        if is_busy or not channel["started"]:
            return False
        if abs(channel["amplitude"] - 1) > SAME_AMPLITUDE:
            if channel["former_until"]:
                return False
            channel["first_row"] = max(channel["first_row"], channel["changed_row"])
            since = history.last(self._rows - channel["first_row"]).times[0]
            forget_cells(self._series, channel, since)
        age = self._rows - channel["first_row"]
        is_enough = 2 * age >= min(channel["surveyed_rows"], len(history.times))
        return bool(is_enough and history.last(age).known >= FEWEST_ROWS)

    def _survey(self, histories: list[History], wanted: list[int], relates: bool) -> None:
        channels, lead = self._channels, None
        if len(self._pairs):
            table = np.column_stack([history.readings for history in histories])
            if leader := find_leader(table):
                lead = Lead(leader, table[:, leader.column], leader.guide(table))
        skipped = np.zeros(len(histories[0].times), bool)
        for column in wanted:
            own, channel = channels[column : column + 1], channels[column]
            history = histories[column]
            if channel["first_row"]:
                history = history.last(self._rows - channel["first_row"])
            odd = survey(own, history, cells_before(self._series, channel, history), lead)
            skipped[-len(odd) :] |= odd
            channel["surveyed_rows"] = len(odd)
        if relates:
            if changed := channels["changed_row"].max():
                skipped[: changed - self._rows] = True
            relate(channels, self._pairs, histories, skipped)
        planned = self._planned_row()
        for column in wanted + [self._width] * bool(relates and channels[-1]["started"]):
            channel = channels[column]
            channel["surveyed_row"], channel["due_row"] = self._rows, planned
            if channel["is_dated"]:
                ahead = channel["bins"][CALENDAR] / channel["paces"][CALENDAR] / histories[0].step
                channel["due_row"] = min(planned, self._rows + ahead / 2)
            renew(channels[column : column + 1], self._margin, STAMP)

    def _planned_row(self) -> int:
        """The row of the next survey of all channels.

        A hash of the latest ups and downs spreads out the surveys of series that began together.
        """
        series = self._series
        if self._rows >= series["planned_row"]:
            latest = self._channels["recent"][: self._width, places_of(series, 2 * FEWEST_ROWS)]
            rises = (np.diff(latest) > 0).sum(axis=0, dtype=np.int64)
            share = zlib.crc32(rises.tobytes()) / 2**32
            day = DAY / series["step"] if series["clocked"] else np.inf
            wait = max(GROWTH * self._rows, min(day, FIRST_WAIT))
            series["planned_row"] = self._rows + int(wait * (1 + share) / 2) + 1
        return int(series["planned_row"])
