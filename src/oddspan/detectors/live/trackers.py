"""The memory of any number of series with the same channels, and the way rows reach it."""

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddspan.core.component import DamagedStateError, State
from oddspan.core.types import Bools, Floats, Ints
from oddspan.detectors.auto.robust import quantiles
from oddspan.detectors.evidence import Band, Evidence, Scorer
from oddspan.detectors.live.history import TOLERATED_SHARE, tolerated_range
from oddspan.detectors.live.kernel import advance, restart
from oddspan.detectors.live.memory import (
    BIN,
    CENTRE,
    CHANNEL,
    FIRST_BIN,
    FOUND,
    PAIR,
    RECENT_ROWS,
    RELATION,
    SERIES,
    STUCK,
    VARIANCE,
)
from oddspan.detectors.live.records import blanked, copy_series, records_state, restored_records
from oddspan.detectors.live.relations import FIRST_FIT_ROWS, MOST_RELATED, fitted_weights
from oddspan.detectors.live.survey import surveyed

_SCORERS: dict[int, Scorer] = {VARIANCE: "variance", RELATION: "relation", STUCK: "stuck"}
_SOURCE = zlib.crc32(
    b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].glob("[al]*/**/*.py"))))
)
"""Numba's cache watches only a kernel's own file and types, so a type is named after the rest."""

FEWEST_READINGS = 8
"""A channel with fewer recent readings, even after training, goes on warming up."""

_LAYOUTS = {"series": SERIES, "channels": CHANNEL, "profiles": BIN, "pairs": PAIR}
_KEPT_ON_RESTART = ("recent", "readings", "surveyed_at", "tolerates", "tolerated", "is_distance")


@dataclass(frozen=True, eq=False)
class Verdicts(Evidence):
    """What was found in some rows. Arrays have shape (rows, channels), but for ``accepted``."""

    by_channel: Floats
    tests: NDArray[np.int8]
    """The test that gave each score."""
    expectation: Band
    accepted: Bools
    """The rows at which a lasting change became the new normal."""

    @cached_property
    def scores(self) -> Floats:  # type: ignore[override]
        highest: Floats = self.by_channel.max(axis=1)
        return highest

    def band(self, rows: slice, channels: Ints) -> Band:
        return Band(*(part[rows][:, channels] for part in self.expectation))

    def channel_scores(self, rows: slice) -> dict[Scorer, Floats]:
        scores, tests = self.by_channel[rows], self.tests[rows]
        chosen = {"residual": ~np.isin(tests, list(_SCORERS))} | {
            _SCORERS[t]: tests == t for t in _SCORERS
        }
        return {name: np.where(own, scores, 0).max(axis=0) for name, own in chosen.items()}  # type: ignore[misc]


class Trackers:
    """Series are numbered by the caller. ``settings`` become the fields of the kernel's record.

    Where channels may be related, their distance from those relations is one more channel.
    """

    def __init__(self, width: int, **settings: float) -> None:
        layout = [(name, "f8") for name in (*settings, f"source_{_SOURCE}")]
        self._settings = np.array([(*settings.values(), 0)], layout)
        self._width, related = width, width if 1 < width <= MOST_RELATED else 0
        self.series = np.zeros(0, SERIES)
        self.channels = np.zeros((0, width + bool(related)), CHANNEL)
        self.profiles = np.zeros((*self.channels.shape, FIRST_BIN[-1]), BIN)
        self.pairs = np.zeros((0, related, related), PAIR)

    def start(self, numbers: Ints, learned: "Trackers | None" = None) -> None:
        """Start series under these numbers: blank, or from the first series of ``learned``."""
        for name in _LAYOUTS:
            setattr(self, name, blanked(getattr(self, name), numbers))
            if learned is not None:
                copy_series(getattr(learned, name), getattr(self, name), numbers)
        self.channels["is_distance"][numbers, self._width :] = True

    def train(self, segments: Sequence[Floats], seconds: Sequence[Floats]) -> None:
        """Let the first series learn from mostly normal rows: all but those far from the rest."""
        channels = self.channels[0]
        rows = np.concatenate(segments)
        for column, values in enumerate(rows.T):
            low, high = quantiles(values, [TOLERATED_SHARE, 1 - TOLERATED_SHARE])
            channels["tolerated"][column] = tolerated_range(low, high)
            channels["tolerates"][column] = True
        for values, times in zip(segments, seconds, strict=True):
            numbers = np.zeros(len(values), np.int64)
            self.follow(numbers, numbers + 1, times, values)
            self.series["is_broken"] = True
        for column in np.flatnonzero(~channels["started"][: self._width]).tolist():
            self._survey(0, column)
        channels["tolerates"] = channels["event_rows"] = channels["event_steps"] = 0
        channels["resumes"] = channels["started"]
        channels["trained_range"][: self._width] = [quantiles(one, [0.99, 0.01]) for one in rows.T]

    def follow(self, numbers: Ints, advances: Ints, seconds: Floats, values: Floats) -> Verdicts:
        """Judge rows in order of arrival, and learn from them. One that advances 0 is not used."""
        # Copies give the kernel one type for each array, whatever its layout and flags.
        rows = np.array(numbers), np.array(advances), np.array(seconds), np.array(values, order="C")
        scores, tests = np.empty(values.shape), np.empty(values.shape, np.int8)
        bands, accepted = np.empty((3, *values.shape)), np.zeros(len(values), bool)
        memory = self.series, self.channels, self.profiles, self.pairs, self._settings
        row = 0
        while row < len(values):
            row, is_due = advance(*memory, *rows, scores, tests, bands, accepted, row)
            if is_due:
                number = int(numbers[row - 1])
                for column in np.flatnonzero(self.channels[number]["due"]).tolist():
                    self._survey(number, column)
        return Verdicts(scores, tests, Band(*bands), accepted)

    def state(self) -> State:
        saved = {name: records_state(getattr(self, name)) for name in _LAYOUTS}
        return saved | {"width": self._width}

    def restore(self, state: Mapping[str, Any]) -> None:
        # The kernel checks no index, so every shape and index is checked here.
        for name, layout in _LAYOUTS.items():
            shape = (state["series"]["shape"][0], *getattr(self, name).shape[1:])
            if tuple(state[name]["shape"]) != shape:
                raise DamagedStateError(f"its {name} do not match its channels")
            setattr(self, name, restored_records(state[name], layout))
        channels = self.channels
        for indexes, stop in (
            (channels["bins"], np.diff(FIRST_BIN) + 1),
            (channels["bin"] + 1, FIRST_BIN[-1] + 1),
            (channels["narrowest"], CENTRE),
            (self.series["blamed"], self._width),
        ):
            if not np.all((indexes >= 0) & (indexes < stop)):
                raise DamagedStateError("its detector points outside its own arrays")

    def _survey(self, number: int, column: int) -> None:
        """Do what only many rows together allow, and start a channel afresh if that changes it."""
        series, channel = self.series[number], self.channels[number, column]
        values = np.roll(channel["recent"], -series["rows"])[-series["rows"] :]
        channel["due"], channel["falls"] = False, 0
        found = before = bool(channel["is_counter"]), float(channel["periods"][FOUND])
        if channel["is_distance"]:
            pairs = self.pairs[number]
            pairs["weight"] = fitted_weights(pairs["product"])
            series["related_at"] = series["related_rows"]
            is_ready = channel["readings"] >= FIRST_FIT_ROWS
        else:
            is_ready = np.count_nonzero(~np.isnan(values)) >= FEWEST_READINGS
            step = series["step"] if series["clocked"] else None
            found = surveyed(values, step)
            if channel["surveyed_at"] >= RECENT_ROWS and found[0] == before[0]:
                found = before
        channel["surveyed_at"] = channel["readings"]
        if is_ready and (found != before or not channel["started"]):
            kept = {name: np.copy(channel[name]) for name in _KEPT_ON_RESTART}
            self.channels[number, column : column + 1].view(np.uint8)[:] = 0
            self.profiles[number, column].view(np.uint8)[:] = 0
            for name, field in kept.items():
                channel[name] = field
            channel["is_counter"], channel["periods"][FOUND] = found
            restart(self.series, self.channels, self.profiles, self._settings, number, column)
