"""A lasting change from one steady state to another. No window on either side of it is rare."""

from collections.abc import Iterator

import numpy as np

from oddspan.core.events import spans_of
from oddspan.core.types import Ints, Singles
from oddspan.detectors.auto.arrays import around, median, stride_of
from oddspan.detectors.auto.channels import Layout
from oddspan.detectors.auto.windows import Windows

STEADY_WINDOWS = 6
"""A state is steady over this many windows side by side. One more lies between two states."""

CLEARANCE = 2.5
"""The space between two states is this many times their width."""

PROMINENCE = 2.0
"""A step is this many times as large as any change that is not flagged."""

LEAST_WIDTH = 0.05
MOST_STEPS = 4
FLAGGED_ROWS = 32
SAME_STEP_ROWS = 256


def mark_steps(scores: Singles, windows: Windows, layout: Layout) -> None:
    """Raise ``scores``, of shape (channels, rows), to at least 1 just after each clear step.

    A step next to rows that are already marked is not marked again.
    """
    length, stride = windows.length, stride_of(windows.length)
    kinds = (windows.mean, windows.highest, -windows.lowest, *windows.spreads)
    summaries = np.concatenate([windows.masked(summary) for summary in kinds])
    apart = length // stride
    for index, place, height in _steps(summaries[:, ::apart], layout, length):
        kind, channel = divmod(index, len(scores))
        across = summaries[index, (place - 1) * apart : (place + 1) * apart + 1]
        crossed = np.argmax(np.abs(across - across[-1]) < np.abs(across - across[0]))
        # An average crosses over when half of its window is past the step. An extreme rises with
        # the window's last row, and falls with its first.
        lead = length * int(across[-1] > across[0]) if kind in (1, 2) else length // 2
        row = (place - 1) * length + crossed * stride + lead - stride // 2
        if not scores[channel, max(row - SAME_STEP_ROWS, 0) : row + SAME_STEP_ROWS].any():
            scores[channel, row : row + FLAGGED_ROWS] = 1 + np.log(height)


def _steps(summaries: Singles, layout: Layout, length: int) -> Iterator[tuple[int, int, float]]:
    """For each step: its summary, the window that it falls in, and a height of at least 1."""
    reach, count = STEADY_WINDOWS, summaries.shape[1]
    if count <= 2 * reach:
        return
    drift = np.nan_to_num(median(np.diff(summaries)))
    summaries = summaries - drift * np.arange(count, dtype=np.float32)
    high, low = (around(summaries, 0, reach - 1, pick) for pick in (np.maximum, np.minimum))
    before, after = np.s_[:, : count - 2 * reach], np.s_[:, reach + 1 : count - reach + 1]
    pieces = layout.pieces[::length][:count]
    unbroken = pieces[: -2 * reach] == pieces[2 * reach :]
    space = np.maximum(low[after] - high[before], low[before] - high[after])
    width, middle = high - low, (high + low) / 2
    # A random walk has narrow stretches by chance, so the usual width is the least.
    width = np.maximum((width[before] + width[after]) / 2, median(width)) + LEAST_WIDTH
    heights = unbroken * space / (CLEARANCE * width)
    changes = np.nan_to_num(unbroken * (middle[after] - middle[before]))
    for index in np.flatnonzero((heights >= 1).any(axis=1)):
        for place in _lone_steps(heights[index], changes[index], layout.trained / length - reach):
            yield int(index), place + reach, heights[index, place]


def _lone_steps(heights: Singles, changes: Singles, trained: float) -> Ints:
    """Of the places where ``heights`` reach 1, those that are neither routine nor a recovery."""
    places = np.array(
        [start + heights[start:stop].argmax() for start, stop in spans_of(heights >= 1)]
    )
    steps = changes[places]
    recovery = np.append(False, np.abs(steps[1:] + steps[:-1]) < np.abs(steps[:-1]) / 2)
    if len(places) > MOST_STEPS or recovery.sum() > 1:
        return places[:0]
    new = np.zeros_like(heights)
    new[places[places >= trained]] = 1
    usual = np.abs(changes[around(new, STEADY_WINDOWS + 1, STEADY_WINDOWS + 1) == 0]).max(initial=0)
    return places[(places >= trained) & ~recovery & (np.abs(steps) > PROMINENCE * usual)]
