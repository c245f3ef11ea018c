import numpy as np
import pandas as pd
import pytest
from expecting import ByHour
from fleets import troubled

import oddspan
from oddspan.detectors.baselines import ZScore


@pytest.fixture(scope="module")
def table():
    return troubled(8).sort_values("time", kind="stable")


def test_each_series_gets_the_result_that_it_would_alone(table):
    fleet = oddspan.detect(table, group="host", detector=ByHour)
    own = (table["host"] == "web-5").to_numpy()
    alone = oddspan.detect(table[own].drop(columns="host"), detector=ByHour)
    assert alone.flags.any()
    np.testing.assert_array_equal(fleet.scores[own], alone.scores)
    np.testing.assert_array_equal(fleet.flags[own], alone.flags)
    np.testing.assert_array_equal(fleet.upper["cpu"][own], alone.upper["cpu"])
    rows = fleet.rows()
    assert rows["host"].tolist() == table["host"].tolist()
    assert rows[own].drop(columns="host").reset_index(drop=True).equals(alone.rows())


def test_workers_change_nothing(table, monkeypatch):
    here = oddspan.detect(table, group="host", detector=ByHour)
    monkeypatch.setattr("oddspan.fleet.detection.PARALLEL_FROM_SECONDS", 1e-9)
    monkeypatch.setattr("oddspan.workers.resources.usable_cores", lambda: 2)
    spread = oddspan.detect(table, group="host", detector=ByHour)
    assert spread.events.equals(here.events)
    assert spread.rows().equals(here.rows())


def test_a_cluster_changes_nothing(table):
    distributed = pytest.importorskip("distributed")
    options = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with distributed.LocalCluster(processes=False, threads_per_worker=1, **options) as cluster:
        spread = oddspan.detect(
            table, group="host", detector=ByHour, scheduler=cluster.scheduler_address
        )
    assert spread.events.equals(oddspan.detect(table, group="host", detector=ByHour).events)


def test_one_short_series_does_not_stop_the_others(table):
    class Long(ZScore):
        min_rows = 100

    short = table[table["host"] == "web-0"].head(5).assign(host="short")
    fleet = oddspan.detect(pd.concat([short, table]), group="host", detector=Long)
    assert "short" not in fleet.groups
    assert any(note.startswith("short: Not scored") for note in fleet.notes)
    assert fleet.rows()["score"].head(5).tolist() == [0] * 5
    assert fleet.expected is None


@pytest.mark.parametrize("option", [{"peers": True}, {"scheduler": "tcp://127.0.0.1:1"}])
def test_options_of_a_fleet_need_a_group(option):
    with pytest.raises(oddspan.InputError, match="group"):
        oddspan.detect(np.arange(100.0), **option)
