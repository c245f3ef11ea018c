import numpy as np
import pytest
from explanation_cases import anomaly_of, each_golden_case

from oddspan.explainers import exstream


def partition(labels):
    return {frozenset(np.flatnonzero(np.equal(labels, label))) for label in labels}


@pytest.mark.parametrize(**each_golden_case)
def test_each_step_matches_the_reference(case):
    normal, odd = np.array(case["normal"]), np.array(case["anomalous"])
    expected = case["exstream"]
    rewards = exstream.rewards(exstream.segments(normal, odd), len(normal), len(odd))
    assert rewards == pytest.approx(expected["single_feature_rewards"], abs=1e-9)
    dropped = np.flatnonzero(exstream.unreliable(normal, 1.64))
    assert dropped.tolist() == expected["false_positive_features"]
    clusters = exstream.clusters(np.concatenate([normal, odd]))
    assert partition(clusters) == partition(expected["correlation_clusters"])


@pytest.mark.parametrize(**each_golden_case)
def test_the_rule_is_the_references_plus_single_valued_segments(case):
    why = exstream.Exstream().explain(anomaly_of(case["normal"], case["anomalous"]))
    expected = case["exstream"]
    assert sorted(why.columns) == expected["selected_features"]
    assert why.ranking[: len(why.channels)] == why.channels
    ours = {part.column: part.intervals for clause in why.rule.clauses for part in clause}
    every = np.array(case["normal"] + case["anomalous"])
    recorded = expected["closed_intervals_per_selected_feature"]
    for column, intervals in zip(expected["selected_features"], recorded, strict=True):
        theirs = {(float(low), float(high)) for low, high in intervals}
        assert theirs <= set(ours[column])
        for low, high in set(ours[column]) - theirs:
            assert len({value for value in every[:, column] if low <= value <= high}) == 1


def test_a_reading_stuck_inside_the_normal_range_gets_a_rule_that_fires():
    anomaly = anomaly_of(np.random.default_rng(0).normal(size=50), [0.125] * 10)
    why = exstream.Exstream().explain(anomaly)
    assert why.rule.accuracy(anomaly.before, anomaly.rows) == (1, 1, 1)
    assert str(why).startswith("column 0 at 0.125 (normally ")


def test_an_empty_explanation_flags_nothing():
    rows = np.random.default_rng(0).normal(size=(20, 3))
    why = exstream.Exstream().explain(anomaly_of(rows, rows))
    assert why.channels == []
    assert why.rule.accuracy(rows, rows) == (0, 0, 0)
