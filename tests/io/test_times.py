"""The time column is found, and keeps the user's own kind of time."""

import numpy as np
import pandas as pd
import pytest

from oddspan.core.errors import InputError
from oddspan.io import ReadOptions, read_series

TIMES = pd.date_range("2026-03-12 00:00", periods=8, freq="6h")
VALUES = [3.0, 1, 4, 1, 5, 9, 2, 6]


def times_of(column, name="when", **options):
    frame = pd.DataFrame({name: column, "value": np.resize(VALUES, len(column))})
    return read_series(frame, ReadOptions(**options)).times


@pytest.mark.parametrize(
    "spelling",
    [
        "%Y-%m-%dT%H:%M:%S",
        "%Y-%m-%d %H:%M:%S,000",
        "%Y-%m-%d %H:%M:%S.%f000",
        "%Y/%m/%d %H:%M",
        "%Y.%m.%d %H:%M",
        "%Y-%m-%d_%H-%M-%S",
        "%Y%m%dT%H%M%S",
        "%Y%m%d%H%M%S",
        "%Y%m%d %H:%M",
        "%d/%m/%Y %H:%M",
        "%d-%m-%y %H:%M",
        "%d.%m.%Y, %H:%M:%S",
        "%m/%d/%Y %I:%M:%S %p",
        "%m/%d/%y, %I:%M\u202f%p",
        "%d %b %Y %H:%M",
        "%d-%b-%y %H:%M",
        "%B %d, %Y %I:%M%p",
        "%b %d, %Y @ %H:%M:%S.000",
        "%a %b %d %H:%M:%S %Y",
        "%d/%b/%Y:%H:%M:%S",
        "%Y年%m月%d日 %H:%M",
    ],
)
def test_date_spellings(spelling):
    assert list(times_of([time.strftime(spelling) for time in TIMES], "timestamp")) == list(TIMES)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2026-01", "2026-02"], ["2026-01-01", "2026-02-01"]),
        (["Jan 2026", "February 2026"], ["2026-01-01", "2026-02-01"]),
        (["2026Q1", "Q2 2026"], ["2026-01-01", "2026-04-01"]),
        (["2026-W02", "2026-W03"], ["2026-01-05", "2026-01-12"]),
        ([20260131, 20260201], ["2026-01-31", "2026-02-01"]),
        ([46053.0, 46053 + 1 / 24], ["2026-01-31", "2026-01-31 01:00"]),
        (["03.04.2026", "04.04.2026"], ["2026-04-03", "2026-04-04"]),
        (["1/31/2026 23:00", "2/1/2026"], ["2026-01-31 23:00", "2026-02-01"]),
        (["2026-01-31 24:00", "2026-2-1 0:00:00.5"], ["2026-02-01", "2026-02-01 00:00:00.5"]),
        (["2026-01-31 00:00:00.000000001"] * 2, ["2026-01-31 00:00:00.000000001"] * 2),
    ],
)
def test_other_dates(cells, expected):
    assert list(times_of(cells, "date")) == list(map(pd.Timestamp, expected))


def test_dates_that_never_settle_day_against_month():
    cells = ["03/04/2026", "04/04/2026", "05/04/2026"]
    with pytest.raises(InputError, match=r"03/04/2026.*--day-first or --month-first"):
        times_of(cells)
    assert times_of(cells, day_first=True)[0] == pd.Timestamp("2026-04-03")
    assert times_of(cells, day_first=False)[0] == pd.Timestamp("2026-03-04")
    assert times_of([*cells * 500, "13/04/2026"])[0] == pd.Timestamp("2026-04-03")


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["13/04/2026", "04/13/2026"], "mix day-first"),
        (["26-03-01", "26-03-02", "26-03-03"], "begin with the year"),
        (["2026-01-01", "2026-02-30", "2026-03-01"], "row 2 has '2026-02-30'"),
        (["2026-01-01", None, "2026-03-01"], "row 2 has no time"),
        (["2026-01-01 00:00Z", "2026-01-01 01:00"], "offset"),
        (["59:58.5", "00:01.5"], "59:58.5.*--time-column"),
        (["3. März 2026", "4. März 2026"], "3. März 2026.*--time-column"),
    ],
)
def test_bad_times_are_named(cells, cause):
    with pytest.raises(InputError, match=cause):
        times_of(cells, "date")


@pytest.mark.parametrize("spelling", ["%Y-%m-%dT%H:%M:%S%z", "%d.%m.%Y %H:%M %Z"])
def test_a_daylight_saving_change(saved, spelling):
    local = pd.date_range("2026-10-25 00:00", periods=8, freq="30min", tz="Europe/Berlin")
    series = read_series(saved("time,a\n" + "".join(f"{t:{spelling}},1\n" for t in local)))
    assert list(series.times) == list(local)
    assert series.notes == ("The times have several UTC offsets, so they are given in UTC.",)


@pytest.mark.parametrize("zone", ["+05:30", "+0530", " +05:30", " GMT+0530"])
def test_one_offset_is_kept(zone):
    times = times_of([f"{time.isoformat()}{zone}" for time in TIMES])
    assert times[0].isoformat() == "2026-03-12T00:00:00+05:30"


@pytest.mark.parametrize("name", ["timestamp", "Time (ms)", "t", "recorded"])
@pytest.mark.parametrize("unit", ["s", "ms", "us", "ns"])
def test_epoch_numbers_stay_numbers(saved, name, unit):
    epochs = TIMES.as_unit(unit).asi8 + 1
    text = f"{name},value\n" + "".join(f"{t},{v}\n" for t, v in zip(epochs, VALUES, strict=True))
    for spelt in (text, text + "Total,31\n", text.replace("\n", "\n,\n", 2)):
        times = read_series(saved(spelt)).times
        assert (times.dtype, times.tolist()) == (np.int64, epochs.tolist())


def test_rows_keep_their_order_and_repeats():
    for column in (TIMES[[5, 2, 2, 7, 0]], [5, 2, 2, 7, 0]):
        assert list(times_of(column, "time")) == list(column)


@pytest.mark.parametrize(
    "columns",
    [
        {"Date": TIMES.strftime("%d/%m/%Y"), "Time": TIMES.strftime("%H:%M")},
        {"Uhrzeit": TIMES.time, "Datum": TIMES.date},
        {"day": TIMES.normalize(), "at": TIMES.strftime("%I:%M %p")},
        {"date": TIMES.strftime("%Y-%m-%d"), "hour": TIMES.hour},
        {"year": TIMES.year, "month": TIMES.month, "day": TIMES.day, "hour": TIMES.hour},
        {"date": TIMES.normalize()[[0] * 8], "timestamp": TIMES},
        {"built": ["03/04/2020"] * 8, "seen": TIMES},
    ],
)
def test_time_from_several_columns(columns):
    series = read_series(pd.DataFrame({**columns, "value": VALUES}))
    assert list(series.times) == list(TIMES)
    assert series.channels == ("value",)


def test_clock_times_run_past_midnight():
    times = times_of([f"{hour % 24}:00:00" for hour in range(20, 28)], "time")
    assert list(times) == [3600 * hour for hour in range(20, 28)]


@pytest.mark.parametrize(
    ("index", "expected"),
    [
        (TIMES, TIMES),
        (TIMES.tz_localize("Asia/Tokyo"), TIMES.tz_localize("Asia/Tokyo")),
        (TIMES.astype(str), TIMES),
        (TIMES.to_period("h"), TIMES),
        (TIMES - TIMES[0], range(0, 8 * 21600, 21600)),
        (range(10, 18), range(10, 18)),
        ([0, 1, 2, 3, 0, 1, 2, 3], range(8)),
        (list("abcdefgh"), range(8)),
    ],
)
def test_an_index_is_the_time(index, expected):
    assert list(read_series(pd.Series(VALUES, index)).times) == list(expected)


@pytest.mark.parametrize(
    "column",
    [
        {"time": [0.31, 0.12, 0.45, 0.11, 0.9, 0.2, 0.33, 0.15]},
        {"T": [20.1, 20.1, 20.2, 20.1, 20.0, 20.1, 20.2, 20.1]},
        {"requests": range(8)},
        {"bytes": 1_700_000_000 + np.cumsum([1, 50, 7, 300, 12, 90, 4, 61])},
        {"response_time": range(8)},
    ],
)
def test_a_channel_is_not_taken_for_time(column):
    first = {} if {"requests", "bytes"} & set(column) else {"a": VALUES}
    series = read_series(pd.DataFrame({**first, **column, "b": VALUES}))
    assert set(column) < set(series.channels)
    assert isinstance(series.times, pd.RangeIndex)


def test_shuffled_numbers_are_the_time_and_readings_need_a_word():
    rng = np.random.default_rng(0)
    shuffled = rng.permutation(np.arange(200_000) + rng.uniform(-0.1, 0.1, 200_000))
    assert (times_of(shuffled, "t") == shuffled).all()
    with pytest.raises(InputError, match="--time-column time, or --time-column none"):
        times_of(rng.lognormal(size=100), "time")


def test_column_order_does_not_hide_the_time():
    epochs = TIMES.as_unit("s").asi8
    assert list(read_series({"value": VALUES, "recorded": epochs}).times) == list(epochs)
    assert times_of(TIMES - TIMES[0], "since")[1] == 6 * 3600


def test_a_spreadsheet_that_saved_its_dates_as_numbers(saved):
    text = "timestamp,a\n" + "".join(f"{46093 + hour / 24:.10f},1\n" for hour in range(8))
    assert list(read_series(saved(text)).times) == list(
        pd.date_range(TIMES[0], periods=8, freq="h")
    )


def test_the_time_column_can_be_named_or_refused():
    assert list(times_of(range(0, 16, 2), "km", time_column="KM")) == list(range(0, 16, 2))
    assert list(times_of(TIMES, time_column="none")) == list(range(8))
    with pytest.raises(InputError, match="Did you mean 'when'"):
        times_of(TIMES, time_column="wen")
