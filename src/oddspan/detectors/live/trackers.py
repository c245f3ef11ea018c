"""The memory of any number of series with the same channels, and the way rows reach it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from oddspan.core.component import DamagedStateError, State
from oddspan.core.types import Bools, Floats, Ints
from oddspan.detectors.auto.expecting.counters import is_counter
from oddspan.detectors.evidence import Band, Evidence, Scorer
from oddspan.detectors.live.memory import (
    CELLS,
    CENTRE,
    CHANNEL,
    FIRST_BIN,
    MOST_MODES,
    PAIR,
    RELATION,
    SERIES,
    STUCK,
    VARIANCE,
)
from oddspan.detectors.live.records import blanked, copy_series, records_state, restored_records
from oddspan.detectors.live.rowwise.kernel import advance
from oddspan.detectors.live.rowwise.stamp import STAMP
from oddspan.detectors.live.surveying.relations import MOST_RELATED
from oddspan.detectors.live.surveying.upkeep import Upkeep

_SCORERS: dict[int, Scorer] = {VARIANCE: "variance", RELATION: "relation", STUCK: "stuck"}
_LAYOUTS = {"series": SERIES, "channels": CHANNEL, "pairs": PAIR}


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
        self._settings = np.array([(*settings.values(),)], [(name, "f8") for name in settings])
        self._width, related = width, width if 1 < width <= MOST_RELATED else 0
        self.series = np.zeros(0, SERIES)
        self.channels = np.zeros((0, width + bool(related)), CHANNEL)
        self.pairs = np.zeros((0, related, related), PAIR)

    def start(self, numbers: Ints, learned: "Trackers | None" = None) -> None:
        """Start series under these numbers: blank, or from the first series of ``learned``."""
        for name in _LAYOUTS:
            setattr(self, name, blanked(getattr(self, name), numbers))
            if learned is not None:
                copy_series(getattr(learned, name), getattr(self, name), numbers)
        if learned is None:
            self.channels["leader"][numbers] = -1
        self.channels["is_distance"][numbers, self._width :] = True

    def train(self, segments: Sequence[Floats], seconds: Sequence[Floats]) -> None:
        """Let the first series learn from mostly normal rows."""
        counts = [is_counter(values) for values in max(segments, key=len).T]
        self.channels["is_counter"][0, : self._width] = counts
        # In an endless warm-up the kernel keeps rows, and judges none.
        warm_up, self._settings["warm_up"] = self._settings["warm_up"][0], np.inf
        for values, times in zip(segments, seconds, strict=True):
            numbers = np.zeros(len(values), np.int64)
            self.follow(numbers, numbers + 1, times, values)
            self.series["is_broken"] = True
        self._settings["warm_up"] = warm_up
        self._upkeep(0).train(segments, seconds)

    def follow(self, numbers: Ints, advances: Ints, seconds: Floats, values: Floats) -> Verdicts:
        """Judge rows in order of arrival, and learn from them. One that advances 0 is not used."""
        # Copies give the kernel one type for each array, whatever its layout and flags.
        rows = np.array(numbers), np.array(advances), np.array(seconds), np.array(values, order="C")
        scores, tests = np.empty(values.shape), np.empty(values.shape, np.int8)
        bands, accepted = np.empty((3, *values.shape)), np.zeros(len(values), bool)
        memory = self.series, self.channels, self.pairs, self._settings
        row = 0
        while row < len(values):
            row, is_due = advance(*memory, *rows, scores, tests, bands, accepted, row, STAMP)
            if is_due:
                self._upkeep(int(numbers[row - 1])).attend()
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
            (channels["leader"] + 1, self._width + 1),
            (channels["modes"], MOST_MODES + 1),
            (self.series["cell_count"], CELLS + 1),
            (channels["narrowest"], CENTRE),
            (self.series["blamed"], self._width),
        ):
            if not np.all((indexes >= 0) & (indexes < stop)):
                raise DamagedStateError("its detector points outside its own arrays")

    def _upkeep(self, number: int) -> Upkeep:
        margin = float(self._settings["margin"][0])
        return Upkeep(self.series[number], self.channels[number], self.pairs[number], margin)
