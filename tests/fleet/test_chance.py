import numpy as np
import pytest
from expecting import ByHour
from fleets import TIMES, loads, table_of

import oddspan
from oddspan.fleet.chance import chance_bar


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize(("typical", "slope"), [(0.5, 0.08), (0.75, 0.12), (0.85, 0.25)])
def test_few_clean_series_pass_the_bar(seed, typical, slope):
    peaks = typical * np.exp(slope * np.random.default_rng(seed).gumbel(size=1000))
    assert np.mean(peaks >= chance_bar(peaks)) <= 0.02


@pytest.mark.parametrize("faulty", [1, 10, 40, 70])
def test_faults_do_not_raise_the_bar_over_themselves(faulty):
    rng = np.random.default_rng(0)
    peaks = 0.6 * np.exp(0.08 * rng.gumbel(size=100))
    peaks[:faulty] = rng.uniform(1.2, 3, faulty)
    assert chance_bar(peaks) < 1.2


def test_weak_events_stay_only_where_many_series_share_them():
    rng = np.random.default_rng(0)
    cpu = loads(sizes=np.ones(100), noise=0) + rng.standard_t(6, (100, len(TIMES)))
    cpu[:20, 300] = 40 + 8 * np.sin(2 * np.pi * 300 / 288) + 9.5
    cpu[50, 600] += 60
    settings = {"detector": ByHour, "width": 7.5, "group": "host"}
    unheld = oddspan.detect(table_of(cpu), **settings).events
    assert (unheld["start"] != TIMES[300]).sum() >= 10

    fleet = oddspan.detect(table_of(cpu), threshold="peaks", **settings)
    assert fleet.incidents["count"][0] == 20
    lone = fleet.events[fleet.events["start"] != TIMES[300]]
    assert "web-50" in lone["host"].tolist()
    assert len(lone) <= 3
    assert "chance explains" in fleet.notes[-1]
    for own in fleet.groups.values():
        assert len(own.explanations) == len(own.events)
        assert own.flags.any() == bool(len(own.events))


@pytest.mark.parametrize("seed", range(5))
def test_a_light_tail_among_low_peaks_does_not_lower_the_bar(seed):
    light, heavy = np.random.default_rng(seed).gumbel(size=(2, 2000))
    peaks = np.maximum(0.52 * np.exp(0.07 * light), 0.53 * np.exp(0.26 * heavy))
    assert np.mean(peaks >= chance_bar(peaks)) <= 0.02
