import numpy as np
import pandas as pd
import pytest
from made_up_traces import FIRST_SECOND, readings, write_trace, write_truth

from oddspan.core.errors import InputError
from oddspan.datasets import find, load_group

ROWS = 1_500


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    names = ["1_0_9_1", "1_0_9_2", "1_1_9_3", "1_4_9_4", "2_0_9_5", "2_3_9_6", "7_0_9_7", "8_3_9_8"]
    for seed, name in enumerate(names):
        write_trace(root, name, readings(ROWS, seed), split=seed == 1)
    write_truth(
        root,
        ("1_1_9_3", "bursty_input", "", 1000, 1100, 1200),
        ("1_4_9_4", "unknown", "", 100, 150, None),
        ("1_4_9_4", "cpu_contention", "no_application_impact", 700, 800, None),
        ("1_4_9_4", "executor_failure", "", 900, 900, 1000),
        ("1_4_9_4", "driver_failure", "", 1000, 1000, 1060),
        ("2_3_9_6", "stalled_input", "", 800, 900, 950),
    )
    (root / "exathlon/features8").mkdir()
    for name in ("1_1_9_3", "1_4_9_4"):
        frame = pd.DataFrame({"t": FIRST_SECOND + np.arange(ROWS), "load": np.arange(ROWS) * 1.0})
        frame.to_csv(root / f"exathlon/features8/{name}.csv", index=False)
    return root


def load(root, dataset, name, **settings):
    return next(s for s in find(dataset, root, **settings).sources() if s.name == name).load()


def ranges(signal):
    return (
        signal.truth[["start", "end", "type"]] - [FIRST_SECOND, FIRST_SECOND, 0]
    ).values.tolist()


@pytest.mark.parametrize(
    ("learning", "groups", "training_rows"),
    [
        ("LS1", ["app1", "app1", "app2"], [ROWS, ROWS, 500]),
        ("LS2", ["all"] * 3, [ROWS, ROWS, 500, ROWS, 400]),
        ("LS3", ["app1", "app1", "app2"], [ROWS, ROWS]),
        ("LS4", ["all"] * 3, [ROWS] * 3),
    ],
)
def test_each_learning_setting_trains_on_its_rows(root, learning, groups, training_rows):
    sources = find("exathlon", root, learning=learning, step=1).sources()
    assert [source.name for source in sources] == ["1_1_9_3", "1_4_9_4", "2_3_9_6"]
    assert [source.group for source in sources] == groups
    assert [source.application for source in sources] == ["1", "1", "2"]

    first, second = load_group(sources[:2])
    assert [len(part) for part in first.train] == training_rows
    assert first.test.times[0] - FIRST_SECOND == (500 if learning in ("LS1", "LS2") else 0)
    assert ranges(first) == [[1000, 1200, 1]]
    alone = sources[1].load()
    np.testing.assert_array_equal(alone.test.values, second.test.values)
    for mine, shared in zip(alone.train, first.train, strict=True):
        np.testing.assert_array_equal(mine.values, shared.values)


def test_labels_follow_the_ground_truth_and_its_options(root):
    signal = load(root, "exathlon", "1_4_9_4", step=1)
    assert ranges(signal) == [[100, 150, 7], [700, 800, 4], [900, 999, 6], [1000, 1060, 5]]
    signal = load(
        root, "exathlon", "1_4_9_4", step=1, extended_effect=False, harmless_contention=False
    )
    assert ranges(signal) == [[100, 150, 7], [900, 900, 6], [1000, 1000, 5]]


def test_a_bin_is_anomalous_if_any_of_its_seconds_is(root):
    signal = load(root, "exathlon", "1_1_9_3")
    assert (signal.test.times % 15 == 0).all()
    edges = [(FIRST_SECOND + second) // 15 * 15 for second in (1000, 1200)]
    assert signal.truth[["start", "end"]].values.tolist() == [edges]


def test_only_the_named_option_scales_a_trace_by_itself(root):
    assert load(root, "exathlon", "1_1_9_3").test.values[:, 0].mean() > 100
    scaled = load(root, "exathlon", "1_1_9_3", scaling="trace").test.values
    np.testing.assert_allclose(scaled.mean(axis=0), 0, atol=1e-9)
    np.testing.assert_allclose(scaled.std(axis=0), 1)


def test_principal_components_are_fitted_on_training_rows(root):
    signal = load(root, "exathlon", "1_1_9_3", features="pca", components=4)
    assert signal.test.channels == tuple(f"component_{number}" for number in (1, 2, 3, 4))
    pooled = np.vstack([part.values for part in signal.train])
    np.testing.assert_allclose(pooled.mean(axis=0), 0, atol=1e-9)


@pytest.mark.parametrize("learning", ["LS1", "LS4"])
def test_disturbances_start_where_labelled_and_never_reach_training(root, learning):
    dataset = find("exathlon-injected", root, learning=learning, step=1)
    assert dataset.synthetic
    sources = [source for source in dataset.sources() if source.name.startswith("1_0_9_1")]
    untouched = load(root, "exathlon", "1_1_9_3", step=1).train[0]
    for kind, signal in enumerate(load_group(sources), 1):
        assert "synthetic" in signal.name
        assert list(signal.truth["type"]) == [kind]
        split = len(signal.train[0])
        assert signal.train[0].times[-1] < signal.test.times[0]
        np.testing.assert_array_equal(signal.train[0].values, untouched.values[:split])
        changed = ~np.isclose(signal.test.values, untouched.values[split:][: len(signal.test)])
        odd = np.flatnonzero(signal.labels)
        assert not changed[: odd[0]].any()
        assert changed[odd].any(axis=1).all()
        assert not changed[odd[-1] + 2 :].any()


def test_extracts_train_until_300_seconds_before_the_first_anomaly(root):
    signal = load(root, "features8", "1_1_9_3")
    assert (len(signal.train[0]), len(signal.test)) == (700, 800)
    assert ranges(signal) == [[1000, 1200, 1]]
    with pytest.raises(InputError, match="no rows until 300 s before"):
        load(root, "features8", "1_4_9_4")


def test_extracts_for_explanation_drop_unknown_anomalies_and_merge_adjacent_ones(root):
    signal = load(root, "features8", "1_4_9_4", task="explanation")
    assert signal.train == ()
    assert list(signal.truth["type"]) == [4, 6]
    assert signal.test.values[1, 0] == signal.test.times[1] - FIRST_SECOND + 7


def test_the_real_extracts_hold_31_ranges(real_data):
    signals = [source.load() for source in find("features8", real_data).sources()]
    assert sum(len(signal.truth) for signal in signals) == 31
    assert [len(s.load().truth) for s in find("features19", real_data).sources()] == [1, 1]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frame: frame.drop(columns="driver_jvm_heap_used_value"), "lacks the column driver"),
        (lambda frame: frame[::-1], "time runs backwards"),
        (lambda frame: frame.assign(t=frame["t"] * 100_000), "over a week"),
        (lambda frame: frame[:0], "no rows"),
    ],
)
def test_a_malformed_trace_is_named(tmp_path, spoil, message):
    write_trace(tmp_path, "1_0_9_1", spoil(readings(60, 0)))
    with pytest.raises(InputError, match=f"1_0_9_1.*{message}"):
        find("exathlon-injected", tmp_path).sources()[0].load()


@pytest.mark.parametrize("lost", [0, 1])
def test_a_split_archive_that_lacks_a_part_is_refused(tmp_path, lost):
    write_trace(tmp_path, "1_0_9_1", readings(600, 0), split=True)[lost].unlink()
    with pytest.raises(InputError, match=r"1_0_9_1\.zip"):
        find("exathlon-injected", tmp_path).sources()[0].load()


def test_a_test_trace_without_training_traces_says_what_to_fetch(tmp_path):
    write_trace(tmp_path, "3_1_9_1", readings(60, 0))
    with pytest.raises(InputError, match="fetch exathlon --apps 3"):
        find("exathlon", tmp_path).sources()[0].load()
