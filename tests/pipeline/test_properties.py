"""What must not change the default detector's events, on varied seeded series."""

import numpy as np
import pandas as pd
import pytest

import oddspan


def varied(seed, rows=1500):
    """Three channels of different kinds, with a spike, a shift and a stuck stretch."""
    rng = np.random.default_rng(seed)
    position = np.arange(rows)
    cycle = np.sin(position * 2 * np.pi / rng.uniform(20, 120)) + rng.normal(0, 0.1, rows)
    trend = position * rng.uniform(-0.02, 0.02) + rng.normal(size=rows)
    counts = rng.poisson(30, rows).astype(float)
    spike, shift, stuck = rng.permutation([400, 800, 1200]) + rng.integers(0, 100, 3)
    trend[spike] += 15
    counts[shift : shift + 60] += 40
    cycle[stuck : stuck + 80] = cycle[stuck]
    return pd.DataFrame({"time": position * 60, "cycle": cycle, "trend": trend, "counts": counts})


def rescaled(frame, rng):
    scales, offsets = 10.0 ** rng.integers(-12, 12, 3), rng.uniform(-1e4, 1e4, 3)
    return ((frame.set_index("time") + offsets) * scales).reset_index()


CHANGES = {
    "unit and offset": rescaled,
    "order of columns": lambda frame, rng: frame[["counts", "time", "cycle", "trend"]],
    "order of rows": lambda frame, rng: frame.sample(frac=1, random_state=rng),
    "unit of time": lambda frame, rng: frame.assign(time=pd.to_datetime(frame["time"], unit="ms")),
}


@pytest.mark.parametrize("detector", ["auto", "auto_causal"])
@pytest.mark.parametrize("seed", range(16))
def test_events_do_not_depend_on_units_or_order(detector, seed):
    frame = varied(seed)
    expected = oddspan.detect(frame, detector=detector)
    assert len(expected.events)
    for name, change in CHANGES.items():
        changed = change(frame, np.random.default_rng(seed))
        result = oddspan.detect(changed, detector=detector)
        assert np.array_equal(result.flags, expected.flags[changed.index]), name
        assert list(map(set, result.events["channels"])) == list(
            map(set, expected.events["channels"])
        ), name


AWKWARD = {
    "constant": np.full(300, 7.0),
    "one step": np.repeat([0.0, 1.0], 150),
    "huge": np.random.default_rng(0).normal(0, 1e100, 300),
    "tiny": np.random.default_rng(0).normal(0, 1e-100, 300),
    "sentinel": np.where(np.arange(600) == 500, 3.4e38, np.sin(np.arange(600.0))),
    "mostly missing": np.where(np.arange(600) % 50, np.nan, np.arange(600.0)),
    "an empty channel": np.column_stack([np.sin(np.arange(300.0)), np.full(300, np.nan)]),
    "80 rows": np.sin(np.arange(80.0)),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "detector",
    ["auto", "auto_causal", "zscore", "arima", "matrixprofile", "spectral_residual", "pca"],
)
@pytest.mark.parametrize("kind", AWKWARD)
def test_scores_are_finite_and_the_input_is_unchanged(detector, kind):
    values = AWKWARD[kind].copy()
    assert np.isfinite(oddspan.detect(values, detector=detector).scores).all()
    np.testing.assert_array_equal(values, AWKWARD[kind])
