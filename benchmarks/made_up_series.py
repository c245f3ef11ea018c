"""Clean series of several kinds, and faults to plant in a real one."""

import numpy as np
from scipy.ndimage import uniform_filter1d

PLAIN = ("noise", "cycle", "walk")
JUMPY = ("sawtooth", "square", "pulses")
TAILED = ("exponential", "lognormal", "t5")
FAULTS = ("reversed", "flipped", "smoothed", "noisy", "flat", "slow", "shrunk", "grown", "bump")


def background(rng, kind, rows):
    """A clean series whose noise has a deviation of about 1."""
    if kind in TAILED:
        tails = rng.exponential(size=rows), rng.lognormal(0.5, 0.5, rows), rng.standard_t(5, rows)
        return tails[TAILED.index(kind)]
    noise, place = rng.normal(size=rows), np.arange(rows)
    if kind in ("noise", "walk"):
        return noise if kind == "noise" else noise.cumsum()
    if kind in JUMPY:
        phase = (place / rng.integers(10, rows // 12) + rng.random()) % 1
        waves = phase, phase < 0.3, np.exp(-200 * (phase - 0.5) ** 2)
        return noise + rng.uniform(10, 100) * waves[JUMPY.index(kind)]
    periods = [12, 24, 168] if kind == "seasons" else [rng.uniform(10, 300)]
    waves = sum(rng.uniform(3, 30) * np.sin(2 * np.pi * place / period) for period in periods)
    return noise + waves + (kind != "cycle") * rng.uniform(-200, 200) * place / rows


def with_fault(rng, values, fault, earliest):
    """The values with about one cycle after ``earliest`` spoilt, and the labels that say where."""
    rows = min(_period(values), len(values) // 20)
    start = rng.integers(earliest + rows, len(values) - 2 * rows)
    part = values[start : start + rows]
    chord = np.linspace(part[0], part[-1], rows)
    wave = part - chord
    spoilt = {
        "reversed": chord + wave[::-1],
        "flipped": chord - wave,
        "smoothed": chord + uniform_filter1d(wave, max(rows // 6, 3), mode="constant"),
        "noisy": part + rng.normal(size=rows) * max(part.std() / 20, np.diff(part, 2).std()),
        "flat": chord,
        "slow": np.interp(np.arange(0, rows, 2 / 3), np.arange(rows), part),
        "shrunk": chord + wave / 2,
        "grown": chord + wave * 1.5,
        "bump": part + np.hanning(rows) ** 8 * part.std(),
    }[fault]
    pieces = values[:start], spoilt, values[start + rows :]
    return np.concatenate(pieces), np.repeat([0, 1, 0], list(map(len, pieces)))


def _period(values):
    """The lag of the highest autocorrelation after the first negative one."""
    wave = values - uniform_filter1d(values, min(len(values) // 4, 1500))
    power = np.abs(np.fft.rfft(wave, 2 * len(wave))) ** 2
    correlations = np.fft.irfft(power)[: min(1000, len(wave) // 8)]
    first = np.argmax(correlations < 0)
    return max(first + correlations[first:].argmax(), 16)
