import numpy as np
import pandas as pd
import pytest
from recorded import each_case

from oddspan.metrics.case import Case
from oddspan.metrics.catalog import POOLABLE, compute
from oddspan.metrics.counts import duration_counts, overlap_counts, range_counts
from oddspan.metrics.tally import counts_of, pool, read_metric, tally

QUIRKS = ("reversed_", "detection_past_end", "detection_before_start", "both_empty")


def table(intervals, convert=np.asarray):
    starts, ends = np.array(intervals, dtype=np.int64).reshape(-1, 2).T
    return pd.DataFrame({"start": convert(starts), "end": convert(ends)})


@each_case("orion_metrics", keep=lambda case: not case["name"].startswith(QUIRKS))
def test_counts_and_ratios_match_orion(case):
    edges = np.ravel(case["truth"] + case["detected"])
    first = edges.min() if case["start"] is None else case["start"]
    last = edges.max() if case["end"] is None else case["end"]
    times = pd.RangeIndex(first, last + 1) if "point" in case else pd.Index([first, last])
    sums = tally(Case(table(case["truth"]), table(case["detected"]), times=times))
    for family in {"point", "weighted", "overlap"} & set(case):
        for key, expected in case[family].items():
            assert getattr(counts_of(sums, family), key) == pytest.approx(expected or 0), key


@pytest.mark.parametrize("seed", range(50))
def test_counts_are_those_of_sets_of_instants(seed):
    random = np.random.default_rng(seed)
    truth, detected = (np.sort(random.integers(40, size=(random.integers(6), 2))) for _ in "td")
    real, found = ([set(range(a, b + 1)) for a, b in side] for side in (truth, detected))
    anomalous, flagged = set().union(*real), set().union(*found)
    hit = sum(bool(event & flagged) for event in real)
    right = sum(bool(event & anomalous) for event in found)

    assert overlap_counts(truth, detected)[:3] == (hit, len(found) - right, len(real) - hit)
    assert range_counts(truth, detected)[:3] == (right, len(found) - right, len(real) - hit)
    assert duration_counts(truth + np.array([0, 1]), detected + np.array([0, 1]), 40) == (
        len(anomalous & flagged),
        len(flagged - anomalous),
        len(anomalous - flagged),
        40 - len(anomalous | flagged),
    )


@pytest.mark.parametrize("with_times", [True, False])
@pytest.mark.parametrize(
    "convert",
    [
        lambda seconds: seconds * 1000,
        lambda seconds: seconds * 10**9,
        lambda seconds: seconds.astype(float),
        lambda seconds: pd.to_datetime(seconds, unit="s"),
        lambda seconds: pd.to_datetime(seconds, unit="s", utc=True).tz_convert("Asia/Tokyo"),
    ],
)
def test_the_unit_of_dates_changes_nothing(convert, with_times):
    seconds = 1_700_000_000 + 300 * np.arange(100)
    truth, detected = seconds[[[10, 20], [50, 50]]], seconds[[[15, 30], [50, 51], [98, 99]]]

    def figures(convert):
        times = pd.Index(convert(seconds)) if with_times else None
        return compute(POOLABLE, Case(table(truth, convert), table(detected, convert), times=times))

    assert figures(convert) == pytest.approx(figures(np.asarray), rel=1e-12)


@pytest.mark.parametrize("step", [1, 7, 0.05, 1e-6])
def test_the_scale_of_plain_numbers_changes_nothing(step):
    labels, flags = np.random.default_rng(0).random((2, 200)) < 0.3
    scaled = Case(labels.astype(int), flags, times=pd.Index(step * np.arange(200)))
    assert compute(POOLABLE, scaled) == pytest.approx(compute(POOLABLE, Case(labels * 1, flags)))


def test_pooling_adds_counts_rather_than_averaging_ratios():
    many = tally(Case(np.array([1, 0, 1, 0, 1, 0]), np.array([1, 0, 1, 0, 1, 1], dtype=bool)))
    one = tally(Case(np.array([0, 2, 0]), np.zeros(3, dtype=bool)))
    sums = pool([many, one])
    assert read_metric("overlap_recall", sums) == read_metric("ad1_recall", sums) == 0.75
    assert read_metric("normal_flagged", sums) == 0.2
    assert read_metric("ad1_recall", sums, kind=2) == 0
    assert np.isnan(read_metric("ad1_recall", many, kind=2))


@pytest.mark.parametrize("name", POOLABLE)
def test_columns_of_sums_give_a_column_of_figures(name):
    tallies = [tally(Case(np.array([0, 1, 1, 0]), np.arange(4) >= first)) for first in (0, 2, 4)]
    columns = {key: np.array([each[key] for each in tallies]) for key in tallies[0]}
    np.testing.assert_array_equal(
        read_metric(name, columns), [read_metric(name, t) for t in tallies]
    )
