"""The ``demo`` suite: healthy systems with faults put in at seeded places."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pandas as pd

from oddspan.core.component import NonNegativeInt
from oddspan.core.events import spans_to_times
from oddspan.core.series import Series
from oddspan.core.types import Floats
from oddspan.datasets.base import Dataset, Files, Signal
from oddspan.datasets.synthetic.faults import (
    TYPES,
    Fault,
    broken_correlation,
    changed_shape,
    level_shift,
    spike,
    stuck_sensor,
)
from oddspan.datasets.synthetic.systems import BUILDING, PRESS, PUMP, RESERVOIR, WEB_SERVER, System

_FIRST_TIME = "2025-03-03"
_TRAINING_SHARE = 0.4
_PLACES_TRIED = 4


@dataclass(frozen=True)
class _Recipe:
    system: System
    faults: tuple[tuple[Fault, str], ...] = ()
    """In time order, each with the channels that it strikes, apart by spaces."""
    only: str | None = None
    split: bool = False


def _single(system: System, channel: str, *faults: Fault, split: bool = False) -> _Recipe:
    return _Recipe(system, tuple((fault, channel) for fault in faults), channel, split)


def _multi(system: System, *faults: tuple[Fault, str], split: bool = False) -> _Recipe:
    return _Recipe(system, faults, None, split)


def _generate(dataset: str, name: str, recipe: _Recipe, seed: int) -> Signal:
    rng = np.random.default_rng([seed, zlib.crc32(name.encode())])
    period = recipe.system.period
    rows = period * recipe.system.cycles
    healthy = recipe.system.readings(np.arange(rows) / period, rng)
    readings = {channel: healthy[channel].copy() for channel in healthy}
    split = int(_TRAINING_SHARE * rows) if recipe.split else 0

    # Each fault has a stretch of its own, whose last two cycles it does not start in.
    edges = np.linspace(split + period, rows, len(recipe.faults) + 1).astype(np.int64)
    causes = [tuple(channels.split()) for _, channels in recipe.faults]
    spans = np.empty((len(causes), 2), dtype=np.int64)
    for number, (fault, _) in enumerate(recipe.faults):
        places = rng.integers(edges[number], edges[number + 1] - 2 * period, _PLACES_TRIED)
        start = _clearest(fault, healthy[causes[number][0]], places.tolist(), period)
        for channel in causes[number]:
            faulty = fault(healthy[channel], start, period)
            readings[channel][start : start + len(faulty)] = faulty
            spans[number] = start, start + len(faulty)

    channels = (recipe.only,) if recipe.only else tuple(readings)
    times = pd.date_range(_FIRST_TIME, periods=rows, freq=recipe.system.step, name="time")
    whole = Series(np.column_stack([readings[c] for c in channels]).round(2), channels, times)
    truth = spans_to_times(times, spans).assign(
        type=np.array([TYPES[fault] for fault, _ in recipe.faults], dtype=np.int64),
        channels=pd.Series(causes, dtype=object),
    )
    train = (whole.take(slice(split)),) if split else ()
    return Signal(dataset, name, whole.take(slice(split, None)), truth, train)


def _clearest(fault: Fault, healthy: Floats, places: list[int], period: int) -> int:
    """Where the fault changes most: in some places it would change next to nothing."""

    def change(start: int) -> float:
        faulty = fault(healthy, start, period)
        return round(float(np.abs(faulty - healthy[start : start + len(faulty)]).mean()), 6)

    return max(places, key=change)


class _Demo(Dataset):
    seed: NonNegativeInt = 0

    synthetic = True
    type_names: ClassVar[Mapping[int, str]] = {
        kind: fault.__name__ for fault, kind in TYPES.items()
    }
    RECIPES: ClassVar[dict[str, _Recipe]]

    def files(self) -> dict[str, Files]:
        return dict.fromkeys(self.RECIPES, ())

    def read(self, name: str, files: Files) -> Signal:
        return _generate(self.name, name, self.RECIPES[name], self.seed)


class SingleChannel(_Demo):
    """Generated series of one channel, some of them clean."""

    name = "demo-single"
    RECIPES: ClassVar[dict[str, _Recipe]] = {
        "latency-spikes": _single(WEB_SERVER, "latency_ms", spike, spike, spike),
        "memory-shift": _single(WEB_SERVER, "memory_mb", level_shift, split=True),
        "traffic-odd-day": _single(WEB_SERVER, "requests_per_s", changed_shape),
        "disk-mixed": _single(WEB_SERVER, "disk_writes_per_s", level_shift, spike),
        "thermometer-stuck": _single(BUILDING, "outside_c", stuck_sensor, stuck_sensor),
        "power-mixed": _single(BUILDING, "power_kw", spike, level_shift, split=True),
        "press-double-stroke": _single(PRESS, "force_kn", changed_shape, split=True),
        "flow-meter-stuck": _single(PUMP, "flow_l_per_min", stuck_sensor),
        "traffic-clean": _single(WEB_SERVER, "requests_per_s"),
        "disk-clean": _single(WEB_SERVER, "disk_writes_per_s", split=True),
        "reservoir-clean": _single(RESERVOIR, "level_cm"),
    }
    size = len(RECIPES)


class ManyChannels(_Demo):
    """Generated series of several channels, with known causes, some of them clean."""

    name = "demo-multi"
    RECIPES: ClassVar[dict[str, _Recipe]] = {
        "server-overload": _multi(
            WEB_SERVER,
            (spike, "latency_ms disk_writes_per_s"),
            (level_shift, "memory_mb latency_ms"),
        ),
        "server-idle-cpu": _multi(
            WEB_SERVER,
            (broken_correlation, "cpu_percent"),
            (stuck_sensor, "network_mbit_per_s"),
            split=True,
        ),
        "building-sensors": _multi(
            BUILDING,
            (stuck_sensor, "co2_ppm"),
            (changed_shape, "power_kw"),
            (level_shift, "inside_c"),
        ),
        "pump-leak": _multi(
            PUMP, (broken_correlation, "pressure_bar"), (broken_correlation, "flow_l_per_min")
        ),
        "pump-bearing": _multi(
            PUMP,
            (spike, "vibration_mm_per_s"),
            (level_shift, "bearing_c vibration_mm_per_s"),
            split=True,
        ),
        "building-clean": _multi(BUILDING, split=True),
        "pump-clean": _multi(PUMP),
    }
    size = len(RECIPES)


def showcase() -> Signal:
    """Two weeks of a web server, with a latency spike, a memory shift and a stuck CPU gauge."""
    faults = (spike, "latency_ms"), (level_shift, "memory_mb"), (stuck_sensor, "cpu_percent")
    return _generate("demo", "web-server", _multi(WEB_SERVER, *faults), seed=0)
