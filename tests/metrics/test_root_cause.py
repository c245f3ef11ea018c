import numpy as np
import pytest
from sklearn.metrics import ndcg_score

from oddspan.explainers.chance import Chance
from oddspan.explainers.peak import Peak
from oddspan.metrics.root_cause import hit_rate, ndcg, score_incidents


def test_hit_rate_rounds_the_cut_down():
    assert hit_rate("abcdef", "bcd") == 2 / 3
    assert hit_rate("abcdef", "bcd", 1.5) == 1
    assert hit_rate("abcdef", "bce", 1.5) == 2 / 3
    assert hit_rate("ab", "b", 1.5) == 0


@pytest.mark.parametrize("share", [1, 1.5])
def test_ndcg_matches_scikit_learn(share):
    rng = np.random.default_rng(0)
    for count in range(1, 12):
        ranking = rng.permutation(12).astype(str).tolist()
        causes = rng.permutation(ranking)[:count].tolist()
        relevant = [[name in causes for name in ranking]]
        expected = ndcg_score(relevant, [range(12, 0, -1)], k=int(share * count))
        assert ndcg(ranking, causes, share) == pytest.approx(expected)


def test_each_incident_gets_one_ranking():
    values = np.random.default_rng(0).normal(size=(900, 3))
    values[400:410, 1] += 30
    values[800:810, 2] += 30
    spans = np.array([[400, 410], [800, 810]])
    scores = score_incidents(Peak(), values, spans, [["b"], ["a"]], "abc")
    assert scores["channels"].tolist() == ["b", "c"]
    assert scores["hit_rate_100"].tolist() == scores["ndcg_100"].tolist() == [1, 0]


def test_ties_earn_the_mean_over_their_orders():
    weights = np.array([3.0, 1, 1, 1, 0, 0])
    relevant = [[name in "bcf" for name in "abcdef"]]
    assert ndcg("abcdef", "bcf", 1, weights) == pytest.approx(ndcg_score(relevant, [weights], k=3))
    for ranking in "abcdef", "fedcba":
        assert hit_rate(ranking, "ab", 1, np.zeros(6)) == pytest.approx(1 / 3)


def test_the_random_explainer_scores_the_chance_level():
    values = np.random.default_rng(0).normal(size=(1000, 8))
    spans = np.arange(1000).reshape(-1, 2)
    scores = score_incidents(Chance(), values, spans, [["a", "b"]] * len(spans), "abcdefgh")
    assert set(scores["chance"]) == {0.25}
    assert scores["hit_rate_100"].mean() == pytest.approx(0.25, abs=0.04)
