"""Time and memory of turning a raw Exathlon trace into features.

    python benchmarks/exathlon_features.py [--data DIR] [--gigabyte]

Exathlon's own code is not on any package index. It begins by loading the trace with pandas, so
that step is timed side by side as a floor under its cost; its whole cost is a recorded figure.
``--gigabyte`` repeats the trace's rows, under later times, until the CSV has 1 GB.
"""

import argparse
import multiprocessing
import re
import tempfile
import time
import timeit
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pandas as pd

from oddspan.datasets import data_folder
from oddspan.datasets.exathlon.features import read_trace

TRACE = "exathlon/raw/app1/1_0_100000_15.zip"
# The reference at commit 4101f60 on this trace, on one thread of an AMD EPYC.
REFERENCE_S = 3.4


def best_of_five(call):
    return min(timeit.repeat(call, number=1, repeat=5))


def lengthen(trace, target):
    with zipfile.ZipFile(trace) as archive:
        header, *lines = archive.read(archive.namelist()[0]).splitlines(keepends=True)
    rows = [line.partition(b",")[2] for line in lines]
    with (
        zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("long.csv", "w") as file,
    ):
        written, second = file.write(header), 1_500_000_000
        while written < 1e9:
            written += file.write(b"%d,%s" % (second, rows[second % len(rows)]))
            second += 1


def cost(trace, all_metrics):
    """CPU seconds, and this process's peak memory in GB (Linux)."""
    start = time.process_time()
    read_trace([trace], all_metrics=all_metrics)
    seconds = time.process_time() - start
    peak_kib = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    return seconds, int(peak_kib) * 1024 / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    parser.add_argument("--gigabyte", action="store_true")
    arguments = parser.parse_args()
    trace = data_folder(arguments.data) / TRACE

    if not arguments.gigabyte:
        ours = best_of_five(lambda: read_trace([trace]))
        every = best_of_five(lambda: read_trace([trace], all_metrics=True))
        print(f"19 features: {ours:.3f} s, {REFERENCE_S / ours:.0f}x the recorded {REFERENCE_S} s")
        print(f"all metrics: {every:.3f} s")
        print(f"pandas.read_csv alone: {best_of_five(lambda: pd.read_csv(trace)):.3f} s")
        return

    with tempfile.TemporaryDirectory() as folder:
        long = Path(folder, "long.zip")
        lengthen(trace, long)
        for name, all_metrics in (("19 features", False), ("all metrics", True)):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                seconds, peak = fresh.submit(cost, long, all_metrics).result()
            print(f"1 GB to {name}: {seconds:.1f} CPU s, peak memory {peak:.2f} GB")


if __name__ == "__main__":
    main()
