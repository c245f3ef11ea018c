"""The limit of each test, from a fading histogram of the sizes that it has reached."""

import numpy as np
from numba import njit

from oddspan.detectors.live.memory import (
    DOWN,
    LEVEL_OF,
    MEDIUM,
    RANGE,
    RESIDUALS,
    SIZE_BINS,
    SLOW,
    SPAN_OF,
    TESTS,
    UP,
    VARIANCE,
)

BULK_SHARE = 0.05
TAIL_SHARE = 0.005
MARGIN = 1.5
TAIL_POWER = 1.0
HABIT_SHARE = 0.0005
HABIT_MARGIN = 1.1
HABIT_COUNT = 1.5
YOUTH = 2.0
OTHER_SIDE_SHARE = 0.3
FORGETTING = 1.5
LONGEST_MEMORY = 8192.0
LEAST_QUANTA = 3.5
LEAST_VARIANCE_CHANGE = 0.8
FAST_MARGIN = 1.0
MEDIUM_MARGIN = 1.0
SLOW_MARGIN = 1.0
MEDIUM4_MARGIN = 1.0
SLOW4_MARGIN = 1.0
SLOW16_MARGIN = 1.0
SLOW64_MARGIN = 1.0
VARIANCE_MARGIN = 1.0
RELATION_MARGIN = 1.0
SWING_SHARE = 0.02
RANGE_SHARE = 0.02
BASE_YOUTH = 8.0
WANDER_MARGIN = 0.5
REGULAR = 2.5
IRREGULAR_POWER = 2.0
RECORD_ROWS = 16000.0
RECORD_CAP = 1.0
RECORD_MARGIN = 1.45
RECORD_FADE = 0.1
RANGE_MARGIN = 1.0
CLOSING_RATIO = 0.5
CLOSING_TAIL = 1.0
SHORTEST_MEMORY = 64.0
LIGHTEST_TAIL = 1.3
RECORD_YOUTH = 3.0

_SMALLEST = 2.0**-24
_FIRST_CODE = int(np.float32(_SMALLEST).view(np.int32)) >> 22
_EDGES = ((np.arange(SIZE_BINS + 1, dtype=np.int32) + _FIRST_CODE) << 22).view(np.float32)
"""Two bins to an octave, so that a size's bin is the leading bits of its float."""


@njit(inline="always")
def count_size(channel: np.record, test: int, statistic: float) -> None:
    """Enter one value of a test's statistic."""
    size = abs(statistic) if test == VARIANCE else abs(statistic) / channel.unit
    if size >= _SMALLEST:
        place = min((np.float32(size).view(np.int32) >> 22) - _FIRST_CODE, SIZE_BINS - 1)
        side = UP if statistic > 0 else DOWN
        channel.sizes[test, side, place] += 1
        channel.records[test, side] = max(channel.records[test, side], abs(statistic))


@njit(inline="always")
def _exceeded_by(sizes: np.ndarray, count: float) -> float:
    """The size that so many entries exceed. Within a bin their number falls off exponentially."""
    above = 0.0
    for place in range(SIZE_BINS - 1, -1, -1):
        through = above + sizes[place]
        if through >= count:
            beyond = max(above, 0.05 * through)
            inside = min(np.log(through / count) / np.log(through / beyond), 1.0)
            return _EDGES[place] + inside * (_EDGES[place + 1] - _EDGES[place])
        above = through
    return 0.0


@njit(error_model="numpy")
def renew_limits(channel: np.record, margin: float) -> None:
    """Extrapolate each tail to a size that chance hardly reaches, and let the past fade."""
    margins = (
        FAST_MARGIN,
        MEDIUM_MARGIN,
        SLOW_MARGIN,
        MEDIUM4_MARGIN,
        SLOW4_MARGIN,
        SLOW16_MARGIN,
        SLOW64_MARGIN,
        VARIANCE_MARGIN,
        RELATION_MARGIN,
        RANGE_MARGIN,
    )
    passed = channel.learned - channel.renewed_at
    kept = np.exp(-passed / min(max(channel.learned / FORGETTING, SHORTEST_MEMORY), LONGEST_MEMORY))
    channel.renewed_at = channel.learned
    still = channel.errors[MEDIUM] / channel.errors[SLOW] if channel.errors[SLOW] else 1.0
    wander = max(1 - still * still, 0.0)
    swing = np.sqrt(max(channel.spread_sums[2] - channel.spread_sums[1] ** 2, 0.0))
    for test in range(TESTS):
        samples, limits = channel.samples[test], channel.limits[test]
        if samples < 4 * SPAN_OF[test]:
            limits[:] = np.inf
            continue
        span, unit = SPAN_OF[test], 1.0 if test == VARIANCE else channel.unit
        youth = np.sqrt((BASE_YOUTH + span) / channel.learned)
        scale = margin * margins[test]
        if test == RANGE or (test < RESIDUALS and LEVEL_OF[test] == SLOW):
            scale *= 1 + WANDER_MARGIN * wander * wander
        for side in range(2):
            sizes = channel.sizes[test, side]
            middle = unit * _exceeded_by(sizes, 0.5 * sizes.sum())
            bulk = unit * _exceeded_by(sizes, max(BULK_SHARE * samples, 4.0))
            tail = unit * _exceeded_by(sizes, max(TAIL_SHARE * samples, 0.7))
            habit = unit * _exceeded_by(sizes, max(HABIT_SHARE * samples, HABIT_COUNT))
            record = max(channel.records[test, side], tail)
            limit = RECORD_MARGIN * (1 + RECORD_YOUTH * youth) * record
            if bulk > channel.resolution or test == VARIANCE:
                heaviness = max(tail / max(bulk, 1e-150), LIGHTEST_TAIL) ** TAIL_POWER
                irregular = max(bulk / max(middle, 1e-150) / REGULAR, 1.0) ** IRREGULAR_POWER
                law = max(
                    MARGIN * (1 + YOUTH * youth) * tail * heaviness * irregular,
                    HABIT_MARGIN * habit,
                )
                limit = min(limit, law)
                record = min(record, RECORD_CAP * law)
            fade = np.exp(-passed / RECORD_ROWS) * kept**RECORD_FADE
            channel.records[test, side] = tail + (record - tail) * fade
            limits[side] = scale * limit
            channel.closing[test, side] = CLOSING_TAIL * tail
            for place in range(SIZE_BINS):
                sizes[place] = sizes[place] * kept if sizes[place] > 1e-6 else 0.0
        channel.samples[test] *= kept
        least = max(LEAST_QUANTA * channel.quantum / SPAN_OF[test] ** 0.75, channel.resolution)
        least = max(
            least,
            SWING_SHARE * swing,
            RANGE_SHARE * min(channel.limits[RANGE].min(), 1e100 * (channel.samples[RANGE] > 5)),
        )
        least = margin * (LEAST_VARIANCE_CHANGE if test == VARIANCE else least)
        up, down = limits[UP], limits[DOWN]
        limits[UP] = max(up, OTHER_SIDE_SHARE * down, least)
        limits[DOWN] = max(down, OTHER_SIDE_SHARE * up, least)
        for side in range(2):
            channel.closing[test, side] = min(
                max(channel.closing[test, side], CLOSING_RATIO * limits[side]), limits[side]
            )
