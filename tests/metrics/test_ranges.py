import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from recorded import each_case

from oddspan.core.events import flags_of, spans_of, typed_ranges
from oddspan.metrics.case import Case
from oddspan.metrics.catalog import compute
from oddspan.metrics.range_curve import THRESHOLD_COUNT, RangeCurve
from oddspan.metrics.ranges import LEVELS, RangeScoring, delays
from oddspan.metrics.tally import pool, read_metric, tally


def labels_of(period):
    labels = np.zeros(period["length"], dtype=np.int64)
    for start, stop, kind in period["labels"]:
        labels[start:stop] = kind
    return labels


def random_runs(random, kinds, rows=60):
    return np.repeat(random.integers(kinds + 1, size=rows), random.integers(1, 7, size=rows))[:rows]


def kind_of(key):
    return None if key == "global" else int(key)


@each_case("exathlon_ranges", "binary_cases", lambda case: "error" not in case["expected"]["ad1"])
def test_levels_match_exathlon_outside_its_defects(case):
    sums = pool(
        tally(
            Case(
                labels_of(p), flags_of(np.array(p["predictions"], int).reshape(-1, 2), p["length"])
            )
        )
        for p in case["periods"]
    )
    kinds = [key.partition(":")[2] or "global" for key in sums if key.startswith("real_ranges")]
    for level in ("ad2", "ad3") if case["quirks"]["touching"] else LEVELS:
        expected = case["expected"][level]
        assert read_metric(f"{level}_precision", sums) == pytest.approx(expected["precision"])
        for measure, key in itertools.product(["recall", "f1"], kinds):
            if expected["recall"][key] != "nan":
                found = read_metric(f"{level}_{measure}", sums, kind_of(key))
                assert found == pytest.approx(expected[measure][key], abs=1e-9)


@each_case("exathlon_ranges", "score_cases")
@pytest.mark.parametrize("level", ["ad2", "ad3"])  # Abutting ranges spoil the recorded other two.
def test_curves_match_exathlon(case, level):
    periods, expected = case["periods"], case["expected"][level]
    curve = RangeCurve([labels_of(p) for p in periods], [np.array(p["scores"]) for p in periods])
    samples = expected["curve_samples"]
    places = samples["threshold_index"]
    assert_allclose(curve.precision(LEVELS[level])[places], samples["precision"], atol=1e-9)
    assert_allclose(curve.recall(LEVELS[level])[places], samples["global_recall"], atol=1e-9)
    for key, area in expected["auprc_falling_threshold"].items():
        if key != "avg":
            assert curve.area(LEVELS[level], kind_of(key)) == pytest.approx(area, abs=1e-9)


def naive(scoring, span, others, as_recall):
    rows = range(*span)
    overlaps = [shared for other in others if (shared := set(rows) & set(range(*other)))]
    several = {"lenient": 1, "strict": 0, "reciprocal": 1 / max(len(overlaps), 1)}
    factor = several[scoring.cardinality] if len(overlaps) > 1 else 1
    position = scoring.position if as_recall and len(rows) > 1 else "flat"
    weight = {
        row: {"flat": 1, "front": rows[-1] - row, "back": row - rows[0]}[position] for row in rows
    }
    size = 0
    for shared in overlaps:
        got = sum(weight[row] for row in shared)
        if scoring.size == "plain":
            size += got / sum(weight.values())
        else:
            size += len(shared) / len(rows) * got / sum(sorted(weight.values())[-len(shared) :])
    existence = scoring.existence * as_recall
    return existence * bool(overlaps) + (1 - existence) * factor * size


@pytest.mark.parametrize("size", ["plain", "normalised"])
@pytest.mark.parametrize("position", ["flat", "front", "back"])
@pytest.mark.parametrize("cardinality", ["lenient", "strict", "reciprocal"])
def test_every_scoring_is_the_naive_one(size, position, cardinality):
    random = np.random.default_rng(0)
    scoring = RangeScoring(0.3, size, position, cardinality)
    for _ in range(10):
        real, predicted = typed_ranges(random_runs(random, 2))[0], spans_of(random.random(60) < 0.6)
        recalls = [naive(scoring, span, predicted, True) for span in real]
        assert_allclose(scoring.recalls(real, predicted), recalls, atol=1e-12)
        precisions = [naive(scoring, span, real, False) for span in predicted]
        assert_allclose(scoring.precisions(real, predicted), precisions, atol=1e-12)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("level", LEVELS)
def test_the_curve_is_the_metric_at_each_threshold(seed, level):
    random = np.random.default_rng(seed)
    labels = [random_runs(random, 2) for _ in range(2)]
    scores = [(random.normal(size=60).cumsum() + part).round(seed) for part in labels]
    curve = RangeCurve(labels, scores)
    precision, recall = curve.precision(LEVELS[level]), curve.recall(LEVELS[level], 2)
    thresholds = [*np.linspace(np.min(scores), np.max(scores), THRESHOLD_COUNT), np.inf]
    for place in [*range(0, THRESHOLD_COUNT, 13), -2, -1]:
        cases = (
            Case(*pair) for pair in zip(labels, np.array(scores) >= thresholds[place], strict=True)
        )
        sums = pool(tally(case, [level]) for case in cases)
        assert precision[place] == pytest.approx(read_metric(f"{level}_precision", sums))
        assert recall[place] == pytest.approx(read_metric(f"{level}_recall", sums, 2))


def test_each_level_is_at_most_the_one_before():
    random = np.random.default_rng(1)
    for _ in range(500):
        sums = tally(Case(random_runs(random, 2), random_runs(random, 1) > 0), LEVELS)
        for measure in "precision", "recall", "f1":
            figures = [1, *(read_metric(f"{level}_{measure}", sums) for level in LEVELS), 0]
            assert (np.diff(figures) <= 1e-12).all()


def test_abutting_ranges_do_not_meet_and_one_row_can_be_found():
    labels = np.array([0, 0, 1, 0, 0])
    assert compute(["ad1_recall"], Case(labels, np.roll(labels, 1) > 0)) == {"ad1_recall": 0}
    assert compute(["ad4_f1"], Case(labels, labels > 0)) == {"ad4_f1": 1}


def test_delay_counts_rows_to_the_first_flag_inside():
    real, predicted = np.array([[2, 6], [8, 12], [14, 16]]), np.array([[0, 3], [6, 8], [11, 14]])
    assert_allclose(delays(real, predicted), [0, 3, np.nan])
    assert compute(["delay"], Case(flags_of(real, 20) * 1, flags_of(predicted, 20)))["delay"] == 1.5
