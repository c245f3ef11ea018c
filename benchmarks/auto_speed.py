"""The default detector's speed and memory, through ``oddspan.detect``.

    python benchmarks/auto_speed.py stumpy PEER/bin/python   beside one matrix profile
    python benchmarks/auto_speed.py aer PEER/bin/python      beside Orion's AER (needs NAB)
    python benchmarks/auto_speed.py size 100000 2283 [--threads 2]
    python benchmarks/auto_speed.py search                   beside a plain matrix product

PEER is an environment with STUMPY or Orion. Times are CPU seconds on one thread, except those
of ``size``, which are wall seconds.
"""

import argparse
import resource
import sys
import time

import numpy as np
from side_by_side import run_in, serve, timed


def made_up(rows, channels):
    values = np.random.default_rng(0).normal(0, 0.1, (rows, channels))
    values += np.sin(np.arange(rows) / 9)[:, None]
    values[rows // 2 : rows // 2 + 3, 0] += 3
    return values


def advertising():
    from oddspan import datasets

    sources = datasets.find("realAdExchange").sources()
    return next(one for one in sources if one.name == "exchange-2_cpc_results").load().test.values


def time_auto(peer):
    import oddspan

    values = made_up(50_000, 1) if peer == "stumpy" else advertising()
    return timed(lambda: oddspan.detect(values), budget=2)[0]


def time_stumpy():
    import stumpy

    values = made_up(50_000, 1)[:, 0]
    stumpy.stump(values[:1000], 100)
    return timed(lambda: stumpy.stump(values, 100))[0]


def time_aer(values):
    import pandas as pd
    import tensorflow as tf
    from orion import Orion

    tf.config.threading.set_intra_op_parallelism_threads(1)
    tf.config.threading.set_inter_op_parallelism_threads(1)
    frame = pd.DataFrame({"timestamp": 21_600 * np.arange(len(values)), "value": values})
    return timed(lambda: Orion("aer").fit_detect(frame))[0]


def beside(peer, python):
    ours = run_in(sys.executable, time_auto, peer)
    if peer == "stumpy":
        theirs = run_in(python, time_stumpy)
    else:
        theirs = run_in(python, time_aer, advertising()[:, 0].tolist())
    print(f"auto {ours:.3f} s, {peer} {theirs:.2f} s: {theirs / ours:.1f}x")


def size(rows, channels, threads):
    from threadpoolctl import threadpool_limits

    import oddspan

    values = made_up(rows, channels)
    oddspan.detect(values[:100, :2])
    with threadpool_limits(threads):
        start = time.perf_counter()
        events = oddspan.detect(values).events
    seconds = time.perf_counter() - start
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"{rows:,} x {channels:,}: {seconds:.2f} s, {gigabytes:.2f} GB, {len(events)} events")


def search():
    from threadpoolctl import threadpool_limits

    from oddspan.detectors.auto.neighbours import neighbour_distances

    points, starts = made_up(2048 * 8, 32).astype(np.float32), np.arange(2048 * 8)
    square = made_up(2000, 2000).astype(np.float32)
    with threadpool_limits(1):
        ours = timed(lambda: neighbour_distances(points, starts, points[::8], starts[::8], 32, 0))
        plain = timed(lambda: square @ square.T.copy())
    print(f"search {2 * 33 * len(points) * 2048 / ours[0] / 1e9:.0f} GFLOP/s")
    print(f"square product {2 * 2000**3 / plain[0] / 1e9:.0f} GFLOP/s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["stumpy", "aer", "size", "search"])
    parser.add_argument("arguments", nargs="*")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    if options.part == "size":
        size(*map(int, options.arguments), options.threads)
    elif options.part == "search":
        search()
    else:
        beside(options.part, *options.arguments)


if __name__ == "__main__":
    serve(globals())
