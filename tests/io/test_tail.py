"""Every line of a growing file is read once, or the user is told what was lost."""

import gzip
import os

import pytest

from oddspan.io.streams.tail import Position, file_blocks, pipe_blocks


def append(path, text):
    with path.open("ab") as file:
        file.write(text)


def until_idle(blocks):
    return b"".join(iter(lambda: next(blocks, None), None))


@pytest.fixture
def log(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"t\n1\n")
    return tmp_path / "a.csv"


@pytest.fixture
def restart(log):
    """Reads on from where the last call stopped. Gives the bytes and the notes."""
    position = Position()

    def read():
        notes = []
        return until_idle(file_blocks(log, position, False, notes.append)), notes

    assert read() == (b"t\n1\n", [])
    return read


@pytest.mark.parametrize("end", [b"\n", b"\r", b"\r\n"])
def test_a_last_line_waits_for_its_break(log, restart, end):
    append(log, b"2" + end + b"3")
    assert restart() == (b"2" + end, [])
    append(log, b"4" + end)
    assert restart() == (b"34" + end, [])


@pytest.mark.parametrize(
    ("older", "newer"),
    [
        ("a.csv.2", "a.csv.1"),
        ("a.csv.2.gz", "a.csv.1"),
        ("a.csv-20260101.gz", "a.csv-20260102"),
        ("a-2026-01-01.csv", "a-2026-01-02.csv"),
    ],
)
def test_files_rotated_while_down_are_read_in_order(log, restart, older, newer):
    pack = gzip.compress if older.endswith("gz") else bytes
    log.with_name(older).write_bytes(pack(b"t\n1\n2\n"))
    log.with_name(newer).write_bytes(b"t\n3\n")
    log.with_name("ab.csv").write_bytes(b"t\n9\n")
    log.write_bytes(b"t\n4\n")
    assert restart()[0] == b"2\nt\n3\nt\n4\n"
    assert restart() == (b"", [])


def test_a_loss_is_stated(log, restart):
    log.write_bytes(b"t\n4\n")
    read, (note,) = restart()
    assert read == b"t\n4\n"
    assert "after byte 4 of the old file are lost" in note


def test_a_restart_keeps_to_the_file_that_the_writer_holds(log, restart):
    old = log.rename(log.with_name("a.csv.1"))
    log.touch()
    for line in (b"2\n", b"3\n"):
        append(old, line)
        assert restart()[0] == line
    append(log, b"4\n")
    assert restart()[0] == b"4\n"


def test_a_rotated_file_is_followed_while_its_writer_holds_it(log):
    blocks = file_blocks(log, Position(), True, print)
    assert until_idle(blocks) == b"t\n1\n"
    old = log.rename(log.with_name("elsewhere"))
    log.touch()
    for path, line in ((old, b"2\n"), (log, b"3\n"), (old, b"4\n"), (log, b"5\n")):
        append(path, line)
        assert until_idle(blocks) == line


def test_a_file_that_is_copied_and_emptied_is_followed(log):
    blocks = file_blocks(log, Position(), True, print)
    until_idle(blocks)
    log.with_name("a.csv.1").write_bytes(b"t\n1\n2\n")
    log.write_bytes(b"")
    assert until_idle(blocks) == b"2\n"
    append(log, b"3\n")
    assert until_idle(blocks) == b"3\n"


def test_a_silent_pipe_says_so():
    reading, writing = os.pipe()
    os.write(writing, b"1\r2")
    blocks = pipe_blocks(reading)
    assert [next(blocks), next(blocks)] == [b"1\r", None]
    os.close(writing)
    assert list(blocks) == [b"2"]
    os.close(reading)
