import re

import numpy as np
import pandas as pd
import pytest
from explanation_cases import anomaly_of

from oddspan.explainers.auto.explainer import Auto
from oddspan.explainers.auto.splits import best_splits
from oddspan.explainers.events import explain_events

ROWS, START, STOP = 2000, 1200, 1240
TIME = np.arange(ROWS)
SEEDS = range(5)


def sensors(seed):
    noise = np.random.default_rng(seed).normal(size=(5, ROWS))
    return pd.DataFrame(
        {
            "memory_mb": 2200 + 80 * noise[0],
            "traffic": 50 + 8 * np.sin(TIME / 8) + 0.5 * noise[1],
            "disk_gb": 0.3 * TIME + noise[2],
            "pressure": np.cumsum(noise[3]),
            "version": np.full(ROWS, 7.0),
            "humidity": 40 + noise[4],
        }
    )


def why_of(frame, start=START, stop=STOP, train=None, **settings):
    spans = np.array([[start, stop]])
    return explain_events(Auto(**settings), frame.to_numpy(), spans, frame.columns, train)[0]


def add(frame, name, amount, start=START, stop=STOP):
    frame.loc[start : stop - 1, name] += amount


def numbers_in(why):
    return [float(text.replace(",", "")) for text in re.findall(r"-?\d[\d,]*\.?\d*", str(why))]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_shift_is_told_in_the_users_units_and_the_sentence_is_the_rule(seed):
    frame = sensors(seed)
    add(frame, "memory_mb", 8000)
    why = why_of(frame)
    assert re.fullmatch(r"memory_mb above \S+, reaching \S+ \(normally \S+ to \S+\)", str(why))
    cut, peak, low, high = numbers_in(why)
    memory = frame["memory_mb"]
    assert peak == pytest.approx(memory.max(), rel=0.005)
    assert memory[:START].between(low, high).mean() > 0.95
    assert why.normal_ranges["memory_mb"] == pytest.approx((low, high), rel=0.005)
    assert why.predict(frame).tolist() == (memory > cut).tolist()
    assert np.flatnonzero(memory > cut).tolist() == list(range(START, STOP))


def stick(frame, rng):
    frame.loc[START : STOP - 1, "humidity"] = 40.25


def calm(frame, rng):
    frame.loc[START : STOP - 1, "humidity"] = 40 + 0.01 * rng.normal(size=STOP - START)


def drop_out(frame, rng):
    frame.loc[START : STOP - 1, "humidity"] = np.nan


def fold(frame, rng):
    frame.loc[START : STOP - 1, "traffic"] = 50 - (frame["traffic"][START:STOP] - 50).abs()


FAULTS = {
    "humidity stuck at 40.2": stick,
    "humidity quieter than usual": calm,
    "humidity has no readings": drop_out,
    "humidity noisier than usual": lambda frame, rng: add(frame, "humidity", rng.normal(0, 8, 40)),
    "humidity below": lambda frame, rng: add(frame, "humidity", -8),
    "disk_gb noisier than usual": lambda frame, rng: add(frame, "disk_gb", rng.normal(0, 8, 40)),
    "disk_gb jumps by": lambda frame, rng: add(frame, "disk_gb", 20, START + 9, START + 10),
    "traffic leaves its usual pattern": fold,
    "version at 8 (normally 7)": lambda frame, rng: add(frame, "version", 1),
}


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("opening", FAULTS)
def test_each_kind_of_fault_names_its_channel_alone(opening, seed):
    frame = sensors(seed)
    FAULTS[opening](frame, np.random.default_rng(seed + 100))
    why = why_of(frame)
    assert str(why).startswith(opening)
    assert why.channels == why.ranking[:1] == [opening.split()[0]]
    flags = why.predict(frame)
    assert flags[START:STOP].mean() >= flags.mean()


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("peaking", "side"), [(["c"], "higher"), (["a", "b", "d"], "lower")])
def test_the_sensor_that_breaks_with_three_others_is_blamed(peaking, side, seed):
    noise = np.random.default_rng(seed).normal(0, 0.3, (ROWS, 4))
    peaks = 8.0 * ((TIME + 100) % 200 < 40)
    frame = pd.DataFrame(peaks[:, None] + noise, columns=list("abcd")) * [1, 30, 0.1, 5]
    frame.loc[START : STOP - 1, peaking] += frame.max()[peaking] * 0.9
    why = why_of(frame)
    assert why.blamed == why.ranking[:1] == why.channels[:1] == ["c"]
    assert re.match(rf"c out of step with \w, up to \S+ {side} than", str(why))
    assert np.flatnonzero(why.predict(frame)).tolist() == list(range(START, STOP))


def test_a_range_over_just_the_top_of_a_lone_peak_still_shows_the_relation():
    peaks = 8 * np.exp(-(((TIME % 200 - 100) / 8) ** 2))
    noise = np.random.default_rng(0).normal(0, 0.3, (ROWS, 4))
    frame = pd.DataFrame(peaks[:, None] + noise, columns=list("abcd"))
    add(frame, "c", peaks[70:130], 1170, 1230)
    assert str(why_of(frame, 1195, 1206)).startswith("c out of step with")


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("shift", [-2.5, -1.5])
def test_a_small_shift_cites_no_value_inside_the_normal_range_that_it_gives(shift, seed):
    frame = sensors(seed)[["memory_mb", "version", "humidity"]]
    add(frame, "humidity", shift)
    why = why_of(frame)
    assert why.channels == ["humidity"]
    assert " below " in str(why)
    if "normally" in str(why):
        cut, *_, extreme, low, _ = numbers_in(why)
        assert extreme <= cut <= low


def test_a_pattern_is_told_against_its_closest_match():
    frame = sensors(0)
    fold(frame, None)
    observed, _, expected = numbers_in(why_of(frame))
    assert (observed, expected) == pytest.approx((42, 58), abs=2.5)


def test_several_causes_are_named_up_to_the_limit():
    frame = sensors(0)
    for name in ("memory_mb", "traffic", "humidity"):
        add(frame, name, 10 * frame[name].std())
    assert set(why_of(frame).channels) == {"memory_mb", "traffic", "humidity"}
    assert len(why_of(frame, most_channels=1).channels) == 1


def test_earlier_unlabelled_incidents_do_not_count_as_normal():
    frame = sensors(0)
    for start in (300, 700, START):
        add(frame, "memory_mb", 8000, start, start + 40)
    why = why_of(frame)
    assert why.normal_ranges["memory_mb"][1] < 2500
    assert "in 7% of rows" in str(why)
    assert why.predict(frame).sum() == 120


@pytest.mark.parametrize(("start", "stop"), [(0, 200), (80, 120)])
def test_training_rows_expose_a_shift_that_covers_the_whole_series(start, stop):
    frame = sensors(0)[["memory_mb", "humidity"]]
    why = why_of(frame[1800:] + np.array([0, 9]), start, stop, train=frame[:1800].to_numpy())
    assert re.match("humidity (above|averages 49, 2.% above)", str(why))


def test_a_range_at_the_start_is_compared_with_what_follows():
    frame = sensors(0)
    add(frame, "humidity", 20, 0, 10)
    assert why_of(frame, 0, 10).channels == ["humidity"]


def test_a_range_over_everything_says_that_nothing_can_be_compared():
    assert str(why_of(sensors(0), 0, ROWS)).endswith("(no normal rows to compare with)")


def test_units_do_not_change_the_answer():
    frame = sensors(0)
    add(frame, "traffic", 30)
    scaled = frame * [1e-9, 1e12, 1, 1e3, 1e-3, 1e100] + [1, 1e18, 0, 0, 0, 0]
    assert why_of(scaled).importance.tolist() == pytest.approx(why_of(frame).importance, abs=1e-4)


def test_three_shifts_are_found_among_thousands_of_channels():
    rng = np.random.default_rng(0)
    normal, rows = rng.normal(size=(600, 2283)), rng.normal(size=(60, 2283))
    rows[:, [5, 900, 2282]] += [5, -5, 5]
    why = Auto().explain(anomaly_of(normal, rows))
    assert set(why.channels) == set(why.ranking[:3]) == {"5", "900", "2282"}


@pytest.mark.parametrize("seed", range(20))
def test_the_cut_has_the_f1_that_trying_every_value_gives(seed):
    rng = np.random.default_rng(seed)
    normal, rows = rng.normal(size=60).round(1), rng.normal(2, 1, 30).round(1)

    def f1(cut):
        caught = (rows >= cut).sum()
        return 2 * caught / (caught + (normal >= cut).sum() + len(rows))

    [found] = [side for side in best_splits(normal, rows) if side.sign > 0]
    assert found.f1 == f1(found.cut) == pytest.approx(max(map(f1, rows)), abs=0.01)
