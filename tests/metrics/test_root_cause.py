import numpy as np
import pytest
from sklearn.metrics import ndcg_score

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
