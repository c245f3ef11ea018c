import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from examples import MedianDistance, server
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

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


def rewrite(path, arrays=lambda array: array, content=lambda text: text, drop=()):
    """Change a file as another program would, leaving its checksum as it is."""
    with safe_open(path, framework="numpy") as file:
        metadata = {key: value for key, value in file.metadata().items() if key not in drop}
    changed = {name: np.array(arrays(array)) for name, array in load_file(path).items()}
    save_file(changed, path, metadata | {"content": content(metadata["content"])})


def without(field):
    def pruned(value):
        if isinstance(value, dict):
            return {tag: pruned(part) for tag, part in value.items()}
        if isinstance(value, list):
            return [pruned(x) for x in value if not (isinstance(x, list) and x[:1] == [field])]
        return value

    return lambda text: json.dumps(pruned(json.loads(text)))


def test_a_file_that_another_program_copied_still_loads(saved):
    rewrite(saved)
    assert oddspan.load(saved).name == "zscore"


@pytest.mark.parametrize(
    "damage", [{"arrays": np.zeros_like}, {"content": without("mean_")}, {"drop": ["checksum"]}]
)
def test_a_changed_file_is_refused(saved, damage):
    rewrite(saved, **damage)
    with pytest.raises(InputError, match="does not match its checksum"):
        oddspan.load(saved)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("zscore", {"arrays": np.zeros_like}),
        ("pca", {"arrays": np.zeros_like}),
        ("arima", {"arrays": np.zeros_like}),
        ("zscore", {"content": without("means_")}),
        ("zscore", {"content": without("channels")}),
        ("zscore", {"content": without("mean_")}),
        ("auto", {"content": without("low_")}),
        ("auto", {"arrays": lambda array: array * (array.ndim == 1)}),
        ("auto", {"arrays": lambda array: array * (array.ndim == 2)}),
    ],
)
def test_a_damaged_file_of_format_1_is_refused_though_it_has_no_checksum(tmp_path, name, damage):
    path = shutil.copy(Path(__file__).with_name("format_1") / f"{name}.model", tmp_path)
    rewrite(path, **damage)
    with pytest.raises(InputError, match="is damaged"):
        oddspan.load(path)


class Declared(oddspan.Detector):
    multichannel = False
    centre_: float
    only_sometimes_: float

    def fit(self, segments):
        self.centre_ = float(np.median(np.concatenate(segments)))

    def score(self, values):
        return np.abs(values[:, 0] - self.centre_)


def test_a_state_must_hold_the_declared_fields_that_its_fit_set(tmp_path):
    path = tmp_path / "model"
    oddspan.fit(server(), detector=Declared).save(path)
    assert len(oddspan.load(path, Declared).detect(server()).events)
    content = archive.read_archive(path)
    del content["model"]["detector_state"]["copies"][1]["centre_"]
    archive.write_archive(content, path)
    with pytest.raises(InputError, match=r"is damaged: its detector .*Declared lacks centre_"):
        oddspan.load(path, Declared)


@pytest.mark.parametrize(("written", "read", "advice"), [(1, 2, "Fit again"), (2, 1, "Upgrade")])
def test_a_state_of_another_version_is_refused(tmp_path, monkeypatch, written, read, advice):
    monkeypatch.setattr(Declared, "state_version", written)
    oddspan.fit(server(), detector=Declared).save(tmp_path / "model")
    monkeypatch.setattr(Declared, "state_version", read)
    with pytest.raises(InputError, match=f"version {written} of its state.*{advice}"):
        oddspan.load(tmp_path / "model", Declared)


def test_a_loaded_model_reads_later_files_as_it_read_its_training_file(tmp_path):
    days = [f"{day:02}/01/2026,{day % 3 + 1}00 ms" for day in range(1, 29)]
    (tmp_path / "train.csv").write_text("\n".join(["date,wait", *days]))
    (tmp_path / "later.csv").write_text("date,wait\n01/02/2026,0.2 s\n02/02/2026,9 s\n")
    oddspan.fit(tmp_path / "train.csv", detector="zscore").save(tmp_path / "model")
    series = oddspan.load(tmp_path / "model").detect(tmp_path / "later.csv").series
    assert series.values.ravel().tolist() == [200, 9000]
    assert series.times.month.tolist() == [2, 2]
