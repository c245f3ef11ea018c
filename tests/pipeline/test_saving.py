import sys

import numpy as np
import pytest
from examples import MedianDistance, server
from safetensors.numpy import save_file

import oddspan
from oddspan import InputError
from oddspan.pipeline import archive


@pytest.fixture
def saved(tmp_path):
    oddspan.fit(server(spike=False), detector="zscore").save(tmp_path / "model")
    return tmp_path / "model"


@pytest.mark.parametrize(
    "settings", [{}, {"detector": "zscore", "threshold": "iqr", "step": "10min", "fill": "mean"}]
)
def test_a_loaded_model_gives_the_same_result(tmp_path, settings):
    model = oddspan.fit(server(seed=1, spike=False), **settings)
    model.save(tmp_path / "model")
    before, after = model.detect(server()), oddspan.load(tmp_path / "model").detect(server())
    assert np.array_equal(before.scores, after.scores)
    assert len(before.events)
    assert before.events.equals(after.events)


def test_state_comes_back_with_its_types(tmp_path):
    state = {
        "nested": [{"array": np.eye(2, dtype=np.float32)}, (1, "a", None)],
        "columns": np.asfortranarray(np.arange(6).reshape(2, 3)),
        "strided": np.arange(10)[::3],
        "empty": np.empty((0, 3)),
        "numbers": {1: np.float32(0.1), 2: -np.inf, 3: np.True_, 4: 2**62 + 1},
    }
    archive.write_archive(state, tmp_path / "state")
    loaded = archive.read_archive(tmp_path / "state")
    assert repr(loaded) == repr(state)
    assert loaded["columns"].flags.f_contiguous
    assert loaded["strided"].flags.writeable


def test_truncated_and_foreign_files_are_named(saved):
    whole = saved.read_bytes()
    for content in (b"", whole[:20], whole[:-1], b"time,value\n1,2\n"):
        saved.write_bytes(content)
        with pytest.raises(InputError, match="not an oddspan model"):
            oddspan.load(saved)
    save_file({"weights": np.ones(3)}, saved)
    with pytest.raises(InputError, match="another program"):
        oddspan.load(saved)


def test_a_newer_format_asks_for_an_upgrade(saved, monkeypatch):
    monkeypatch.setattr(archive, "FORMAT_VERSION", 0)
    with pytest.raises(InputError, match="Upgrade"):
        oddspan.load(saved)


def test_loading_imports_nothing_that_the_file_names(saved, monkeypatch):
    monkeypatch.chdir(saved.parent)
    saved.with_name("planted.py").write_text("class Thing: pass")
    content = archive.read_archive(saved)
    content["model"]["detector"]["name"] = "planted:Thing"
    archive.write_archive(content, saved)
    with pytest.raises(InputError, match="never imports"):
        oddspan.load(saved)
    assert "planted" not in sys.modules


def test_a_users_own_class_is_passed_in(tmp_path):
    model = oddspan.fit(server(), detector=MedianDistance, power=2)
    model.save(tmp_path / "model")
    loaded = oddspan.load(tmp_path / "model", MedianDistance)
    assert np.array_equal(loaded.detect(server()).scores, model.detect(server()).scores)


def test_a_failed_save_leaves_the_old_file(saved):
    before = saved.read_bytes()
    model = oddspan.load(saved)
    model.fitted.helper_ = object()
    with pytest.raises(oddspan.OddspanError, match="cannot be saved"):
        model.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]
