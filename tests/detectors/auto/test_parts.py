"""Each fast piece of the default detector beside a slow and obvious twin."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from oddspan.detectors.auto import bands, survey
from oddspan.detectors.auto.expecting.calendar import Calendar
from oddspan.detectors.auto.expecting.counters import increases, is_counter
from oddspan.detectors.auto.expecting.periods import aligned, cycle_mean, find_period
from oddspan.detectors.auto.expecting.profiles import fit_profile
from oddspan.detectors.auto.robust import row_quantile, running_median
from oddspan.detectors.auto.scoring import neighbours
from oddspan.detectors.auto.scoring.neighbours import STRETCHES, neighbour_distances
from oddspan.detectors.auto.scoring.patterns import nearest_pattern
from oddspan.detectors.auto.scoring.relations import fit_relations
from oddspan.detectors.auto.scoring.spans import Windows
from oddspan.detectors.auto.tails import ALARM, BULK, Limits, Prior, fit_limits, skewed_limit
from oddspan.prepare.calendar import Clock, wall_seconds


def random(*shape):
    return np.random.default_rng(0).normal(size=shape)


def calendar_of(times):
    seconds = wall_seconds(times)
    return Calendar(Clock(seconds, float(np.median(np.diff(seconds)))))


def test_row_quantiles_match_numpy():
    values, shares = random(3, 100), [0, 0.3, 0.5, 1]
    values[1, ::3] = np.nan
    expected = np.nanquantile(values, shares, axis=1, method="midpoint")
    np.testing.assert_allclose(row_quantile(values, shares), expected)


def test_the_running_median_matches_a_loop_and_skips_gaps():
    values = random(200)
    values[50:60] = np.nan
    present = values[~np.isnan(values)]
    expected = [np.median(present[row - 7 : row + 8]) for row in range(7, 183)]
    np.testing.assert_array_equal(running_median(values, 15)[~np.isnan(values)][7:-7], expected)


def test_window_means_match_a_loop():
    values = random(300)
    values[100:110] = np.nan
    means, shares = Windows(values).means(16, 0)
    windows = [values[start : start + 16] for start in range(0, 285, 2)]
    np.testing.assert_allclose(means, [np.nanmean(window) for window in windows])
    np.testing.assert_allclose(shares, [np.mean(~np.isnan(window)) for window in windows])


def test_a_long_window_blames_the_rows_of_a_shift_alone():
    values = random(1000) / 10
    values[400:430] += 1
    windows = Windows(values)
    scores = windows.row_scores(64, *windows.means(64, 0), Limits(0, 0.3, 0.3), 0)
    assert np.flatnonzero(scores >= 1).tolist() == list(range(400, 430))


@pytest.mark.parametrize("skew", [0.2, 0.5, 1.0])
def test_the_skewed_limit_is_a_lognormal_quantile(skew):
    size, limit = stats.lognorm(skew).isf(stats.norm.sf([BULK, ALARM])) - 1
    assert skewed_limit(size, BULK, skew) == pytest.approx(limit)


@pytest.mark.parametrize("share", [0, 0.02, 0.1])
def test_incidents_do_not_move_the_limit_of_normal_noise(share):
    values = random(4000)
    values[1000 : 1000 + int(share * 4000)] += 1e6
    limits = fit_limits(values, Prior(least=0))
    assert 5 < limits.below < 8
    assert 5 < limits.above < 8


def test_phases_match_pandas():
    times = pd.date_range("2027-01-20", periods=24 * 200, freq="h")
    calendar = calendar_of(times)
    np.testing.assert_array_equal(calendar.phases("day").bins, times.hour)
    np.testing.assert_array_equal(calendar.phases("week").bins // 24, times.day_of_week)
    np.testing.assert_array_equal(calendar.phases("weekend").cycles >= 0, times.day_of_week > 4)
    np.testing.assert_array_equal(calendar.phases("month").bins // 24, times.day - 1)
    left = times.days_in_month - times.day
    np.testing.assert_array_equal(calendar.phases("month end").bins // 24, left)


def test_a_profile_needs_the_data_to_show_it():
    phases = calendar_of(pd.date_range("2027-01-04", periods=24 * 30, freq="h")).phases("day")
    noise, shape = random(720), 3 * np.sin(np.arange(24) * np.pi / 12)
    assert fit_profile(noise, phases) is None
    np.testing.assert_allclose(fit_profile(noise + np.tile(shape, 30), phases), shape, atol=0.3)


@pytest.mark.parametrize("period", [7, 24, 56.55, 300])
def test_a_period_is_found_to_a_fraction_of_a_row(period):
    values = np.sin(np.arange(6000) * 2 * np.pi / period) + random(6000) / 5
    assert find_period(values)[0] == pytest.approx(period, rel=1e-3)
    assert find_period(random(6000)) == (0, 0)


def test_the_cycle_mean_keeps_a_trend_and_drops_the_cycle():
    trend = np.arange(500) / 10
    found = cycle_mean(trend + np.sin(np.arange(500) * 2 * np.pi / 25), 25)
    np.testing.assert_allclose(found, trend, atol=0.05)


def test_a_profile_is_laid_in_the_phase_of_new_rows():
    profile = random(40)
    wanted = np.tile(profile, 11)[13:413]
    np.testing.assert_array_equal(aligned(profile, 40.0, wanted + 100, 0), wanted)


def test_a_counter_has_no_increase_at_a_reset():
    totals = np.cumsum(np.full(200, 5.0))
    totals[120:] -= totals[119]
    assert is_counter(totals)
    assert not is_counter(random(200).cumsum())
    assert np.flatnonzero(increases(totals) != 5).tolist() == [0, 120]


@pytest.mark.parametrize("trained", [0, 1000])
def test_neighbour_distances_match_a_loop(trained, monkeypatch):
    length, size = 20, 5
    monkeypatch.setattr(neighbours, "QUERY_BLOCK", 1024)
    monkeypatch.setattr(neighbours, "PRODUCT_SHAPE", (128, 400))
    queries, query_starts = random(2500, 6).astype(np.float32), np.arange(2500)
    references, starts = queries[: STRETCHES * size * 7 : 7], np.arange(STRETCHES * size) * 7
    stretches, expected = starts.reshape(STRETCHES, size), []
    for query, start in zip(queries, query_starts, strict=True):
        nearest = np.linalg.norm(references - query, axis=1).reshape(STRETCHES, size).min(axis=1)
        nearest[(stretches[:, 0] < start + length) & (start < stretches[:, -1] + length)] = np.inf
        repeated = min([np.sort(nearest)[2], *nearest[stretches[:, -1] < trained]])
        expected.append((repeated + nearest.min()) / 2 if trained else repeated)
    found = neighbour_distances(queries, query_starts, references, starts, length, trained)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_the_nearest_pattern_is_what_should_have_come():
    cycle = np.sin(np.arange(2000) * 2 * np.pi / 50) ** 3
    spoilt = cycle.copy()
    spoilt[1010:1030] = 0
    np.testing.assert_allclose(
        nearest_pattern(spoilt, slice(1010, 1030)), cycle[1010:1030], atol=0.2
    )


def test_what_is_unexplained_is_a_regression_residual():
    table = random(4, 4) @ random(4, 4000) + np.random.default_rng(1).normal(size=(4, 4000))
    relations = fit_relations(table, np.zeros(4000, bool), np.zeros(4, bool), trained=True)
    others = np.column_stack([table[1:].T, np.ones(4000)])
    expected = table[0] - others @ np.linalg.lstsq(others, table[0])[0]
    np.testing.assert_allclose(relations.unexplained(table)[0][0], expected, atol=0.01)


def test_a_band_that_is_worked_out_again_is_the_one_that_was_kept(monkeypatch):
    values = np.random.default_rng(0).normal(size=(3000, 2)).cumsum(axis=0)
    monkeypatch.setattr(survey, "LONGEST_STRETCH", 1000)
    whole = survey.Survey(values, None, None).examine(map).band(slice(0, 3000), np.arange(2))
    for module in (survey, bands):
        monkeypatch.setattr(module, "KEPT_VALUES", 10)
    part = survey.Survey(values, None, None).examine(map).band(slice(900, 2100), np.arange(2))
    np.testing.assert_array_equal(part, np.array(whole)[:, 900:2100])
