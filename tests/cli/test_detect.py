import csv
import io
import json
import os
import subprocess
import sys

import pandas as pd
import pytest
from examples import server


@pytest.fixture
def data(tmp_path):
    server().to_csv(tmp_path / "data.csv", index=False)
    return tmp_path / "data.csv"


def test_each_format_holds_the_event(command, data):
    assert "2026-01-10 05:00:00  2026-01-10 05:10:00" in command("detect", data).out
    (as_json,) = json.loads(command("detect", data, "--format", "json").out)
    (as_csv,) = csv.DictReader(io.StringIO(command("detect", data, "--format", "csv").out))
    assert as_json["start"] == as_csv["start"] == "2026-01-10T05:00:00"
    assert as_json["channels"] == [as_csv["channels"]] == ["memory_mb"]


def test_a_clean_file_gives_an_empty_list(command, tmp_path):
    server(spike=False).to_parquet(tmp_path / "data.parquet")
    assert json.loads(command("detect", tmp_path / "data.parquet", "--format", "json").out) == []


def test_a_saved_model_scores_as_its_training_part_does(command, data, tmp_path):
    train, model = tmp_path / "train.csv", tmp_path / "model"
    server(seed=1, spike=False).to_csv(train, index=False)
    assert command("fit", train, "--out", model).status == 0
    command("detect", data, "--train", train, "--scores", tmp_path / "trained.csv")
    command("detect", data, "--model", model, "--scores", tmp_path / "loaded.csv")
    assert pd.read_csv(tmp_path / "loaded.csv")["flag"].sum() == 3
    assert (tmp_path / "trained.csv").read_text() == (tmp_path / "loaded.csv").read_text()


def test_no_output_replaces_an_input(command, data):
    before = data.read_text()
    assert command("detect", data, "--scores", data).status == 2
    assert command("fit", data, "--out", data).status == 2
    assert command("watch", data, "--state", data).status == 2
    assert data.read_text() == before


def test_an_output_replaces_its_own_kind_and_no_other_data(command, data, tmp_path):
    other = tmp_path / "other.csv"
    other.write_text("time,value\n")
    for name, option, own in (
        ("detect", "--scores", "scores.csv"),
        ("detect", "--report", "report.html"),
        ("fit", "--out", "model.json"),
    ):
        assert "other data" in command(name, data, option, other).err
        for _ in range(2):
            assert command(name, data, "--detector=zscore", option, tmp_path / own).status == 0
    assert other.read_text() == "time,value\n"


def test_a_pipe_is_read_and_any_name_is_printed(data):
    arguments = [sys.executable, "-m", "oddspan", "detect", "-", "--detector", "zscore"]
    renamed = data.read_text().replace("memory_mb", "温度").encode()
    narrow = os.environ | {"PYTHONIOENCODING": "ascii"}
    ran = subprocess.run(arguments, input=renamed, env=narrow, capture_output=True, check=True)
    assert b"2026-01-10 05:00:00" in ran.stdout


def test_a_channel_name_stays_text(command, tmp_path):
    server().rename(columns={"memory_mb": "=CMD(1)"}).to_csv(tmp_path / "data.csv", index=False)
    _, row = csv.reader(
        io.StringIO(command("detect", tmp_path / "data.csv", "--format", "csv").out)
    )
    assert "=CMD(1)" in row[3]
    assert not any(cell.startswith("=") for cell in row)


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\n\n",
        b"time,value\n",
        b"a,b\nx,y\n",
        bytes(range(256)),
        b"PK\x03\x04",
        b"\x1f\x8b",
        b"{",
    ],
)
@pytest.mark.parametrize(
    "arguments",
    [["detect"], ["fit", "--out", "model"], ["explain", "--start", "1", "--end", "2"]],
    ids=lambda arguments: arguments[0],
)
def test_a_bad_file_gets_one_message(command, tmp_path, monkeypatch, content, arguments):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data.csv").write_bytes(content)
    ran = command(*arguments, "data.csv")
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--detector", "atuo"], "Did you mean 'auto'"),
        (["--set", "sensitivity"], "KEY=VALUE"),
        (["--set", "detector=zscore"], "--detector"),
        (["--set", "day_first=true"], "--day-first"),
        (["--set", "self=1"], "Unknown setting"),
        (["--detector", ".:Thing"], "Cannot import"),
        (["--encoding", "hex"], "not a known encoding"),
        (["--scores", "scores.parquet"], "writes CSV"),
        (["--scores", "."], "is a folder"),
        (["--model", "absent"], "no file absent"),
        (["--train", "absent.csv"], "absent.csv"),
    ],
)
def test_a_bad_option_is_named(command, data, options, message):
    ran = command("detect", data, *options)
    assert ran.status == 2
    assert message in ran.err


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], {"numpy", "pandas"}),
        (["detect", "data.csv"], {"numba", "scipy", "sklearn", "torch", "plotly"}),
    ],
)
def test_commands_import_only_what_they_need(data, arguments, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "oddspan", *arguments]
    ran = subprocess.run(command, cwd=data.parent, capture_output=True, text=True, check=True)
    assert not unwanted & {line.split("|")[-1].strip() for line in ran.stderr.splitlines()}
