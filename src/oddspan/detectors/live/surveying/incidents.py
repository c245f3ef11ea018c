"""Which past rows were incidents: the stream's verdicts, weighed again by ``auto``."""

import numpy as np

from oddspan.core.events import flags_of, spans_of
from oddspan.core.types import Bools, Floats
from oddspan.detectors.auto.channel import Reading
from oddspan.detectors.auto.robust import quantiles, zeroed
from oddspan.detectors.auto.scoring.statistics import LONGEST_BRIEF
from oddspan.detectors.live.memory import CHANGING, DOUBTED, NORMAL
from oddspan.detectors.live.rowwise.bursts import dies_away
from oddspan.detectors.live.rowwise.replay import BURST, LEARNED, SKIPPED, Roles
from oddspan.detectors.live.surveying.history import History

WILD_WIDTHS = 3.0
"""A value is wild if it lies so many times the width of the middle 80% outside that."""

UNEXPLAINED_SHARE = 0.25
"""An event was an incident throughout if ``auto`` flags this share of it."""


def wild_rows(values: Floats, among: Bools | slice = slice(None)) -> Bools:
    """The values that lie far from those ``among`` some rows."""
    low, high = quantiles(values[among], [0.1, 0.9])
    return np.abs(2 * values - low - high) > (2 * WILD_WIDTHS + 1) * (high - low)


def roles_of(flags: Bools, residuals: Floats | None = None) -> Roles:
    """How a replay takes each row, given those of events. Without residuals, none dies away."""
    runs, roles = spans_of(flags), np.where(flags, np.int8(BURST), np.int8(LEARNED))
    rows = runs[:, 1] - runs[:, 0]
    lasts = rows > LONGEST_BRIEF
    if residuals is not None and lasts.any():
        sizes = flags * zeroed(np.abs(residuals))
        areas, peaks = (way.reduceat(sizes, runs[:, 0]) for way in (np.add, np.maximum))
        lasts &= ~dies_away(rows, areas / (peaks + 1e-300))
    roles[flags_of(runs[lasts], len(flags))] = SKIPPED
    return roles


def reviewed(history: History, reading: Reading, adjusted: Floats, excuses: bool) -> Roles:
    """The roles of rows that ``auto`` has read. ``adjusted`` holds them without their seasons.

    An event that its expectation explains was a season or a mode, if that ``excuses`` any. What
    the stream passed as normal stays so, whatever it looks like beside later rows.
    """
    doubted, flags = history.marks == DOUBTED, reading.scan.scores() >= 1
    if doubted.mean() < 0.5:
        # Days of an error code can pass for a level.
        flags |= doubted & wild_rows(adjusted, ~doubted)
    if len(events := spans_of(doubted)):
        flagged = np.add.reduceat(flags & doubted, events[:, 0], dtype=np.int64)
        is_odd = flagged > UNEXPLAINED_SHARE * (events[:, 1] - events[:, 0])
        flags |= flags_of(events[is_odd], len(flags)) if excuses else doubted
    residuals = reading.forecast.residuals() if excuses else None
    roles = roles_of(flags & (history.marks != NORMAL), residuals)
    roles[history.marks == CHANGING] = SKIPPED
    return roles_of(wild_rows(adjusted)) if np.isnan(adjusted[roles == LEARNED]).all() else roles
