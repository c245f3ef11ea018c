"""Time of one explanation over 2,283 real metrics, and of each event of a long series.

    python benchmarks/explain_speed.py [--data DIR]

Exathlon's own code is not on any package index, so its cost is a recorded figure.
"""

import argparse
import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
from side_by_side import timed

import oddspan
from oddspan.datasets import data_folder
from oddspan.explainers import EXPLAINERS
from oddspan.explainers.events import explain_events

TRACE = "exathlon/raw/app1/1_0_100000_15.zip"
# The reference's EXstream at commit 4101f60, on input of this kind, on one thread of an AMD EPYC.
REFERENCE_S = 4.7


def wide(folder):
    """600 normal and 60 anomalous rows, with three metrics shifted."""
    frame = pd.read_csv(data_folder(folder) / TRACE, nrows=1660)[1000:].drop(columns="t")
    frame = pd.DataFrame(frame.to_numpy(float), columns=frame.columns)
    shifted = frame.columns[frame.nunique() > 100][[0, 100, 200]]
    frame.loc[600:, shifted] += 10 * frame[shifted].std()
    for method in ("auto", "peak", "tree", "exstream", "macrobase"):
        call = partial(oddspan.explain, frame, 600, 659, method=method)
        call()  # Imports are not counted.
        seconds = timed(call)[0]
        tracemalloc.start()
        why = call()
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        found = len(set(why.ranking[:3]) & set(shifted))
        print(
            f"{method:10}{seconds * 1e3:7.0f} ms {megabytes:5.0f} MB "
            f"{REFERENCE_S / seconds:5.0f}x  {found} of the 3 lead its ranking"
        )


def many_events():
    for channels in (1, 10, 100):
        values = np.random.default_rng(0).normal(size=(50_000, channels))
        starts = np.arange(500, 50_000, 500)
        values[starts[:, None] + np.arange(5), 0] += 10
        spans, names = np.column_stack([starts, starts + 5]), [str(n) for n in range(channels)]
        call = partial(explain_events, EXPLAINERS.get("auto")(), values, spans, names)
        print(f"{channels:4} channels: {timed(call, 2)[0] / len(spans) * 1e3:.1f} ms an event")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    wide(parser.parse_args().data)
    many_events()
