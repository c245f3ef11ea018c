import itertools

import numpy as np
import pytest
from explanation_cases import anomaly_of, each_golden_case

from oddspan.explainers.macrobase import MacroBase, bin_edges, risk_ratio


def merit(rule, normal, odd):
    usual, matched = (int(rule.flags(part[:, rule.columns]).sum()) for part in (normal, odd))
    return risk_ratio(matched, usual, len(odd), len(normal)), matched, len(rule.columns)


@pytest.mark.parametrize(**each_golden_case)
def test_matches_the_reference(case):
    normal, odd = np.array(case["normal"]), np.array(case["anomalous"])
    expected = case["macrobase"]
    rule = MacroBase().explain(anomaly_of(normal, odd)).rule
    if not expected["tied_best_itemsets"]:
        assert rule.clauses == ()
        return
    edges = bin_edges(normal, 10)
    itemset = sorted(
        [part.column, edges[:, part.column].tolist().index(part.intervals[0][0])]
        for part in rule.clauses[0]
    )
    assert itemset in expected["tied_best_itemsets"]
    assert merit(rule, normal, odd)[0] == pytest.approx(expected["best_risk_ratio"])
    if len(expected["tied_best_itemsets"]) == 1:
        scores = tuple(expected["accuracy_on_input"].values())
        assert rule.accuracy(normal, odd) == pytest.approx(scores)


def best_by_enumeration(normal, odd):
    edges = bin_edges(normal, 10)
    both = np.concatenate([odd, normal])
    bins = (both[None] >= edges[1:-1, None]).sum(axis=0)

    def rated(matches):
        matched, usual = int(matches[: len(odd)].sum()), int(matches[len(odd) :].sum())
        return risk_ratio(matched, usual, len(odd), len(normal)), matched

    def frequent(matches):
        return rated(matches)[1] >= 0.4 * len(odd)

    every = [bins[:, column] == place for column in range(both.shape[1]) for place in range(10)]
    items = [item for item in every if frequent(item) and rated(item)[0] >= 1.5]
    return max(
        (
            (*rated(np.all(chosen, axis=0)), size)
            for size in range(1, len(items) + 1)
            for chosen in itertools.combinations(items, size)
            if frequent(np.all(chosen, axis=0))
        ),
        default=(0, 0, 0),
    )


@pytest.mark.parametrize("seed", range(30))
def test_the_search_finds_what_enumeration_finds(seed):
    rng = np.random.default_rng(seed)
    normal = (rng.random((40, 7)) < 0.4).astype(float)
    odd = (rng.random((12, 7)) < rng.uniform(0.5, 1, 7)).astype(float)
    rule = MacroBase().explain(anomaly_of(normal, odd)).rule
    assert merit(rule, normal, odd) == pytest.approx(best_by_enumeration(normal, odd))


def test_thousands_of_correlated_channels_end_within_the_budget():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(600, 1)) + 0.3 * rng.normal(size=(600, 2283))
    odd = 2.5 + 0.3 * rng.normal(size=(60, 1)) + 0.3 * rng.normal(size=(60, 2283))
    why = MacroBase(budget=200_000).explain(anomaly_of(normal, odd))
    assert why.rule.accuracy(normal, odd)[2] > 0.8
    assert len(str(why)) < 500
