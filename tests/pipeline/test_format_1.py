"""Models that format 1 wrote must open, whole, in every later version. Never rewrite them."""

import json
from pathlib import Path

import numpy as np
import pytest
from examples import SPIKE, server

import oddspan
from oddspan.detectors import DETECTORS

FOLDER = Path(__file__).with_name("format_1")
# Each was fitted on server(400, seed=1, spike=False), and then scored server()[1400:1600].
RECORDED = json.loads((FOLDER / "scores.json").read_text())
ROWS = slice(1400, 1600)


@pytest.mark.parametrize("name", sorted(RECORDED.keys() - {"stream", "auto_causal"}))
def test_a_model_gives_the_scores_that_it_gave(name):
    if ".neural." in DETECTORS.builtin[name]:
        pytest.importorskip("torch")
    model = oddspan.load(FOLDER / f"{name}.model")
    assert (model.name, model.channels) == (name, ("cpu", "memory_mb"))
    scores = model.detect(server()[ROWS]).scores
    np.testing.assert_allclose(scores[::10], RECORDED[name], rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("name", ["auto", "auto_causal"])
def test_a_model_of_auto_finds_the_spike(name):
    """Both keep training rows, which a better detector may score differently."""
    result = oddspan.load(FOLDER / f"{name}.model").detect(server()[ROWS])
    assert result.flags[SPIKE.start - ROWS.start]
    assert result.events["channels"].tolist() == [["memory_mb"]]


def test_a_stream_saved_during_an_event_closes_it():
    update = oddspan.load(FOLDER / "stream.model").update(server()[1501:1600])
    assert update.events[["start", "status"]].values.tolist() == [
        [server()["time"][1500], "closed"]
    ]
