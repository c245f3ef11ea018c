"""The causal twin of the time grid: each row is placed using only the rows before it."""

import numpy as np

from oddspan.core.component import Component
from oddspan.core.types import Bools, Floats, Ints
from oddspan.prepare.cadence import Cadence

MEASURED_INTERVALS = 32
"""The step is measured on this many first intervals. No gap is recognised among them."""

LONGEST_GAP = 100
"""A longer gap counts as this many steps."""


class SlotFeed(Component):
    """Turns arriving rows into grid slots. Cutting the rows into chunks changes nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.last_ticks_: list[float] = []
        self.latest_tick_: float = 0
        self.first_intervals_: list[float] = []
        self.cadence_: tuple[float, float] | None = None
        self.last_values_: Floats | None = None

    def place(
        self, ticks: Ints | Floats, values: Floats, keep_missing: bool
    ) -> tuple[Floats, Ints, Bools]:
        """The new slots' values, the slot of each row, and which rows were used.

        A row that is not later than all before it is not used, and gets the slot before it:
        -1 if that belongs to an earlier chunk.
        """
        first = not self.last_ticks_
        if first:
            self.latest_tick_ = ticks[0].item()
            self.last_ticks_ = [self.latest_tick_] * 2
        advances = self._advances(self._intervals(ticks))
        advances[0] += first
        slots, used = np.cumsum(advances) - 1, advances > 0
        placed = np.full((slots[-1] + 1, values.shape[1]), np.nan)
        placed[slots[used]] = values[used]
        return placed if keep_missing else self._carry_forward(placed), slots, used

    def _carry_forward(self, values: Floats) -> Floats:
        """Fill each missing reading with the last one, or with 0 before there is any."""
        start = np.zeros(values.shape[1]) if self.last_values_ is None else self.last_values_
        rows = np.vstack([start, values])
        known = np.where(np.isnan(rows), 0, np.arange(len(rows))[:, None])
        filled = np.take_along_axis(rows, np.maximum.accumulate(known, axis=0), axis=0)
        self.last_values_ = filled[-1].copy()
        return filled[1:]

    def _intervals(self, ticks: Ints | Floats) -> Ints | Floats:
        """How far each time lies past the latest before it."""
        chain = np.concatenate([self.last_ticks_, ticks])
        earlier, previous = chain[:-2], chain[1:-1]
        # One mistyped time far in the future must not make every later row late.
        stray = (ticks > earlier) & ((previous - ticks) / LONGEST_GAP > ticks - earlier)
        trusted = np.maximum(np.where(stray, earlier, previous), self.latest_tick_)
        latest = np.maximum.accumulate(trusted)
        self.last_ticks_, self.latest_tick_ = chain[-2:].tolist(), latest[-1].item()
        return np.maximum(ticks - latest, 0)

    def _advances(self, intervals: Ints | Floats) -> Ints:
        advances = (intervals > 0).astype(np.int64)
        measured_until = 0
        if self.cadence_ is None:
            sample = np.flatnonzero(advances)[: MEASURED_INTERVALS - len(self.first_intervals_)]
            self.first_intervals_ += intervals[sample].tolist()
            if len(self.first_intervals_) < MEASURED_INTERVALS:
                return advances
            cadence = Cadence.of(np.array(self.first_intervals_))
            self.cadence_ = (cadence.step, cadence.longest)
            measured_until = sample[-1] + 1
        rest = intervals[measured_until:]
        advances[measured_until:] = Cadence(*self.cadence_).steps(rest, LONGEST_GAP)
        return advances
