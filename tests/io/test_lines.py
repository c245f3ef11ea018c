"""A stream of lines gives the rows that the whole file gives."""

import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from oddspan.core.errors import InputError
from oddspan.io import ReadOptions, read_series
from oddspan.io.lines import LineReader

TEXTS = [
    "time,a,host,label\n2026-01-01 00:00:00,1.5,x,0\n\n2026-01-01 00:00:01,inf,x,1\n",
    '\ufeff"time","a"\r\n"2026-03-29T01:59+01:00","1"\r\n"2026-03-29T03:00+02:00",""\r\n',
    "Report\nDatum;Zeit;a\n31.01.2026;23:59;1,5\n01.02.2026;00:00;1.200,5\n",
    "when\ta\n13/01/2026 1:00 PM\t5 ms\n01/02/2026 1:00 PM\t6 ms\n",
    "timestamp,a\n1700000000000000001,1\n1700000000000000002,n/a\n",
    "t,a\n0.5,1\n1,2\n",
    "date,a\n20260131,1\n20260201,2\n",
    "date,hour,a\n2026-01-31,23,1\n2026-02-01,0,2\n",
    "time,a\n" + "".join(f"{hour % 24}:00:00,1\n" for hour in range(18, 26)),
    "1.5\n2.5\n",
    "t,a,b\n1,900 ms,950\n2,1.2 s,1.5 K\n3,800 ms,900\n",
    "1.5  3\n2.5  1\n",
    '{"ts": 1, "cpu": {"user": 1.5}, "up": true}\n{"up": false, "ts": 2, "new": "x"}\n',
    '{"time": "2026-01-01T00:00:00Z", "a": null}\n{"time": "2026-01-01T00:00:01Z", "a": "2"}\n',
]


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("size", [1, 100])
def test_same_rows_as_the_file_across_restarts(saved, text, size):
    whole, lines = read_series(saved(text)), text.splitlines(keepends=True)
    state, parts = None, []
    for start in range(0, len(lines), size):
        reader = LineReader(state=state)
        rows, problems = reader.feed(lines[start : start + size], start + size >= len(lines))
        state = json.loads(json.dumps(reader.state))
        parts += [rows] if rows else []
        assert problems == []
    assert {part.channels for part in parts} == {whole.channels}
    assert_array_equal(np.vstack([part.values for part in parts]), whole.values)
    if len(whole.channels) < len(state["format"]["names"]):
        assert [time for part in parts for time in part.times] == list(whole.times)


def test_each_malformed_line_gets_one_message():
    reader = LineReader()
    reader.feed(["time,a,b", "2026-01-01,1,2"], is_last=True)
    rows, problems = reader.feed(
        ["oops", "soon,1,2", "2026-01-02,x,y", "time,a,b", "2026-01-03,1,2,3", "2026-01-04,5,6"]
    )
    assert_array_equal(rows.values, [[np.nan, np.nan], [5, 6]])
    assert [problem.split()[1].strip(":") for problem in problems] == ["3", "4", "5", "7"]


def test_malformed_lines_among_the_first_do_not_stop_the_stream():
    lines = [
        "time,a",
        "2026-01-01,1",
        '"',
        "2026-01-02,1,5,7",
        "2026-01-03T00:00Z,2",
        "2026-01-04,3",
    ]
    rows, problems = LineReader().feed(lines, is_last=True)
    assert (rows.values[:, 0].tolist(), len(problems)) == ([1, 3], 3)


@pytest.mark.parametrize(
    "first",
    ["2026-01-01,#DIV/0!,2", "soon,1,2", "2026-13-45,1,2", "oops", "-5,1,2", "x" * 200_000],
    ids=lambda line: line[:12],
)
def test_a_malformed_first_row_does_not_settle_the_columns(first):
    reader = LineReader()
    lines = ["time,a,b", first, *(f"2026-01-0{day},{day},2" for day in range(2, 9))]
    rows, _ = [reader.feed([line]) for line in lines][-1]
    assert (rows.times[0].day, rows.values.tolist()) == (8, [[8, 2]])


def test_malformed_json():
    lines = ['{"t": 1, "a": 1}', '{"t": 2, "a"', "[1]", '{"a": 2}', '{"t": 3, "a": [4]}', "{}"]
    rows, problems = LineReader().feed(lines, is_last=True)
    assert_array_equal(rows.values[:, 0], [1, np.nan])
    assert len(problems) == 5


def test_named_channels_may_start_with_stray_cells():
    rows, _ = LineReader(ReadOptions(columns=("b", "a"))).feed(["t,a,b", "1,offline,2"])
    assert_array_equal(rows.values, [[2, np.nan]])


def test_an_open_day_order_is_never_guessed():
    reader = LineReader()
    reader.feed(["date,a", "01/01/2026,1"], is_last=True)
    rows, (problem,) = reader.feed(["01/02/2026,1"])
    assert rows is None
    assert "--day-first" in problem
    with pytest.raises(InputError, match="--day-first"):
        LineReader().feed(["date,a", "01/02/2026,1"], is_last=True)


def test_a_new_header_may_reorder_the_columns():
    rows, problems = LineReader().feed(["t,a,b", "1,10,20", "b,c,t,a", "21,0,2,11"], is_last=True)
    assert (rows.values.tolist(), problems) == ([[10, 20], [11, 21]], [])


@pytest.mark.parametrize("odd", ["", "soon,1,2", "7,x,2", "7,1", '7,"1",2', "7,,inf", "t,a,b"])
def test_many_lines_at_once_read_as_they_do_singly(odd):
    lines = [f"{row},{row / 7},-{row}e3\r" for row in range(10, 110)]
    lines.insert(60, odd)
    at_once, singly = LineReader(), LineReader()
    for reader in (at_once, singly):
        reader.feed(["t,a,b", "1,1.5,2"], is_last=True)
    rows, problems = at_once.feed(lines)
    parts = [singly.feed([line]) for line in lines]
    assert_array_equal(rows.values, np.vstack([part.values for part, _ in parts if part]))
    assert list(rows.times) == [part.times[0] for part, _ in parts if part]
    assert problems == [problem for _, some in parts for problem in some]


def test_a_stream_of_no_data_is_refused():
    with pytest.raises(InputError, match="no row"):
        LineReader().feed(["just words"] * 1000)
