"""What dashboards, loggers, spreadsheets and R export is read rightly, or refused."""

import json
import sys
import tracemalloc

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from oddspan.core.errors import InputError
from oddspan.core.schema import Schema
from oddspan.io import ReadOptions, read_any, read_series, write_csv

TIMES = pd.date_range("2026-03-02", periods=48, freq="h")
VALUES = np.random.default_rng(0).normal(50, 1, 48).round(2)
FRAME = pd.DataFrame({"time": TIMES, "a": VALUES})


def column(*cells):
    return pd.DataFrame({"t": range(len(cells)), "a": cells})


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["666 req/s", "1.31K req/s", "2 M req/s"], [666, 1310, 2e6]),
        (["900 reads/min", "1.2K reads/min"], [900, 1200]),
        (["900 kbit/s", "1.2 Mbit/s"], [900, 1200]),
        (["$950", "$1.2K", "$2B"], [950, 1200, 2e9]),
        (["about 5.5", "~6", "7"], [5.5, 6, 7]),
        (["20 hours", "1.5 days"], [20, 36]),
        (["900M", "800M", "1.2G"], [900, 800, 1200]),
        (["512Mi", "256Mi", "1.5Gi"], [512, 256, 1536]),
        (["900 bytes", "800 bytes", "1.2 KB"], [900, 800, 1200]),
        (["1.2 s", "900 ms", "800 ms"], [1200, 900, 800]),
    ],
)
def test_abbreviated_numbers(cells, values):
    assert_allclose(read_series(column(*cells)).values[:, 0], values)


@pytest.mark.parametrize("odd", [">1000", "1.2.3", "05-Jan", "1.3 furlongs", "7 lb", "1200"])
def test_a_cell_that_looks_like_a_number_is_never_taken_as_missing(odd):
    with pytest.raises(InputError, match=f"row 8 has '{odd}' in 'a'"):
        read_series(column(*(f"{n} kg" for n in range(1, 8)), odd))


def test_a_schema_settles_what_later_data_leaves_open(saved):
    schema = read_series(saved("date\ta\tb\n13/04/2026\t900 ms\t1,5\n")).schema
    schema = Schema.restored(json.loads(json.dumps(schema.state())))
    later = read_series(saved("date\ta\tb\n01/05/2026\t2 s\t1,250\n"), known=schema)
    assert (later.times[0].month, later.values.tolist()) == (5, [[2000, 1.25]])
    assert read_series(column(45.0), known=schema.channels[:1]).values.tolist() == [[45]]


@pytest.mark.parametrize("names", [("Time", "Time"), ("t1", "t2"), ("P stamp", "T stamp")])
@pytest.mark.parametrize("times_last", [False, True])
def test_sensors_with_a_time_column_each(saved, names, times_last):
    slow = FRAME[::2].reset_index(drop=True).rename(columns={"a": "b"})
    parts = [
        own.rename(columns={"time": name}).iloc[:, :: -1 if times_last else 1]
        for own, name in zip((FRAME, slow), names, strict=True)
    ]
    path = saved(pd.concat(parts, axis=1).to_csv(index=False))
    series, rows = read_any(path).members["b"]
    assert (series.channels, list(series.times), rows[0]) == (("b",), list(TIMES[::2]), 48)
    assert_array_equal(read_series(path).values[::2], np.column_stack([VALUES[::2]] * 2))
    assert list(read_any(path, None, ReadOptions(columns=("b",))).times) == list(TIMES[::2])


def test_a_time_of_arrival_is_no_second_clock():
    series = read_any(FRAME.assign(received=TIMES + pd.Timedelta("3s"), b=VALUES))
    assert series.channels == ("a", "b")


@pytest.mark.parametrize("spelling", ["%I:%M:%S %p", "%m/%d/%Y %I:%M:%S %p"])
@pytest.mark.parametrize("separator", [" ", ","])
def test_am_and_pm_in_a_column_of_their_own(saved, spelling, separator):
    times = pd.date_range("2026-03-14 21:00", periods=30, freq="30min")
    names = "date time half a" if "%Y" in spelling else "08:30:00 PM a"
    lines = [names, *(f"{time:{spelling}} {at}" for at, time in enumerate(times))]
    lines.insert(20, names.replace("08:30:00 PM", "06:00:00 AM"))
    series = read_series(saved("\n".join(lines).replace(" ", separator) + "\n"))
    expected = times if "%Y" in spelling else (times - times[0].normalize()).total_seconds()
    assert (list(series.times), series.values.ravel().tolist()) == (list(expected), [*range(30)])


@pytest.mark.parametrize(
    ("key", "seconds"), [("host", 7), ("host", 1800), ("where", 7), ("where", 1800)]
)
def test_series_stamped_a_little_apart_are_a_long_table(key, seconds):
    later = FRAME.assign(time=TIMES + pd.Timedelta(seconds=seconds), **{key: "b"})
    with pytest.raises(InputError, match=f"--group {key}"):
        read_series(pd.concat([FRAME.assign(**{key: "a"}), later]))


@pytest.mark.parametrize("seconds", [0, 3])
def test_series_may_be_numbered_under_any_name(seconds):
    later = FRAME.assign(time=TIMES + pd.Timedelta(seconds=seconds), meter=102)
    table = pd.concat([FRAME.assign(meter=101), later])[["time", "meter", "a"]]
    with pytest.raises(InputError, match="--group meter"):
        read_series(table)
    assert len(read_series(table.rename(columns={"meter": "ms"}))) == 96
    readings = np.random.default_rng(0).integers(4, size=96)
    assert read_series(table.assign(meter=readings)).channels == ("meter", "a")


@pytest.mark.parametrize(
    ("day", "clock", "mark"),
    [("03/14/2026", "%I:%M:%S %p", "."), ("2026-03-14", "%X", "."), ("14.03.2026", "%X", ",")],
)
def test_sar_is_dated_by_its_banner(saved, day, clock, mark):
    times = pd.date_range("2026-03-14 23:50", periods=31, freq="10min")
    lines = [f"{time:{clock}}   {at}{mark}50   1{mark}25" for at, time in enumerate(times[1:])]
    lines.insert(9, f"{times[9]:{clock}}  LINUX RESTART\t(8 CPU)")
    head = f"Linux 6.8.0 (db) \t{day} \t_x86_64_\t(8 CPU)\n\n{times[0]:{clock}}   tps   rtps"
    series = read_series(saved("\n".join([head, *lines, f"Average:   3{mark}50   1{mark}25\n"])))
    assert (series.channels, list(series.times)) == (("tps", "rtps"), list(times[1:]))
    assert_array_equal(series.values[:, 0], np.arange(30) + 0.5)


def test_an_ambiguous_banner_dates_nothing(saved):
    path = saved("Linux 6.8 (db) 03/04/2026 _x86_64_\n\n09:00:00 a\n09:01:00 1\n09:02:00 2\n")
    assert read_series(path).times[0] == 32460
    assert "--day-first" in read_series(path).notes[-1]
    assert read_series(path, ReadOptions(day_first=True)).times[0].month == 4


@pytest.mark.parametrize(
    "spelling",
    [
        "[%d/%b/%Y:%H:%M:%S +0000]",
        "'%Y-%m-%d %X'",
        "%a %b %d %Y %X GMT+0000 (Coordinated Universal Time)",
        "%Y-%m-%d %X +0000 UTC",
        "%Y-%m-%dT%H:%M+02:00[Europe/Paris]",
        "%d-%b-%y %I.%M.%S.000000 %p",
        "%d.%m.%Y %H.%M.%S",
        "%Y-%m-%d %Hh%M",
        "%Y%m%d %H%M%S",
        "%Y-%m-%d %X:000",
    ],
)
def test_rarer_spellings_of_a_time(spelling):
    times = read_series(FRAME.assign(time=TIMES.strftime(spelling))).times
    assert list(times.tz_localize(None)) == list(TIMES)


def test_an_hour_column_with_am_and_pm():
    parts = {"year": 2026, "month": 3, "day": TIMES.day, "hour": TIMES.strftime("%I").astype(int)}
    frame = pd.DataFrame(parts | {"half": TIMES.strftime("%p"), "a": VALUES})
    assert list(read_series(frame).times) == list(TIMES)


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"time": TIMES.strftime("%Y-%m-%d %I:%M")}, "12-hour clock"),
        ({"date": TIMES.strftime("%Y%m%d"), "time": 100 * TIMES.hour}, "starts again"),
    ],
)
def test_times_of_day_that_lack_a_part_are_refused(saved, columns, cause):
    with pytest.raises(InputError, match=cause):
        read_series(saved(pd.DataFrame(columns | {"a": VALUES}).to_csv(index=False)))


@pytest.mark.parametrize("header", ["TIME,B,A", "ts,x,y"])
def test_a_new_header_in_other_words_moves_no_reading(saved, header):
    text = FRAME.assign(b=1).to_csv(index=False) + f"{header}\n2026-03-04 00:00:00,1,50\n"
    last = read_series(saved(text)).values[-1]
    assert_array_equal(last, [50, 1] if header.isupper() else [np.nan] * 2)


@pytest.mark.parametrize(("copies", "cause"), [(1, "above line 51"), (10, "row 481")])
def test_rows_with_another_separator_are_not_titles_or_remarks(saved, copies, cause):
    first = pd.concat([FRAME] * copies).to_csv(index=False)
    text = first + FRAME[:18].to_csv(index=False, sep=";")
    with pytest.raises(InputError, match=cause):
        read_series(saved(text))


def test_dates_that_a_spreadsheet_half_converted_are_refused():
    days = pd.date_range("2026-05-10", periods=6)
    cells = [t.replace(month=t.day, day=5) if t.day <= 12 else f"{t:%d/%m/%Y}" for t in days]
    with pytest.raises(InputError, match="swapped"):
        read_series(pd.DataFrame({"time": cells, "a": 1.5}))


def test_a_blank_among_aligned_columns_moves_no_reading(saved):
    frame = FRAME.assign(b=7.25)
    last_blank = frame.assign(b=frame["b"].mask(frame.index == 9)).to_string(index=False, na_rep="")
    assert np.isnan(read_series(saved(last_blank + "\n")).values[9]).tolist() == [False, True]
    frame.loc[9, "a"] = np.nan
    with pytest.raises(InputError, match="Line 11 has a blank"):
        read_series(saved(frame.to_string(index=False, na_rep="") + "\n"))


STAMPS, READINGS = list(TIMES.strftime("%Y-%m-%dT%X")), VALUES.tolist()
PAIRS = [list(pair) for pair in zip(STAMPS, READINGS, strict=True)]
RECORDS = [{"time": time, "a": value} for time, value in PAIRS]


@pytest.mark.parametrize(
    "content",
    [
        dict(PAIRS),
        {time: {"a": value, "b": 1} for time, value in PAIRS},
        {"a": dict(PAIRS), "b": dict.fromkeys(STAMPS, 1)},
        {
            "height": 7,
            "units": {"time": "iso", "a": "C"},
            "hourly": {"time": STAMPS, "a": READINGS},
        },
        {"took": 3, "aggregations": {"hours": {"buckets": RECORDS}}},
        {"results": [{"id": 0, "series": [{"columns": ["time", "a"], "values": PAIRS * 2}]}]},
        [{"target": "a", "datapoints": PAIRS * 2}],
    ],
)
def test_the_table_is_found_inside_json(saved, content):
    series = read_series(saved(json.dumps(content), "data.json"))
    assert list(series.times[:48]) == list(TIMES)
    assert_array_equal(series.values[:48, 0], VALUES)


@pytest.mark.parametrize(
    "content", [{"cpu": RECORDS, "mem": RECORDS}, [{"length": 96, "points": PAIRS * 2}] * 2]
)
def test_json_of_several_tables_is_refused(saved, content):
    with pytest.raises(InputError, match="holds several"):
        read_series(saved(json.dumps(content), "data.json"))


@pytest.mark.parametrize("wrapping", ["# export\n{}", "```json\n{}```\n"])
def test_comments_and_fences_around_json_lines(saved, wrapping):
    text = wrapping.format("".join(f"{json.dumps(record)}\n" for record in RECORDS))
    assert_array_equal(read_series(saved(text, "data.jsonl")).values[:, 0], VALUES)


def test_a_column_that_comes_round_is_no_series():
    days = pd.bdate_range("2026-01-05", periods=200)
    hosts = np.random.default_rng(0).choice(list("abc"), 200)
    frame = pd.DataFrame({"time": days, "on": days.day_name(), "host": hosts})
    assert read_series(frame.assign(signal=np.arange(200) % 4)).channels == ("signal",)


@pytest.mark.parametrize("is_bare", [False, True])
def test_a_saved_answer_needs_no_group(saved, is_bare):
    samples = [[1772409600 + 60 * at, "1.5"] for at in range(3)]
    result = [{"metric": {"__name__": "up", "job": job}, "values": samples} for job in "ab"]
    path = saved(
        json.dumps(result if is_bare else {"resultType": "matrix", "result": result}), "answer.json"
    )
    assert list(read_any(path).members) == ["a", "b"]
    wide = read_series(path)
    assert (wide.channels, wide.source) == (("a", "b"), "answer.json")
    assert read_any(path, known=wide.schema).channels == ("a", "b")


@pytest.mark.parametrize("typed", ['{a="1", b="2"},c', 'c,"{a=""1"", b=""2""}"'])
def test_a_name_with_a_comma_can_be_chosen(typed):
    frame = FRAME.assign(**{'{a="1", b="2"}': 1.5, '{a="1", b="3"}': 2.5, "c": 3.5})
    chosen = read_series(frame, ReadOptions(columns=typed.split(",")))
    assert sorted(chosen.values[0]) == [1.5, 3.5]


@pytest.mark.parametrize("cell", ["Z1048576", "XFD1048576", "XFD3"])
def test_a_far_stray_cell_costs_nothing(tmp_path, cell):
    book = openpyxl.Workbook()
    for row in [list(FRAME), *FRAME.to_numpy(dtype=object).tolist() * 3]:
        book.active.append(row)
    book.active[cell] = "x"
    book.save(tmp_path / "a.xlsx")
    tracemalloc.start()
    series = read_series(tmp_path / "a.xlsx")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(series.values[:, 0], np.tile(VALUES, 3))
    assert peak < 10 * 2**20


@pytest.mark.parametrize("decimals", [5, 6, 10])
def test_spreadsheet_serials_under_time(saved, decimals):
    text = "time,a\n" + "".join(f"{46083 + hour / 24:.{decimals}f},1\n" for hour in range(48))
    assert list(read_series(saved(text)).times) == list(TIMES)


@pytest.mark.parametrize("hours", [3, 24])
def test_round_serials_are_dates_unless_the_column_is_named(saved, hours):
    path = saved("time,a\n" + "".join(f"{46083 + at * hours / 24},1\n" for at in range(9)))
    assert read_series(path).times[8] == TIMES[0] + pd.Timedelta(hours=8 * hours)
    assert read_series(path, ReadOptions(time_column="time")).times[0] == 46083


@pytest.mark.parametrize("step", [1, 0.25, 0.01, 0.0001])
def test_seconds_of_the_day_are_no_serials(step):
    times = 46083 + step * np.arange(48)
    assert_array_equal(read_series(FRAME.assign(time=times)).times, times)


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ('"time" "a"', '"{}" "{}" {}'),
        ('"time","a"', '"{}",{},{}'),
        ("time\ta", "{}\t{}\t{}"),
        ('"","time","a"', '"{}",{},{}'),
        ("X,time,a", "{},{},{}"),
        ("...1,time,a", "{},{},{}"),
        ("rownames,time,a", "{},{},{}"),
    ],
)
def test_the_row_names_of_r(saved, header, row):
    rows = (row.format(at, *own) for at, own in enumerate(FRAME.to_numpy(dtype=object), 1))
    series = read_series(saved("\n".join([header, *rows, ""])))
    assert (series.channels, list(series.times)) == (("a",), list(TIMES))
    assert_array_equal(series.values[:, 0], VALUES)


@pytest.mark.parametrize("dated", [{"dteday": TIMES.date, "yr": 0}, {"yr": 2026, "dy": TIMES.day}])
def test_calendar_columns_are_no_channels(dated):
    parts = {"mnth": TIMES.month, "hr": TIMES.hour, "weekday": TIMES.day_of_week, "holiday": 0}
    series = read_series(pd.DataFrame(dated | parts | {"a": VALUES}))
    assert (series.channels, list(series.times)) == (("a",), list(TIMES))


def test_readings_with_the_names_of_calendar_columns():
    assert read_series(FRAME.assign(hr=72, min=3, max=9)).channels == ("a", "hr", "min", "max")


@pytest.mark.parametrize(
    ("last", "kept"), [("5", False), ("50.1", True), ("0", True), ("50.12", True)]
)
def test_a_last_line_cut_inside_a_number(saved, last, kept):
    series = read_series(saved(FRAME.to_csv(index=False) + f"2026-03-04 00:00:00,{last}"))
    assert (len(series), bool(series.notes)) == (48 + kept, not kept)


def test_a_cut_last_line_of_json(saved):
    assert len(read_series(saved('{"t": 1, "a": 1}\n{"t": 2, "a": 2}\n{"t": 3, "a": 2'))) == 2


def test_escapes_do_not_reach_a_terminal(capsys):
    write_csv(pd.DataFrame({"\x1b[2J": ["\x1b]0;x\x07\x9b\ré"]}), sys.stdout)
    assert capsys.readouterr().out == ' [2J\n" ]0;x   é"\n'


@pytest.mark.parametrize("far", ["0001-01-01 00:00:00", "9999-12-31 23:59:59", "31.12.9999 23:00"])
def test_far_off_dates(saved, far):
    times = read_series(saved(FRAME.to_csv(index=False) + f"{far},50.25\n")).times
    assert times[-1].year in (1, 9999)
