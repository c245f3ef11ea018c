import numpy as np
import pytest
from numpy.testing import assert_allclose
from recorded import each_case

from oddspan.core.events import spans_of
from oddspan.thresholds.orion import OrionDynamic, OrionFixed, _removal_cost, _simplex_search
from oddspan.thresholds.percentile import OrionPercentile


def rule_of(params):
    settings = {
        "scope": params["window_size_portion"] or params["window_size"] or 1,
        "shift": params["window_step_size_portion"] or params["window_step_size"] or 1,
        "padding": params["anomaly_padding"],
        "min_drop": params["min_percent"],
        "two_sided": params["lower_threshold"],
        "inverse": params["inverse"],
    }
    if params["fixed_threshold"]:
        return OrionFixed(**settings)
    return OrionDynamic(starts=params["z_range"][1], **settings)


@each_case("orion_thresholds", "find_anomalies", lambda case: "raises" not in case["anomalies"])
def test_events_and_levels_match_orion(case):
    rule, scores = rule_of(case["params"]), np.array(case["errors"], dtype=float)
    times = case["index_start"] + case["index_step"] * (spans_of(rule.flag(scores)) - [0, 1])
    assert times.tolist() == [[event["start"], event["end"]] for event in case["anomalies"]]

    levels = [rule.level(window) for _, window in rule._windows(scores)]
    recorded = np.array(case["window_thresholds"], dtype=float)[:: 1 + rule.two_sided]
    assert_allclose(levels, recorded, rtol=1e-9)


def test_a_single_unpadded_row_survives_overlapping_windows():
    scores = np.ones(600)
    scores[300] = 9
    assert spans_of(OrionFixed(padding=0).flag(scores)).tolist() == [[300, 301]]


@pytest.mark.parametrize("rule", [OrionFixed(padding=0), OrionDynamic(padding=0)])
def test_flagged_rows_lie_above_the_line(rule):
    scores = np.random.default_rng(0).exponential(size=900)
    scores[400] = 30
    flags = rule.flag(scores)
    assert flags[400]
    assert (scores[flags] > rule.line(scores)[flags]).all()


@pytest.mark.parametrize("rows", [0, 1, 2, 5])
def test_tiny_series_give_a_flag_a_row(rows):
    for rule in OrionFixed(), OrionDynamic():
        assert len(rule.flag(np.arange(float(rows)))) == rows


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.filterwarnings("ignore:invalid value")
def test_dynamic_search_follows_scipy_on_the_naive_cost(seed):
    from scipy.optimize import fmin

    scores = np.random.default_rng(seed).lognormal(size=200)
    mean, deviation = scores.mean(), scores.std()

    def naive(z):
        above = scores > mean + z * deviation
        if not above.any():
            return np.inf
        gain = 2 - scores[~above].mean() / mean - scores[~above].std() / deviation
        return -gain / (above.sum() + len(spans_of(above)) ** 2)

    cost = _removal_cost((scores - mean) / deviation, deviation / mean)
    for start in range(8):
        expected = fmin(naive, start, full_output=True, disp=False)[1]
        assert _simplex_search(cost, float(start))[0] == pytest.approx(expected)


def test_percentile_rule_pads_and_prunes_on_means():
    scores = np.ones(1000)
    scores[[100, 500, 900]] = 50, 2.1, 2
    rule = OrionPercentile(padding=2)
    rule.fit(np.ones(500))
    assert spans_of(rule.flag(scores)).tolist() == [[98, 103]]
    assert spans_of(rule.flag(scores[400:600])).tolist() == [[98, 103]]
    assert not rule.flag(np.ones(100)).any()
