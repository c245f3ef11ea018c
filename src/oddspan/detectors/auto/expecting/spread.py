"""The spread: how large residuals usually are, by expected value, time of day and weekday."""

from typing import NamedTuple

import numpy as np

from oddspan.core.types import Floats, Ints
from oddspan.detectors.auto.expecting.calendar import Calendar
from oddspan.detectors.auto.expecting.jitter import Jitter, find_jitter
from oddspan.detectors.auto.robust import ONE_DEVIATION, median, row_quantile, sampled, usual_size

LEVEL_BINS = 8
TIME_BINS = {"day": 24, "week": 7}
FEWEST_IN_BIN = 30

NARROWEST = 0.5
"""Where a channel is quiet, its spread is still this share of its usual one."""

PEAK_ERROR = 0.06
"""The spread of a rare peak such as a nightly job, as a share of its height."""


class Spread(NamedTuple):
    unit: float
    levels: Floats
    by_level: Floats
    by_time: dict[str, Floats]
    """Both as logarithms of a factor of the unit."""
    jitter: Jitter | None
    peak_error: float
    offset: float
    typical: float
    """If the offset is not 0, the unit is that of this level, and grows in proportion."""

    @property
    def widest(self) -> float:
        """The largest spread that comes of noise, and not of a peak."""
        factors = [self.by_level.max(), *(by_bin.max() for by_bin in self.by_time.values())]
        return np.inf if self.offset else self.unit * float(np.exp(sum(factors)))

    def at(self, expected: Floats, calendar: Calendar | None) -> Floats:
        factors: Floats | float = 0.0
        if self.by_level.any():
            factors = np.interp(expected, self.levels, self.by_level)
        for season, by_bin in self.by_time.items() if calendar else ():
            assert calendar is not None
            factors = factors + by_bin[calendar.bins(season, len(by_bin))]
        beyond = np.maximum(expected - self.levels[-1], 0) * (self.peak_error / self.unit)
        factors = np.maximum(np.exp(factors), NARROWEST)
        if calendar and self.jitter:
            factors = factors * self.jitter.factors(calendar)
        if self.offset:
            return self.unit * factors * _proportion(expected, self.offset, self.typical)
        return self.unit * np.sqrt(factors**2 + beyond**2)


def fit_spread(
    errors: Floats,
    expected: Floats,
    calendar: Calendar | None,
    change: float,
    offset: float,
    drifts: bool,
) -> Spread:
    """From errors that are NaN where they do not count, and the smallest ordinary ``change``.

    If the level ``drifts`` on the scale of log(value + ``offset``), the spread grows with it.
    """
    rows = np.arange(len(errors))[sampled(len(errors))]
    rows = rows[~np.isnan(errors[rows])]
    whole, expected, typical = expected, expected[rows], median(expected)
    sizes = np.abs(errors[rows]) / (
        _proportion(expected, offset, typical) if offset and drifts else 1
    )
    sizes = np.maximum(sizes, 0.3 * change)
    unit = max(usual_size(sizes), 0.6 * change)
    levels, by_level, by_time = np.full(1, np.inf), np.zeros(1), {}
    count = min(len(rows) // FEWEST_IN_BIN, LEVEL_BINS)
    if count > 1 and np.ptp(expected) > unit:
        order = np.argsort(expected)
        levels = expected[order[(2 * np.arange(count) + 1) * len(rows) // (2 * count)]]
        bins = np.arange(len(rows)) * count // len(rows)
        by_level = _monotonic(_factors(sizes[order], bins, count))
        sizes /= np.exp(np.interp(expected, levels, by_level))
    for season, shown, fewest in (
        (("day", "day", 5), ("week", "weekend", 2)) if calendar and len(rows) else ()
    ):
        if (
            calendar
            and shown in calendar.seasons
            and calendar.phases(season).cycles.max() >= fewest
        ):
            bins = calendar.bins(season, TIME_BINS[season])[rows]
            order = np.argsort(bins.astype(np.uint8), kind="stable")
            if (factors := _factors(sizes[order], bins[order], TIME_BINS[season])).any():
                by_time[season] = factors
                sizes /= np.exp(factors[bins])
    spread = Spread(
        unit,
        levels,
        by_level,
        by_time,
        None,
        PEAK_ERROR * (not drifts),
        offset * drifts,
        typical,
    )
    if not calendar:
        return spread
    return spread._replace(
        jitter=find_jitter(np.abs(errors) / spread.at(whole, calendar), calendar)
    )


def _proportion(expected: Floats, offset: float, typical: float) -> Floats:
    return (np.maximum(expected, 0) + offset) / (max(typical, 0) + offset)


def _factors(sizes: Floats, bins: Ints, count: int) -> Floats:
    """The logarithm of each bin's usual size against all, shrunk to 0 where chance explains it."""
    counts = np.bincount(bins, minlength=count)
    table = np.full((count, counts.max()), np.nan)
    table[bins, np.arange(len(bins)) - (np.cumsum(counts) - counts)[bins]] = sizes
    # The lower quantile holds where incidents fill a third of a bin.
    low, usual = row_quantile(table, [ONE_DEVIATION / 2, ONE_DEVIATION])
    ratios = np.minimum(usual, 4 * low) / usual_size(sizes)
    factors = np.log(np.fmax(ratios, 0.03)) * (counts >= 8)
    # The logarithm has a standard error of about one over the root of the count.
    return factors * np.maximum(1 - 2.5**2 / (counts * factors**2 + 1e-9), 0)


def _monotonic(factors: Floats) -> Floats:
    """Rising or falling throughout. A bump at one level is a few rough days, and no rule."""
    turn = 1 if factors @ np.linspace(-1, 1, len(factors)) >= 0 else -1
    rising = factors[::turn]
    return ((np.maximum.accumulate(rising) + np.minimum.accumulate(rising[::-1])[::-1]) / 2)[::turn]
