"""Time the metrics beside Orion 0.7.1's and TSB-AD's, in CPU seconds on one thread.

    python benchmarks/metric_speed.py --orion ORION/bin/python --tsb-ad TSB/bin/python

Each peer is the Python of an environment that has it. Our side is the whole ``oddspan.evaluate``
call. Exathlon's code is on no package index, so its cost is a recorded figure.
"""

import argparse
import sys

import numpy as np
import pandas as pd
from side_by_side import run_in, serve, timed

INTERVALS, ROWS = 3000, 100_000
# AD2 AUPRC of the reference at commit 4101f60 on such rows, extrapolated from 8 thresholds.
EXATHLON_S = 850


def event_tables():
    edges = np.random.default_rng(0).integers(1, 2000, size=(2, 2 * INTERVALS)).cumsum(axis=1)
    return [pd.DataFrame(side.reshape(-1, 2), columns=["start", "end"]) for side in edges]


def labels_and_scores(rows):
    """An anomaly of 100 rows in every 1,000, and smoothed noisy scores."""
    labels = (np.arange(rows) % 1000 // 100 == 5).astype(int)
    noisy = 0.5 * labels + np.random.default_rng(0).normal(size=rows)
    return labels, np.convolve(noisy, np.ones(10) / 10, mode="same")


def ours(metric, rows):
    from oddspan import evaluate

    if rows:
        labels, scores = labels_and_scores(rows)
        return timed(lambda: evaluate(labels, scores=scores, metrics=[metric])[metric])
    tables = event_tables()
    return timed(lambda: evaluate(*tables, metrics=[metric])[metric])


def orion(metric):
    from orion.evaluation.contextual import contextual_f1_score

    tables = event_tables()
    return timed(lambda: contextual_f1_score(*tables, weighted=metric == "weighted_f1"))


def tsb_ad():
    from TSB_AD.evaluation.basic_metrics import generate_curve

    labels, scores = labels_and_scores(ROWS)
    return timed(lambda: generate_curve(labels, scores, 100, "opt", 250)[-1])


def show(metric, rows, peer, theirs):
    seconds, value = run_in(sys.executable, ours, metric, rows)
    size = f"{rows:,} rows" if rows else f"{INTERVALS:,} x {INTERVALS:,} events"
    gap = "" if theirs[1] is None else f"{abs(value - theirs[1]):.0e}"
    cells = f"`{metric}`", size, peer, f"{theirs[0]:.3g}", f"{seconds:.2g}"
    print("|", " | ".join([*cells, f"{theirs[0] / seconds:,.0f}x", gap]), "|", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--orion", help="the Python that has Orion")
    parser.add_argument("--tsb-ad", help="the Python that has TSB-AD")
    options = parser.parse_args()

    print("| Metric | Input | Peer | Peer (s) | oddspan (s) | Ratio | Difference |")
    print("|---|---|---|---|---|---|---|")
    for metric in ("weighted_f1", "overlap_f1") if options.orion else ():
        show(metric, 0, "Orion", run_in(options.orion, orion, metric))
    if options.tsb_ad:
        show("vus_pr", ROWS, "TSB-AD", run_in(options.tsb_ad, tsb_ad))
    show("ad2_auprc", ROWS, "Exathlon, recorded", (EXATHLON_S, None))
    for metric in "vus_pr", "ad2_auprc", "ad4_auprc", "auc_pr":
        small, large = (run_in(sys.executable, ours, metric, n)[0] for n in (ROWS, 10 * ROWS))
        print(f"\n{metric}: ten times the rows take {large / small:.1f}x ({large:.2g} s)", end="")
    print()


if __name__ == "__main__":
    serve(globals())
