import math

import numpy as np
import pytest

import oddspan
from oddspan.core.events import spans_of
from oddspan.metrics.case import Case
from oddspan.metrics.tally import counts_of, pool, read_metric, tally


def marked(rows, *spans):
    values = np.zeros(rows, dtype=int)
    for start, stop in spans:
        values[start:stop] = 1
    return values


def random_case(seed):
    random = np.random.default_rng(seed)
    rows = int(random.choice([60, 400, 6000]))
    starts = (random.integers(rows, size=random.integers(most)) for most in (6, 25))
    labels, flags = (
        marked(rows, *((start, start + random.integers(1, longest)) for start in some))
        for some, longest in zip(starts, (rows // 10, 5), strict=True)
    )
    return labels, flags > 0


def figure(name, labels, flags):
    return oddspan.evaluate(labels, flags, metrics=[name])[name]


def naive_nab(labels, flags):
    def sigmoid(position):
        return -1 if position > 3 else 2 / (1 + math.exp(5 * position)) - 1

    probation = min(math.floor(0.15 * len(labels)), 750)
    windows = [(start, stop - 1) for start, stop in spans_of(labels > 0).tolist()]
    best = {window: -1 for window in windows if window[1] >= probation}
    false = 0
    for row in (row for row, _ in spans_of(flags).tolist() if row >= probation):
        first, last = max((window for window in windows if window[0] <= row), default=(-1, -1))
        if row <= last:
            reward = sigmoid(-(last - row + 1) / (last - first + 1)) / sigmoid(-1)
            best[first, last] = max(best[first, last], reward)
        else:
            false += 0.11 * (sigmoid((row - last) / (last - first)) if last > first else -1)
    return sum(best.values()) + false, len(best)


@pytest.mark.parametrize("seed", range(40))
def test_nab_sums_are_those_of_a_walk_over_the_alarms(seed):
    sums = tally(Case(*random_case(seed)), ["nab"])
    assert (sums["nab_raw"], sums["nab_windows"]) == pytest.approx(naive_nab(*random_case(seed)))


@pytest.mark.parametrize(
    ("alarms", "expected"),
    [
        ([], 0),
        ([(400, 401)], 100),
        ([(400, 500)], 100),
        ([(10, 20), (400, 401), (450, 451)], 100),
        ([(450, 451)], 50 + 50 * 0.84828 / 0.98661),
        ([(399, 500)], -5.5),
        ([(400, 401), (900, 950)], 94.5),
        ([(400, 401), (598, 599)], 100 - 5.5 * 0.98661),
    ],
)
def test_nab_score_at_the_points_that_nab_documents(alarms, expected):
    found = figure("nab_score", marked(1000, (400, 500)), marked(1000, *alarms))
    assert found == pytest.approx(expected, abs=1e-3)


def test_false_alarms_on_a_clean_signal_lower_the_pooled_nab_score():
    alarm = marked(100, (50, 60))
    clean, hit = tally(Case(0 * alarm, alarm > 0)), tally(Case(alarm, alarm > 0))
    assert math.isnan(read_metric("nab_score", clean))
    assert read_metric("nab_score", pool([clean, hit])) == pytest.approx(94.5)


@pytest.mark.parametrize("seed", range(40))
def test_incident_counts_are_those_of_rows_near_each_other(seed):
    def near(own, other):
        rows = np.flatnonzero(own)
        parts = np.split(rows, np.flatnonzero(np.diff(rows) > 6) + 1) if len(rows) else []
        return [other[max(part[0] - 5, 0) : part[-1] + 6].any() for part in parts]

    labels, flags = random_case(seed)
    found, right = near(labels, flags), near(flags, labels)
    counts = counts_of(tally(Case(labels, flags), ["incident"]), "incident")
    assert counts[:3] == (sum(found), len(right) - sum(right), len(found) - sum(found))


def test_point_adjusted_f1_comes_with_what_random_flags_earn():
    labels, random = marked(2000, (100, 300), (900, 910)), np.random.default_rng(0)
    figures = oddspan.evaluate(labels, marked(2000, (150, 151), (0, 20)), None, "point_adjusted_f1")
    assert figures["point_adjusted_f1"] == 400 / (400 + 20 + 10)
    cases = (Case(labels, random.random(2000) < 21 / 2000) for _ in range(400))
    simulated = read_metric("point_adjusted_f1", pool(tally(c, ["point_adjusted"]) for c in cases))
    assert figures["point_adjusted_f1_chance"] == pytest.approx(simulated, abs=0.02)
