import json

import pytest

from oddspan.datasets import find
from oddspan.datasets.check import check

FILES = {
    "fine.csv": "time,load,label\n1,4,0\n2,5,1\n3,6,0\n",
    "fine2.csv": "time,load,label\n1,4,0\n2,5,0\n3,6,0\n",
    "late.csv": "time,load\n1,1\n2,2\n2,3\n4,1\n",
    "late.truth.csv": "start,end\n2,2\n2,2\n3,3\n4,9\n",
    "leaky.csv": "time,load,label\n1,7,0\n2,7,1\n",
    "leaky.train.csv": "time,load,label\n1,7,0\n2,7,1\n",
    "unlabelled.csv": "time,load\n1,1\n2,5\n",
}


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def test_each_flaw_is_found_and_an_unreadable_file_stops_nothing(folder):
    found = check(find(str(folder)).sources())
    assert [(finding.signal, finding.problem) for finding in found] == [
        ("fine2", "duplicate signal"),
        ("fine2", "no anomaly"),
        ("late", "duplicate times"),
        ("late", "duplicate labels"),
        *[("late", "label out of range")] * 2,
        ("leaky", "duplicate training part"),
        ("leaky", "anomaly in training"),
        ("leaky", "constant training part"),
        ("unlabelled", "unreadable"),
    ]
    assert found[0].detail.endswith("/fine")
    assert found[5].detail == "4 to 9, but the test part is 1 to 4"


def test_the_command_prints_findings_and_fails_only_when_strict(folder, command):
    result = command("data", "check", str(folder), "--format", "json")
    assert (result.status, len(json.loads(result.out))) == (0, 10)
    result = command("data", "check", str(folder), "--strict")
    assert result.status == 1
    assert "constant training part" in result.out


def test_the_list_says_how_much_is_on_disk(tmp_path, command):
    (tmp_path / "ucr").mkdir()
    (tmp_path / "ucr/001_UCR_Anomaly_walk_1_2_2.txt").touch()
    assert "1 of 250" in command("data", "list", "--data", str(tmp_path)).out
    result = command("data", "list", "ucr", "--data", str(tmp_path))
    assert result.out == "UCR  001-walk\n"


def test_16_real_nasa_training_parts_are_constant(real_data):
    found = check(find("MSL", real_data).sources() + find("SMAP", real_data).sources())
    assert sum(finding.problem == "constant training part" for finding in found) == 16
