"""Sensors, control loops, batteries and vibration."""

import numpy as np

from made_up_situations.ingredients import (
    clock,
    solar_power,
    somewhere,
    vibration,
    wander,
    wave,
    weather,
)
from made_up_situations.judge import Situation, recipe


@recipe
def healthy_weather(rng):
    step, _, values = weather(rng)
    return Situation(values, step)


@recipe
def thermometer_jumps(rng):
    step, _, values = weather(rng)
    fault = somewhere(rng, len(values), rng.integers(1, 4))
    values[slice(*fault)] += rng.choice([-10, 10])
    return Situation(values, step, [fault])


@recipe
def thermometer_sticks(rng):
    step, day, values = weather(rng)
    start, stop = somewhere(rng, len(values), day)
    values[start:stop] = values[start]
    return Situation(values, step, [(start, stop)])


@recipe
def whole_degrees(rng):
    step, day, days = clock(rng, 14)
    values = 21 + 1.5 * wave(rng, days) + 0.3 * wander(rng, len(days), 0.9)
    fault = somewhere(rng, len(days), day // 8)
    values[slice(*fault)] += 6
    return Situation(values.round(), step, [fault])


@recipe
def one_sensor_drifts(rng):
    step, _, days = clock(rng, 14)
    rows = len(days)
    room = 20 + 3 * wave(rng, days) + 2 * wander(rng, rows, 0.995)
    values, start = (
        room[:, None] + rng.normal(0, 0.1, (rows, 4)),
        int(rows * rng.uniform(0.7, 0.85)),
    )
    values[:, 2] += np.interp(np.arange(rows), [start, rows], [0, 4])
    fault = ((start + rows) // 2, rows)
    return Situation(values, step, [fault], [(start, rows)], trained=rng.choice([0, rows // 2]))


@recipe
def healthy_solar_panel(rng):
    step, _, values = solar_power(rng)
    return Situation(values, step)


@recipe
def solar_panel_is_dead_for_a_day(rng):
    step, day, values = solar_power(rng)
    start = int(rng.integers(2, 29)) * day
    values[start : start + day] = 0
    return Situation(
        values, step, [(start + day // 3, start + 2 * day // 3)], [(start, start + day)]
    )


@recipe
def fault_after_warming_up(rng):
    values = 60 - 40 * np.exp(-np.arange(3000) / rng.uniform(30, 150)) + rng.normal(0, 0.3, 3000)
    fault = somewhere(rng, 3000, 20, 0.4)
    values[slice(*fault)] += 4
    return Situation(values, "s", [fault], [(0, 700)])


@recipe
def control_loop_hunts(rng):
    values, fault = 50 + 0.3 * wander(rng, 4000, 0.7), somewhere(rng, 4000, 300)
    phase = 2 * np.pi * np.arange(300) / rng.uniform(8, 50)
    values[slice(*fault)] += rng.uniform(1.5, 4) * np.sin(phase)
    return Situation(values, "s", [fault])


@recipe
def battery_reads_zero(rng):
    charge = []
    while len(charge) < 5000:
        low = rng.uniform(15, 40)
        charge += [*np.linspace(100, low, int((100 - low) * rng.uniform(4, 6)))]
        charge += [*np.linspace(low, 100, 40)]
    values, fault = charge[:5000] + rng.normal(0, 0.2, 5000), somewhere(rng, 5000, 5)
    values[slice(*fault)] = 0
    return Situation(values, "min", [fault])


@recipe
def heart_misses_a_beat(rng):
    period, rows = rng.uniform(60, 100), np.arange(8000)
    beats = np.cumsum(rng.normal(period, 0.04 * period, 150))
    missed = int(rng.integers(10, np.searchsorted(beats, 7700)))
    lags = rows - np.delete(beats, missed)[:, None]
    values = (np.exp(-(lags**2) / 8) + 0.25 * np.exp(-((lags - 20) ** 2) / 60)).sum(axis=0)
    before, after = beats[[missed - 1, missed + 1]].astype(int)
    values += rng.normal(0, 0.02, 8000)
    return Situation(values, "s", [(before, after)], cover=0.01)


def _lasting(rng):
    start = int(rng.integers(5000, 7000))
    return start, min(start + int(rng.integers(1000, 4000)), 9000)


@recipe
def healthy_vibration(rng):
    values = vibration(rng, 9000) + rng.normal(0, 0.03, 9000)
    return Situation(values, "s", trained=rng.choice([0, 3000]))


@recipe
def vibration_changes_its_swing(rng):
    values, fault = vibration(rng, 9000), _lasting(rng)
    values[slice(*fault)] *= rng.choice([0.25, 3])
    return Situation(
        values + rng.normal(0, 0.03, 9000), "s", [fault], trained=rng.choice([0, 3000])
    )


@recipe
def vibration_changes_its_speed(rng):
    speed, fault = np.ones(9000), _lasting(rng)
    speed[slice(*fault)] = rng.choice([0.33, 3])
    values = vibration(rng, 9000, speed) + rng.normal(0, 0.02, 9000)
    return Situation(values, "s", [fault], trained=3000)


@recipe
def vibration_changes_its_level(rng):
    values, fault = vibration(rng, 9000) + rng.normal(0, 0.03, 9000), _lasting(rng)
    values[slice(*fault)] += 2
    trained = rng.choice([0, 3000])
    # With no training, a level that holds is accepted after a tenth of the series.
    flagged = fault if trained else (fault[0], fault[0] + 900)
    return Situation(values, "s", [flagged], [(fault[0], fault[1] + 80)], trained=trained)


@recipe
def tank_level(rng):
    values, fills = np.full(5000, 50.0), True
    for row in range(1, 5000):
        fills = values[row - 1] < (80 if fills else 30)
        values[row] = values[row - 1] + (1.0 if fills else -rng.exponential(0.25))
    return Situation(values + rng.normal(0, 0.1, 5000), "min", trained=rng.choice([0, 2500]))


@recipe
def one_of_many_sensors_dies(rng):
    step, day, days = clock(rng, 7)
    count = int(rng.choice([6, 40]))
    values = np.column_stack(
        [20 + 3 * wave(rng, days) + wander(rng, len(days), 0.95) for _ in range(count)]
    )
    fault = somewhere(rng, len(days), day // 6, 0.55)
    values[slice(*fault), 3] = 0
    return Situation(values, step, [fault], trained=rng.choice([0, len(days) // 2]))
