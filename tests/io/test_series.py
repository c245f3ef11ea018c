"""Which columns are scored, from frames and arrays."""

import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from oddspan.core.errors import InputError
from oddspan.io import ReadOptions, read_groups, read_labelled, read_series

TIMES = pd.date_range("2026-01-01", periods=4, freq="h")
VALUES = [3, 1, 4, 2]
FRAME = pd.DataFrame({"when": TIMES, "a": VALUES})


@pytest.mark.parametrize(
    "data",
    [
        VALUES,
        tuple(VALUES),
        np.array(VALUES),
        np.array(VALUES, dtype=">f4")[:, None],
        np.array(VALUES, dtype=object),
        np.ma.array(VALUES),
        pd.Series(VALUES),
        pd.Series(VALUES, dtype="Int64"),
        pd.Series(VALUES, dtype="int32[pyarrow]"),
        pd.Series(VALUES, dtype="category"),
        pd.Series(VALUES).astype(str),
        pd.Series(map(Decimal, VALUES)),
        pd.DataFrame(VALUES),
        pl.Series(VALUES),
    ],
)
def test_bare_values_get_row_numbers(data):
    series = read_series(data)
    assert (series.channels, series.notes, series.values.dtype) == (("0",), (), np.float64)
    assert_array_equal(series.values[:, 0], VALUES)
    assert isinstance(series.times, pd.RangeIndex)


@pytest.mark.parametrize(
    "data",
    [
        FRAME,
        FRAME.convert_dtypes(dtype_backend="pyarrow"),
        FRAME.assign(host="x").set_index(["host", "when"]),
        FRAME.set_index("when")["a"],
        FRAME.to_dict("records"),
        FRAME.to_dict("list"),
        FRAME.to_records(index=False),
        pa.table(FRAME),
        pl.from_pandas(FRAME),
        pl.from_pandas(FRAME).with_columns(pl.col("when").cast(pl.String)).lazy(),
    ],
)
def test_frames(data):
    series = read_series(data)
    assert series.channels == ("a",)
    assert_array_equal(series.values[:, 0], VALUES)
    assert isinstance(series.times, pd.DatetimeIndex)
    assert list(series.times) == list(TIMES)


@pytest.mark.parametrize(
    "data",
    [
        [1, None],
        np.ma.array([1, 2], mask=[0, 1]),
        pd.Series([1, None], dtype="Int64"),
        pd.Series([True, None], dtype="boolean"),
        pl.Series([1, None]),
    ],
)
def test_every_kind_of_missing_is_nan(data):
    assert_array_equal(read_series(data).values[:, 0], [1, np.nan])


@pytest.mark.parametrize(
    "data", [None, 3, [], [[1, 2], [3]], np.zeros((2, 2, 2)), np.zeros((3, 0)), [1j, 2j], ["a"]]
)
def test_what_is_no_table_is_refused(data):
    with pytest.raises(InputError):
        read_series(data)


def test_floats_are_not_copied():
    values = np.random.default_rng(0).normal(size=(1000, 4))
    frame = pd.DataFrame(values, columns=list("abcd"), copy=False)
    timed = frame.copy(deep=False)
    timed.insert(0, "timestamp", range(1000))
    for data in (values, frame, timed):
        assert np.shares_memory(read_series(data).values, values)


def test_other_columns_are_copied_once():
    frame = pd.DataFrame(np.ones((20_000, 50), dtype=np.float32)).rename(columns=str)
    frame.insert(25, "host", "a")
    tracemalloc.start()
    size = read_series(frame).values.nbytes
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * size


@pytest.mark.parametrize("wrap", [np.asarray, pd.DataFrame])
def test_infinities_count_as_missing_and_the_input_is_unchanged(wrap):
    data = wrap(np.array([1, np.inf, -np.inf]))
    series = read_series(data)
    assert_array_equal(series.values[:, 0], [1, np.nan, np.nan])
    assert series.notes == ("Infinities count as missing (2 values).",)
    assert np.isinf(np.asarray(data)).sum() == 2


def test_text_ids_and_labels_are_not_scored_and_that_is_stated():
    frame = FRAME.assign(
        host="web-1", sensorId=7, hash=["1e5", "a3f", "77c", "b00"], is_anomaly=[0, 0, 1, 0]
    )
    series = read_series(frame.assign(valve=[0, 1, 1, 0], anomaly=[0.1, -0.4, 0.2, 0.3]))
    assert series.channels == ("a", "valve", "anomaly")
    assert series.notes == (
        "Columns not scored: host (text), sensorId (ID), hash (text), is_anomaly (label).",
    )
    assert read_series(frame, ReadOptions(columns=("SENSORID", "a"))).channels == ("sensorId", "a")
    with pytest.raises(InputError, match="'host' does not hold numbers"):
        read_series(frame, ReadOptions(columns=("host",)))


def test_stray_cells_do_not_make_a_channel_vanish():
    series = read_series(FRAME.assign(a=["3", "n/a", "#DIV/0!", "2.5"]))
    assert_array_equal(series.values[:, 0], [3, np.nan, np.nan, 2.5])
    assert "'#DIV/0!'" in series.notes[0]
    mostly_off = read_series(pd.Series(["offline"] * 5000 + [f"{n}.5" for n in range(10)]))
    assert np.isfinite(mostly_off.values).sum() == 10


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["900 MiB", "1.5 GiB", "0 B", "1 MiB"], [900, 1536, 0, 1]),
        (["5 ms", "1.2 s", "2 ms", "500 µs"], [5, 1200, 2, 0.5]),
        (["950", "1.2 K", "10", "2 Mil"], [950, 1200, 10, 2e6]),
        (["290 K", "291 K", "", "292 K"], [290, 291, np.nan, 292]),
        (["950", "1st", "10", "20"], [950, np.nan, 10, 20]),
    ],
)
def test_units_that_differ_in_size_are_converted(cells, values):
    np.testing.assert_allclose(read_series(FRAME.assign(b=cells)).values[:, 1], values)


def test_unknown_units_are_never_put_on_one_scale():
    series = read_series(FRAME.assign(mass=["9 kg", "12 lb", "8 kg", "1 kg"]))
    assert series.channels == ("a",)
    assert "'mass' mixes units (kg, lb)" in series.notes[0]


def test_known_channels_stay_channels(saved):
    path = saved("step,index,idle,t\n1,1,,5\n2,2,,7\n")
    series = read_series(path, known=("index", "idle", "t"))
    assert (series.channels, list(series.times)) == (("index", "idle", "t"), [1, 2])


def test_a_long_table_with_numbered_series_is_refused():
    table = {"time": np.tile(np.arange(50), 3), "series": np.repeat([1, 2, 3], 50), "a": 1.5}
    with pytest.raises(InputError, match="--group series"):
        read_series(table)


@pytest.mark.parametrize("above", ["```\nvalue\n", "```csv\nvalue\n", "```\n"])
def test_a_code_fence_is_no_header_and_no_row(saved, above):
    assert read_series(saved(f"{above}1.5\n2\n3\n```\n")).values.ravel().tolist() == [1.5, 2, 3]


def test_named_columns_may_be_empty():
    options = ReadOptions(columns=("a", "b"))
    assert_array_equal(read_series({"b": None, "a": 1}, options).values, [[1, np.nan]])


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ([0, 2, 1, 0], [0, 2, 1, 0]),
        ([0.0, 1.0, np.nan, 0.0], [0, 1, 0, 0]),
        ([False, True, True, False], [0, 1, 1, 0]),
        (["Normal", "spike", "Drift", ""], [0, 2, 1, 0]),
        (["no", "yes", "Yes ", "no"], [0, 1, 1, 0]),
    ],
)
def test_labels(cells, labels):
    series, found = read_labelled(FRAME.assign(Label=cells))
    assert series.channels == ("a",)
    assert found.tolist() == labels


def test_only_a_name_or_the_option_makes_a_label():
    frame = FRAME.assign(fault=[0, 1, 0, 0])
    assert read_labelled(frame)[1] is None
    series, labels = read_labelled(frame, ReadOptions(label_column="fault"))
    assert (series.channels, labels.tolist()) == (("a",), [0, 1, 0, 0])


def test_labels_of_minus_one_are_refused():
    with pytest.raises(InputError, match="holds -1"):
        read_labelled(FRAME.assign(label=[1, 1, -1, 1]))


def test_a_long_table_is_split_by_group():
    count = 2000
    frame = pd.DataFrame({"time": TIMES.repeat(count), "unit": np.tile(np.arange(count), 4)})
    groups = read_groups(frame.assign(value=np.arange(4.0 * count)), "Unit")
    assert list(groups) == list(range(count))
    series, rows = groups[7]
    assert (series.channels, list(series.times)) == (("value",), list(TIMES))
    assert rows.tolist() == series.values[:, 0].tolist() == [7, 2007, 4007, 6007]


@pytest.mark.parametrize(
    ("clock", "expected"), [({}, [0, 1, 2]), ({"step": [5, 6, 7, 5, 6, 7]}, [5, 6, 7])]
)
def test_each_group_has_its_own_times(clock, expected):
    frame = pd.DataFrame({"host": list("aaabbb"), **clock, "value": [3, 1, 4, 1, 5, 9]})
    assert list(read_groups(frame, "host")["b"][0].times) == expected


@pytest.mark.parametrize("key", [{"host": list("abababab")}, {"device_id": [1, 2] * 4}])
def test_a_long_table_without_its_group_is_refused(key):
    frame = pd.DataFrame({"time": TIMES.repeat(2), **key, "value": range(8)})
    with pytest.raises(InputError, match=f"--group {next(iter(key))}"):
        read_series(frame)


def test_repeated_rows_are_not_a_long_table():
    frame = FRAME.assign(state=list("abab"))
    assert len(read_series(pd.concat([frame, frame]))) == 8


@pytest.mark.parametrize("names", [["007", "NA", "1.10", "1.1"], [7, 12]])
def test_a_series_keeps_its_name_as_written(saved, names):
    rows = "".join(f"{name},{time},{time or 'NA'}\n" for name in names for time in range(3))
    groups = read_groups(saved(f"site,time,a\n{rows}"), "site")
    assert list(groups) == names
    assert_array_equal(groups[names[0]][0].values.ravel(), [np.nan, 1, 2])


def test_series_may_be_told_apart_by_two_columns():
    keys = pd.MultiIndex.from_product([range(9), ["a", "b"], ["cpu", "disk"]])
    table = keys.to_frame(index=False, name=["time", "host", "metric"]).assign(value=1.5)
    with pytest.raises(InputError, match="--group host,metric"):
        read_groups(table, "host")
    assert list(read_groups(table, ["host", "metric"])) == ["a/cpu", "a/disk", "b/cpu", "b/disk"]


def test_a_column_may_be_named_by_a_number():
    series = read_series(pd.DataFrame([[5, 1.5], [9, 2.5]]), ReadOptions(time_column=0))
    assert list(series.times) == [5, 9]


@pytest.mark.parametrize(
    "text",
    [
        "year,clock,a\n2026-01-01,12:00,x\n",
        "date,hour,a\n2026-01-01,1e20,1\n",
        "a,label\n1,1e300\n",
    ],
)
def test_absurd_cells_get_a_message(saved, text):
    with pytest.raises(InputError):
        read_labelled(saved(text))
