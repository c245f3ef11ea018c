import numpy as np
import pytest
from recorded import each_case

from oddspan.core.events import flags_of, spans_of
from oddspan.metrics.affiliation import affiliation_f1, best_affiliation_f1
from oddspan.metrics.areas import curve_areas, volumes


@each_case("vus")
def test_areas_and_affiliation_match_tsb_ad(case):
    events, scores = np.array(case["anomaly_ranges"]), np.array(case["scores"], dtype=float)
    anomalous = flags_of(events, len(scores))
    found = [
        *curve_areas(anomalous, scores),
        *volumes(anomalous, scores, case["window"], case["n_thresholds"]),
        best_affiliation_f1(events, scores),
        affiliation_f1(events, spans_of(scores >= case["fixed_threshold"]), len(scores)),
    ]
    assert found == pytest.approx([value or 0 for value in case["expected"].values()], abs=1e-9)


def random_case(seed):
    random = np.random.default_rng(seed)
    anomalous = np.repeat(random.random(40) < 0.25, random.integers(1, 5, size=40))
    return anomalous, (random.normal(size=len(anomalous)) + anomalous).round(1)


@pytest.mark.parametrize("seed", range(5))
def test_curve_areas_are_those_of_scikit_learn(seed):
    from sklearn.metrics import average_precision_score, roc_auc_score

    case = random_case(seed)
    assert curve_areas(*case) == pytest.approx(
        (average_precision_score(*case), roc_auc_score(*case))
    )


def naive_areas(anomalous, scores, width, count):
    rows, half = np.arange(len(scores)), width // 2
    weights, zones = np.zeros(len(rows)), []
    for start, stop in spans_of(anomalous):
        distance = np.maximum(start - rows, rows - stop + 1)
        near = (distance > 0) & (distance <= half)
        weights[near] += np.sqrt(1 - distance[near] / width)
        zone = distance <= half
        zones.append(zones.pop() | zone if zones and (zones[-1] & zone).any() else zone)
    weights = np.minimum(weights, 1) * ~anomalous
    recall, false_rate, precision = [0], [0], []
    for level in np.sort(scores)[::-1][np.linspace(0, len(rows) - 1, count).astype(int)]:
        flags = scores >= level
        true = anomalous[flags].sum() + weights[flags].sum()
        due = anomalous.sum() + weights[flags].sum() / 2
        recall.append(min(true / due, 1) * np.mean([flags[zone].any() for zone in zones]))
        false_rate.append((flags.sum() - true) / (len(rows) - due))
        precision.append(true / flags.sum())
    return np.diff(recall) @ precision, np.trapezoid([*recall, 1], [*false_rate, 1])


@pytest.mark.parametrize("seed", range(5))
def test_volumes_are_the_naive_ones(seed):
    case = random_case(seed)
    expected = np.mean([naive_areas(*case, width, 15) for width in range(22)], axis=0)
    assert volumes(*case, 21, 15) == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(8))
def test_affiliation_is_the_naive_one(seed):
    anomalous, scores = random_case(seed)
    events, flags = spans_of(anomalous), scores > 1.5
    # Both integrands are linear within each quarter of a row, so midpoints give exact means.
    instants = (np.arange(4 * len(flags)) + 0.5) / 4
    distances = np.maximum(events[:, :1] - instants, instants - events[:, 1:]).clip(0)
    precisions, recalls = [], []
    for number, distance in enumerate(distances):
        zone = distances.argmin(axis=0) == number
        flagged = zone & np.repeat(flags, 4)
        if flagged.any():
            left, right = instants[zone][0] - 0.125, instants[zone][-1] + 0.125

            def beyond(low, high, left=left, right=right):
                return ((low - left).clip(0) + (right - high).clip(0)) / (right - left)

            away = distance[flagged]
            chances = beyond(events[number, 0] - away, events[number, 1] + away)
            precisions.append(np.where(away > 0, chances, 1).mean())
            inside = instants[distance == 0]
            gaps = (np.abs(inside[:, None] - instants[flagged]).min(axis=1) - 0.125).clip(0)
            recalls.append(beyond(inside - gaps, inside + gaps).mean())
    precision, recall = np.mean(precisions), np.sum(recalls) / len(events)
    found = affiliation_f1(events, spans_of(flags), len(flags))
    assert found == pytest.approx(2 * precision * recall / (precision + recall))


@pytest.mark.filterwarnings("error")
def test_areas_are_undefined_without_both_classes():
    scores = np.arange(9.0)
    for areas in curve_areas, volumes:
        assert np.isnan(areas(scores < 0, scores)).all()
        assert areas(scores >= 0, scores) == pytest.approx((1, np.nan), nan_ok=True)
