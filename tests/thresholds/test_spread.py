import numpy as np
import pytest
from recorded import each_case

from oddspan.thresholds import THRESHOLDS


def fitted(name, scores, **settings):
    rule = THRESHOLDS.get(name)(**settings)
    rule.fit(np.asarray(scores, dtype=float))
    return rule


@each_case("exathlon_thresholds")
def test_levels_match_exathlon_unless_it_flags_the_commonest_score(case):
    scores = np.array(case["scores"], dtype=float)
    for expected in case["expected"]:
        settings = {name: expected[name] for name in ("factor", "passes", "removal_factor")}
        rule = fitted(expected["method"], scores, **settings)
        if expected["threshold"] == np.median(scores):
            assert rule.flag(scores).mean() < 0.5
        else:
            assert rule.level_ == pytest.approx(expected["threshold"], abs=1e-9)
            assert rule.flag(scores).sum() == expected["n_flagged"]


@pytest.mark.parametrize("name", ["std", "mad", "iqr"])
@pytest.mark.parametrize("value", [0.0, 0.1, -3.0, 1e12])
def test_constant_scores_flag_only_a_rise(name, value):
    rule = fitted(name, [value] * 77, passes=2)
    assert rule.flag(np.array([value, value - 5, value + 5])).tolist() == [False, False, True]


@pytest.mark.parametrize("name", ["mad", "iqr"])
def test_mostly_equal_scores_flag_only_rare_ones(name):
    scores = np.array([0.0] * 780 + [0.1] * 215 + [9.0] * 5)
    assert fitted(name, scores).flag(scores).sum() == 5
