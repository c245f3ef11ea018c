"""Rules: conditions on channels that tell anomalous rows from normal ones."""

from dataclasses import dataclass

import numpy as np

from oddspan.core.types import Bools, Floats


@dataclass(frozen=True)
class Condition:
    """Holds where a column lies in any of its intervals. Both ends are included."""

    column: int
    intervals: tuple[tuple[float, float], ...]

    def holds(self, readings: Floats) -> Bools:
        """Which of the column's readings meet the condition. A missing one never does."""
        met = np.zeros(len(readings), dtype=bool)
        for low, high in self.intervals:
            met |= (readings >= low) & (readings <= high)
        return met


@dataclass(frozen=True)
class Rule:
    """Flags a row when all conditions of any one clause hold. With no clause, it flags nothing."""

    clauses: tuple[tuple[Condition, ...], ...] = ()

    @property
    def columns(self) -> tuple[int, ...]:
        """The columns that the rule reads, in order of first use."""
        return tuple(dict.fromkeys(part.column for clause in self.clauses for part in clause))

    def flags(self, readings: Floats) -> Bools:
        """A flag for each row of ``readings``, which holds just the rule's ``columns``."""
        by_column = dict(zip(self.columns, readings.T, strict=True))
        flagged = np.zeros(len(readings), dtype=bool)
        for clause in self.clauses:
            flagged |= np.all([part.holds(by_column[part.column]) for part in clause], axis=0)
        return flagged
