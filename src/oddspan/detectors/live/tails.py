"""The limit of each test, from a fading histogram of its sizes and from its record.

Two things are events: what lies beyond the tail law, however often it comes, and what lies well
beyond all that the channel has shown, however heavy its tail. The nearer limit counts.
"""

import numpy as np
from numba import njit

from oddspan.detectors.auto.tails import pareto_limit
from oddspan.detectors.live.memory import (
    CENTRE,
    DOWN,
    LEVEL_OF,
    MEDIUM,
    SIZE_BINS,
    SLOW,
    SPAN_OF,
    TESTS,
    UP,
    VARIANCE,
)
from oddspan.detectors.live.records import Record
from oddspan.detectors.live.seasons import newly_explained

MARGINS = np.array([1.25, 1.0, 1.0, 1.0, 1.5, 1.0, 0.85, 1.1])
"""For each test, a factor of its limit. The quick levels meet the most harmless jumps."""

RECORD_MARGINS = np.array([2.0, 2.0, 2.0, 1.38, 2.0, 2.0, 1.38, 1.38])
"""An event lies this far beyond the record. Residuals need more, since seasons shift."""

LAW_YOUTH = 1.75
RECORD_YOUTHS = np.array([3.5, 3.5, 3.5, 0.0, 3.5, 3.5, 1.5, 1.5])
YOUTH_ROWS = 8.0
"""Limits widen by these times the root of (these rows + the span) over the rows learned."""

TAIL_SHARE = 0.007
"""The Pareto line runs through the sizes that this share of rows exceed, and ten times as many."""

HEAVIEST = 3.75
"""The ratio of those sizes at most. A larger one comes from incidents that went unnoticed."""

BLOCKS = 160.0
LAW_MARGIN = 1.2
"""The line is extended as for so many blocks of rows, and an event lies this much further out."""

REGULAR = 2.9
"""The larger share's size over the median, from which noise is too bursty for the line alone."""

SYMMETRIC = 2.0
MOST_SKEW = 4.0
"""Readings that rise more than twice as far as they fall, as bursts do, may rise further still."""

HABIT_SHARE = 0.0003
"""A size that brief events keep reaching at this rate is a habit."""

LONE_RECORD = 10.0
"""A record counts for at most this many times the runner-up, so that a glitch sets none."""

RANGE_LAW = 8.0
"""The readings' own range is bounded by its record, and by this many times the law."""

WANDER_MARGIN = 0.85
"""What a channel that wanders adds to the limits about its slow level."""

RELATION_MARGIN = 1.5
"""Relations that were fitted to past rows hold a little less well for later ones."""

OTHER_SIDE_SHARE = 0.45
"""Each side has this share of the other's limit, so that a floor or ceiling has some slack."""

SHORTEST_MEMORY = 64.0
LONGEST_MEMORY = 16384.0
"""Histograms fade over half the rows learned, within these."""

RECORD_MEMORY = 2.0**19
"""A year of minutes. Chance breaks a record of skewed noise about as often as it is forgotten."""

LEAST_ERRORS = 6.6
LEAST_QUANTA = 3.5
"""No single reading is an event within so many mean errors, or so many counts."""

IDLE_SHARE = 0.1
"""A channel that changes at fewer of its rows is idle, and may move by this share of its reach."""

LEAST_VARIANCE_CHANGE = 0.8
"""As a logarithm: roughness must more than double or halve."""

FEWEST_SPANS = 4

_pareto_limit = njit(pareto_limit)

_SMALLEST = 2.0**-24
_FIRST_CODE = int(np.float32(_SMALLEST).view(np.int32)) >> 22
_EDGES = ((np.arange(SIZE_BINS + 1, dtype=np.int32) + _FIRST_CODE) << 22).view(np.float32)
"""Two bins to an octave, so that a size's bin is the leading bits of its float."""


@njit(inline="always")
def limit_for(channel: Record, test: int, statistic: float) -> float:
    """A test's limit on the side of this value."""
    return channel.limits[test, UP if statistic > 0 else DOWN]


@njit(inline="always")
def clipped(channel: Record, test: int, statistic: float, share: float) -> float:
    """A value held to a share of a test's limit."""
    limit = share * limit_for(channel, test, statistic)
    return min(max(statistic, -limit), limit)


@njit
def wander_of(channel: Record) -> float:
    """The share of the slow level's squared error that a quicker level avoids."""
    still = channel.errors[MEDIUM] / channel.errors[SLOW] if channel.errors[SLOW] else 1.0
    return max(1 - still * still, 0.0)


@njit(error_model="numpy")
def skew_of(channel: Record) -> float:
    """1 unless the readings rise much further than they fall."""
    ratio = channel.tails[CENTRE, UP] / (channel.tails[CENTRE, DOWN] + channel.resolution)
    return min(max(ratio / SYMMETRIC, 1.0), MOST_SKEW)


@njit(inline="always")
def count_size(channel: Record, test: int, statistic: float) -> None:
    """Enter one value of a test's statistic in its histogram."""
    size = abs(statistic) if test == VARIANCE else abs(statistic) / channel.unit
    if size >= _SMALLEST:
        place = min((np.float32(size).view(np.int32) >> 22) - _FIRST_CODE, SIZE_BINS - 1)
        channel.sizes[test, UP if statistic > 0 else DOWN, place] += 1


@njit(inline="always")
def enter_record(channel: Record, test: int, statistic: float) -> None:
    """Keep a test's largest size on each side since its limits were last renewed."""
    side = UP if statistic > 0 else DOWN
    channel.block_peaks[test, side] = max(channel.block_peaks[test, side], abs(statistic))


@njit
def is_idle(channel: Record) -> bool:
    """Whether the channel mostly repeats its last reading, and so has no noise to fit a law to."""
    return channel.change_share < IDLE_SHARE


@njit(inline="always")
def exceeds_rounding(channel: Record, test: int, size: float) -> bool:
    """Whether a size is more than rounding. That of the variance test has no unit."""
    return size > (0.0 if test == VARIANCE else channel.resolution)


@njit
def _record(channel: Record, test: int, side: int) -> float:
    """The mean of a test's two highest peaks."""
    second = max(channel.records[test, side, 1], channel.tails[test, side])
    return (second + min(max(channel.records[test, side, 0], second), LONE_RECORD * second)) / 2


@njit
def _exceeded_by(sizes: np.ndarray, count: float) -> float:
    """The size that so many entries exceed. Within a bin their number falls off exponentially."""
    above = 0.0
    for place in range(SIZE_BINS - 1, -1, -1):
        through = above + sizes[place]
        if through >= count and through:
            beyond = max(above, 0.05 * through)
            inside = min(np.log(through / count) / np.log(through / beyond), 1.0)
            return _EDGES[place] + inside * (_EDGES[place + 1] - _EDGES[place])
        above = through
    return 0.0


@njit(error_model="numpy")
def _law(channel: Record, test: int, side: int) -> float:
    """How far chance takes a test on one side. Infinite for a channel that is mostly constant."""
    sizes, samples = channel.sizes[test, side], channel.samples[test]
    unit = 1.0 if test == VARIANCE else channel.unit
    bulk = unit * _exceeded_by(sizes, max(10 * TAIL_SHARE * samples, 4.0))
    tail = channel.tails[test, side] = unit * _exceeded_by(sizes, max(TAIL_SHARE * samples, 1.5))
    if not exceeds_rounding(channel, test, bulk) or is_idle(channel):
        return np.inf
    twice_as_common = tail * max(bulk / tail, 1 / HEAVIEST) ** np.log10(2)
    burstiness = max(bulk / (unit * _exceeded_by(sizes, sizes.sum() / 2)) / REGULAR, 1.0)
    law = LAW_MARGIN * np.sqrt(burstiness) * _pareto_limit(twice_as_common, tail, BLOCKS)
    habit = unit * _exceeded_by(sizes, max(HABIT_SHARE * samples, 2.0))
    return max(law * (1 + LAW_YOUTH * _youth(channel, test)), 1.1 * habit)


@njit(error_model="numpy")
def _youth(channel: Record, test: int) -> float:
    """An accepted change makes a channel young again, for a while."""
    age = min(channel.learned, 2 * (channel.learned - channel.accepted_at) + 1)
    return np.sqrt((YOUTH_ROWS + SPAN_OF[test]) / age)


@njit(error_model="numpy")
def renew_limits(channel: Record, margin: float) -> None:
    """Set every limit from what was learned so far, and let the past fade."""
    skew, wander = np.sqrt(skew_of(channel)), wander_of(channel)
    margin *= RELATION_MARGIN if channel.is_distance else 1.0
    for test in range(TESTS):
        level, limits = LEVEL_OF[test], channel.limits[test]
        scale = MARGINS[test] * (1 + WANDER_MARGIN * wander**2 if level == SLOW else 1.0)
        if level >= SLOW and not channel.centred:
            # What wanders in its first cycle may be on its way to a peak that it has not shown.
            scale *= 1 + wander
        beyond = RECORD_MARGINS[test] * (1 + RECORD_YOUTHS[test] * _youth(channel, test))
        for side in range(2):
            law = _law(channel, test, side)
            law *= RANGE_LAW if level == CENTRE else skew if side == UP else 1.0
            records, peak = channel.records[test, side], min(channel.block_peaks[test, side], law)
            records[1] = min(max(records[1], min(records[0], peak)), law)
            records[0], channel.block_peaks[test, side] = min(max(records[0], peak), law), 0.0
            limits[side] = scale * min(beyond * _record(channel, test, side), law)
        up, down = limits[UP], limits[DOWN]
        limits[UP] = margin * max(up, OTHER_SIDE_SHARE * down, _least(channel, test, UP))
        limits[DOWN] = margin * max(down, OTHER_SIDE_SHARE * up, _least(channel, test, DOWN))
    _fade(channel)


@njit(error_model="numpy")
def _least(channel: Record, test: int, side: int) -> float:
    """The limit that a test has at least, whatever it has seen."""
    span = SPAN_OF[test]
    if channel.learned < FEWEST_SPANS * span:
        return np.inf
    if test == VARIANCE:
        return LEAST_VARIANCE_CHANGE
    return max(
        LEAST_ERRORS * channel.errors[MEDIUM] / np.sqrt(span),
        LEAST_QUANTA * channel.quantum / span**0.75,
        IDLE_SHARE * _record(channel, CENTRE, side) * is_idle(channel),
        channel.resolution,
    )


@njit
def set_range(channel: Record, reach: float) -> None:
    """Let the readings' own range be this wide on either side, or what their tails say."""
    for test in range(TESTS):
        if LEVEL_OF[test] == CENTRE:
            channel.records[test] = reach


@njit(error_model="numpy")
def _fade(channel: Record) -> None:
    """Residuals fade faster while a season is new, since it explains what they held."""
    passed, channel.renewed_at = channel.learned - channel.renewed_at, channel.learned
    kept = np.exp(-passed / min(max(channel.learned / 2, SHORTEST_MEMORY), LONGEST_MEMORY))
    fade = np.exp(-passed / RECORD_MEMORY)
    outdated = np.exp(-passed * min(newly_explained(channel), 1 / SHORTEST_MEMORY))
    for test in range(TESTS):
        stays = outdated if 0 <= LEVEL_OF[test] < CENTRE else 1.0
        channel.samples[test] *= kept * stays
        for side in range(2):
            tail, records = channel.tails[test, side], channel.records[test, side]
            for rank in range(2):
                records[rank] = min(records[rank], tail + (records[rank] - tail) * fade * stays)
            sizes, share = channel.sizes[test, side], np.float32(kept * stays)
            for place in range(SIZE_BINS):
                # Numbers near the smallest float are slow to multiply.
                sizes[place] = sizes[place] * share if sizes[place] > 1e-6 else 0.0
