import io
import re

import numpy as np
import pandas as pd
import pytest

from oddspan.core.errors import InputError
from oddspan.datasets import OPERATIONS, find
from oddspan.datasets.fetching.origins import ORIGINS


def array(*values):
    saved = io.BytesIO()
    np.save(saved, np.array(values, dtype=float))
    return saved.getvalue()


def lines(rows, separator=","):
    return "".join(separator.join(map(str, row)) + "\r\n" for row in rows).encode()


SKAB_ROWS = [
    (time, row, 0.5, float(row in (399, 401)), 0.0)
    for row, time in enumerate(pd.date_range("2020-03-09", periods=403, freq="s"))
]
PUBLISHED = {
    "aiops": {
        "a-1/train.npy": array(5, 6),
        "a-1/test.npy": array(7),
        "a-1/train_label.npy": array(0, 1),
        "a-1/test_label.npy": array(0),
        "a-1/train_timestamp.npy": array(1.5e9, 1.5e9 + 60),
        "a-1/test_timestamp.npy": array(1.5e9 + 120),
    },
    "wsd": {"7.csv": b"timestamp,value,label\n1500000000,5,0\n1500000060,6,1\n1500000120,,0\n"},
    "ms_cloud": {
        "rate/app-01.csv": b'TimeStamp,Value,Label\n"2017-07-14 02:40:00",5,0\n'
        b"2017-07-14T02:41:00Z,6,1\n2017-07-14T02:42:00Z,,0\n"
    },
    "jumpstarter": {
        "Dataset2/train/service3.csv": lines([(1, 2), (3, 4)]),
        "Dataset2/test/service3.csv": lines([(5, 0), (6, 0), (7, 0)]),
        "Dataset2/test_label/service3.csv": lines([[0], [1], [0]]),
    },
    "skab": {
        "valve1/0.csv": lines(
            [("datetime", "Current", "Pressure", "anomaly", "changepoint"), *SKAB_ROWS], ";"
        )
    },
    "tep": {
        "d00.dat": lines(np.arange(52 * 5).reshape(52, 5), "   "),
        "d00_te.dat": lines(np.ones((162, 52)), "   "),
        "d04_te.dat": lines(np.ones((162, 52)), "   "),
    },
}


def load_published(folder, name):
    for path, content in PUBLISHED[name].items():
        assert re.fullmatch(ORIGINS[name].wanted, path)
        target = folder / ORIGINS[name].folder / path
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
    return {source.name: source.load() for source in find(name, folder).sources()}


@pytest.mark.parametrize(
    ("dataset", "name"), [("aiops", "a-1"), ("wsd", "007"), ("ms_cloud", "app-01")]
)
def test_an_indicator_is_scored_whole_with_real_times(tmp_path, dataset, name):
    signal = load_published(tmp_path, dataset)[name]
    assert list(signal.test.times) == list(pd.date_range("2017-07-14 02:40", periods=3, freq="min"))
    assert signal.test.values[:2].tolist() == [[5], [6]]
    assert (signal.labels.tolist(), signal.train) == ([0, 1, 0], ())


def test_jumpstarter_has_a_training_part(tmp_path):
    signal = load_published(tmp_path, "jumpstarter")["dataset2_service03"]
    assert signal.train[0].values.tolist() == [[1, 2], [3, 4]]
    assert (signal.test.channels, signal.labels.tolist()) == (("m0", "m1"), [0, 1, 0])


def test_skab_trains_on_400_rows_and_hides_both_label_columns(tmp_path):
    signal = load_published(tmp_path, "skab")["valve1-0"]
    assert (len(signal.train[0]), signal.train_anomalies) == (400, 1)
    assert (signal.test.channels, signal.labels.tolist()) == (("Current", "Pressure"), [0, 1, 0])


def test_a_plant_fault_starts_after_eight_hours(tmp_path):
    signals = load_published(tmp_path, "tep")
    assert np.flatnonzero(signals["d04"].labels).tolist() == [160, 161]
    assert not signals["d00"].labels.any()
    assert signals["d04"].train[0].values[:, 0].tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("by_path", [False, True])
def test_a_parquet_file_marks_its_training_rows(tmp_path, by_path):
    folder = tmp_path / "field/skab"
    folder.mkdir(parents=True)
    table = pd.DataFrame({"flow": [5.5, 7, 6, 9, 2], "is_anomaly": [0, 1, 0, 1, 0]})
    table.assign(is_train=table.index < 2).to_parquet(folder / "run.parquet")
    table.assign(is_train=True).to_parquet(folder / "train_only.parquet")
    run, train_only = find(str(folder) if by_path else "skab", tmp_path).sources()
    signal = run.load()
    assert (signal.test.values.tolist(), signal.labels.tolist()) == ([[6], [9], [2]], [0, 1, 0])
    assert (signal.train[0].values.tolist(), signal.train_anomalies) == ([[5.5], [7]], 1)
    with pytest.raises(InputError, match="to score"):
        train_only.load()


@pytest.mark.parametrize("name", OPERATIONS)
def test_the_real_files_load(real_data, name):
    signals = [source.load() for source in find(name, real_data).sources()]
    if not signals:
        pytest.skip(f"{name} is not in the data folder")
    assert any(signal.labels.any() for signal in signals)
    assert not any(column.startswith("is_") for it in signals for column in it.test.channels)
