import numpy as np
import pandas as pd
import pytest
from bench_support import Traces, run_here, signal_frame

import oddspan
from oddspan.bench.storage.score_files import ScoreFile, export_scores
from oddspan.core.errors import InputError


def test_exported_scores_enter_again_and_give_the_same_figures(data, out, tmp_path):
    signal_frame(5).sample(frac=1, random_state=0).to_csv(data / "=shuffled.csv", index=False)
    first = oddspan.benchmark(data, out=out, detectors="random", seeds=2, settings={"share": 0.1})
    [folder] = export_scores(out, tmp_path / "scores")
    with pytest.raises(InputError, match="not empty"):
        export_scores(out, tmp_path / "scores")
    written = pd.read_csv(folder / "seed-1" / "data" / "=shuffled.csv", parse_dates=["time"])
    result = oddspan.detect(data / "=shuffled.csv", detector="random", share=0.1, seed=1)
    pd.testing.assert_frame_equal(written, result.rows(), check_dtype=False)

    (folder / "seed-0" / "data" / "s0.csv").unlink()
    results = oddspan.benchmark(data, out=out, detectors=[folder], seeds=2).results
    imported = results[results["pipeline"] == "random[share=0.1] (imported)"].reset_index()
    [lacking] = np.flatnonzero(imported["status"] != "OK")
    assert imported.loc[lacking, ["signal", "iteration", "fn"]].tolist() == ["s0", 0, 1]
    same = ["signal", "tp", "fp", "point_f1", "auc_pr", "fit_seconds"]
    pd.testing.assert_frame_equal(imported[same].drop(lacking), first.results[same].drop(lacking))


TIMES = pd.date_range("2026-01-01", periods=4, freq="h")


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        ("1\n1\n5\n2\n", None),
        ("# anomaly scores\n1.0e+00\n1.0e+00\n5.0e+00\n2.0e+00\n", None),
        ("nan\n1\n5\n2\n", None),
        ('score\n""\n1\n5\n2\n', None),
        (",0\n0,1\n1,1\n2,5\n3,2\n", None),
        ("Score,label\nNaN,0\n1,1\n5,0\n2,0\n", None),
        ("score;flag\n1,0;0\n1,0;0\n5,0;1\n2,0;0\n", [0, 0, 1, 0]),
        (
            "time,score,flag\n2026-01-01 03:00,2,TRUE\n2026-01-01 02:00,5,FALSE\n"
            "2026-01-01 01:00,1,FALSE\n2026-01-01 00:00,1,FALSE\n",
            [0, 0, 0, 1],
        ),
        ("timestamp,value\n1767225600,1\n1767229200,1\n1767232800,5\n1767236400,2\n", None),
    ],
)
def test_score_files_as_programs_write_them(tmp_path, text, flags):
    (tmp_path / "s.csv").write_text(text)
    scores, found = ScoreFile(tmp_path / "s.csv").with_content().read(TIMES)
    assert scores.tolist() == [1, 1, 5, 2]
    assert (found if found is None else found.tolist()) == flags


def test_a_missing_score_is_the_lowest_and_an_infinite_one_the_highest(tmp_path):
    np.save(tmp_path / "s.npy", [np.nan, -np.inf, np.inf, 2, 1, np.nan])
    (tmp_path / "s.csv").write_text("score\nnan\n-inf\ninf\n2\n1\nnan\n")
    for name in "s.npy", "s.csv":
        scores, _ = ScoreFile(tmp_path / name).read(pd.RangeIndex(6))
        assert pd.Series(scores).rank(method="dense").tolist() == [1, 1, 3, 2, 1, 1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("score\n1\n2\n", "has 2 scores, but its signal has 4 rows"),
        ("a,b\n1,2\n3,2\n1,2\n1,2\n", "no column named score"),
        ("score,flag\n1,-1\n1,1\n1,1\n1,1\n", "has the flag -1"),
        (
            "time,score\n" + "".join(f"2026-01-01 0{h}:00,1\n" for h in (0, 1, 2, 4)),
            "lacks the time",
        ),
    ],
)
def test_a_file_that_does_not_fit_its_signal_is_refused(tmp_path, text, message):
    (tmp_path / "s.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        ScoreFile(tmp_path / "s.csv").read(TIMES)


def test_bare_scores_take_any_rule_and_cannot_pass_for_trained_on_normal_data(tmp_path):
    (folder := tmp_path / "theirs").mkdir()
    chosen = {"datasets": [Traces], "signals": "1_x", "detectors": [folder]}
    with pytest.raises(InputError, match=r"holds no scores .* such as 1_x\.csv"):
        run_here("exathlon", **chosen)
    np.save(folder / "1_x.npy", (Traces(tmp_path).read("1_x", ()).labels > 0) * 2.0)
    figures = run_here("exathlon", thresholds=["default", "level"], **chosen)
    assert [one["overlap_tp"] for one in figures.values()] == [3, 0]
    assert all(one["self_calibrating"] and np.isnan(one["elapsed"]) for one in figures.values())
