"""Making a change that has lasted the new normal."""

import numpy as np

from oddspan.core.durations import DAY, WEEK
from oddspan.core.types import Floats
from oddspan.detectors.auto.robust import deviation, median
from oddspan.detectors.live.memory import CENTRE, CHANGING, DOUBTED, FEWEST_ROWS, NORMAL, SLOW
from oddspan.detectors.live.records import Record, Records
from oddspan.detectors.live.rowwise.limits import RECORD_MARGINS
from oddspan.detectors.live.rowwise.replay import LEARNED
from oddspan.detectors.live.surveying.calibration import RANGE_TESTS, UNKNOWN_NOISE, calibrate
from oddspan.detectors.live.surveying.history import History, places_of
from oddspan.detectors.live.surveying.incidents import roles_of, wild_rows
from oddspan.detectors.live.surveying.past import Past, parts_of, statistics_of, without_seasons
from oddspan.detectors.live.surveying.relearning import allow_for_slope

SETTLED_SHARE = 0.75
"""The new normal is learned from this share of the event: the first rows may be on their way."""

FORMER_SPANS = 8.0
"""What an accepted change replaced is remembered for this many times as long as it took."""

MOST_AMPLITUDE = 10.0


def accept(series: Record, own: Records, history: History, guides: Floats | None) -> None:
    """Learn the open event's level and trend, its share of the seasons, and its noise."""
    channel, steps = own[0], float(own[0]["event_steps"])
    rows = min(int(SETTLED_SHARE * steps) + 1, len(history.times))
    past, former = Past.of(channel, history.last(rows), guides), float(channel["levels"][SLOW])
    wild = wild_rows(past.values)
    channel["marks"][places_of(series, min(int(steps) + 1, len(history.times)))] = CHANGING
    channel["marks"][places_of(series, rows)] = np.where(wild, DOUBTED, NORMAL)
    channel["changed_row"] = series["rows"] - int(steps) + 1
    _remember_former(channel, steps, history)

    roles, parts = roles_of(wild), parts_of(own, past)
    is_normal = roles == LEARNED
    channel["amplitude"] = _amplitude(channel, past.values[is_normal], parts[is_normal])
    adjusted, seats = without_seasons(channel, past.values, parts), np.full(rows, np.nan)
    if slope := _slope(adjusted):
        channel["slope"] = slope / channel["growth"]
        allow_for_slope(channel, slope)
    seats[0] = median(adjusted - slope * np.arange(rows))
    found = calibrate(statistics_of(own, past, roles, seats), past.values, roles, UNKNOWN_NOISE)

    # So few rows can widen the limits, but not narrow them.
    reach = max(abs(median(adjusted) - former), channel["records"][1, :, CENTRE].min())
    channel["records"] = np.maximum(np.where(RANGE_TESTS, reach, channel["records"]), found.records)
    laws = np.minimum(found.laws, RECORD_MARGINS[SLOW] * found.records[1])
    channel["laws"] = np.maximum(channel["laws"], laws)
    channel["tails"] = np.maximum(channel["tails"], found.tails)
    channel["event_rows"] = channel["event_steps"] = channel["closed_at"] = channel["changes"] = 0
    channel["normal_readings"], channel["is_accepted"] = channel["readings"], False
    channel["events"] += 1
    channel["fatigue"] += 1


def _remember_former(channel: Record, steps: float, history: History) -> None:
    channel["former_level"], channel["former_centre"] = channel["levels"][[SLOW, CENTRE]]
    channel["former_amplitude"], channel["accepted_at"] = channel["amplitude"], channel["learned"]
    channel["former_reach"] = channel["limits"][:, SLOW].max() * channel["growth"]
    kept = FORMER_SPANS * steps
    if history.clocked and history.step < 0.75 * DAY:
        # A change that came round again would pass for a weekly one.
        kept = min(kept, max(WEEK / history.step - steps - 1, 1))
    channel["former_until"], channel["returned_at"] = channel["readings"] + kept, 0


def _amplitude(channel: Record, values: Floats, parts: Floats) -> float:
    """The share of its seasons that a channel shows in these rows: a ridge regression towards 1."""
    known = ~np.isnan(values + parts)
    if channel["has_modes"] or not known.any():
        return 1.0
    values, heights = values[known], parts[known]
    if offset := channel["offset"]:
        heights = np.exp(heights) * (values + offset).sum() / np.exp(heights).sum()
    heights = heights - heights.mean()
    noise = min(deviation(np.diff(values)), deviation(np.diff(values - heights)))
    ridge = FEWEST_ROWS * noise**2 + 1e-300
    share = (heights @ (values - median(values)) + ridge) / (heights @ heights + ridge)
    # Seasons that multiply have grown with the level already.
    return float(np.clip(share, 0, 1 if offset else MOST_AMPLITUDE))


def _slope(values: Floats) -> float:
    """The rise from row to row, if nearly all of the rows keep to it, or else 0."""
    half = max(len(values) // 2, 1)
    rises = (values[half:] - values[:-half]) / half
    slope = median(rises)
    return slope if abs(slope) > 2 * deviation(rises - slope) else 0.0
