import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

import oddspan
from oddspan.core.errors import InputError
from oddspan.detectors import DETECTORS

pytest.importorskip("torch")
pytest.importorskip("ncps")

NEURAL = [name for name, place in DETECTORS.builtin.items() if ".neural." in place]
SMALLER = {"anomaly_transformer": {"head_width": 2}, "tadgan": {"window": 17, "stride": 20}}


def tiny(name):
    return {"window": 12, "epochs": 1, "stride": 8} | SMALLER.get(name, {})


def cycles(rows, seed=0):
    return np.sin(np.arange(rows) / 3) + np.random.default_rng(seed).normal(0, 0.05, rows)


@pytest.mark.parametrize("name", NEURAL)
def test_keeps_the_contract(name):
    assert oddspan.check_detector(name, **tiny(name))


@pytest.mark.parametrize("name", NEURAL)
def test_training_lowers_the_loss(name):
    import torch

    from oddspan.detectors.neural.training import seeded

    detector = DETECTORS.get(name)(**tiny(name))
    batch = torch.tensor(0.5 + cycles(60) / 4).float().unfold(0, detector.min_rows, 2)[..., None]
    with seeded(0, torch.device("cpu")):
        network = detector.build(1)
        before, update = network.eval().loss(batch).item(), network.train().updater(0.002)
        for _ in range(3 if name == "tadgan" else 12):
            update(batch, 0)
        assert network.eval().loss(batch).item() < before


@pytest.mark.parametrize("name", NEURAL)
def test_an_enormous_reading_gets_a_finite_high_score(name):
    test = cycles(200, seed=1)
    test[100] = 1e200
    scores = oddspan.detect(test, cycles(100), name, explainer=None, **tiny(name)).scores
    assert scores[90:111].max() > scores[:60].max()


def test_the_seed_decides_the_scores():
    def scores(seed):
        return oddspan.detect(cycles(100), detector="vae", seed=seed, **tiny("vae")).scores

    np.testing.assert_array_equal(scores(1), scores(1))
    assert not np.array_equal(scores(1), scores(2))


def test_a_constant_series_has_no_event():
    assert oddspan.detect(np.full(2000, 3.0), detector="aer", **tiny("aer")).events.empty


def test_a_short_series_is_told_the_length_needed():
    with pytest.raises(InputError, match="at least 251"):
        oddspan.detect(cycles(80), detector="lstm_dynamic_threshold")


def test_divergence_is_reported():
    with pytest.raises(InputError, match="learning_rate"):
        oddspan.detect(cycles(400), detector="dense_autoencoder", learning_rate=1e30, epochs=2)


def test_ganf_learns_a_graph_without_cycles():
    leader = np.random.default_rng(0).normal(size=300)
    detector = DETECTORS.get("ganf")(window=10, batch_size=30, learning_rate=0.02)
    detector.fit([np.column_stack([leader, -leader, cycles(300)])])
    graph = detector.state()["weights"]["graph"]
    assert np.trace(np.linalg.matrix_power(graph**2, 2)) < 1e-3


def test_memory_does_not_grow_with_window_times_length():
    values = cycles(20_000)[:, None]
    detector = DETECTORS.get("dense_autoencoder")(window=200, epochs=1)
    detector.fit([values[:300]])
    tracemalloc.start()
    detector.score(values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20 * values.nbytes


def test_a_missing_extra_gives_the_command_that_installs_it():
    script = """
import sys
sys.modules["torch"] = None
from oddspan.detectors import DETECTORS
for name in ("aer", "chronos"):
    try:
        DETECTORS.get(name)
    except ImportError as error:
        print(error)
"""
    said = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert 'pip install ".[neural]"' in said
    assert 'pip install ".[pretrained]"' in said
