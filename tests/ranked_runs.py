"""Results and a run that are large enough for tests of significance."""

import functools

import numpy as np
import pandas as pd
from bench_support import labelled_folder, signal_frame

import oddspan

CLEAN = "a_clean_signal_with_a_name_that_is_far_longer_than_any_column_of_a_table_could_be_at_all"


def results(pipeline="p", hit_chance=0.7, seed=0, signals=20, **columns):
    rng = np.random.default_rng(seed)
    hits = rng.binomial(3, hit_chance, 2 * signals)
    table = {
        "dataset": np.repeat(["A", "B"], signals),
        "pipeline": pipeline,
        "signal": [f"s{number}" for number in range(signals)] * 2,
        "iteration": 0,
        "tp": hits,
        "fp": rng.poisson(1, 2 * signals),
        "fn": 3 - hits,
        "status": "OK",
        "elapsed": rng.uniform(0.8, 1.2, 2 * signals),
        "normal_flagged": 0.0,
    }
    return pd.DataFrame(table | columns)


def flagged_rows(labels, flags):
    return flags.sum()


@functools.cache
def ranked_run(base):
    """Three detectors with two seeds. A has a clean signal, and B has times in epoch seconds."""
    folder = base / "ranked"
    first, second = labelled_folder(folder / "A", 2), folder / "B"
    clean = signal_frame(0).assign(value=np.sin(np.arange(200)), label=0)
    clean.to_csv(first / f"{CLEAN}.csv", index=False)
    second.mkdir()
    for number in range(2, 12):
        frame = signal_frame(number)
        frame["time"] = frame["time"].dt.as_unit("s").astype(int)
        frame.to_csv(second / f"s{number}.csv", index=False)
    return oddspan.benchmark(
        "custom",
        out=folder / "run",
        datasets=[first, second],
        detectors="zscore,random,always",
        metrics=["vus_pr", "point_adjusted_f1", "ranked_runs:flagged_rows"],
        seeds=2,
    )
