"""Situations that defeat anomaly detectors in practice, through the default call."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

import oddspan


def noise(rows, seed=1):
    return np.random.default_rng(seed).normal(size=rows)


def cycle(rows, period=100, seed=1):
    return np.sin(np.arange(rows) * 2 * np.pi / period) + 0.1 * noise(rows, seed)


def spans(result):
    return result.events[["start", "end"]].values.tolist()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["noise", "cycle", "walk", "all three"])
def test_clean_data_gives_no_event(kind, seed):
    kinds = {"noise": noise(3000, seed), "cycle": cycle(3000, seed=seed + 10)}
    kinds["walk"] = noise(3000, seed + 20).cumsum()
    assert spans(oddspan.detect(kinds.get(kind, kinds))) == []


@pytest.mark.parametrize(
    "form",
    [
        lambda values: (values * 100).astype(int),
        lambda values: values + 1e12,
        lambda values: values * 1e-12,
        lambda values: np.column_stack([values, np.full(len(values), 7)]),
        lambda values: np.where(np.arange(len(values)) % 997 == 5, np.inf, values),
    ],
    ids=["integers", "near 1e12", "near 1e-12", "beside a constant", "infinities"],
)
def test_a_three_point_spike_is_a_three_point_event(form):
    values = cycle(3000)
    values[1500:1503] += 5
    result = oddspan.detect(form(values))
    assert spans(result) == [[1500, 1502]]
    assert result.events["channels"][0] == ["0"]


@pytest.mark.parametrize(
    "values",
    [
        np.arange(3000) % 149 + 0.5 * noise(3000),
        (np.arange(3000) % 100 < 15) + 0.03 * noise(3000),
        np.round(2 * cycle(3000, 283) + 0.1 * noise(3000, 2)),
        noise(3000) > 0.5,
    ],
    ids=["sawtooth", "square wave", "rounded cycle", "random switch"],
)
def test_regular_jumps_are_no_event(values):
    assert spans(oddspan.detect(values)) == []


@pytest.mark.parametrize("row", [700, 1500, 2300])
def test_a_lasting_step_is_flagged_where_it_happens(row):
    result = oddspan.detect(noise(3000) + 4.0 * (np.arange(3000) >= row))
    assert len(result.events) == 1
    assert result.flags[row + 5]


def test_monthly_data_needs_no_step():
    values = pd.Series(cycle(240, 12), pd.date_range("2000-01-01", periods=240, freq="MS"))
    values.iloc[150] += 5
    result = oddspan.detect(values)
    assert (result.events["start"].tolist(), result.notes) == ([values.index[150]], ())


def test_eighty_points_are_enough():
    values = noise(80)
    values[40] += 15
    assert spans(oddspan.detect(values)) == [[40, 40]]


def test_a_constant_series_gives_no_event():
    result = oddspan.detect(np.full(500, 3.0))
    assert spans(result) == []
    assert np.isfinite(result.scores).all()


def test_a_change_after_constant_training_is_found():
    result = oddspan.detect(np.repeat([1.0, 2.0], [600, 400]), train=np.ones(1000))
    assert result.flags[600:610].all()
    assert not result.flags[:590].any()


@pytest.mark.parametrize("signal", [cycle, noise])
def test_a_sensor_that_sticks_is_found(signal):
    values = signal(3000)
    values[1200:1300] = values[1200]
    result = oddspan.detect(values)
    assert len(result.events) == 1
    assert result.flags[1200:1300].mean() > 0.8


@pytest.mark.parametrize("kind", ["shift", "noise", "rhythm"])
def test_six_long_anomalies_are_six_whole_events(kind):
    # At even intervals they would be a timetable, and so expected.
    values, starts = cycle(30_000), [2000, 5300, 11_100, 14_400, 20_900, 25_600]
    for start in starts:
        odd = {"shift": cycle(1000, seed=start) + 3, "noise": noise(1000, start)}
        values[start : start + 1000] = odd.get(kind, cycle(1000, 37, start))
    result = oddspan.detect(values)
    assert len(result.events) == 6
    assert all(result.flags[start : start + 1000].mean() > 0.9 for start in starts)


def test_a_sensor_that_peaks_alone_is_named():
    peaks = 5.0 * (np.arange(4000) % 200 // 10 == 10)
    sensors = pd.DataFrame({name: peaks + 0.1 * noise(4000, ord(name)) for name in "abcd"})
    sensors.loc[2200:2209, "c"] += 5
    result = oddspan.detect(sensors)
    assert result.events["channels"].tolist() == [["c"]]
    assert result.flags[2200:2210].all()


def test_a_mostly_empty_channel_raises_no_alarm():
    sparse = np.where(np.arange(3000) % 60, np.nan, noise(3000, 2))
    assert spans(oddspan.detect(np.column_stack([cycle(3000), sparse]))) == []


def test_four_million_points_take_bounded_memory():
    values = cycle(4_000_000)
    values[3_000_000:3_000_003] += 5
    tracemalloc.start()
    try:
        result = oddspan.detect(values)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert [3_000_000, 3_000_002] in spans(result)
    assert peak < 30 * values.nbytes
