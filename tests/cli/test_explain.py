import io
import json

import numpy as np
import pandas as pd
import pytest

RANGE = ["--start", "2026-03-01 10:00", "--end", "2026-03-01T10:29"]


@pytest.fixture
def file(tmp_path):
    values = np.random.default_rng(0).normal(size=(900, 12))
    values[600:630, 0] += 12
    times = pd.date_range("2026-03-01", periods=900, freq="min", name="time")
    names = ["=load\x1b[2J", *(f"sensor{number}" for number in range(11))]
    pd.DataFrame(values, times, names).to_csv(tmp_path / "metrics.csv")
    return tmp_path / "metrics.csv"


def test_the_sentence_comes_first_and_names_cannot_drive_the_terminal(command, file):
    done = command("explain", file, *RANGE)
    assert done.status == 0
    assert done.out.startswith("=load [2J above ")
    assert "\x1b" not in done.out
    assert "and 2 more" in done.out


def test_json_and_csv_rank_every_channel(command, file):
    answer = json.loads(command("explain", file, *RANGE, "--format", "json").out)
    assert answer["channels"] == answer["ranking"][:1] == list(answer["normal_ranges"])
    table = pd.read_csv(io.StringIO(command("explain", file, *RANGE, "--format", "csv").out))
    assert table["importance"].tolist() == pytest.approx(list(answer["importance"].values()))
    assert table["used"].tolist() == [True] + [False] * 11
    assert not table["channel"][0].startswith("=")


def test_lime_takes_a_saved_model_or_a_detector(command, file, tmp_path):
    command("fit", file, "--detector", "zscore", "--out", tmp_path / "model")
    for source in (["--model", tmp_path / "model"], ["--detector", "zscore"]):
        done = command("explain", file, *RANGE, "--method", "lime", "--set", "samples=900", *source)
        assert done.out.startswith("the score comes from =load")


def test_a_range_outside_the_file_is_one_message(command, file):
    done = command("explain", file, "--start", "2020-01-01", "--end", "2020-01-02")
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert "runs from 2026-03-01" in done.err
