"""What must hold of any series: one incident does not hide another."""

import numpy as np
import pandas as pd
import pytest
from made_up_situations import cpu, traffic

import oddspan

DAY = 96
FAULT = slice(9 * DAY + 44, 9 * DAY + 56)


def drawn(kind, seed, days=14):
    rng, days = np.random.default_rng(seed), np.arange(days * DAY) / DAY
    return {
        "cpu": lambda: cpu(rng, days),
        "traffic": lambda: traffic(rng, days),
        "latency": lambda: rng.lognormal(4, 0.3, len(days)),
        "errors": lambda: rng.poisson(0.5, len(days)).astype(float),
    }[kind]()


def with_fault(kind, seed, size=1.0, days=14):
    values = drawn(kind, seed, 21)[: days * DAY]
    values[FAULT] += size * {"cpu": 20, "traffic": 900, "latency": 200, "errors": 12}[kind]
    return values


def detect(values, **settings):
    times = pd.date_range("2026-03-02", periods=len(values), freq="15min")
    return oddspan.detect(pd.DataFrame(values, times), **settings)


def found(values):
    return detect(values).flags[FAULT].all()


cases = pytest.mark.parametrize(
    ("kind", "seed"),
    [(kind, seed) for kind in ("cpu", "traffic", "latency", "errors") for seed in range(3)],
)


@cases
def test_other_anomalies_remove_no_event(kind, seed):
    values = with_fault(kind, seed)
    assert found(values)
    for start in np.random.default_rng(seed).integers(8 * DAY, size=8):
        values[start : start + 10] += 30 * values[: 8 * DAY].std()
        assert found(values)


@cases
@pytest.mark.parametrize("wild", [-9999, 1e9, 3.4e38, -1e308])
def test_a_wild_reading_removes_no_event(kind, seed, wild):
    values = with_fault(kind, seed)
    values[300] = wild
    assert detect(values).flags[[300, *range(FAULT.start, FAULT.stop)]].all()


@cases
@pytest.mark.parametrize("count", [1, 12])
def test_clean_channels_remove_no_event(kind, seed, count):
    kinds = np.resize(["cpu", "latency", "traffic"], count)
    clean = [drawn(other, 100 + number) for number, other in enumerate(kinds)]
    assert found(np.column_stack([with_fault(kind, seed), *clean]))


@cases
def test_a_further_week_removes_no_event(kind, seed):
    assert found(with_fault(kind, seed, days=21))


@cases
def test_a_larger_fault_never_scores_lower(kind, seed):
    sizes = [0.25, 0.5, 1, 2, 8, 100, 1e6]
    peaks = [detect(with_fault(kind, seed, size)).scores[FAULT].max() for size in sizes]
    assert peaks == sorted(peaks)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("fault", ["spike", "shift", "shape"])
@pytest.mark.parametrize("steady", [True, False])
def test_training_that_overlaps_hides_nothing(seed, fault, steady):
    rng = np.random.default_rng(seed)
    phases = np.cumsum(np.ones(5000) if steady else rng.normal(1, 0.3, 5000)) * 2 * np.pi / 50
    values = np.sin(phases) + rng.normal(0, 0.05, 5000)
    rows = slice(2400, 2401 if fault == "spike" else 2450)
    values[rows] = np.sin(4 * phases[rows]) if fault == "shape" else values[rows] + 5
    assert oddspan.detect(values[2000:], train=values[:3000]).flags[400:450].any()


@pytest.mark.parametrize("seed", range(3))
def test_a_trained_table_is_not_calibrated_on_the_rows_it_scores(seed):
    values = np.column_stack([drawn("latency", seed + number, 60) for number in range(8)])
    model, new = oddspan.fit(values[:2000]), values[2000:]
    changed = new.copy()
    changed[:900] *= 3
    changed[-900:] *= np.random.default_rng(seed).lognormal(0, 1, (900, 8))
    middle = slice(1500, -1500)
    np.testing.assert_allclose(
        model.detect(changed).scores[middle], model.detect(new).scores[middle]
    )


@cases
def test_the_band_holds_ordinary_rows_and_not_the_fault(kind, seed):
    values = with_fault(kind, seed, size=3)
    result = detect(values)
    inside = (result.lower.to_numpy()[:, 0] <= values) & (values <= result.upper.to_numpy()[:, 0])
    assert not inside[FAULT].any()
    assert np.delete(inside, FAULT).all()
