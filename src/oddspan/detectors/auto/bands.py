"""The bands of a table's channels, kept stretch by stretch as far as there is room."""

from collections.abc import Callable

import numpy as np

from oddspan.core.types import Floats
from oddspan.detectors.auto.channel import ChannelBand

KEPT_VALUES = 2**23
"""The bands of more values than this are not kept, but worked out again when asked for."""


class Bands:
    def __init__(self, stretches: list[slice], find: Callable[[int, slice], ChannelBand]) -> None:
        self._stretches, self._find = stretches, find
        self._kept: dict[tuple[int, int], ChannelBand] = {}

    def keep(self, column: int, stretch: slice, band: ChannelBand) -> None:
        if self._kept and len(self._kept) * len(band.expected) > KEPT_VALUES:
            del self._kept[next(iter(self._kept))]
        self._kept[column, stretch.start] = band

    def of(self, column: int, rows: slice) -> Floats:
        """Shape (3, rows): the expected values, and the lower and upper limits."""
        start, stop, _ = rows.indices(self._stretches[-1].stop)
        limits = np.empty((3, stop - start))
        for stretch in self._stretches:
            first, last = max(start, stretch.start), min(stop, stretch.stop)
            if first < last:
                if (column, stretch.start) not in self._kept:
                    self.keep(column, stretch, self._find(column, stretch))
                expected, widths, scale = self._kept[column, stretch.start]
                own = slice(first - stretch.start, last - stretch.start)
                part = limits[:, first - start : last - start]
                part[:] = expected[own]
                part[1:] += np.array([[-scale], [scale]]) * widths[:, own]
        return limits
