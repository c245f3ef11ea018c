"""Healthy signals, and places for faults in them."""

import numpy as np
from scipy.signal import lfilter


def clock(rng, days, steps=(5, 10, 15)):
    """The step, the rows of a day, and each row's time in days from a Monday."""
    minutes = int(rng.choice(steps))
    day = 1440 // minutes
    return f"{minutes}min", day, np.arange(int(days * day)) / day


def wave(rng, days):
    return np.sin(2 * np.pi * (days - rng.uniform(0.2, 0.45)))


def cpu(rng, days):
    """A daily cycle in noise of deviation 1, which is sometimes correlated."""
    memory = rng.choice([0, 0, 0.6])
    noise = lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=len(days)))
    return 60 + rng.uniform(4, 20) * wave(rng, days) + noise


def traffic(rng, days):
    """Busy days, quiet nights and slow weekends, with noise in proportion."""
    weekend = np.where(days % 7 >= 5, rng.uniform(0.5, 0.65), 1)
    noise = rng.normal(1, rng.uniform(0.02, 0.05), len(days))
    return 600 * (1 + rng.uniform(0.5, 0.8) * wave(rng, days)) * weekend * noise


def rides(rng, count):
    days = np.arange(count)
    year = 1 + rng.uniform(0, 0.12) * np.sin(2 * np.pi * (days / 365.25 + rng.random()))
    week = np.array([1, 1.02, 1.03, 1.02, 0.98, 0.6, 0.45])[days % 7]
    return 1500 * year * week * rng.normal(1, rng.uniform(0.015, 0.035), count)


def apart(rng, first, rows, count, length):
    """Spans at random places, with room between them."""
    room = 2 * length + 6
    starts = first + np.sort(rng.integers(0, rows - first - count * room, count))
    starts += room * np.arange(count)
    return [(int(start), int(start) + length) for start in starts]


def pump(rng):
    rows, running = 3000, []
    while len(running) < rows:
        running += [1] * rng.integers(200, 500) + [0] * rng.integers(70, 180)
    on = np.array(running[:rows], float)
    heat = lfilter([0.08], [1, -0.92], on - 1) + 1
    noise = rng.normal(size=(4, rows))
    flow, amps = on * (120 + 2 * noise[0]), on * (42 + 0.6 * noise[1])
    vibration = 0.05 + on * (2 + 0.08 * noise[3])
    return on, np.column_stack([flow, amps, 22 + 40 * heat + 0.4 * noise[2], vibration])


def somewhere(rng, rows, length, first=0.1):
    start = int(rng.integers(int(first * rows), rows - length - 5))
    return start, start + int(length)


def wander(rng, rows, memory):
    """Correlated noise of deviation 1."""
    return lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=rows))


def bursts(rng, rows):
    return 100 * np.exp(rng.uniform(0.3, 0.7) * wander(rng, rows, rng.uniform(0.6, 0.9)))


def heap(rng, rows):
    """Memory that is collected whenever it is nearly full."""
    values, used, full = np.empty(rows), 300.0, 800.0
    for row in range(rows):
        used += rng.gamma(4, 2.5)
        if used > full:
            used, full = rng.normal(300, 15), rng.normal(800, 25)
        values[row] = used
    return values


def weather(rng):
    step, day, days = clock(rng, rng.choice([14, 30, 60]), (10, 30, 60))
    swing = 5 + 1.2 * wander(rng, len(days), 1 - 0.5 / day)
    fronts = 3 * lfilter([1 / 6] * 6, 1, wander(rng, len(days), 1 - 0.3 / day))
    return step, day, 15 + swing * wave(rng, days) + fronts + rng.normal(0, 0.15, len(days))


def solar_power(rng):
    step, day, days = clock(rng, 30, (10, 15, 30))
    sky = 0.8 + 0.12 * wander(rng, len(days), 1 - 2 / day) + rng.normal(0, 0.04, len(days))
    return step, day, 5 * np.maximum(np.sin(2 * np.pi * (days - 0.25)), 0) * np.clip(sky, 0.1, 1)


def vibration(rng, rows, speed=1):
    """A cycle whose length and swing both vary a little."""
    phase = (
        2 * np.pi * np.cumsum(speed * (1 + 0.08 * wander(rng, rows, 0.98))) / rng.uniform(20, 80)
    )
    return (1 + 0.1 * wander(rng, rows, 0.99)) * (np.sin(phase) + 0.4 * np.sin(2 * phase + 1))
