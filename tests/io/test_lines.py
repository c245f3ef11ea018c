"""A stream of lines gives the rows that the whole file gives."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from oddspan.core.errors import InputError
from oddspan.core.schema import Schema
from oddspan.io import read_groups, read_series
from oddspan.io.streams.lines import LineReader
from oddspan.pipeline.migrations.readers import line_reader

SIX = "".join(f"{t},{t}0,{t}\n" for t in range(1, 7))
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
    "t,a\n1,1.2 s\n2,900 ms\n3,800 ms\n4,1.1 s\n5,700 ms\n6,2 s\n7,3 s\n8,4 s\n",
    "t,a\n" + "".join(f"{t},0\n" for t in range(6)) + "6,900 ms\n7,1.2 s\n",
    f"t,a,b\n{SIX}7,70\n8,80,8\n",
    f"t,a,b\n{SIX}b,c,t,a\n7,0,7,70\nt,b\n8,8\ntime,a,b\n9,90,9\n",
    "t,a\r" + "".join(f"{t},21{t}0.5\r" for t in range(9)) + "9,21",
    "t;a;b\n" + SIX.replace(",", ",5;").replace("\n", ".25\n") + "7;1.200;2.250\n",
    "time,a\n" + "".join(f"{46027 + minute / 1440:.5f},1\n" for minute in range(9)),
    "11:57:00 PM a\n" + "".join(f"{t} 1\n" for t in ("11:58:00 PM", "11:59:00 PM", "12:00:00 AM")),
    "Linux 6.8 (db) 05/18/26 _x86_64_\n\n23:58:00 a\n23:59:00 1\n00:00:00 2\n00:01:00 3\n",
    "time a\n2026-01-01 00:00:00 1\ntime a\n2026-01-01 00:01:00 2\n",
    f"t,a,b\n{SIX}T,B,A\n7,7,70\ntime,x,y\n8,80,8\n",
    "1.5  3\n2.5  1\n",
    '{"ts": 1, "cpu": {"user": 1.5}, "up": true}\n{"up": false, "ts": 2, "new": "x"}\n',
    '{"time": "2026-01-01T00:00:00Z", "a": null}\n{"time": "2026-01-01T00:00:01Z", "a": "2"}\n',
]


def block(*lines):
    return "".join(f"{line}\n" for line in lines).encode()


def streamed(text, size, reader=None, restart=False):
    """The parts and messages of a text that arrives ``size`` lines at a time."""
    reader, lines, parts, notes = reader or LineReader(), text.splitlines(keepends=True), [], []
    for start in [*range(0, len(lines), size), len(lines)]:
        rows, said = reader.read("".join(lines[start : start + size]).encode())
        parts, notes = parts + [rows] * bool(rows), notes + said
        if restart:
            reader = LineReader.restored(json.loads(json.dumps(reader.state())))
    return parts, notes


def settled(*lines, **arguments):
    reader = LineReader(**arguments)
    reader.read(block(*lines))
    reader.read(b"")
    return reader


@pytest.mark.parametrize("text", TEXTS)
@pytest.mark.parametrize("size", [1, 100])
def test_same_rows_as_the_file_across_restarts(saved, text, size):
    whole, (parts, notes) = read_series(saved(text)), streamed(text, size, restart=True)
    assert not [note for note in notes if "was skipped" in note]
    assert {part.channels for part in parts} == {whole.channels}
    assert_array_equal(np.vstack([part.values for part in parts]), whole.values)
    if whole.schema.time_columns:
        assert [time for part in parts for time in part.times] == list(whole.times)


def test_each_malformed_line_gets_one_message():
    lines = ["oops", "soon,1,2", "2026-01-02,x,", "time,a,b", "2026-01-03,1,2,3", "2026-01-04,5,6"]
    rows, notes = settled("time,a,b", "2026-01-01,1,2").read(block(*lines, "2026-01-05,<1,2"))
    assert_array_equal(rows.values, [[np.nan, np.nan], [5, 6]])
    starts = ["Column 'a'", "Line 3:", "Line 4", "Line 7", "Line 9"]
    assert sorted(" ".join(note.split()[:2]) for note in notes) == starts


def test_malformed_lines_among_the_first_do_not_stop_the_stream():
    text = 'time,a\n2026-01-01,1\n"\n2026-01-02,1,5,7\n2026-01-03T00:00Z,2\n2026-01-04,3\n'
    (rows,), notes = streamed(text, 100)
    assert (rows.values[:, 0].tolist(), len(notes)) == ([1, 3], 3)


@pytest.mark.parametrize(
    "first",
    ["2026-01-01,#DIV/0!,2", "soon,1,2", "2026-13-45,1,2", "oops", "-5,1,2", "x" * 200_000],
    ids=lambda line: line[:12],
)
def test_a_malformed_first_row_does_not_settle_the_columns(first):
    lines = ["time,a,b", first, *(f"2026-01-0{day},{day},2" for day in range(2, 9))]
    rows = streamed(block(*lines).decode(), 1)[0][-1]
    assert (rows.times[0].day, rows.values.tolist()) == (8, [[8, 2]])


def test_malformed_json():
    lines = ['{"t": 2, "a"', "[1]", '{"a": 2}', '{"t": 3, "a": [4]}', "{}", '{"t": 4, "a": 5}']
    rows, notes = settled('{"t": 1, "a": 1}').read(block(*lines))
    assert_array_equal(rows.values[:, 0], [np.nan, 5])
    assert len(notes) == 5


def test_a_renamed_key_leaves_its_channel_missing():
    rows, notes = settled('{"t": 1, "mem": 1}').read(block('{"t": 2, "memory": 2}'))
    assert_array_equal(rows.values, [[np.nan]])
    assert notes == ["The rows lack mem: counted as missing.", "New, and not read: memory."]


def test_known_channels_may_start_with_stray_cells_and_keep_their_units():
    known = Schema(("b", "a"), units={"b": "ms"})
    rows, _ = LineReader(known=known).read(block("t,a,b", "1,offline,2 s"))
    assert_array_equal(rows.values, [[2000, np.nan]])


def test_an_open_day_order_is_never_guessed():
    rows, (problem,) = settled("date,a", "01/01/2026,1").read(block("01/02/2026,1"))
    assert rows is None
    assert "--day-first" in problem
    with pytest.raises(InputError, match="--day-first"):
        settled("date,a", "01/02/2026,1")


@pytest.mark.parametrize("spelling", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
@pytest.mark.parametrize("size", [1, 7])
def test_the_next_midnight_settles_the_day_order(spelling, size):
    times = pd.date_range("2026-05-05 12:00", periods=20, freq="h")
    text = "time,a\n" + "".join(f"{time:{spelling}},1\n" for time in times)
    parts, notes = streamed(text, size, restart=True)
    assert ([time for part in parts for time in part.times], notes) == (list(times), [])


def test_a_new_header_is_matched_by_name():
    rows, (note,) = settled("t,cpu,mem", "1,10,20").read(block("t,mem,load", "2,21,11"))
    assert_array_equal(rows.values, [[np.nan, 21]])
    assert note.endswith("missing from there on: cpu. New, and not read: load.")


@pytest.mark.parametrize("odd", ["", "soon,1,2", "7,x,2", "7,1", '7,"1",2', "7,,inf", "t,a,b"])
def test_many_lines_at_once_read_as_they_do_singly(odd):
    lines = [f"{row},{row / 7},-{row}e3\r" for row in range(10, 30)]
    lines.insert(12, odd)
    (rows,), notes = streamed(block(*lines).decode(), 100, settled("t,a,b", "1,1.5,2"))
    parts, singly = streamed(block(*lines).decode(), 1, settled("t,a,b", "1,1.5,2"))
    assert_array_equal(rows.values, np.vstack([part.values for part in parts]))
    assert list(rows.times) == [part.times[0] for part in parts]
    assert notes == singly


@pytest.mark.parametrize("size", [1, 7, 100])
@pytest.mark.parametrize("layout", ["together", "apart", "in turn"])
def test_a_long_table_needs_its_group(saved, layout, size):
    table = pd.DataFrame({"t": np.arange(40) // 2 * 60, "a": 1.5, "host": ["x", "007"] * 20})
    table["t"] += np.arange(40) % 2 * 7 * (layout == "apart")
    text = table.sort_values(["host", "t"] if layout == "in turn" else "t").to_csv(index=False)
    with pytest.raises(InputError, match="--group host"):
        streamed(text, size)
    parts, _ = streamed(text, size, LineReader(group=("host",)), restart=True)
    names = np.concatenate([np.array(part.keys.names)[part.keys.codes] for part in parts])
    times = np.concatenate([part.times for part in parts])
    for name, (series, _) in read_groups(saved(text), "host").items():
        assert times[names == name].tolist() == list(series.times)


@pytest.mark.parametrize("size", [1, 100])
def test_a_group_may_need_a_second_column(saved, size):
    rows = (f"{t},{host},{kind},1.5\n" for t in range(9) for host in "ab" for kind in "xy")
    text = "t,host,metric,v\n" + "".join(rows)
    with pytest.raises(InputError, match="--group host,metric"):
        streamed(text, size, LineReader(group=("host",)))
    parts, _ = streamed(text, size, LineReader(group=("host", "metric")))
    names = {name for part in parts for name in part.keys.names}
    assert (
        names == set(read_groups(saved(text), ["host", "metric"])) == {"a/x", "a/y", "b/x", "b/y"}
    )


def test_a_year_that_may_come_first_stops_a_stream():
    with pytest.raises(InputError, match="begin with the year"):
        settled("date,a", *(f"26-05-{day},1" for day in range(14, 22)))


@pytest.mark.parametrize("size", [1, 7, 1000])
@pytest.mark.parametrize("start", ["2026-05-14 09:00", "2026-05-14 20:00"])
@pytest.mark.parametrize(
    ("spelling", "cause"),
    [("%Y-%m-%d %I:%M", "12-hour clock"), ("%y-%m-%d %H:%M", "begin with the year")],
)
def test_a_stream_refuses_the_times_that_a_file_refuses(saved, spelling, cause, start, size):
    times = pd.date_range(start, periods=120, freq="30min")
    text = "time,a\n" + "".join(f"{time:{spelling}},1\n" for time in times)
    with pytest.raises(InputError, match=cause):
        read_series(saved(text))
    with pytest.raises(InputError, match=cause):
        streamed(text, size, restart=True)


def test_a_late_row_at_noon_is_no_12_hour_clock():
    times = [*pd.date_range("2026-05-14 20:00", periods=17, freq="h"), "2026-05-15 01:30:00"]
    parts, _ = streamed("time,a\n" + "".join(f"{time},1\n" for time in times), 1, restart=True)
    assert sum(map(len, parts)) == len(times)


def test_a_reader_of_format_1_goes_on():
    old = {"separator": ";", "names": ["a", "date", "b"], "timing": ["date"], "last_clock": None}
    old |= {"channels": ["a", "b"], "time_kind": "date", "utc_offset": None, "day_first": True}
    old |= {"decimal": ",", "units": {"b": "ms"}}
    reader = line_reader({"lines_read": 9, "waiting": [], "format": old})
    rows, (note,) = reader.read(block("1.200;03/04/2026;1,5 s", "1;soon;2 ms"))
    assert (rows.values.tolist(), rows.times[0].month) == ([[1200, 1500]], 4)
    assert note.startswith("Line 11")
    early = line_reader({"lines_read": 0, "waiting": ["t,a", "1,5"], "format": None})
    rows, _ = early.read(block("2,6", "3,7", "4,8", "5,9"))
    assert rows.values.ravel().tolist() == [5, 6, 7, 8, 9]


def test_a_stream_of_no_data_is_refused():
    with pytest.raises(InputError, match="no row"):
        LineReader().read(b"just words\n" * 1000)
    with pytest.raises(InputError, match="JSON Lines"):
        LineReader().read(b'[{"a": 1}]\n')
