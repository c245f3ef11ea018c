"""Healthy readings of a few everyday systems, in their own units."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from oddspan.core.types import Floats


@dataclass(frozen=True)
class System:
    """``readings`` takes each row's time, counted in cycles of ``period`` rows."""

    readings: Callable[[Floats, Generator], dict[str, Floats]]
    step: str
    period: int
    cycles: int


def _wander(rows: int, memory: int, rng: Generator) -> Floats:
    """Noise of unit deviation that forgets its past over about ``memory`` rows."""
    weights = np.exp(-np.arange(5 * memory) / memory)
    shocks = rng.standard_normal(rows + len(weights) - 1)
    return np.convolve(shocks, weights / np.linalg.norm(weights), mode="valid")


def _bump(cycles: Floats, peak: float, sharpness: float) -> Floats:
    """A hill of height 1 at the same phase of each cycle."""
    return np.exp(sharpness * (np.cos(2 * np.pi * (cycles - peak)) - 1))


def _web_server(days: Floats, rng: Generator) -> dict[str, Floats]:
    rows = len(days)
    visits = 0.25 + 0.55 * _bump(days, 11 / 24, 2.0) + 0.6 * _bump(days, 20 / 24, 4.0)
    load = visits * (1 + 0.03 * _wander(rows, 12, rng) + 0.02 * _wander(rows, 200, rng))
    return {
        "requests_per_s": rng.poisson(900 * load).astype(np.float64),
        "cpu_percent": 8 + 52 * load + rng.normal(0, 1.2, rows),
        "latency_ms": (42 + 25 * load**2) * rng.lognormal(0, 0.05, rows),
        "memory_mb": 2050 + 260 * load + 20 * _wander(rows, 6, rng),
        "network_mbit_per_s": 310 * load * rng.lognormal(0, 0.03, rows),
        "disk_writes_per_s": rng.poisson(120, rows).astype(np.float64),
    }


def _building(days: Floats, rng: Generator) -> dict[str, Floats]:
    rows = len(days)
    outside = 14 + 9 * _bump(days, 15 / 24, 0.9) + 0.7 * _wander(rows, 150, rng)
    people = _bump(days, 13 / 24, 2.5) * (1 + 0.05 * _wander(rows, 20, rng))
    return {
        "outside_c": outside + rng.normal(0, 0.15, rows),
        "inside_c": 19.5 + 0.08 * outside + 1.1 * people + rng.normal(0, 0.05, rows),
        "humidity_percent": 95 - 2.2 * outside + rng.normal(0, 0.6, rows),
        "co2_ppm": 430 + 480 * people + rng.normal(0, 9, rows),
        "power_kw": 31 + 1.1 * outside + 44 * people + rng.normal(0, 1.1, rows),
    }


def _pump(cycles: Floats, rng: Generator) -> dict[str, Floats]:
    """Demand follows no clock, so only the agreement between the sensors is predictable."""
    rows = len(cycles)
    demand = 1 + 0.25 * np.tanh(_wander(rows, 40, rng))
    return {
        "flow_l_per_min": 420 * demand + rng.normal(0, 4, rows),
        "pressure_bar": 7.4 - 2.1 * demand**2 + rng.normal(0, 0.04, rows),
        "motor_current_a": 11 + 19 * demand + rng.normal(0, 0.2, rows),
        "vibration_mm_per_s": 1.8 * demand * rng.lognormal(0, 0.03, rows),
        "bearing_c": 61 + 0.8 * _wander(rows, 100, rng) + rng.normal(0, 0.1, rows),
    }


def _press(strokes: Floats, rng: Generator) -> dict[str, Floats]:
    rows = len(strokes)
    phase = strokes + 0.01 * _wander(rows, 200, rng)
    stroke = _bump(phase, 0.3, 6.0) + 0.35 * _bump(phase, 0.65, 14.0)
    return {"force_kn": 12 + 180 * stroke + rng.normal(0, 2.5, rows)}


def _reservoir(days: Floats, rng: Generator) -> dict[str, Floats]:
    return {"level_cm": 840 + np.cumsum(rng.normal(0, 0.8, len(days)))}


WEB_SERVER = System(_web_server, step="5min", period=288, cycles=14)
BUILDING = System(_building, step="10min", period=144, cycles=21)
PUMP = System(_pump, step="1min", period=120, cycles=24)
PRESS = System(_press, step="100ms", period=60, cycles=50)
RESERVOIR = System(_reservoir, step="1h", period=24, cycles=120)
