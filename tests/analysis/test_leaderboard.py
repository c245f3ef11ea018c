import numpy as np
import pandas as pd
import pytest
from ranked_runs import results

from oddspan.bench.analysis import leaderboard
from oddspan.bench.analysis import statistics as stats
from oddspan.bench.analysis.comparison import Side, compare, history
from oddspan.core.errors import InputError


def naive_f1(rows):
    tp, fp, fn = rows[["tp", "fp", "fn"]].sum()
    return 2 * tp / (2 * tp + fp + fn)


def naive_mean_f1(rows):
    return np.mean([naive_f1(part) for _, part in rows.groupby("dataset")])


def board_of(*tables):
    every = pd.concat(tables, ignore_index=True)
    return leaderboard.leaderboards(every, "f1", ["A", "B"])[0].set_index("pipeline")


def test_counts_are_pooled_in_a_dataset_and_datasets_are_averaged():
    good, arima = results("good", 0.9), results("arima", 0.2, seed=1)
    good.loc[:3, "status"] = "ERROR"
    board = board_of(arima, good, good.assign(pipeline="twin"))
    assert board.index.tolist() == ["good", "twin", "arima"]
    assert board.loc["good", "f1"] == pytest.approx(naive_mean_f1(good))
    assert board["wins"].tolist() == [2, 2, 0]
    assert board["failure_rate"].tolist() == pytest.approx([0.1, 0.1, 0])
    assert board["mean_rank"].sum() == pytest.approx(6)
    assert board.loc["arima", "mean_rank"] > 2.8
    assert board.loc["arima", "p_vs_best"] < 0.01
    assert board.loc["twin", "p_vs_best"] == 1


def test_the_interval_matches_a_naive_bootstrap():
    table = results()
    rng = np.random.default_rng(1)
    counts = table[["tp", "fp", "fn"]].to_numpy().reshape(2, 20, 3)
    sums = np.array(
        [[part[rng.integers(20, size=20)].sum(0) for part in counts] for _ in range(4000)]
    )
    draws = (2 * sums[..., 0] / (sums.sum(-1) + sums[..., 0])).mean(1)
    ends = board_of(table).loc["p", ["score_low", "score_high"]]
    assert list(ends) == pytest.approx(np.quantile(draws, [0.025, 0.975]), abs=0.01)


def test_the_spread_is_over_seeds():
    seeds = [results(seed=seed, iteration=seed) for seed in range(3)]
    expected = np.std([naive_mean_f1(table) for table in seeds], ddof=1)
    assert board_of(*seeds).loc["p", "seed_std"] == pytest.approx(expected)


def test_an_undefined_score_is_left_out_of_the_mean():
    table = results(signals=2, vus_pr=[0.2, np.nan, np.nan, np.nan])
    figures = stats.figures_by(table, ["dataset"], ["vus_pr"])["vus_pr"]
    np.testing.assert_array_equal(figures, [0.2, np.nan])


def worse(old, new, **keywords):
    return compare(Side("old", old), Side("new", new), **keywords).regressions["figure"].tolist()


def test_each_kind_of_regression_is_found():
    old = results()
    assert worse(old, old) == worse(results(hit_chance=0.3), old) == []
    assert worse(old, results(hit_chance=0.3)) == ["f1"]
    assert worse(old, old.assign(normal_flagged=1.0, tp=3, fn=0, fp=0)) == ["normal_flagged"]
    assert worse(old, old.assign(status=["ERROR"] + ["OK"] * 39)) == ["failed signals"]
    slow = old.assign(elapsed=3 * old["elapsed"])
    assert worse(old, slow) == ["seconds (factor)"]
    assert worse(old, slow, judge_runtime=False) == []
    assert worse(old.assign(elapsed=1e-4), old.assign(elapsed=1e-3)) == []


def test_noise_is_rarely_a_regression():
    alarms = [bool(worse(results(seed=2 * n), results(seed=2 * n + 1))) for n in range(10)]
    assert sum(alarms) <= 1


def test_only_shared_signals_count():
    old, new = results(signals=30), results(signals=30).query("signal < 's2'")
    found = compare(Side("old", old), Side("new", new))
    assert (found.shifts["change"] == [0, 0, 1, 0]).all()
    assert found.notes == ["Only in old, so not judged: 36 signals."]
    past = history([Side("a", old), Side("b", new), Side("c", old)])
    assert past["run"].tolist() == ["a", "b", "c"]
    assert past["f1"].tolist() == pytest.approx([naive_mean_f1(new)] * 3)
    with pytest.raises(InputError, match="no signal in common"):
        compare(Side("old", old), Side("new", old.assign(dataset="C")))


def test_the_command_reads_orions_files_and_exits_by_the_verdict(tmp_path, command):
    files = {name: tmp_path / f"{name}.csv" for name in ("old", "new", "other")}
    for name, chance in ("old", 0.9), ("new", 0.3):
        table = results("aer", chance, f1=np.nan, tn=np.nan).drop(columns="normal_flagged")
        table.to_csv(files[name], index=False)
    files["other"].write_text("a,b\n1,2\n")

    failed = command("compare", files["old"], files["new"])
    assert failed.status == 1
    assert "REGRESSION" in failed.out
    assert command("compare", files["new"], files["old"]).status == 0
    refused = command("compare", files["old"], files["other"])
    assert refused.status == 2
    assert "lacks the columns pipeline" in refused.err


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda old: (old, old.assign(pipeline="renamed")), "no pipeline is on both sides"),
        (lambda old: (old.assign(status="ERROR"),) * 2, "Nothing was judged"),
        (lambda old: (old[:3], old[:3].assign(tp=0, fn=3)), "too few signals to judge: f1 of p"),
        (lambda old: (old[:2], old[:2].assign(elapsed=9)), "too few signals to judge: seconds"),
    ],
)
def test_the_gate_stays_shut_when_it_cannot_judge(tmp_path, command, change, reason):
    files = tmp_path / "old.csv", tmp_path / "new.csv"
    for table, file in zip(change(results()), files, strict=True):
        table.to_csv(file, index=False)
    done = command("compare", *files)
    assert done.status == 2
    assert reason in done.err
    assert "No regression" not in done.out
