"""Finding where in its cycle a channel stands, after a break or a slip."""

import numpy as np

from oddspan.detectors.auto.expecting.expectation import scaled_by
from oddspan.detectors.auto.expecting.periods import shift_finder
from oddspan.detectors.auto.robust import median, trimmed, zeroed
from oddspan.detectors.live.memory import FIRST_BIN, FOUND, PROFILES, SLOW
from oddspan.detectors.live.records import Record, Records, copied
from oddspan.detectors.live.rowwise.verdict import REPHASE_ROWS
from oddspan.detectors.live.surveying.history import History
from oddspan.detectors.live.surveying.past import Past, parts_of

BETTER_SHARE, USUAL_ERRORS = 0.8, 3.0
"""A cycle has slipped if another phase leaves this share of the error, and so many usual ones."""


def find_phase(series: Record, own: Records, history: History) -> None:
    """Put each found period of the one channel in ``own`` in the phase of the latest rows."""
    channel, calendar_only = own[0], copied(own)
    calendar_only["bins"][:, FOUND:] = 0
    cycle = int(max(channel["bins"][FOUND] / channel["paces"][FOUND], REPHASE_ROWS)) + 1
    past = Past.of(channel, history.last(min(series["rows"] - channel["first_row"], cycle)))
    left = trimmed(scaled_by(past.values, channel["offset"]) - parts_of(calendar_only, past))
    usual = channel["errors"][SLOW] * channel["growth"]
    usual /= abs(channel["levels"][SLOW]) + channel["offset"] if channel["offset"] else 1
    for profile in range(FOUND, PROFILES):
        if size := int(channel["bins"][profile]):
            shape = channel["profiles"][FIRST_BIN[profile] :][:size] * channel["sizes"][profile]
            ago = np.arange(1 - len(left), 1) * channel["paces"][profile]
            bins = np.rint(channel["positions"][profile] + ago).astype(np.int64) % size
            shift = shift_finder(shape)(bins, left - median(left - shape.mean()))
            left, shifted = (left - shape[(bins - by) % size] for by in (0, shift))
            error, least = (zeroed(np.abs(one - median(one))).mean() for one in (left, shifted))
            if channel["is_lost"] or least < min(BETTER_SHARE * error, USUAL_ERRORS * usual):
                channel["positions"][profile] -= shift
                left = shifted
    channel["needs_phase"] = channel["is_lost"] = False
