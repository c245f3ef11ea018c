"""What is normal for ``auto_causal``: bounds from the extremes of past blocks of rows."""

import numpy as np

from oddspan.core.types import Floats
from oddspan.detectors.auto.causal_kernel import (
    LEVEL,
    LONG_MEAN,
    ROUGHNESS,
    SHORT_MEAN,
    WINDOWS,
)

HIGH, LOW, TOTAL, COUNT = range(4)
FIELDS = ("high", "low", "total", "count")
EMPTY_BLOCK = np.array([-np.inf, np.inf, 0.0, 0.0])

MARGIN = 1.2
"""An event opens this many times as far from the centre as normal rows have reached."""

HABIT_ROWS = 1024
"""A height is normal once it was reached twice, and once in this many rows or four blocks."""

RARE_PEAK_LIMIT = 3.0
"""Rarer peaks stretch the bounds to at most this many times their usual reach."""

OTHER_SIDE_SHARE = 0.15
"""Each side borrows this much of the other's reach, so that a floor or ceiling has some slack."""

FEWEST_WINDOWS = 4
FEWEST_ROWS = 48


def merged_in_pairs(blocks: Floats) -> Floats:
    """Half as many blocks, each twice as long. ``blocks`` is (blocks, fields, channels, views)."""
    merged = blocks[::2].copy()
    merged[:, HIGH] = np.maximum(merged[:, HIGH], blocks[1::2, HIGH])
    merged[:, LOW] = np.minimum(merged[:, LOW], blocks[1::2, LOW])
    merged[:, TOTAL:] += blocks[1::2, TOTAL:]
    return merged


def bounds(blocks: Floats, origins: Floats, margin: float) -> dict[str, Floats]:
    """Each view's centre, and how far up and down from it an event opens.

    A view with too few normal rows behind it gets an infinite reach.
    """
    high, low, total, count = blocks.transpose(1, 0, 2, 3).copy()
    rows = count.sum(axis=0)
    centre = total.sum(axis=0) / np.maximum(rows, 1)
    unseen = high < low
    high, low = np.where(unseen, centre, high), np.where(unseen, centre, low)

    # Rounding errors of an exact signal must not pass for noise.
    extent = np.sort(high[..., LEVEL] - low[..., LEVEL], axis=0)[len(high) // 2]
    resolution = 1e-6 * extent + 1e-15 * np.abs(np.nan_to_num(origins)) + 1e-150
    least_reach = np.repeat(resolution[:, None], len(WINDOWS), axis=1)
    wander = _wander(high[..., LEVEL], low[..., LEVEL], resolution)

    # Roughness is compared as a ratio, so that a sensor that sticks stands out too.
    floor = 0.03 * centre[:, ROUGHNESS] + 10 * resolution
    for extreme in (high, low, centre):
        extreme[..., ROUGHNESS] = np.log(extreme[..., ROUGHNESS] + floor)
    least_reach[:, ROUGHNESS] = 0.2

    rises, falls = (np.sort(np.maximum(x, 0), axis=0) for x in (high - centre, centre - low))
    up, down = _reaches(rises, falls, rows[:, LEVEL])

    # The fewer windows were seen, the further the next may fall outside them by chance.
    slack = margin * MARGIN * (1 + 2 * np.sqrt((WINDOWS + 32) / np.maximum(rows, 1)))
    slack[:, [LEVEL, SHORT_MEAN, LONG_MEAN]] *= 1 + wander[:, None] ** 2
    unready = np.where(rows < np.maximum(FEWEST_WINDOWS * WINDOWS, FEWEST_ROWS), np.inf, 0)
    borrowed = OTHER_SIDE_SHARE * (down - up)
    return {
        "centre": centre,
        "reach_up": np.maximum(slack * (up + borrowed), least_reach) + unready,
        "reach_down": np.maximum(slack * (down - borrowed), least_reach) + unready,
        "roughness_floor": floor,
    }


def _reaches(rises: Floats, falls: Floats, rows: Floats) -> list[Floats]:
    """How far normal rows go up and down, from the blocks' extremes in rising order."""
    columns, usual = np.arange(len(rows)), -1 - len(rises) // 4
    habit = np.minimum(np.maximum(rows // HABIT_ROWS + 1, 2), -usual).astype(np.int64)
    either_side = (rises[usual] + falls[usual]) / 2
    reaches = []
    for side in (rises, falls):
        limit = RARE_PEAK_LIMIT * np.maximum(side[usual], either_side)
        reaches.append(np.maximum(np.minimum(side[-2:].mean(axis=0), limit), side[-habit, columns]))
    return reaches


def _wander(high: Floats, low: Floats, resolution: Floats) -> Floats:
    """From 0, when all blocks cover the same levels, to 1, for a trend or a random walk."""
    middles = np.sort(high + low, axis=0) / 2
    quarter = len(middles) // 4
    between = middles[-1 - quarter] - middles[quarter]
    return np.minimum(between / ((high - low).mean(axis=0) + resolution), 1.0)
