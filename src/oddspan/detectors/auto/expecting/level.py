"""The level: where a channel sits once its seasons are taken out.

A Kalman filter follows the medians of blocks of rows. A block outside its gate is a change and
not a drift, so the level is held and the change stays an event.
"""

import math
from typing import NamedTuple

import numpy as np

from oddspan.core.types import Bools, Floats, Ints
from oddspan.detectors.auto.robust import (
    bridged,
    deviation,
    in_blocks,
    median,
    quantiles,
    row_quantile,
    running_median,
    running_total,
    usual_size,
    zeroed,
)
from oddspan.detectors.auto.tails import ALARM

BLOCKS = 64
LONGEST_BLOCK = 4096

STEADY = 0.5
"""A level is constant if its blocks differ by less than this share of the noise within them."""

HELD_SHARE = 1 / 10
"""Without training, a change that never reverts is the new normal after this share of the rows."""

SMOOTHED_BLOCKS = 5
SMOOTH = 0.7
"""A level is a curve if its slope changes by less than this share. A random walk's does by 1.2."""

SLOPE_ERROR = 0.2
"""The share of its usual slope by which a curve may be out."""

GATE = 4.5
"""A block this many deviations from the level is a change."""

CREEP = 0.1
"""The gain of a steady level that keeps to the calendar: people's doings slowly grow."""


class Level(NamedTuple):
    block: int
    drift: float
    """For each row."""
    noise: float
    """Of a block's median."""
    wander: float
    """The deviation of the level's own change from block to block: 0 if it is constant."""
    lowest: float
    highest: float
    last: float
    """These three are without the drift, which ``rows`` rows of training have gathered."""
    rows: int
    visited: tuple[float, float]
    """The lowest and the highest block, changes and drift included."""
    curved: bool
    """Whether its slope changes slowly, as in a day or two of traffic."""

    @property
    def latest(self) -> float:
        return self.last + self.drift * self.rows


def fit_level(values: Floats, cyclic: bool = False) -> tuple[Level, Floats, Bools]:
    """What the level is like, its value at each row, and the rows at which it was held.

    The values are ``cyclic`` if they may hold a daily cycle that they are too few to show.
    """
    rows = len(values)
    block = max(min(rows // BLOCKS, LONGEST_BLOCK), min(4, rows // 8), 1)
    table = in_blocks(values, block)
    medians = row_quantile(table, 0.5)
    count, (low, high) = len(medians), quantiles(medians, [0, 1])
    lag = max(count // 8, 1)
    drift = _drift(medians, lag) / block
    if drift:
        table = in_blocks(values - drift * np.arange(rows), block)
        medians = row_quantile(table, 0.5)
    within = usual_size(table - medians[:, None])
    noise = max(
        usual_size(np.diff(medians)) / math.sqrt(2), within * max(1.25 / math.sqrt(block), 0.15)
    )
    moves = deviation(medians[lag:] - medians[:-lag])
    steady = not drift and _scatter(medians) <= max(STEADY * within, 1.5 * noise)
    wander = max(moves / math.sqrt(lag), noise / 2) * (not steady)
    opening = medians[np.isnan(medians).argmin() :][: max(2 * lag if steady else lag, 5)]
    first = median(opening)
    if steady and abs(np.sign(np.diff(opening[:lag])).sum()) == lag - 1 >= 5:
        # The series begins on its way to a level.
        first = median(medians[: count // 2])
    patience = max(round(HELD_SHARE * count), 2)
    slopes = np.diff(medians)
    curved = bool(wander and usual_size(np.diff(slopes)) < SMOOTH * usual_size(slopes))
    if curved:
        levels, held, regimes = _track_curve(medians, patience)
    else:
        # A cycle carries the level far, but never suddenly.
        pace = min(wander, noise) if cyclic else wander
        levels, held, regimes = _track(medians, first, noise, pace, patience)
    lowest, highest, last = float(levels.min()), float(levels.max()), float(levels[-1])
    level = Level(block, drift, noise, wander, lowest, highest, last, rows, (low, high), curved)
    by_row = _by_row(levels, regimes, block, rows) + drift * np.arange(rows)
    return level, by_row, _held_rows(held * (medians - levels), values - by_row, block)


def follow_level(level: Level, values: Floats, gap: float | None, creeps: bool) -> Floats:
    """The level of new rows that start ``gap`` rows after training. No change is accepted."""
    block, drift, noise, wander, lowest, highest, last, trained, _, curved = level
    if not wander and not creeps and lowest == highest:
        return np.full(len(values), last)
    ramp = drift * (np.arange(len(values)) + trained + (gap or 0))
    medians = row_quantile(in_blocks(values - ramp, block), 0.5)
    if gap is None:
        reach = abs(drift) * trained
        lowest, highest = lowest - reach, highest + reach
    else:
        reach = GATE / 2 * wander * math.sqrt(max(gap, 0) / block)
        lowest, highest = (last - reach, last + reach) if gap >= 0 else (lowest, highest)
    first = min(max(median(medians[np.isnan(medians).argmin() :][:3]), lowest), highest)
    if not wander:
        first = last if abs(first - last) < GATE * noise else first
        levels = _crept(medians, first, noise * creeps)
        return _by_row(levels, np.zeros(len(levels), dtype=np.int64), block, len(values))
    if curved and len(medians) > SMOOTHED_BLOCKS and abs(medians[0] - first) < GATE * noise:
        levels, _, regimes = _track_curve(medians, len(medians) + 1)
        return _by_row(levels, regimes, block, len(values)) + ramp
    # However long a change is held, the gate stays near the range that training showed.
    widest = (level.highest - level.lowest) / 4
    levels, _, regimes = _track(medians, first, noise, wander, len(medians) + 1, widest**2)
    return _by_row(levels, regimes, block, len(values)) + ramp


def _held_rows(changes: Floats, residuals: Floats, block: int) -> Bools:
    """The rows of blocks with a change, and those beside them that go half as far."""
    changes = zeroed(changes)
    held = (changes != 0).repeat(block)[: len(residuals)]
    for beside in (np.append(0, changes[:-1]), np.append(changes[1:], 0)) if held.any() else ():
        change = beside.repeat(block)[: len(residuals)]
        held |= 2 * residuals * change > change * change
    return held


def _scatter(medians: Floats) -> float:
    """The deviation of blocks about one level, or about two if a clear step divides them."""
    jumps = np.abs(zeroed(medians[2:] - medians[:-2]))
    whole = deviation(medians - median(medians))
    if not len(jumps):
        return whole
    sides = np.split(medians, [int(jumps.argmax()) + 1])
    divided = deviation(np.concatenate([side - median(side) for side in sides]))
    return divided if abs(median(sides[0]) - median(sides[1])) > ALARM * divided else whole


def _crept(medians: Floats, level: float, noise: float) -> Floats:
    """A level that moves towards each block by a little, which is too slow to follow a fault."""
    levels = np.empty(len(medians))
    for number, value in enumerate(medians.tolist()):
        if abs(value - level) <= GATE * noise:
            level += CREEP * (value - level)
        levels[number] = level
    return levels


def _drift(medians: Floats, lag: int) -> float:
    """The change from block to block, if most of the series keeps to it."""
    rises = (medians[lag:] - medians[:-lag]) / lag
    drift = median(rises)
    scatter = deviation(rises - drift)
    if abs(drift) <= scatter:
        return 0.0
    half = len(medians) // 2
    overall = median(medians[half:] - medians[:-half]) / half
    return overall if abs(overall - drift) < scatter else drift


def _track(
    medians: Floats,
    level: float,
    noise: float,
    wander: float,
    patience: int,
    most: float = math.inf,
) -> tuple[Floats, Bools, Ints]:
    """Each block's level, whether it was held, and the number of changes accepted before it."""
    blocks: list[float] = medians.tolist()
    held, regimes = np.zeros(len(blocks), dtype=bool), np.zeros(len(blocks), dtype=np.int64)
    levels = np.empty(len(blocks))
    former: list[float] = []
    variance, waited = noise**2, 0
    for number, value in enumerate(blocks):
        variance = min(variance + wander**2, max(most, noise**2 + wander**2))
        gate = GATE * math.sqrt(variance + noise**2)
        if abs(value - level) > gate:
            accepted = any(abs(value - earlier) < GATE * noise for earlier in former)
            if waited >= patience and not accepted:
                low, high = quantiles(medians[number - patience : number + patience], [0.15, 0.85])
                settled = high - low <= GATE * math.hypot(noise, wander) and low <= value <= high
                ahead = medians[number : number + max(3 * patience - waited, 0)]
                accepted = settled and not (abs(ahead - level) <= gate).any()
            if accepted:
                former.append(level)
                level, variance = value, noise**2
        if abs(value - level) <= gate:
            gain = variance / (variance + noise**2) if variance else 0.0
            level, variance, waited = level + gain * (value - level), variance * (1 - gain), 0
        elif not math.isnan(value):
            held[number], waited = True, waited + 1
        regimes[number], levels[number] = len(former), level

    # The filter lags, so the blocks that it let through are smoothed from both sides.
    for regime in range(len(former) + 1):
        part = np.flatnonzero(regimes == regime)
        kept = part[~held[part] & ~np.isnan(medians[part])]
        if len(kept) and wander:
            smooth = running_median(medians[kept], SMOOTHED_BLOCKS)
            smooth[1:-1] += np.clip(np.diff(smooth, 2) / 4, -noise, noise)
            levels[part] = np.interp(part, kept, smooth)
        elif len(kept):
            levels[part] = median(medians[kept])
    return levels, held, regimes


def _track_curve(medians: Floats, patience: int) -> tuple[Floats, Bools, Ints]:
    """The same about the sum of the usual slopes, which leaves a far narrower gate."""
    slopes = bridged(running_median(np.diff(medians), SMOOTHED_BLOCKS))
    course = running_total(slopes)
    left = medians - course
    noise = max(usual_size(np.diff(left)), SLOPE_ERROR * usual_size(slopes))
    levels, held, regimes = _track(left, median(left[:SMOOTHED_BLOCKS]), noise, noise, patience)
    return levels + course, held, regimes


def _by_row(levels: Floats, regimes: Ints, block: int, rows: int) -> Floats:
    ends = np.pad(levels, 1, "reflect", reflect_type="odd")
    level = np.interp(np.arange(rows), (np.arange(len(ends)) - 0.5) * block - 0.5, ends)
    for before in np.flatnonzero(np.diff(regimes)):
        level[before * block : (before + 1) * block] = levels[before]
        level[(before + 1) * block : (before + 2) * block] = levels[before + 1]
    return level
