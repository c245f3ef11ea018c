"""Rules: conditions on channels that tell anomalous rows from normal ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from oddspan.core.types import Bools, Floats

Intervals: TypeAlias = tuple[tuple[float, float], ...]


@dataclass(frozen=True)
class Condition:
    """Holds where a column lies in any of its intervals. Both ends are included.

    With a ``partner``, the intervals apply to the column less ``slope`` times that other column.
    With ``change``, they apply to the difference from the row before. With no interval, it holds
    where the reading is missing.
    """

    column: int
    intervals: Intervals
    partner: int | None = None
    slope: float = 0.0
    change: bool = False

    @classmethod
    def spanning(cls, column: int, readings: Floats) -> "Condition":
        """The column anywhere from the lowest of the readings to the highest."""
        return cls(column, ((float(readings.min()), float(readings.max())),))

    @property
    def columns(self) -> tuple[int, ...]:
        """The columns that the condition reads."""
        return (self.column,) if self.partner is None else (self.column, self.partner)

    def holds(self, readings: Mapping[int, Floats]) -> Bools:
        """Which rows meet the condition, given each column's readings."""
        values = readings[self.column]
        if self.partner is not None:
            values = values - self.slope * readings[self.partner]
        if self.change:
            values = np.diff(values, prepend=np.nan)
        met = np.isnan(values) & (not self.intervals)
        for low, high in self.intervals:
            met |= (values >= low) & (values <= high)
        return met


@dataclass(frozen=True)
class Rule:
    """Flags a row when all conditions of any one clause hold. With no clause, it flags nothing."""

    clauses: tuple[tuple[Condition, ...], ...] = ()

    @property
    def columns(self) -> tuple[int, ...]:
        """The columns that the rule reads, in order of first use."""
        every = (column for clause in self.clauses for part in clause for column in part.columns)
        return tuple(dict.fromkeys(every))

    def flags(self, readings: Floats) -> Bools:
        """A flag for each of the time-ordered rows, which hold just the rule's ``columns``."""
        by_column = dict(zip(self.columns, readings.T, strict=True))
        flagged = np.zeros(len(readings), dtype=bool)
        for clause in self.clauses:
            flagged |= np.all([part.holds(by_column) for part in clause], axis=0)
        return flagged

    def accuracy(self, normal: Floats, anomalous: Floats) -> tuple[float, float, float]:
        """Point precision, recall and F1 on rows of all channels. An undefined ratio is 0."""
        false, true = (int(self.flags(part[:, self.columns]).sum()) for part in (normal, anomalous))
        flagged = true + false
        return true / max(flagged, 1), true / len(anomalous), 2 * true / (flagged + len(anomalous))
