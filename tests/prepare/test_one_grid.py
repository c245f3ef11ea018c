"""A file and a stream of the same rows land on the same slots, wherever a stream can know."""

import numpy as np
import pandas as pd
import pytest

import oddspan
from oddspan.prepare import grid
from oddspan.prepare.arrivals import MEASURED_INTERVALS
from oddspan.prepare.cadence import Timetable
from oddspan.prepare.feed import Feed
from oddspan.prepare.grid import build_grid, timetable_of


def calendar(rng, days, step=None, start=None, zone=None):
    start = start or pd.Timestamp("2026-01-05") + pd.Timedelta(weeks=int(rng.integers(3)))
    step = step or rng.choice(["1min", "5min", "15min", "30min"])
    return pd.date_range(start, pd.Timestamp(start) + pd.Timedelta(days=days), freq=step, tz=zone)


def open_between(times, *hours):
    hour = times.hour + times.minute / 60
    is_open = np.any([(hour >= first) & (hour < stop) for first, stop in hours], axis=0)
    return times[is_open & (times.day_of_week < 5)]


def business_hours(rng, **given):
    return open_between(calendar(rng, 42, **given), (rng.choice([8, 9.5]), rng.choice([16, 17.5])))


KINDS = {
    "regular": lambda rng: calendar(rng, 20),
    "epoch": lambda rng: pd.Index(business_hours(rng).as_unit("s").asi8),
    "business hours": business_hours,
    "lunch break": lambda rng: open_between(calendar(rng, 42), (9.5, 11.5), (13, 15)),
    "business days": lambda rng: pd.bdate_range("2026-01-05", periods=300),
    "monthly": lambda rng: pd.date_range("2001", periods=200, freq=rng.choice(["MS", "ME"])),
    "spring": lambda rng: calendar(rng, 20, None, "2026-03-14", "CET").tz_localize(None),
    "autumn": lambda rng: calendar(rng, 20, None, "2026-10-10", "CET").tz_localize(None),
    "zoned business hours": lambda rng: business_hours(rng, start="2026-03-02", zone="CET"),
}


def drawn(kind, seed, is_jittered):
    """Times with some rows lost, and the slots that each should advance by."""
    rng = np.random.default_rng(seed)
    times = KINDS[kind](rng)
    if is_jittered:
        step = (times[1:] - times[:-1]).min()
        times = times + step * rng.uniform(-0.02, 0.02, len(times))
    inner = np.arange(2 * MEASURED_INTERVALS, len(times) - 9)
    if kind in ("spring", "autumn"):
        inner = inner[times[inner].day_of_week != 6]
    lost = [at + np.arange(rng.integers(1, 4)) for at in rng.choice(inner, 4)]
    kept = np.delete(np.arange(len(times)), np.concatenate(lost))
    return times[kept], np.diff(kept)


def streamed(times, seed, learned=None):
    feed, parts = Feed(), []
    feed.reset(np.zeros(1, int), learned)
    cuts = np.unique(np.random.default_rng(seed).integers(1, len(times), 5))
    for rows in np.split(np.arange(len(times)), cuts):
        parts.append(feed.advance(np.zeros(len(rows), int), times[rows], rows[:, None]).advances)
        feed = Feed.restored(feed.state())
    return np.concatenate(parts)[1:]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("is_jittered", [False, True])
@pytest.mark.parametrize("kind", KINDS)
def test_a_file_and_a_stream_have_the_same_slots(kind, is_jittered, seed):
    times, right = drawn(kind, seed, is_jittered)
    assert np.array_equal(np.diff(build_grid(times).slots), right)

    half = len(times) // 2
    assert np.array_equal(streamed(times, seed)[half:], right[half:])

    learned = Timetable.joined([timetable_of(times[:half], build_grid(times[:half]))])
    assert np.array_equal(streamed(times[half:], seed, learned)[1:], right[half + 1 :])
    assert np.array_equal(np.diff(build_grid(times[half:], None, learned).slots), right[half:])


@pytest.mark.parametrize("step", ["10s", "7min"])
def test_closed_hours_need_no_round_step(step):
    times = open_between(calendar(None, 21, step, "2026-01-05"), (9.3, 16.1))
    assert build_grid(times).size == len(times)
    assert (streamed(times, 0)[len(times) // 2 :] == 1).all()


def test_a_holiday_leaves_one_open_day_empty():
    times = open_between(calendar(None, 28, "5min", "2026-01-05"), (9.5, 16))
    times = times[times.normalize() != "2026-01-26"]
    for advances in (np.diff(build_grid(times).slots), streamed(times, 0)[len(times) // 2 :]):
        assert advances[advances > 1].tolist() == [78 + 1]


def test_outages_that_overlap_in_the_week_are_still_gaps():
    times = calendar(None, 14, "5min", "2026-01-05")
    kept = np.delete(np.arange(len(times)), [*range(500, 1100), *range(2016 + 700, 2016 + 730)])
    assert np.array_equal(build_grid(times[kept]).slots, kept)
    assert np.array_equal(streamed(times[kept], 0), np.diff(kept))


def test_an_outage_keeps_its_length_in_a_series_that_loses_many_rows():
    times = calendar(None, 13, "5min", "2026-01-05")
    kept = np.flatnonzero(np.random.default_rng(0).random(len(times)) < 0.65)
    kept = kept[(kept < 2200) | (kept > 3400)]
    assert np.diff(build_grid(times[kept]).slots).max() == np.diff(kept).max()


def test_a_far_stamp_closes_no_hours():
    times = calendar(None, 1, "1min", "2026-01-05").delete(range(600, 660))
    times = times.insert(0, pd.Timestamp("1999-01-01"))
    assert np.diff(build_grid(times).slots).max() == streamed(times, 0)[40:].max() == 61


@pytest.mark.parametrize("detector", ["zscore", "auto_causal"])
def test_a_saved_model_knows_the_nights_of_its_training(tmp_path, detector):
    times = open_between(calendar(None, 18, "15min", "2026-01-05"), (9, 17))
    series = pd.Series(np.random.default_rng(0).normal(size=len(times)), times)
    oddspan.fit(series[:"2026-01-21"], detector=detector).save(tmp_path / "model")
    later = oddspan.io.read_series(series["2026-01-22":].iloc[20:])
    assert oddspan.load(tmp_path / "model").score(later).grid.size == len(later)


@pytest.mark.parametrize("detector", ["auto", "zscore", "pca"])
@pytest.mark.parametrize("has_training", [False, True])
def test_detect_builds_each_grid_once(monkeypatch, detector, has_training):
    built, build = [], grid._new_grid
    monkeypatch.setattr(grid, "_new_grid", lambda *given: built.append(1) or build(*given))
    times = pd.date_range("2026-01-05", periods=900, freq="5min").delete([500, 501])
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(898, 2)), times, ["a", "b"])
    train = frame[:400] if has_training else None
    oddspan.detect(frame[400:], detector=detector, train=train, ignore="Tue 02:00-03:00")
    assert len(built) == 1 + has_training
