"""What was found in one series, as data. Reports draw it, and ``Result`` adds the drawing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from oddspan.core.series import Series
from oddspan.core.types import Bools, Floats
from oddspan.detectors.evidence import Band
from oddspan.events.expectation import Expectation
from oddspan.explainers import Explanation


@dataclass(frozen=True, eq=False, repr=False)
class Detection:
    """Events in the data's own time, and a score and a flag for each input row, in input order."""

    events: pd.DataFrame
    """``start`` and ``end`` (both included), ``score``, ``channels``, ``explanation``, ``id``,
    ``kind``, ``direction``, ``observed`` and ``expected``."""
    scores: Floats
    flags: Bools
    threshold: Floats
    """For each row, the score at which an event opens."""
    explanations: tuple[Explanation, ...]
    """One for each event, unless explanations were turned off."""
    series: Series
    detector: str
    notes: tuple[str, ...]
    """What was skipped, repaired or assumed on the way."""
    expectation: Expectation | None = None
    patterns: Mapping[str, pd.Series] = field(default_factory=dict)
    """By the id of a ``pattern`` or ``relation`` event: the values that its scorer expected,
    indexed by time and named after the channel."""

    @property
    def expected(self) -> pd.DataFrame | None:
        """A column for each channel and a row for each input row. None without an expectation."""
        return self._frames[0]

    @property
    def lower(self) -> pd.DataFrame | None:
        """The lowest ordinary reading, laid out as ``expected``."""
        return self._frames[1]

    @property
    def upper(self) -> pd.DataFrame | None:
        """The highest ordinary reading, laid out as ``expected``."""
        return self._frames[2]

    def band(self, column: int) -> Band | None:
        """One channel's expected, lower and upper values by input row, without the others'."""
        if self.expectation is None:
            return None
        return Band(*(part[:, 0] for part in self.expectation.band(np.array([column]))))

    def rows(self) -> pd.DataFrame:
        """The ``time``, ``score`` and ``flag`` of each input row, then its band if there is one."""
        columns = {"time": self.series.times, "score": self.scores, "flag": self.flags}
        return pd.DataFrame(columns | self.band_columns())

    def band_columns(self) -> dict[str, Floats]:
        """``expected``, ``lower`` and ``upper``; with several channels, ``cpu_expected`` etc."""
        if self.expectation is None:
            return {}
        channels = self.series.channels
        band = self.expectation.band(np.arange(len(channels)))
        return {
            f"{channel}_{name}" if len(channels) > 1 else name: part[:, column]
            for column, channel in enumerate(channels)
            for name, part in band._asdict().items()
        }

    @cached_property
    def _frames(self) -> list[pd.DataFrame | None]:
        if self.expectation is None:
            return [None] * len(Band._fields)
        channels = list(self.series.channels)
        return [
            pd.DataFrame(part, index=self.series.times, columns=channels, copy=False)
            for part in self.expectation.band(np.arange(len(channels)))
        ]
