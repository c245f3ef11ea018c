"""The compiled steps against plain computations on all the rows."""

import numpy as np
import pandas as pd
import pytest
from live_cases import DAY, MONDAY, noise, traffic

from oddspan.core.component import DamagedStateError
from oddspan.detectors.auto.expecting.calendar import Calendar
from oddspan.detectors.auto.expecting.expectation import fit_expectation
from oddspan.detectors.live.detector import AutoCausal
from oddspan.detectors.live.memory import CENTRE, DOWN, FAST, LONG_RESIDUAL, RECENT_ROWS, SLOW, UP
from oddspan.detectors.live.surveying.calibration import TAIL_SHARE
from oddspan.detectors.live.surveying.history import cells_before, recent_rows
from oddspan.detectors.live.surveying.past import Past, statistics_of
from oddspan.prepare.calendar import Clock


def clock(rows, step=300.0, first=0):
    return Clock(pd.Timestamp(MONDAY).timestamp() + step * (first + np.arange(rows)), step)


def trained(values, clock=None):
    detector = AutoCausal()
    detector.learn([values.reshape(len(values), -1)], [clock])
    return detector


@pytest.mark.parametrize("law", ["normal", "exponential", "uniform"])
def test_levels_and_tails_are_the_mean_and_quantiles(law):
    values = getattr(np.random.default_rng(0), law)(size=60_000)
    channel = trained(values).learned.channels[0, 0]
    assert channel["levels"][[SLOW, CENTRE]] == pytest.approx([values.mean()] * 2, abs=0.1)
    low, high = np.quantile(values - values.mean(), [TAIL_SHARE, 1 - TAIL_SHARE])
    assert channel["tails"][[UP, DOWN], CENTRE] == pytest.approx([high, -low], rel=0.1)


def test_statistics_are_residuals_from_exponential_means_and_means_of_those():
    values = noise(3000)
    learned = trained(values).learned
    own = learned.channels[0]
    past = Past.of(own[0], recent_rows(learned.series[0], own[0]))
    found = statistics_of(own, past, np.zeros(3000, np.int8), np.full(3000, np.nan))
    quick = values - pd.Series(values).ewm(alpha=0.5, adjust=False).mean().shift()
    np.testing.assert_allclose(found[FAST, 100:], quick[100:], atol=1e-3)
    means = pd.Series(found[SLOW]).ewm(span=16, adjust=False).mean()
    np.testing.assert_allclose(found[LONG_RESIDUAL, 300:], means[300:], atol=1e-9)


@pytest.mark.parametrize("step", [60.0, 300.0, 3600.0])
def test_the_tables_expect_what_auto_does(step):
    rows, week = int(28 * 86_400 / step), int(7 * 86_400 / step)
    days = np.arange(rows) * step / 86_400
    values = 50 + 20 * np.sin(2 * np.pi * days) - 15 * (days % 7 >= 5) + noise(rows)
    first, new = rows - week, clock(week, step, rows - week)
    expectation = fit_expectation(values[:first], Calendar(clock(first, step)))[0]
    batch = expectation.forecast(values[first:], Calendar(new), None).expected
    live = trained(values[:first], clock(first, step)).examine(values[first:, None], new)
    assert np.quantile(np.abs(live.expectation.expected[:, 0] - batch), 0.99) < 1


def test_the_rings_hold_the_latest_rows_and_the_means_of_five_minutes():
    values, times = traffic(30)[: 29 * DAY + 1], clock(29 * DAY + 1, 60.0)
    values[1000:1020] = values[-300:-290] = np.nan
    learned = trained(values, times).learned
    series, channel = learned.series[0], learned.channels[0, 0]
    history = recent_rows(series, channel)
    np.testing.assert_array_equal(history.readings, values[-RECENT_ROWS:])
    np.testing.assert_allclose(history.times, times.seconds[-RECENT_ROWS:], rtol=0, atol=1e-3)
    cells = cells_before(series, channel, history)
    means = pd.Series(values).groupby(times.seconds // 300 * 300).mean()[:-1]
    np.testing.assert_array_equal(cells.times, means.index)
    np.testing.assert_allclose(cells.readings, means, rtol=1e-6)


def test_relation_weights_give_standardised_regression_residuals():
    values = noise((5000, 3))
    values[:, 0] = 5 * values[:, 1] + values[:, 0]
    weights = trained(values).learned.pairs["weight"][0]
    residuals = values[:, 0] - values[:, 1:] @ np.linalg.lstsq(values[:, 1:], values[:, 0])[0]
    np.testing.assert_allclose(values @ weights[0], residuals / residuals.std(), atol=0.02)
    assert not weights[2].any()


def test_a_state_that_points_outside_its_arrays_is_refused():
    state = trained(noise(500)).state()
    state["learned"]["channels"]["fields"]["bins"] += 10**6
    with pytest.raises(DamagedStateError):
        AutoCausal().restore(state)
