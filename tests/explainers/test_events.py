import numpy as np
import pytest

from oddspan.explainers import EXPLAINERS
from oddspan.explainers.events import CONTEXT_ROWS, anomalies_of, explain_events


def test_context_skips_the_rows_of_other_events():
    rows = np.arange(10.0)[:, None]
    first, second = anomalies_of(rows, np.array([[2, 4], [6, 7]]), ["row"])
    assert first.after.ravel().tolist() == [4, 5, 7, 8, 9]
    assert second.before.ravel().tolist() == [0, 1, 4, 5]
    assert second.extents.tolist() == [9]


def test_context_is_bounded():
    [anomaly] = anomalies_of(np.zeros((50_000, 1)), np.array([[20_000, 20_001]]), ["flat"])
    assert len(anomaly.before) == len(anomaly.after) == CONTEXT_ROWS


def awkward(rng):
    rows, channels = rng.choice([1, 2, 3, 7, 40, 300]), rng.choice([1, 2, 5])
    kinds = [
        lambda: rng.normal(size=rows),
        lambda: np.full(rows, 0.1),
        lambda: np.full(rows, np.nan),
        lambda: np.where(rng.random(rows) < 0.7, np.nan, rng.normal(size=rows)),
        lambda: (rng.random(rows) < 0.1).astype(float),
        lambda: np.arange(rows) + 1e15,
        lambda: rng.normal(size=rows) * 1e-30,
        lambda: rng.standard_cauchy(rows) * 1e30,
    ]
    values = np.column_stack([kinds[rng.integers(len(kinds))]() for _ in range(channels)])
    start = rng.choice([0, rng.integers(rows), rows - 1])
    stop = rng.choice([start + 1, rng.integers(start, rows) + 1, rows])
    training = rng.permutation(values)[: rng.choice([0, 0, 1, 50])]
    values.flags.writeable = training.flags.writeable = False
    return values, np.array([[start, stop]]), [f"c{n}" for n in range(channels)], training


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", EXPLAINERS.builtin)
def test_no_awkward_input_makes_an_explainer_fail(method):
    explainer = EXPLAINERS.get(method)(**{"samples": 20} if method == "lime" else {})
    for seed in range(1000 if method == "auto" else 100):
        values, spans, names, training = awkward(np.random.default_rng(seed))
        [why] = explain_events(explainer, values, spans, names, training, lambda rows: rows[:, 0])
        assert sorted(why.ranking) == names
        assert np.isfinite(why.weights).all()
        assert str(why)
        assert not {"nan", "inf"} & set(str(why).replace("-", " ").strip(")").split())
        assert all(name in str(why) for name in why.channels)
        if method == "auto":
            assert 1 <= len(why.channels) <= 3
            assert why.ranking[: len(why.blamed)] == why.blamed
