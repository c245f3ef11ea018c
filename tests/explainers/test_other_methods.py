import numpy as np
import pytest
from explanation_cases import anomaly_of
from sklearn.tree import DecisionTreeClassifier

from oddspan import InputError
from oddspan.explainers.lime import Lime
from oddspan.explainers.peak import Peak
from oddspan.explainers.tree import Tree


def parts(rows=30, channels=4):
    rng = np.random.default_rng(0)
    return rng.normal(size=(400, channels)), rng.normal(size=(rows, channels))


def test_peak_follows_its_formula():
    normal, rows = parts()
    recent, span = normal[-300:], np.ptp(np.concatenate([normal, rows]), axis=0)
    expected = np.abs(rows - recent.mean(axis=0)).max(axis=0) / (recent.std(axis=0) + 0.01 * span)
    why = Peak().explain(anomaly_of(normal, rows))
    assert why.weights == pytest.approx(expected)
    with pytest.raises(InputError, match="no rule"):
        why.predict(rows)


def test_the_trees_rule_flags_what_the_tree_predicts():
    normal, rows = parts(150)
    rows[:75, 0] += 2
    rows[75:, 2] -= 2
    both = np.concatenate([normal, rows])
    tree = DecisionTreeClassifier(max_depth=3, min_impurity_decrease=0.02, class_weight="balanced")
    expected = tree.fit(both, np.arange(550) >= 400).predict(both)
    why = Tree().explain(anomaly_of(normal, rows))
    assert why.predict(both).tolist() == expected.tolist()
    assert set(why.channels) == {"0", "2"}


def test_the_tree_tells_large_counters_apart():
    why = Tree().explain(anomaly_of(1e12 + np.arange(50) % 3, 1e12 + np.full(9, 10)))
    assert why.predict(1e12 + np.array([2.0, 10.0])).tolist() == [False, True]


@pytest.mark.parametrize("length", [3, 100])
def test_lime_names_what_the_score_reacts_to_not_what_moved_most(length):
    normal, rows = parts(length)
    rows[:, 1] += 50
    rows[:, 3] += 6
    anomaly = anomaly_of(normal, rows, scorer=lambda values: values[:, 3] ** 2)
    why = Lime(samples=1000).explain(anomaly)
    assert why.ranking[0] == why.channels[0] == "3"
    assert why.weights.tolist() == Lime(samples=1000).explain(anomaly).weights.tolist()


@pytest.mark.parametrize(("length", "count"), [(10, 5), (100, 6)])
def test_lime_varies_its_windows_for_stability(length, count):
    normal, rows = parts(length)
    anomaly = anomaly_of(normal, rows + np.array([0, 9, 0, 0]), scorer=lambda v: (v**2).sum(axis=1))
    variants = Lime(samples=500).variants(anomaly, 5, np.random.default_rng(0))
    assert [why.channels for why in variants] == [["1"]] * count


def test_lime_needs_a_score():
    with pytest.raises(InputError, match="needs a model"):
        Lime().explain(anomaly_of(*parts()))
