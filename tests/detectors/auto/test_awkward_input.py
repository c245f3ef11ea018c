"""Any table gives finite scores and a finite band, with no warning, and a saved model agrees."""

import numpy as np
import pandas as pd
import pytest

import oddspan

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def column(rng, rows):
    places = np.arange(rows)
    values = [
        rng.normal(size=rows),
        np.full(rows, rng.choice([0.0, 7, -1e12])),
        np.sin(places / rng.uniform(0.3, 40)),
        rng.poisson(0.1, rows).astype(float),
        np.cumsum(rng.poisson(5, rows)).astype(float) % 3000,
        (places // rng.integers(1, 200) % rng.integers(2, 5)).astype(float),
        np.exp(places * rng.uniform(1, 30) / rows) * rng.lognormal(0, 0.1, rows),
        rng.standard_cauchy(rows),
        places.astype(float),
    ][rng.integers(9)] * rng.choice([1, 1, 1, 1e-200, 1e200, -1])
    values[rng.random(rows) < rng.choice([0, 0, 0.01, 0.5, 0.98])] = np.nan
    start = rng.integers(rows)
    spoilt = rng.choice([0, np.nan, 1e308, -1e308, 3.4e38])
    values[start : start + rng.choice([0, 0, 1, rows // 3, rows])] = spoilt
    return values


def table(seed):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([2, 3, 5, 9, 13, 30, 70, 200, 700, 3000]))
    values = np.column_stack([column(rng, rows) for _ in range(rng.choice([1, 1, 2, 5]))])
    values[[0, -1]] = np.nan_to_num(values[[0, -1]])
    step = rng.choice(["", "s", "7min", "h", "5h", "D", "7D", "30D"])
    times = pd.date_range("1800-03-02", periods=rows, freq=step) if step else None
    return pd.DataFrame(values, times), int(rng.integers(1, rows))


def assert_sound(result):
    lower, expected, upper = (x.to_numpy() for x in (result.lower, result.expected, result.upper))
    assert np.isfinite(result.scores).all()
    assert np.isfinite([lower, upper]).all()
    assert ((lower <= expected) & (expected <= upper)).all()


@pytest.mark.parametrize("seed", range(100))
def test_any_table_can_be_scored(seed, tmp_path):
    frame, cut = table(seed)
    assert_sound(oddspan.detect(frame))
    model = oddspan.fit(frame[:cut])
    result = model.detect(frame[cut:])
    assert_sound(result)
    model.save(tmp_path / "model")
    loaded = oddspan.load(tmp_path / "model").detect(frame[cut:])
    np.testing.assert_array_equal(loaded.scores, result.scores)
