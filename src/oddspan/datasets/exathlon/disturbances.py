"""Rough imitations of Exathlon's six disturbances, applied to clean raw readings.

They exercise the raw path where no real disturbed trace is at hand. They move the metrics that a
disturbance is defined by, and do not simulate Spark.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from oddspan.core.types import Floats
from oddspan.datasets.exathlon.cleaning import NO_READING

Effect: TypeAlias = Callable[[Floats, int, int], None]
"""Changes one metric's readings in place, given the rows that the disturbance spans."""


def _level(first: float, last: float | None = None) -> Effect:
    """A gauge reads ``first`` times as much, rising to ``last`` times."""

    def effect(gauge: Floats, start: int, stop: int) -> None:
        gauge[start:stop] *= np.linspace(first, last or first, stop - start)

    return effect


def _rate(factor: float) -> Effect:
    """A counter grows ``factor`` times as fast, and keeps what it gained or lost."""

    def effect(counter: Floats, start: int, stop: int) -> None:
        gained = (factor - 1) * (counter[start:stop] - counter[start - 1])
        counter[start:stop] += gained
        counter[stop:] += gained[-1]

    return effect


def _backlog(most_ms: float) -> Effect:
    def effect(delay: Floats, start: int, stop: int) -> None:
        delay[start:stop] += np.linspace(0, most_ms, stop - start)

    return effect


def _silence(metric: Floats, start: int, stop: int) -> None:
    metric[start:stop] = NO_READING


def _busy(percent: Floats, start: int, stop: int) -> None:
    percent[start:stop] = 100 - 0.05 * (100 - percent[start:stop])


_RECORDS = r"total(Received|Processed)Records|executor_(records|shuffle\w+_count|cpuTime|runTime)"
_BATCH_SIZE = "lastReceivedBatch_records"
_BATCH_TIME = "(processing|total)Delay"
_WAITING = "(scheduling|total)Delay"
_MEMORY = "memUsed_MB"

_EFFECTS: dict[str, list[tuple[str, Effect]]] = {
    "bursty_input": [
        (_RECORDS, _rate(3)),
        (f"{_BATCH_SIZE}|{_BATCH_TIME}|{_MEMORY}", _level(3)),
        (_WAITING, _backlog(2_000)),
    ],
    "bursty_input_crash": [
        (_RECORDS, _rate(6)),
        (_BATCH_SIZE, _level(6)),
        (f"{_BATCH_TIME}|{_MEMORY}|jvm_heap_used", _level(2, 8)),
        (_WAITING, _backlog(60_000)),
    ],
    "stalled_input": [
        (_RECORDS, _rate(0)),
        (_BATCH_SIZE, _level(0)),
        (f"{_BATCH_TIME}|{_MEMORY}", _level(0.2)),
    ],
    "cpu_contention": [
        (r"node5_CPU\w+_Idle%", _level(0.05)),
        (r"node5_CPU\w+_User%", _busy),
        ("executor_runTime", _rate(2)),
        (_BATCH_TIME, _level(2)),
    ],
    "driver_failure": [(r"^(driver|\d)_", _silence)],
    "executor_failure": [("^1_", _silence), (_BATCH_TIME, _level(2))],
}
KINDS = tuple(_EFFECTS)


@dataclass(frozen=True)
class Disturbance:
    """One kind of disturbance over the seconds ``[start, stop)`` of a trace."""

    kind: str
    start: int
    stop: int

    def __call__(self, names: list[str], readings: Floats) -> Floats:
        disturbed = readings.copy()
        for pattern, effect in _EFFECTS[self.kind]:
            for column, name in enumerate(names):
                if re.search(pattern, name):
                    effect(disturbed[:, column], self.start, self.stop)
        return np.where(readings == NO_READING, NO_READING, disturbed)
