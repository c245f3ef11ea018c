import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from explanation_cases import GOLDEN, anomaly_of

from oddspan.explainers import EXPLAINERS, Explainer, Explanation
from oddspan.metrics import explanation as scoring


def labelled(length, ranges):
    labels = np.zeros(length, dtype=np.int64)
    for start, stop, kind in ranges:
        labels[start:stop] = kind
    return labels


def shifted_trace(ranges, columns, length=400):
    values = np.random.default_rng(0).normal(size=(length, 4))
    for (start, stop, _), column in zip(ranges, columns, strict=True):
        values[start:stop, column] += 20
    return scoring.instances_of("trace", values, labelled(length, ranges), "abcd")


@pytest.mark.parametrize("case", GOLDEN["concordance_cases"])
def test_concordance_matches_the_reference(case):
    assert scoring.entropy(case["feature_sets"]) == pytest.approx(case["entropy_bits"])
    expected = float(case["ed2_concordance_normalised"])
    assert scoring.concordance(case["feature_sets"]) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("case", GOLDEN["stability_cases"])
def test_stability_matches_the_reference_but_never_rewards_shrinking(case):
    theirs = case["ed1_stability_normalised"]
    ours = scoring.stability(case["original_features"], case["subsample_feature_sets"])
    if any(case["subsample_feature_sets"]):
        assert ours == pytest.approx(theirs if theirs >= 1 else 1 / theirs)
    else:
        assert math.isnan(ours)


@pytest.mark.parametrize("case", GOLDEN["instance_extraction_cases"])
def test_instances_match_the_reference(case):
    rows = np.arange(case["length"], dtype=float)[:, None]
    found = scoring.instances_of("trace", rows, labelled(case["length"], case["labels"]), ["row"])
    if "error" in case["expected"]:
        assert [(one.type, one.start, one.stop) for one in found] == [(6, 10, 25)]
        return
    assert [
        {
            "type": one.type,
            "normal": [one.anomaly.before[0, 0], one.anomaly.before[-1, 0] + 1],
            "anomalous": [one.start, one.stop],
        }
        for one in found
        if one.usable
    ] == case["expected"]["instances"]
    table = scoring.summarise_instances(scoring.score_instances(EXPLAINERS.get("peak")(), found))
    covered = dict(zip(table["type"].astype(str), table["covered"], strict=True))
    assert covered.pop("all") == sum(one.usable for one in found) / len(found)
    assert covered == pytest.approx(case["expected"]["proportion_covered"])


@pytest.mark.parametrize("method", ["exstream", "macrobase"])
@pytest.mark.parametrize("case", GOLDEN["ed2_accuracy_cases"], ids=lambda case: case["name"])
def test_ed2_matches_the_reference(case, method):
    instances = [
        scoring.Instance("trace", 1, 0, 1, anomaly_of(one["normal"], one["anomalous"]))
        for one in case["instances"]
    ]
    scores = scoring.score_instances(EXPLAINERS.get(method)(), instances)
    overall = scoring.summarise_instances(scores).iloc[-1]
    assert overall["ed2_concordance"] == pytest.approx(case[method]["ed2_concordance_normalised"])
    ours = overall[["ed2_precision", "ed2_recall", "ed2_f1"]].tolist()
    assert ours == pytest.approx(case[method]["ed2_precision_recall_f1"])


def test_a_seed_fixes_every_figure():
    rng = np.random.default_rng(0)
    labels = labelled(200, [(60, 90, 1), (150, 180, 1)])
    values = rng.normal(size=(200, 4)) + labels[:, None]
    instances = scoring.instances_of("trace", values, labels, "abcd")
    first, again, other = (
        scoring.score_instances(EXPLAINERS.get("tree")(), instances, seed).drop(columns="seconds")
        for seed in (1, 1, 2)
    )
    pd.testing.assert_frame_equal(first, again)
    assert not first.equals(other)


def test_an_unexplained_instance_is_counted_and_leaves_the_others_paired():
    instances = shifted_trace([(50, 80, 1), (150, 180, 1), (250, 280, 1)], [0, 1, 1])
    flat = anomaly_of(np.zeros((50, 4)), np.zeros((30, 4)), "abcd")
    instances[0] = replace(instances[0], anomaly=flat)
    scores = scoring.score_instances(EXPLAINERS.get("tree")(), instances)
    assert scores["channels"].tolist() == ["", "b", "b"]
    assert scores["ed1_f1"].tolist()[1:] == [1, 1]
    overall = scoring.summarise_instances(scores).iloc[-1]
    assert overall[["explained", "ed1_f1", "ed2_f1"]].tolist() == [2 / 3, 2 / 3, 1 / 3]
    assert scores["ed2_concordance"].tolist() == [4, 1, 1]


@pytest.mark.parametrize("refusal", [{"columns": (), "rule": None}, {"rule": None}])
def test_no_figure_gains_by_refusing_the_hard_anomalies(refusal):
    class Picky(EXPLAINERS.get("tree")):
        def explain(self, anomaly):
            why = super().explain(anomaly)
            return why if anomaly.rows.max() > 10 else replace(why, **refusal)

    ranges = [(40 + 60 * n, 60 + 60 * n, 1 + n // 3) for n in range(6)]
    values = np.random.default_rng(0).normal(size=(400, 4))
    for start, stop, kind in ranges:
        values[start:stop, 0] += {1: 20, 2: 1}[kind]
    instances = scoring.instances_of("trace", values, labelled(400, ranges), "abcd")
    honest, picky = (
        scoring.summarise_instances(scoring.score_instances(explainer, instances)).iloc[-1]
        for explainer in (EXPLAINERS.get("tree")(), Picky())
    )
    for level in "ed1", "ed2":
        assert all(picky[f"{level}_{p}"] < honest[f"{level}_{p}"] for p in ("recall", "f1"))
    for name in "conciseness", "ed1_stability", "ed1_entropy", "ed2_concordance", "ed2_entropy":
        assert picky[name] >= honest[name]


def test_false_alarms_stay_out_of_the_overall_figures():
    ranges = [(40, 60, 1), (100, 120, 1), (160, 180, 99), (240, 260, 99)]
    instances = shifted_trace(ranges, [0, 0, 1, 2])
    table = scoring.summarise_instances(scoring.score_instances(EXPLAINERS.make("tree"), instances))
    assert table["ed2_f1"].tolist() == [1, 0, 1]
    assert table["anomalies"].tolist() == [2, 2, 2]


def test_overall_ed2_weighs_types_equally():
    ranges = [(40, 60, 1), (100, 120, 1), (160, 180, 1), (240, 260, 2), (320, 340, 2)]
    scores = scoring.score_instances(
        EXPLAINERS.get("tree")(), shifted_trace(ranges, [0, 0, 0, 1, 2])
    )
    table = scoring.summarise_instances(scores)
    assert table["type"].tolist() == [1, 2, "all"]
    assert table["ed2_f1"].tolist() == [1, 0, 0.5]
    assert table["ed2_concordance"].tolist() == [1, 2, 1.5]


def test_an_explainer_sees_only_the_reference_in_time_order():
    class Witness(Explainer):
        def explain(self, anomaly):
            assert len(anomaly.after) == len(anomaly.training) == 0
            assert (np.diff(np.concatenate([anomaly.before, anomaly.rows])[:, 0]) > 0).all()
            sizes.append((len(anomaly.before), len(anomaly.rows)))
            return Explanation(anomaly.channels, np.ones(1), (0,), "row")

    sizes = []
    rows = np.arange(100.0)[:, None]
    found = scoring.instances_of("trace", rows, labelled(100, [(51, 62, 1)]), ["row"], None, rows)
    scores = scoring.score_instances(Witness(), found)
    assert sizes == [(51, 11)] + [(40, 8)] * 5
    assert math.isnan(scores["ed1_f1"][0])


def test_a_trace_without_anomalies_gives_an_empty_table():
    scores = scoring.score_instances(EXPLAINERS.get("peak")(), shifted_trace([], []))
    assert scoring.summarise_instances(scores)["anomalies"].tolist() == [0]
