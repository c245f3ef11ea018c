from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from made_up_traces import readings, write_trace
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler

from oddspan.datasets.exathlon import raw
from oddspan.datasets.exathlon.common import read_ground_truth
from oddspan.datasets.exathlon.features import Projection, read_trace
from oddspan.datasets.tables import finite_series


def naive_metrics(frame, step):
    table = frame.fillna(-1).groupby("t").max()
    table = table.reindex(range(table.index[0], table.index[-1] + 1)).ffill()
    for slot in "12345":
        columns = [name for name in table if name.startswith(f"{slot}_")]
        counter = table[f"{slot}_executor_runTime_count"].to_dict()
        alive = [second for second, value in counter.items() if value != -1]
        for before, after in zip(alive, alive[1:], strict=False):  # noqa: RUF007
            if after > before + 1 and counter[after] >= counter[before]:
                table.loc[before + 1 : after - 1, columns] = table.loc[before, columns].to_numpy()
    hosts = [name for name in table if name.startswith("node")]
    table[hosts] = table[hosts].replace(-1, np.nan).ffill().bfill().fillna(-1)
    return table.groupby(table.index // step * step).mean()


@pytest.fixture(scope="module")
def messy():
    frame = readings(200, seed=0)
    first, second = ([name for name in frame if name.startswith(f"{slot}_")] for slot in "12")
    frame.loc[:4, first] = frame.loc[50:60, first] = frame.loc[190:, first] = -1
    frame.loc[100:120, second] = -1
    frame.loc[121:, second] -= frame.loc[121, second] - 1  # A new executor counts from 1.
    frame.loc[:9, "node5_MEM_active"] = frame.loc[70:75, "node6_CPU_ALL_Idle%"] = -1
    frame["node7_CPU_ALL_Idle%"] = -1
    frame.loc[30, "driver_jvm_heap_used_value"] = np.nan
    frame.loc[[81, 82], "t"] = frame.loc[80, "t"]
    frame.loc[82, "driver_jvm_heap_used_value"] = 0
    return frame.drop(index=[20, 21, 22, 150])


@pytest.mark.parametrize("step", [1, 15])
@pytest.mark.parametrize("split", [False, True])
def test_cleaning_matches_a_naive_twin(tmp_path, monkeypatch, messy, step, split):
    monkeypatch.setattr(raw, "_CHUNK_BYTES", 5_000)
    files = write_trace(tmp_path, "1_0_1_1", messy, split=split)
    trace, expected = read_trace(files, step=step, all_metrics=True), naive_metrics(messy, step)
    assert trace.channels == tuple(sorted(expected))
    assert list(trace.times) == list(expected.index)
    np.testing.assert_allclose(trace.values, expected[list(trace.channels)])


def test_executor_features_average_the_slots_that_report(tmp_path, messy):
    trace = read_trace(write_trace(tmp_path, "1_0_1_1", messy), step=1)
    slots = naive_metrics(messy, 1).filter(like="executor_cpuTime_count")
    expected = slots.replace(-1, np.nan).mean(axis=1).fillna(-1).diff().bfill()
    assert len(trace.channels) == 19
    feature = trace.select(("1_diff_avg_executor_cpuTime_count",))
    np.testing.assert_allclose(feature.values[:, 0], expected)


@pytest.mark.parametrize(("step", "suffix"), [(15, ""), (1, "_1s")])
def test_features_match_the_reference(real_data, step, suffix):
    trace = read_trace([real_data / "exathlon/raw/app1/1_0_100000_15.zip"], step=step)
    path = real_data / f"exathlon/expected/features_1_0_100000_15{suffix}.csv"
    expected = pd.read_csv(path, index_col="t")
    assert trace.channels == tuple(expected)
    assert list(trace.times) == list(expected.index)
    largest = expected.abs().max().to_numpy()
    np.testing.assert_allclose(trace.values / largest, expected / largest, atol=1e-12)


def test_the_real_ground_truth_has_the_published_counts(real_data):
    table = read_ground_truth(real_data / "exathlon/raw/ground_truth.zip")
    assert list(table["type"].value_counts().sort_index()) == [29, 7, 16, 26, 9, 10, 12]
    assert (table["start"] <= table["root_cause_end"]).all()
    assert (table["root_cause_end"] <= table["end"]).all()


@pytest.mark.parametrize("components", [3, 0.8])
def test_projection_matches_scikit_learn(components):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 8)) @ rng.normal(size=(8, 8)) * 10.0 ** np.arange(8) + 1e9
    values[:, 2] = 0.1
    whole = finite_series(values, np.arange(300), list("abcdefgh"))
    project = Projection([whole.take(slice(120)), whole.take(slice(120, 200))], components)
    scaled = StandardScaler().fit(values[:200]).transform(values)
    expected = PCA(components, svd_solver="full").fit(scaled[:200]).transform(scaled)
    np.testing.assert_allclose(project(whole).values, expected, atol=1e-5)
    moved = replace(whole, values=values + np.eye(8)[2])
    np.testing.assert_array_equal(project(moved).values, project(whole).values)
