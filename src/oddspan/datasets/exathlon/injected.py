"""Synthetic disturbances in copies of real undisturbed traces.

The first half of each trace trains. The second half is copied once for each kind of disturbance,
so no second of a trace is both learned from and scored.
"""

import itertools
import zlib
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from oddspan.core.component import NonNegativeInt
from oddspan.core.series import Series
from oddspan.core.types import Ints
from oddspan.datasets.base import Files, SignalSource
from oddspan.datasets.exathlon.common import TYPES, bin_labels
from oddspan.datasets.exathlon.disturbances import KINDS, Disturbance
from oddspan.datasets.exathlon.features import features_of, open_trace, read_trace
from oddspan.datasets.exathlon.traces import RawTraces, archives, is_undisturbed

# Places in a trace, as shares of its length.
_TEST_START = 0.5
_EARLY_PART_END = 0.625
_DISTURBANCE_START = (0.72, 0.8)
_DISTURBANCE_LENGTH = (0.06, 0.1)
_DRIVER_RESTART_S = 65
_INFIX = "-synthetic-"


class Injected(RawTraces):
    """Exathlon's undisturbed raw traces, with synthetic disturbances put into copies of them."""

    name = "exathlon-injected"
    synthetic = True
    seed: NonNegativeInt = 0

    def files(self) -> dict[str, Files]:
        traces = {name: parts for name, parts in self._present().items() if is_undisturbed(name)}
        return {
            f"{trace}{_INFIX}{kind}": self._group_files(trace, traces)
            for trace in traces
            for kind in KINDS
        }

    def _training(self, files: Files) -> list[Series]:
        train = []
        for parts in archives(files).values():
            trace = read_trace(parts, step=self.step, all_metrics=self._all_metrics)
            train.append(self._scaled(trace.take(np.arange(self._split(len(trace))))))
        return train

    def _tests(self, sources: Sequence[SignalSource]) -> Iterator[tuple[Series, Ints]]:
        parts = archives(sources[0].files)
        names = (source.name for source in sources)
        for trace, copies in itertools.groupby(names, lambda name: name.partition(_INFIX)[0]):
            raw = open_trace(parts[trace], self._all_metrics)
            seconds = raw.seconds
            for name in copies:
                change = self._disturbance(name, len(seconds))
                rows = features_of(raw, self.step, self._all_metrics, change)
                anomaly = {
                    "start": seconds[change.start],
                    "end": seconds[change.stop - 1],
                    "type": TYPES[change.kind],
                }
                labels = bin_labels(seconds, pd.DataFrame([anomaly]), self.step)
                # As in the real traces, nothing is recorded after a crash.
                crash = change.kind == "bursty_input_crash"
                test = slice(self._split(len(rows)), labels.nonzero()[0][-1] if crash else None)
                yield self._scaled(rows.take(test)), labels[test]

    def _split(self, rows: int) -> int:
        return int(rows * (_EARLY_PART_END if self._many_examples else _TEST_START))

    def _disturbance(self, name: str, seconds: int) -> Disturbance:
        rng = np.random.default_rng([self.seed, zlib.crc32(name.encode())])
        kind = name.partition(_INFIX)[2]
        start = int(seconds * rng.uniform(*_DISTURBANCE_START))
        length = int(seconds * rng.uniform(*_DISTURBANCE_LENGTH))
        if kind == "driver_failure":
            length = min(length, _DRIVER_RESTART_S)
        return Disturbance(kind, start, start + length)
