import weakref

import numpy as np
import pandas as pd
import pytest

from oddspan.core.errors import InputError
from oddspan.prepare.grid import build_grid


def is_consecutive(times):
    grid = build_grid(pd.Index(times))
    return grid.size == len(times) and np.array_equal(grid.slots, np.arange(len(times)))


@pytest.mark.parametrize("frequency", ["50ms", "30min", "D", "B", "W", "MS", "ME", "QS", "YS"])
def test_calendar_steps_are_regular(frequency):
    assert is_consecutive(pd.date_range("1990-01-01", periods=200, freq=frequency))


@pytest.mark.parametrize("unit", [1, 0.05, 1000, 10**9])
def test_numeric_steps_are_regular(unit):
    assert is_consecutive(1_700_000_000 * unit + np.arange(500) * unit)


def test_nights_and_weekends_are_not_missing():
    times = pd.date_range("2026-01-05", "2026-02-20", freq="5min")
    assert is_consecutive(times[(times.day_of_week < 5) & (times.hour >= 9) & (times.hour < 16)])


@pytest.mark.parametrize("jitter", [0.02, 0.1, 0.3, 0.45])
def test_jitter_leaves_no_holes(jitter):
    assert is_consecutive(np.arange(3000) + np.random.default_rng(0).uniform(-jitter, jitter, 3000))


@pytest.mark.parametrize("jitter", [0, 0.1])
def test_missing_rows_leave_their_slots_empty(jitter):
    kept = np.delete(np.arange(1000), [10, 500, 501, 502])
    times = kept + np.random.default_rng(0).uniform(-jitter, jitter, len(kept))
    assert np.array_equal(build_grid(pd.Index(60 * times)).slots, kept)


@pytest.mark.parametrize("frequency", ["10min", "h"])
@pytest.mark.parametrize("start", ["2026-03-25", "2026-10-21"])
@pytest.mark.parametrize("naive", [True, False])
def test_a_daylight_saving_change_is_no_gap_and_no_repeat(frequency, start, naive):
    times = pd.date_range(start, periods=800, freq=frequency, tz="Europe/Berlin")
    times = times.tz_localize(None) if naive else times
    assert is_consecutive(times)
    assert np.array_equal(build_grid(times).order, np.arange(800))


def test_shuffled_and_repeated_rows_are_sorted_and_averaged():
    grid = build_grid(pd.Index([2, 0, 1, 1, 1, 3]))
    values = np.array([[20.0], [0.0], [8.0], [np.nan], [12.0], [30.0]])
    assert grid.place(values).ravel().tolist() == [0, 10, 20, 30]
    assert grid.by_row(np.arange(4)).tolist() == [2, 0, 1, 1, 1, 3]
    assert len(grid.notes) == 2


def test_a_far_stamp_splits_the_series():
    times = pd.date_range("2026-01-01", periods=500, freq="s").insert(0, pd.Timestamp("1970-01-01"))
    assert build_grid(times).segments.tolist() == [[0, 1], [1, 501]]


def test_bursts_cannot_blow_up_the_grid():
    times = (np.arange(2000)[:, None] * 10**6 + np.arange(10)).ravel()
    grid = build_grid(pd.Index(times))
    assert len(grid.segments) == 1
    assert grid.size <= 4 * len(times) + 1000


@pytest.mark.parametrize("step", ["10min", 600, "600"])
def test_buckets_match_pandas(step):
    rng = np.random.default_rng(1)
    seconds = np.cumsum(rng.integers(1, 900, 300))
    series = pd.Series(rng.normal(size=300), pd.to_datetime(seconds, unit="s"))
    expected = series.resample("10min", origin="start").mean().to_numpy()
    for times in (series.index, pd.Index(seconds)):
        placed = build_grid(times, step).place(series.to_numpy()[:, None])
        np.testing.assert_allclose(placed.ravel(), expected)


@pytest.mark.parametrize("step", ["soon", 0, -5])
def test_a_bad_step_is_named(step):
    with pytest.raises(InputError, match="step"):
        build_grid(pd.RangeIndex(10), step)


def test_rows_finer_than_their_stamps_are_each_a_step():
    stamps = pd.date_range("2026-01-01", periods=2000, freq="50ms").floor("s")
    assert is_consecutive(stamps)
    assert build_grid(stamps.delete(range(200, 240))).size == 2000


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
def test_epoch_numbers_get_the_grid_of_their_datetimes(unit):
    times = pd.bdate_range("2026-01-01", periods=300, unit=unit)
    for step in (None, "2D"):
        numbered = build_grid(pd.Index(times.asi8), step)
        assert np.array_equal(numbered.slots, build_grid(times, step).slots)


def test_one_index_gets_its_grid_once_and_takes_it_along():
    times = pd.date_range("2026-01-01", periods=50, freq="h")
    grid = weakref.ref(build_grid(times))
    assert build_grid(times) is grid()
    assert build_grid(times, "2h").size == 25
    del times
    assert grid() is None
