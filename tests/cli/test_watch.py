import json
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from examples import server

import oddspan
from oddspan.io import ReadOptions
from oddspan.pipeline.watch import Watch

LINES = server().to_csv(index=False).splitlines(keepends=True)
OPENED, CLOSED = ("open", "2026-01-10T05:00:00"), ("closed", "2026-01-10T05:00:00")


def changes(output):
    return [(line["status"], line["start"]) for line in map(json.loads, output.splitlines())]


@contextmanager
def watching(*arguments):
    command = [sys.executable, "-m", "oddspan", "watch", *map(str, arguments)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        try:
            yield run
        finally:
            run.kill()


def test_bad_rows_are_reported_and_the_watch_goes_on(command, tmp_path):
    lines = [*LINES[:600], "not,a\n", "03/04/2026,1,2\n", LINES[599], LINES[20], *LINES[600:]]
    (tmp_path / "data.csv").write_text("".join(lines))
    ran = command("watch", tmp_path / "data.csv", "--no-follow")
    assert (ran.status, changes(ran.out)) == (0, [OPENED, CLOSED])
    assert "memory_mb" in json.loads(ran.out.splitlines()[0])["explanation"]
    assert "Line 601" in ran.err
    assert "2 late or repeated rows" in ran.err


def test_json_lines_give_the_same_events(command, tmp_path):
    server().to_json(tmp_path / "data.jsonl", orient="records", lines=True, date_format="iso")
    assert changes(command("watch", tmp_path / "data.jsonl", "--no-follow").out) == [OPENED, CLOSED]


def test_restarts_on_a_growing_file_neither_lose_nor_repeat(command, tmp_path):
    text, outputs = "".join(LINES), []
    inside_event = len("".join(LINES[:1502])) + 9
    for size in (5, 30_000, inside_event, inside_event, len(text), len(text)):
        (tmp_path / "data.csv").write_text(text[:size])
        ran = command("watch", tmp_path / "data.csv", "--no-follow", "--state", tmp_path / "state")
        assert "skipped" not in ran.err.lower()
        outputs.append(changes(ran.out))
    assert outputs == [[], [], [OPENED], [], [CLOSED], []]


def test_an_event_is_printed_at_once_and_a_restart_goes_on(tmp_path):
    with watching("--state", tmp_path / "state") as run:
        run.stdin.write("".join(LINES[:1502]))
        run.stdin.flush()
        assert changes(run.stdout.readline()) == [OPENED]
        run.send_signal(signal.SIGTERM)
        run.wait(30)
    with watching("-", "--state", tmp_path / "state") as run:
        assert changes(run.communicate("".join(LINES), timeout=60)[0]) == [CLOSED]


def test_a_rotated_file_is_followed(tmp_path):
    data = tmp_path / "data.csv"
    data.write_text("".join(LINES[:1502]))
    with watching(data) as run:
        assert changes(run.stdout.readline()) == [OPENED]
        data.rename(tmp_path / "data.csv.1")
        data.write_text("".join([LINES[0], *LINES[1502:]]))
        assert changes(run.stdout.readline()) == [CLOSED]


def test_lines_that_could_not_be_sent_are_sent_after_a_restart(tmp_path):
    def closed_pipe(lines):
        raise BrokenPipeError

    state, sent = tmp_path / "state", []
    with pytest.raises(BrokenPipeError):
        Watch(oddspan.stream(), ReadOptions(), state, closed_pipe).take("".join(LINES).encode())
    for _ in range(2):
        Watch(oddspan.load(state), ReadOptions(), state, sent.append)
    assert changes("\n".join(sent)) == [OPENED, CLOSED]


def test_a_finished_file_needs_no_last_line_break(command, tmp_path):
    (tmp_path / "data.csv").write_text("".join(LINES[:1502]).rstrip())
    assert changes(command("watch", tmp_path / "data.csv", "--no-follow").out) == [OPENED]
