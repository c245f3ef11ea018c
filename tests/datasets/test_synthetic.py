from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from oddspan.datasets import DEMO, find
from oddspan.datasets.synthetic import showcase


def signals(seed):
    return [source.load() for name in DEMO for source in find(name, seed=seed).sources()]


def test_the_seed_decides_everything():
    for first, again, other in zip(signals(0), signals(0), signals(1), strict=True):
        np.testing.assert_array_equal(first.test.values, again.test.values)
        pd.testing.assert_frame_equal(first.truth, again.truth)
        assert not np.array_equal(first.test.values, other.test.values)


@pytest.mark.parametrize("name", DEMO)
@pytest.mark.parametrize("seed", range(3))
def test_faults_change_their_causes_and_nothing_else(name, seed, monkeypatch):
    dataset = find(name, seed=seed)
    faulty = [source.load() for source in dataset.sources()]
    healthy = {key: replace(recipe, faults=()) for key, recipe in dataset.RECIPES.items()}
    monkeypatch.setattr(dataset, "RECIPES", healthy)
    for signal, source in zip(faulty, dataset.sources(), strict=True):
        clean = source.load()
        change = pd.DataFrame(
            np.abs(signal.test.values - clean.test.values) / clean.test.values.std(axis=0),
            signal.test.times,
            signal.test.channels,
        )
        for start, end, _, causes in signal.truth.itertuples(index=False):
            assert (change.loc[start:end, list(causes)].mean() > 0.25).all()
            change.loc[start:end, list(causes)] = 0
        assert not change.to_numpy().any()
        for part, clean_part in zip(signal.train, clean.train, strict=True):
            np.testing.assert_array_equal(part.values, clean_part.values)


def test_the_suite_has_every_fault_and_clean_series():
    every = signals(0)
    assert {kind for signal in every for kind in signal.truth["type"]} == {1, 2, 3, 4, 5}
    assert all(signal.truth.empty == signal.name.endswith("-clean") for signal in every)
    assert all((signal.test.values >= 0).all() for signal in every)


def test_the_showcase_has_three_faults_in_named_channels():
    causes = list(showcase().truth["channels"])
    assert causes == [("latency_ms",), ("memory_mb",), ("cpu_percent",)]
