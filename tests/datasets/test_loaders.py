import json
import pickle

import numpy as np
import pytest

from oddspan.core.errors import InputError
from oddspan.datasets import ORIONBENCH, data_folder, expand, find

FIRST_TIME = 1_222_819_200


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def only(name, root, **settings):
    (source,) = find(name, root, **settings).sources()
    return pickle.loads(pickle.dumps(source)).load()


def ranges(signal):
    return signal.truth[["start", "end"]].values.tolist()


def test_nasa_takes_the_first_column_and_counts_time_through_both_parts(tmp_path):
    write(
        tmp_path / "nasa/labeled_anomalies.csv",
        'chan_id,spacecraft,anomaly_sequences\nA-1,SMAP,"[[6, 7], [1, 2]]"\n'
        'P-2,SMAP,"[[1, 2]]"\nC-1,MSL,"[[1, 2]]"\nB-9,SMAP,"[[1, 2]]"\n',
    )
    for part, rows in (("train", 4), ("test", 10)):
        (tmp_path / "nasa" / part).mkdir()
        for name in ("A-1", "P-2", "C-1"):
            np.save(tmp_path / "nasa" / part / name, np.arange(rows * 3.0).reshape(rows, 3))
    signal = only("SMAP", tmp_path)
    assert signal.train[0].values.tolist() == [[0], [3], [6], [9]]
    assert signal.test.times[0] == FIRST_TIME + 4 * 21_600
    assert np.flatnonzero(signal.labels).tolist() == [1, 2, 6, 7]


@pytest.mark.parametrize("between", ["\n  ", "   ", "\r\n", "\t"])
def test_ucr_labels_are_rows_of_the_whole_file(tmp_path, between):
    text = " " + between.join(f"{value:e}" for value in range(10)) + between
    write(tmp_path / "ucr/nested/007_UCR_Anomaly_some_walk_4_6_7.txt", text)
    signal = only("UCR", tmp_path)
    assert signal.name == "007-some_walk"
    assert signal.train[0].values.ravel().tolist() == [0, 1, 2, 3]
    assert signal.test.values[signal.labels > 0].ravel().tolist() == [6, 7]
    assert ranges(signal) == [[FIRST_TIME + 1_800, FIRST_TIME + 2_100]]
    assert find("UCR", tmp_path).coverage(1) == "1 of 250"


@pytest.mark.parametrize("text", ["", "1 2 3", "1 2 3 4 5 six 7 8 9", "<html>é</html>"])
def test_a_malformed_file_is_named(tmp_path, text):
    write(tmp_path / "ucr/007_UCR_Anomaly_walk_4_6_7.txt", text)
    with pytest.raises(InputError, match="Cannot read 007-walk of UCR"):
        only("UCR", tmp_path)


def test_nab_times_and_windows_are_epoch_seconds(tmp_path):
    rows = "timestamp,value\n1970-01-01 00:00:00,1\n1970-01-01 01:00:00,2\n1970-01-01 02:00:00,inf"
    for name in ("cost", "exchange-4_cpc_results"):
        write(tmp_path / f"nab/data/realAdExchange/{name}.csv", rows)
    window = ["1970-01-01 00:30:00.000000", "1970-01-01 01:00:00.000000"]
    write(
        tmp_path / "nab/labels/combined_windows.json",
        json.dumps({"realAdExchange/cost.csv": [window]}),
    )
    signal = only("realAdExchange", tmp_path)
    assert (list(signal.test.times), ranges(signal)) == ([0, 3_600, 7_200], [[1_800, 3_600]])
    np.testing.assert_array_equal(signal.test.values[:, 0], [1, 2, np.nan])


@pytest.mark.parametrize(
    ("dataset", "path", "header", "rest"),
    [
        ("YAHOOA1", "A1Benchmark/real_3", "timestamp,value,is_anomaly", ""),
        ("YAHOOA2", "A2Benchmark/synthetic_3", "timestamp,value,is_anomaly", ""),
        ("YAHOOA3", "A3Benchmark/A3Benchmark-TS3", "timestamps,value,anomaly,changepoint", ",0"),
        (
            "YAHOOA4",
            "A4Benchmark/A4Benchmark-TS3",
            "timestamps,value,anomaly,changepoint,x",
            ",1,5",
        ),
    ],
)
def test_yahoo_runs_of_flags_are_anomalies(tmp_path, dataset, path, header, rest):
    rows = [f"{3600 * row},{row}.5,{flag}{rest}" for row, flag in enumerate([0, 1, 1, 0, 1])]
    write(tmp_path / f"yahoo/unpacked/{path}.csv", "\n".join([header, *rows]))
    write(tmp_path / f"yahoo/unpacked/{path[:11]}/{path[:11]}_all.csv", "a summary")
    signal = only(dataset, tmp_path)
    assert signal.name == path.split("/")[1]
    assert (list(signal.test.times), ranges(signal)) == ([1, 2, 3, 4, 5], [[2, 3], [5, 5]])


@pytest.mark.parametrize(("dataset", "end"), [("SMD", 2), ("ASD", 3)])
def test_server_incidents_carry_their_causes(tmp_path, dataset, end):
    parts = {
        "train": "0,0,0\n" * 3,
        "test": "0,1,0.5\n" * 5,
        "test_label": "0\n1\n1\n1\n1\n",
        "interpretation_label": "1-3:3,1\n",
    }
    for part, text in parts.items():
        write(tmp_path / dataset.lower() / part / "one.txt", text)
    signal = only(dataset, tmp_path)
    assert ranges(signal) == [[1, end]]
    assert signal.test.select(signal.truth["channels"][0]).values[0].tolist() == [0.5, 0]
    assert ranges(only(dataset, tmp_path, task="detection")) == [[1, 4]]


def test_tsb_ad_trains_on_the_first_rows_and_scores_all(tmp_path):
    write(tmp_path / "tsb-ad/001_A_id_1_X_tr_2_1st_1.csv", "Data,Label\n1,0\n,0\n2,1\n3,1\n4,0\n")
    write(tmp_path / "tsb-ad/M/001_B_id_1_X_tr_1_1st_1.csv", "0,1,Label\n1,2,0\n3,4,1\n")
    signal = only("TSB-AD-U", tmp_path)
    assert (len(signal.train[0]), len(signal.test), signal.train_anomalies) == (2, 4, 1)
    assert ranges(signal) == [[1, 2]]
    assert only("TSB-AD-M", tmp_path).test.channels == ("0", "1")


def test_an_outside_dataset_enters_as_module_and_class(tmp_path, monkeypatch):
    write(
        tmp_path / "plant_data.py",
        "from oddspan.datasets import Dataset, Signal\n"
        "from oddspan.datasets.tables import finite_series, truth_of\n"
        "class Plant(Dataset):\n"
        "    rows: int = 3\n"
        "    def files(self): return {'boiler': ()}\n"
        "    def read(self, name, files):\n"
        "        test = finite_series([1.0] * self.rows, range(self.rows))\n"
        "        return Signal(self.name, name, test, truth_of([(1, 1)]))\n",
    )
    monkeypatch.syspath_prepend(tmp_path)
    signal = only("plant_data:Plant", tmp_path, rows=4)
    assert (signal.dataset, signal.labels.tolist()) == ("Plant", [0, 1, 0, 0])


def test_names_are_checked_and_collections_spelt_out():
    assert expand(["nasa", "smap", "smd"]) == ["MSL", "SMAP", "SMD"]
    assert len(expand(["orionbench"])) == 12
    with pytest.raises(InputError, match="Did you mean 'realTweets'"):
        find("realTweet")
    with pytest.raises(InputError, match="There is no folder"):
        find("no/such/place")


def test_the_data_folder_is_given_or_set_or_the_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ODDSPAN_DATA", str(tmp_path))
    assert (data_folder(), data_folder(tmp_path / "a")) == (tmp_path, tmp_path / "a")
    monkeypatch.delenv("ODDSPAN_DATA")
    assert "oddspan" in data_folder().parts


def test_orionbench_has_742_signals(tmp_path):
    assert sum(find(name, tmp_path).size for name in ORIONBENCH) == 742


@pytest.mark.parametrize(
    ("name", "anomalies"),
    [
        ("MSL", 36),
        ("SMAP", 67),
        ("artificialWithAnomaly", 6),
        ("realAWSCloudwatch", 30),
        ("realAdExchange", 11),
        ("realTraffic", 14),
        ("realTweets", 33),
    ],
)
def test_real_datasets_have_orions_counts(real_data, name, anomalies):
    dataset = find(name, real_data)
    signals = {source.name: source.load() for source in dataset.sources()}
    assert len(signals) == dataset.size
    assert sum(len(signal.truth) for signal in signals.values()) == anomalies
    if name == "SMAP":
        assert ranges(signals["S-1"]) == [[1_398_168_000, 1_407_823_200]]
