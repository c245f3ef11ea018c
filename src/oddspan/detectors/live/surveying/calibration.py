"""What a channel's limits rest on, from the statistics of its replayed rows."""

from typing import NamedTuple

import numpy as np

from oddspan.core.types import Bools, Floats
from oddspan.detectors.auto.expecting.noise import LEAST_CHANGES, Noise, smallest_change
from oddspan.detectors.auto.robust import deviation, quantiles, row_quantile, usual_size
from oddspan.detectors.auto.scoring.statistics import mean_prior, row_prior, stride_of
from oddspan.detectors.auto.tails import ALARM, Prior, fit_limits
from oddspan.detectors.live.memory import (
    CENTRE,
    DOWN,
    FAST,
    LEVEL_OF,
    LEVELS,
    MEDIUM,
    SHORT_RESIDUAL,
    SLOW,
    SPAN_OF,
    TESTS,
    UP,
    VARIANCE,
)
from oddspan.detectors.live.rowwise.bursts import HABIT_MARGIN, MOST_HABIT
from oddspan.detectors.live.rowwise.limits import LONGEST_RENEWAL
from oddspan.detectors.live.rowwise.replay import LEARNED, SKIPPED, Roles

UNKNOWN_NOISE = Noise(
    resolution=0.0,
    swing=0.0,
    level=0.0,
    plain=False,
    patterned=True,
    rhythm=0.0,
    waveform=0.0,
    rounding=0.0,
    timetabled=False,
)
"""What is assumed of rows that ``auto`` has not seen: they may hold bursts and patterns."""

RANGE_TESTS = np.array(LEVEL_OF) == CENTRE

TAIL_SHARE = 0.007
"""The share of normal rows that lie beyond a test's tail, on each side."""

VARIANCE_PRIOR = Prior(least=0.8, block=8, overlap=8, white=0.1, margin=1.5)
"""Of the logarithm of the roughness, at every eighth row. It must more than double or halve."""

RESOLUTION_SHARE = 0.5
"""Records cover rare counts, so half of the least change that ``auto`` allows for is enough."""

RESTING_SHARE = 0.5
"""A channel that changes at fewer of its rows rests, and has no noise to fit a law to."""

UNEXPLAINED = 0.8
"""Where the calendar leaves less than this share of the swing, patterns excuse no event."""

CLEAR_SHARE = 0.45
"""Where it leaves less than this share, bursts become no habit either."""

JUMP_MARGIN = 4.0
"""Patterns jump, so there the laws about the quick levels are this much wider."""

SKEWED = 3.0
FEWEST_STEADY_ROWS = 600
"""A channel that rises so many times as far as it falls is bursty. With fewer rows it may be."""

TAIL_SUPPORT, LAW_SUPPORT = 0.9, 0.5
"""A value beyond the range was expected, unless its residual reaches this share of the tail, and
in noise with no patterns this share of the law."""


class Calibration(NamedTuple):
    """Named as in a channel's record, which says what each is."""

    laws: Floats
    tails: Floats
    floors: Floats
    supports: Floats
    records: Floats
    bursts: Floats
    is_bursty: Bools
    rests: bool


def calibrate(statistics: Floats, values: Floats, roles: Roles, noise: Noise) -> Calibration:
    """From the ``statistics`` of some ``values``. Sizes of ``noise`` are in their unit."""
    is_counted, normal = roles != SKIPPED, values[(roles == LEARNED) & ~np.isnan(values)]
    counted, learned = (np.where(x, statistics, np.nan) for x in (is_counted, roles == LEARNED))
    low, high = row_quantile(learned, [TAIL_SHARE, 1 - TAIL_SHARE])
    tails = np.fmax([high, -low], 0)
    change = least_change(values[is_counted], statistics[SLOW][is_counted])
    lowest, usual = quantiles(normal, [0.001, 0.5])
    noise = noise._replace(
        resolution=RESOLUTION_SHARE * max(noise.resolution, change), level=usual * (lowest >= 0)
    )
    rests = bool(np.count_nonzero(np.diff(normal)) < RESTING_SHARE * len(normal))
    laws, floors = _laws_and_floors(counted, tails, noise, rests)
    for test in np.flatnonzero(RANGE_TESTS):
        white = ALARM * deviation(counted[CENTRE]) * noise.plain
        floors[:, test] = max(LEAST_CHANGES * change, white) / np.sqrt(SPAN_OF[test])

    left, swing = usual_size(counted[SLOW]), usual_size(counted[CENTRE])
    is_unruly = noise.patterned and not (noise.timetabled and left < UNEXPLAINED * swing)
    supports = TAIL_SUPPORT * tails
    if is_unruly:
        laws[:, [FAST, MEDIUM, SHORT_RESIDUAL]] *= JUMP_MARGIN
    elif not rests:
        supports[:, SLOW] = np.maximum(supports[:, SLOW], LAW_SUPPORT * laws[:, SLOW])

    is_skewed = tails[UP, CENTRE] > SKEWED * tails[DOWN, CENTRE]
    may_burst = is_skewed or len(values) < FEWEST_STEADY_ROWS
    is_clear = noise.timetabled and left < CLEAR_SHARE * swing
    is_bursty = np.array([is_unruly or (may_burst and not is_clear), is_unruly])
    bursts = _two_highest(counted)
    laws[is_bursty] = np.clip(HABIT_MARGIN * bursts[1], laws, MOST_HABIT * laws)[is_bursty]
    records = np.minimum(bursts if rests else _two_highest(statistics), laws)
    return Calibration(laws, tails, floors, supports, records, bursts[0], is_bursty, rests)


def least_change(values: Floats, residuals: Floats) -> float:
    """``auto`` allows for rare counts where it sees only zeros. A stream can wait for the first."""
    return smallest_change(values, residuals) if np.any(np.abs(values) > 0) else 1e-60


def _laws_and_floors(
    statistics: Floats, tails: Floats, noise: Noise, rests: bool
) -> tuple[Floats, Floats]:
    """The limits that ``auto`` fits to each statistic, and the least that it would allow.

    A range has no law, since it holds the seasons.
    """
    laws, floors = np.full((2, TESTS), np.inf), np.empty((2, TESTS))
    for test, (level, span) in enumerate(zip(LEVEL_OF, SPAN_OF, strict=True)):
        prior = VARIANCE_PRIOR if test == VARIANCE else row_prior(noise)
        if LEVELS <= test < VARIANCE:
            prior = mean_prior(span, noise, deviation(statistics[level]), tails[:, level].max())
        floors[:, test] = prior.least
        if not rests and level != CENTRE:
            centre, below, above = fit_limits(statistics[test, :: stride_of(span)], prior)
            laws[:, test] = max(above + centre, above / 2), max(below - centre, below / 2)
    return laws, floors


def _two_highest(statistics: Floats) -> Floats:
    """Shape (2, sides, tests): the highest peaks of blocks of rows."""
    rows = statistics.shape[1]
    edges = np.arange(0, rows, min(max(rows // 16, 1), LONGEST_RENEWAL))
    peaks = np.fmax.reduceat(statistics, edges, 1), -np.fmin.reduceat(statistics, edges, 1)
    return np.sort(np.fmax(peaks, 0))[..., [-1, -min(len(edges), 2)]].transpose(2, 0, 1)
