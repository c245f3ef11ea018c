"""What the benchmark harness itself costs.

    python benchmarks/harness.py overhead     milliseconds a job, beyond the detector's own time
    python benchmarks/harness.py scaling      one worker against two
    python benchmarks/harness.py many         time and peak memory of 100,000 jobs

Each runs the real command on synthetic files, so start-up, tables and the report are included.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil


def write_signals(folder, count, rows):
    folder.mkdir()
    rng = np.random.default_rng(0)
    for number in range(count):
        labels = np.zeros(rows, dtype=int)
        labels[rng.integers(rows - 10) :][:10] = 1
        values = np.sin(np.arange(rows) / 9) + rng.normal(0, 0.1, rows) + 4 * labels
        pd.DataFrame({"value": values, "label": labels}).to_csv(
            folder / f"{number}.csv", index=False
        )
    return folder


def bench(data, out, *options):
    """Wall seconds, the detector's share of them, and the command's own peak memory in MB."""
    start, peak = time.perf_counter(), 0
    command = [sys.executable, "-m", "oddspan", "bench", data, "--out", out, *map(str, options)]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    seconds = time.perf_counter() - start
    results = pd.read_csv(out / "results.csv", usecols=["status", "elapsed"])
    assert process.returncode == 0
    assert (results["status"] == "OK").all()
    return seconds, results["elapsed"].sum(), peak / 2**20


def processor_seconds():
    """Of all the commands so far, with their workers."""
    spent = os.times()
    return spent.children_user + spent.children_system


def overhead(folder):
    data = write_signals(folder / "data", 100, rows=1000)
    costs = {}
    for seeds in (2, 22):
        before = processor_seconds()
        wall, detector, _ = bench(
            data, folder / f"{seeds}", "--detectors", "zscore", "--seeds", seeds
        )
        spent = pd.read_csv(folder / f"{seeds}" / "results.csv")["cpu_seconds"].sum()
        costs[100 * seeds] = np.array([wall - detector, processor_seconds() - before - spent])
        print(f"{100 * seeds:,} jobs: {wall:.2f} s, of which the detector {detector:.2f} s")
    wall, processor = (costs[2200] - costs[200]) / 2000 * 1000
    print(f"Each further job, with its metrics: {wall:.2f} ms, or {processor:.2f} ms of CPU")


def scaling(folder):
    data = write_signals(folder / "data", 80, rows=20_000)
    forest = "--set=estimator=sklearn.IsolationForest"
    options = "--detectors", "outlier_model", forest, "--seeds", 2
    one, two = (bench(data, folder / f"{n}", *options, "--workers", n)[0] for n in (1, 2))
    print(f"One worker {one:.1f} s, two workers {two:.1f} s: {one / two:.2f}x")


def many(folder):
    data = write_signals(folder / "data", 1000, rows=200)
    for seeds in (5, 50):
        options = "--detectors", "zscore,always", "--seeds", seeds
        wall, _, peak = bench(data, folder / f"{seeds}", *options)
        megabytes = (folder / f"{seeds}" / "run.sqlite").stat().st_size / 2**20
        print(f"{2000 * seeds:,} jobs: {wall:.0f} s, {peak:.0f} MB peak, {megabytes:.0f} MB store")


def main():
    parts = {part.__name__: part for part in (overhead, scaling, many)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    with tempfile.TemporaryDirectory() as folder:
        parts[parser.parse_args().part](Path(folder))


if __name__ == "__main__":
    main()
