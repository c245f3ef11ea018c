import json

import numpy as np
import pandas as pd
import pytest

import oddspan

LABELS = np.repeat([0, 1, 0], [100, 6, 194])
VALUES = np.random.default_rng(0).normal(size=300) + 9 * np.roll(LABELS, 2)
TIMES = {
    "dates": pd.date_range("2026-03-29", periods=300, freq="5min"),
    "daylight saving": pd.date_range("2026-10-25", periods=300, freq="5min", tz="Europe/Berlin"),
    "nanoseconds": pd.Index(1_700_000_000_000_000_001 + 50_000_000 * np.arange(300)),
    "fractions": pd.Index(np.arange(300) * 0.1),
    "rows": None,
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("kind", TIMES)
def test_reads_all_that_detect_writes(kind, command, tmp_path):
    times = TIMES[kind]
    frame = pd.DataFrame({"value": VALUES, "label": LABELS}, index=times).rename_axis("time")
    frame.to_csv("data.csv", index=times is not None)
    frame["label"].to_csv("labels.csv", index=times is not None)
    pd.DataFrame({"start": frame.index[[100]], "end": frame.index[[105]]}).to_csv("truth.csv")
    for layout in "csv", "json":
        options = f"--detector zscore --format {layout} --scores scores.csv"
        (tmp_path / f"events.{layout}").write_text(
            command("detect", "data.csv", *options.split()).out
        )
    result = oddspan.detect(VALUES, detector="zscore")
    expected = oddspan.evaluate(LABELS, result.flags, result.scores, times=times)
    assert 0 < expected["point_f1"] < 1

    for options in (
        "--truth truth.csv --detected events.csv --scores scores.csv",
        "--truth labels.csv --detected events.json --scores scores.csv",
        "--detected scores.csv",
    ):
        ran = command("evaluate", "data.csv", "--format", "json", *options.split())
        assert ran.status == 0, ran.err
        assert json.loads(ran.out) == pytest.approx(expected)


@pytest.mark.parametrize("layout", ["csv", "json"])
def test_no_events_and_undefined_figures(layout, command, tmp_path):
    pd.DataFrame({"value": np.ones(50), "label": 0}).to_csv("data.csv", index=False)
    options = f"--detector zscore --format {layout} --scores scores.csv"
    (tmp_path / f"events.{layout}").write_text(command("detect", "data.csv", *options.split()).out)
    options = f"--detected events.{layout} --scores scores.csv --metrics ad2_f1,auc_pr"
    assert command("evaluate", "data.csv", *options.split()).out.split() == [
        *("ad2_f1", "1.0000", "auc_pr", "undefined")
    ]
    printed = command("evaluate", "data.csv", *options.split(), "--format", "csv").out
    assert printed == "metric,value\nad2_f1,1.0\nauc_pr,\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--truth events.csv", "--detected"),
        ("--detected events.csv", "no label column"),
        ("--truth events.csv --detected absent.csv", "absent.csv"),
        ("--truth events.csv --detected events.csv --metrics ad2f1", "'ad2_f1'"),
        ("--truth events.csv --scores events.csv", "score"),
    ],
)
def test_bad_input_exits_with_one_message(options, message, command, tmp_path):
    pd.DataFrame({"value": VALUES}).to_csv("data.csv", index=False)
    (tmp_path / "events.csv").write_text("start,end\n3,9\n")
    ran = command("evaluate", "data.csv", *options.split())
    assert (ran.status, ran.out) == (2, "")
    assert message in ran.err
