import numpy as np
import pytest

import oddspan
from oddspan.core.events import spans_of


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(size=rows)


def cycle(rows, seed=0):
    return 10 * np.sin(np.arange(rows) * 2 * np.pi / 50) + noise(rows, seed)


def events(values, train=None, **settings):
    return spans_of(oddspan.detect(values, train, "auto_causal", **settings).flags).tolist()


def test_it_keeps_the_contract():
    assert "keeps its claim of causality" in oddspan.check_detector("auto_causal")


@pytest.mark.parametrize(
    "values",
    [noise(5000), cycle(5000), np.arange(5000.0), np.ones(5000), np.sin(np.arange(5000) / 7)],
    ids=["noise", "cycle", "counter", "constant", "exact cycle"],
)
def test_clean_signals_raise_nothing(values):
    assert events(values) == []


def test_a_spike_inside_the_range_of_a_cycle_is_as_wide_as_itself():
    values = cycle(4000)
    values[3037:3040] += 14
    assert events(values) == [[3037, 3040]]


def test_rare_spikes_keep_alarming():
    values, starts = noise(40_000), range(2000, 40_000, 5000)
    values[starts] += 20
    found = np.array(events(values))
    assert found[:, 0].tolist() == list(starts)
    assert np.all(found[:, 1] - found[:, 0] <= 3)


def test_a_stuck_sensor_is_found():
    values = noise(4000)
    values[3000:3200] = 0.1
    ((start, _),) = events(values)
    assert 3000 < start < 3100


def test_a_change_after_constant_training_is_found():
    assert events(np.r_[np.ones(100), 2.0, np.ones(100)], np.ones(200)) == [[100, 101]]


def test_a_long_anomaly_is_not_learned_and_is_found_each_time():
    values, starts = noise(30_000), range(2000, 30_000, 5000)
    for start in starts:
        values[start : start + 800] += 10
    found = np.array(events(values, noise(8000, seed=2)))
    assert found[:, 0].tolist() == list(starts)
    assert np.all(np.abs(found[:, 1] - found[:, 0] - 850) < 100)


def test_a_lasting_change_becomes_normal_and_what_follows_is_still_found():
    values = noise(12_000)
    values[4000:] += 30
    values[10_000] += 12
    (shift, spike) = events(values)
    assert shift[0] == 4000
    assert shift[1] < 5100
    assert spike == [10_000, 10_001]


def test_gaps_in_a_trend_raise_nothing():
    values = np.arange(3000) * 0.5 + noise(3000)
    values[[*range(900, 903), *range(1500, 1560), 2200]] = np.nan
    assert events(values) == []


def test_sensitivity_moves_the_threshold():
    values = noise(3000)
    values[2000] = 6.5
    assert (events(values, sensitivity=0.5), events(values)) == ([], [[2000, 2001]])


def test_the_state_stops_growing(tmp_path):
    live, sizes = oddspan.stream(), []
    for seed in range(3):
        live.update(noise(80_000, seed))
        live.save(tmp_path / "state")
        sizes.append((tmp_path / "state").stat().st_size)
    assert max(sizes) < min(sizes) + 100
