"""The spread: how large residuals usually are, by expected value, time of day and weekday."""

from typing import NamedTuple

import numpy as np

from oddspan.core.types import Floats, Ints
from oddspan.detectors.auto.calendar import Calendar
from oddspan.detectors.auto.robust import ONE_DEVIATION, row_quantile, sampled, usual_size

LEVEL_BINS = 8
TIME_BINS = {"day": 24, "week": 7}
FEWEST_IN_BIN = 30

NARROWEST = 0.5
"""Where a channel is quiet, its spread is still this share of its usual one."""

PEAK_ERROR = 0.06
"""The spread of a rare peak such as a nightly job, or of new growth, as a share of its height."""


class Spread(NamedTuple):
    unit: float
    levels: Floats
    by_level: Floats
    by_time: dict[str, Floats]
    """Both as logarithms of a factor of the unit."""
    narrowest: float

    def at(self, expected: Floats, calendar: Calendar | None) -> Floats:
        factors: Floats | float = 0.0
        if self.by_level.any():
            factors = np.interp(expected, self.levels, self.by_level)
        for season, by_bin in self.by_time.items() if calendar else ():
            assert calendar is not None
            factors = factors + by_bin[_time_bins(calendar, season)]
        beyond = np.maximum(expected - self.levels[-1], 0) * (PEAK_ERROR / self.unit)
        return self.unit * np.sqrt(np.maximum(np.exp(factors), self.narrowest) ** 2 + beyond**2)


def fit_spread(
    errors: Floats, expected: Floats, calendar: Calendar | None, change: float, grows: bool
) -> Spread:
    """From errors that are NaN where they do not count, and the smallest ordinary ``change``.

    A channel that ``grows`` by a percentage may have begun with any spread, however small.
    """
    rows = np.arange(len(errors))[sampled(len(errors))]
    rows = rows[~np.isnan(errors[rows])]
    sizes, expected = np.maximum(np.abs(errors[rows]), 0.3 * change), expected[rows]
    unit = max(usual_size(sizes), 0.6 * change)
    levels, by_level, by_time = np.full(1, np.inf), np.zeros(1), {}
    count = min(len(rows) // FEWEST_IN_BIN, LEVEL_BINS)
    if count > 1 and np.ptp(expected) > unit:
        order = np.argsort(expected)
        levels = expected[order[(2 * np.arange(count) + 1) * len(rows) // (2 * count)]]
        bins = np.arange(len(rows)) * count // len(rows)
        by_level = _monotonic(_factors(sizes[order], bins, count))
        sizes /= np.exp(np.interp(expected, levels, by_level))
    for season, shown in (("day", "day"), ("week", "weekend")) if calendar and len(rows) else ():
        if calendar and shown in calendar.seasons:
            bins = _time_bins(calendar, season)[rows]
            order = np.argsort(bins.astype(np.uint8), kind="stable")
            if (factors := _factors(sizes[order], bins[order], TIME_BINS[season])).any():
                by_time[season] = factors
                sizes /= np.exp(factors[bins])
    return Spread(unit, levels, by_level, by_time, 0.0 if grows else NARROWEST)


def _time_bins(calendar: Calendar, season: str) -> Ints:
    phases = calendar.phases(season)
    return phases.bins * TIME_BINS[season] // phases.size


def _factors(sizes: Floats, bins: Ints, count: int) -> Floats:
    """The logarithm of each bin's usual size against all, shrunk to 0 where chance explains it."""
    counts = np.bincount(bins, minlength=count)
    table = np.full((count, counts.max()), np.nan)
    table[bins, np.arange(len(bins)) - (np.cumsum(counts) - counts)[bins]] = sizes
    ratios = row_quantile(table, ONE_DEVIATION) / usual_size(sizes)
    factors = np.log(np.fmax(ratios, 0.03)) * (counts >= 8)
    # The logarithm has a standard error of about one over the root of the count.
    return factors * np.maximum(1 - 2.5**2 / (counts * factors**2 + 1e-9), 0)


def _monotonic(factors: Floats) -> Floats:
    """Rising or falling throughout. A bump at one level is a few rough days, and no rule."""
    turn = 1 if factors @ np.linspace(-1, 1, len(factors)) >= 0 else -1
    rising = factors[::turn]
    return ((np.maximum.accumulate(rising) + np.minimum.accumulate(rising[::-1])[::-1]) / 2)[::turn]
