import numpy as np
import pandas as pd
import pytest

from oddspan.core.errors import InputError
from oddspan.datasets import find


def frame(start="2026-03-20", **more):
    times = pd.date_range(start, periods=6, freq="h")
    return pd.DataFrame({"time": times, "cpu": [1.5, 2, 9, 9, 2, 1], "disk": 3.5, **more})


def save(folder, name, table):
    (folder / name).parent.mkdir(exist_ok=True)
    table.to_csv(folder / name, index=False)


def load(folder, **settings):
    return {source.name: source.load() for source in find(str(folder), **settings).sources()}


def test_label_columns_in_any_format_and_other_files_are_passed_over(tmp_path):
    table = frame(is_anomaly=[0, 0, 1, 2, 0, 0])
    save(tmp_path, "web.01.CSV", table[::-1])
    save(tmp_path, "packed.csv.gz", table)
    table.to_parquet(tmp_path / "columnar.parquet")
    for other in ("README.txt", "._web.csv", "~$book.xlsx", "plot.png", "run/results.csv"):
        save(tmp_path, other, pd.DataFrame())
    signals = load(tmp_path)
    assert list(signals) == ["columnar", "packed", "web.01"]
    for signal in signals.values():
        assert (signal.dataset, signal.test.channels) == (tmp_path.name, ("cpu", "disk"))
        assert list(signal.truth["start"]) == list(table["time"][2:4])
        assert list(signal.truth["type"]) == [1, 2]


@pytest.mark.parametrize(
    "names",
    [
        ("web.csv", "web.train.csv", "web.truth.csv"),
        ("web_test.csv", "web_train.csv", "web_labels.csv"),
        ("test/web.csv", "train/web.csv", "labels/web.csv"),
    ],
)
def test_training_parts_and_lists_of_anomalies_are_paired_by_name(tmp_path, names):
    events = {
        "start": ["2026-03-20 02:00", "2026-03-19 01:00"],
        "end": ["2026-03-20 03:00", "2026-03-19 02:00"],
        "channels": ["cpu, disk", None],
    }
    for name, table in zip(
        names, (frame(), frame("2026-03-19"), pd.DataFrame(events)), strict=True
    ):
        save(tmp_path, name, table)
    (signal,) = load(tmp_path).values()
    assert signal.name == "web"
    assert np.flatnonzero(signal.labels).tolist() == [2, 3]
    assert list(signal.truth["channels"]) == [("cpu", "disk")]
    assert (len(signal.train[0]), signal.train_anomalies) == (6, 2)


def test_reading_options_settle_what_a_file_leaves_open(tmp_path):
    (tmp_path / "a.csv").write_text("time;load;bad\n03/04/2026 01:00;1,5;0\n03/04/2026 02:00;2,5;1")
    signal = load(tmp_path, options={"day_first": True, "label_column": "bad"})["a"]
    assert list(signal.truth["start"]) == [pd.Timestamp("2026-04-03 02:00")]
    with pytest.raises(InputError, match="Did you mean 'day_first'"):
        find(str(tmp_path), options={"dayfirst": True})


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["web.csv"], "web.csv has no labels"),
        (["web.csv", "web.tsv"], "are both for web"),
        (["web.csv", "wbe.truth.csv"], "signal wbe, which has no file to score"),
    ],
)
def test_files_that_do_not_add_up_are_named(tmp_path, names, message):
    for name in names:
        save(tmp_path, name, frame())
    with pytest.raises(InputError, match=message):
        load(tmp_path)


def test_a_cause_that_is_no_channel_is_refused(tmp_path):
    save(tmp_path, "web.csv", frame())
    (tmp_path / "web.truth.csv").write_text("start,end,channels\n2026-03-20,2026-03-21,CPU; dsk\n")
    with pytest.raises(InputError, match=r"web\.truth\.csv.*'dsk'\. Did you mean 'disk'"):
        load(tmp_path)
