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
from oddspan.detectors.evidence import Band, Evidence, Scorer
from oddspan.detectors.live.kernel import advance, start
from oddspan.detectors.live.memory import (
    BIN,
    CHANNEL,
    FIRST_BIN,
    FOUND,
    RELATION,
    SERIES,
    STUCK,
    VARIANCE,
)
from oddspan.detectors.live.records import blanked, copy_series, records_state, restored_records
from oddspan.detectors.live.survey import find_period, is_counter

TQ, TW = 0.1, 3.0

_SCORERS: dict[int, Scorer] = {VARIANCE: "variance", RELATION: "relation", STUCK: "stuck"}
_SOURCE = zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))))
"""Numba's cache watches only a kernel's own file and types, so a type is named after the rest."""

_LAYOUTS = {"series": SERIES, "channels": CHANNEL, "profiles": BIN}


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
    """Series are numbered by the caller. ``settings`` are the fields of the kernel's record."""

    def __init__(self, channels: int, **settings: float) -> None:
        layout = [(name, "f8") for name in (*settings, f"source_{_SOURCE}")]
        self._settings = np.array([(*settings.values(), 0)], layout)
        self.series = np.zeros(0, SERIES)
        self.channels = np.zeros((0, channels), CHANNEL)
        self.profiles = np.zeros((0, channels, FIRST_BIN[-1]), BIN)

    def start(self, numbers: Ints, learned: "Trackers | None" = None) -> None:
        """Start series under these numbers: blank, or from the first series of ``learned``."""
        for name in _LAYOUTS:
            setattr(self, name, blanked(getattr(self, name), numbers))
            if learned is not None:
                copy_series(getattr(learned, name), getattr(self, name), numbers)

    def train(self, segments: Sequence[Floats], seconds: Sequence[Floats]) -> None:
        """Let the first series learn from mostly normal rows: all but those far from the rest."""
        channels = self.channels[0]
        for column, values in enumerate(np.concatenate(segments).T):
            if len(values := values[~np.isnan(values)]):
                low, high = np.quantile(values, [TQ, 1 - TQ])
                channels["tolerated"][column] = high + TW * (high - low), low - TW * (high - low)
                channels["tolerates"][column] = True
        for values, times in zip(segments, seconds, strict=True):
            self.follow(
                np.zeros(len(values), np.int64), np.ones(len(values), np.int64), times, values
            )
            self.series["is_broken"] = True
        self.start_short_channels()
        channels["tolerates"] = channels["event_rows"] = channels["event_steps"] = 0

    def start_short_channels(self) -> None:
        """End the first series' warm-up, in each channel that has a reading to learn from."""
        for column in np.flatnonzero(~self.channels["started"][0]):
            if self.channels["readings"][0, column] > 1:
                self._survey(0, int(column))

    def follow(self, numbers: Ints, advances: Ints, seconds: Floats, values: Floats) -> Verdicts:
        """Judge rows in order of arrival, and learn from them. One that advances 0 is not used."""
        # Copies give the kernel one type for each array, whatever its layout and flags.
        rows = (
            np.array(numbers),
            np.array(advances),
            np.array(seconds),
            np.array(values, order="C"),
        )
        scores, tests = np.empty(values.shape), np.empty(values.shape, np.int8)
        bands, accepted = np.empty((3, *values.shape)), np.zeros(len(values), bool)
        memory, row = (self.series, self.channels, self.profiles, self._settings), 0
        while row < len(values):
            row, is_due = advance(*memory, *rows, scores, tests, bands, accepted, row)
            for column in np.flatnonzero(self.channels["due"][numbers[row - 1]]) if is_due else ():
                self._survey(numbers[row - 1], column)
        return Verdicts(scores, tests, Band(*bands), accepted)

    def state(self) -> State:
        return {name: records_state(getattr(self, name)) for name in _LAYOUTS}

    def restore(self, state: Mapping[str, Any]) -> None:
        width = self.channels.shape[1]
        for name, layout in _LAYOUTS.items():
            setattr(self, name, restored_records(state[name], layout))
        channels, shape = self.channels, (len(self.series), width)
        # The kernel checks no index.
        if not (
            channels.shape == shape
            and self.profiles.shape == (*shape, FIRST_BIN[-1])
            and np.all((channels["bins"] >= 0) & (channels["bins"] <= np.diff(FIRST_BIN)))
            and np.all((channels["bin"] >= -1) & (channels["bin"] < FIRST_BIN[-1]))
        ):
            raise DamagedStateError("its seasons do not fit their arrays")

    def _survey(self, number: int, column: int) -> None:
        """Look for a counter and a period in the recent rows, and start afresh if they are new."""
        series, channel = self.series[number], self.channels[number, column]
        values = np.roll(channel["recent"], -series["rows"])[-series["rows"] :]
        channel["due"], channel["searched_at"], channel["falls"] = False, channel["readings"], 0
        counts = is_counter(values)
        if channel["started"] and channel["readings"] > 2 * len(values):
            period = channel["periods"][FOUND] * (counts == channel["is_counter"])
        else:
            step = series["step"] if series["clocked"] else None
            period = (
                find_period(np.diff(values).clip(0) if counts else values, step) * series["step"]
            )
        if channel["started"] and (counts, period) == (
            channel["is_counter"],
            channel["periods"][FOUND],
        ):
            return
        kept = ("recent", "readings", "searched_at", "tolerated", "tolerates")
        kept = {name: np.copy(channel[name]) for name in kept}
        for records in (self.channels[number, column : column + 1], self.profiles[number, column]):
            records.view(np.uint8)[:] = 0
        for name, field in kept.items():
            channel[name] = field
        channel["is_counter"], channel["periods"][FOUND] = counts, period
        start(self.series, self.channels, self.profiles, self._settings, number, column)
