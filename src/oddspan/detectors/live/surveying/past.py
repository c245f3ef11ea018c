"""Past rows as the kernel replays them: what their seasons add, and their statistics."""

from typing import NamedTuple

import numpy as np

from oddspan.core.types import Floats
from oddspan.detectors.live.memory import FOUND, TESTS
from oddspan.detectors.live.records import Record, Records, copied
from oddspan.detectors.live.rowwise.replay import SKIPPED, Roles, replay
from oddspan.detectors.live.rowwise.stamp import STAMP
from oddspan.detectors.live.surveying.history import History


class Past(NamedTuple):
    values: Floats
    times: Floats
    guides: Floats
    """The readings of the channel that tells the mode."""
    calendar: Floats
    """What the calendar adds, or NaN where the channel's table can say."""

    @classmethod
    def of(cls, channel: Record, history: History, guides: Floats | None = None) -> "Past":
        values = history.values(channel)
        guides = values if guides is None else guides[-len(values) :]
        return cls(values, history.times, guides, np.full(len(values), np.nan))


def parts_of(own: Records, past: Past) -> Floats:
    """What the seasons or modes add to each row. The one channel in ``own`` stays as it is."""
    rows = len(past.values)
    if not (own[0]["bins"].any() or own[0]["has_modes"]):
        return np.zeros(rows)
    return _replayed(copied(own), past, np.full(rows, SKIPPED, np.int8), np.full(rows, np.nan))[0]


def without_seasons(channel: Record, values: Floats, parts: Floats) -> Floats:
    """The level that would give each value."""
    offset, amplitude = channel["offset"], channel["amplitude"]
    if not offset:
        return np.asarray(values - amplitude * parts)
    return np.asarray(
        (values + offset) / np.maximum(1 + amplitude * np.expm1(parts), 0.01) - offset
    )


def statistics_of(own: Records, past: Past, roles: Roles, seats: Floats) -> Floats:
    """Let the channel learn from the rows. Returns its statistics, of shape (tests, rows)."""
    channel = own[0]
    # The rows of events are known, so no limit need hold a statistic back.
    repeats, channel["limits"], channel["block_peaks"] = channel["repeats"], np.inf, 0.0
    statistics = _replayed(own, past, roles, seats)[1]
    channel["repeats"], channel["renewed_at"] = repeats, channel["learned"]
    return statistics


def _replayed(own: Records, past: Past, roles: Roles, seats: Floats) -> tuple[Floats, Floats]:
    channel, rows = own[0], len(roles)
    channel["positions"][FOUND:] -= rows * channel["paces"][FOUND:]
    parts, statistics = np.full(rows, np.nan), np.full((TESTS, rows), np.nan)
    # Copies give the kernel one type for each array, whatever its layout and flags.
    values, times, guides, calendar = (np.array(part) for part in past)
    replay(own, values, times, guides, roles, seats, calendar, parts, statistics, STAMP)
    return parts, statistics
