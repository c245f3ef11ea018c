"""Guard the default detector's quality on the real data in ODDSPAN_DATA.

    python benchmarks/guard.py            exits with 1 if it is worse than the committed baseline
    python benchmarks/guard.py --renew    accepts the present figures as the baseline

The guard also tries itself: with every fifth detection removed, it must object.
"""

import argparse
import itertools
import os
import sys
from pathlib import Path

import pandas as pd
from auto_quality import ORION, SERVERS, SERVICES, detected

from oddspan import datasets
from oddspan.core.events import flags_of
from oddspan.metrics.case import Case
from oddspan.metrics.tally import pool, read_metric, tally

BASELINE = Path(__file__).with_name("baseline.csv")
GROUPS = {
    "services": (SERVICES, "incident"),
    "servers": (SERVERS, "incident"),
    "plants": (["skab", "tep"], "point"),
    "NASA and NAB": ([name for name in ORION if name != "UCR"], "overlap"),
    "UCR": (["UCR"], "overlap"),
}
LARGEST_LOSS = 0.04
"""Rounding differs between machines, and moves a few marginal events."""


def figures(cases):
    rows = {}
    for group, (_, kind) in GROUPS.items():
        sums = pool(map(tally, cases[group]))
        rows[group] = {part: read_metric(f"{kind}_{part}", sums) for part in ("recall", "f1")}
        rows[group]["unflagged"] = 1 - read_metric("normal_flagged", sums)
    return pd.DataFrame(rows).T


def without_a_fifth(cases):
    kept = itertools.cycle([True, True, False, True, True])
    for case in cases:
        spans = case.predicted[[next(kept) for _ in case.predicted]]
        yield Case(case.labels, flags_of(spans, case.rows))


def worse(found):
    return (found < pd.read_csv(BASELINE, index_col=0) - LARGEST_LOSS).any(axis=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--renew", action="store_true")
    renew = parser.parse_args().renew
    if not os.environ.get("ODDSPAN_DATA"):
        print("ODDSPAN_DATA is not set, so there is nothing to guard.")
        return 0
    cases = {
        group: [detected(one.load()) for name in names for one in datasets.find(name).sources()]
        for group, (names, _) in GROUPS.items()
    }
    found = figures(cases).round(3)
    if renew:
        found.to_csv(BASELINE)
    print(found.assign(worse=worse(found)))
    if not worse(figures({group: without_a_fifth(some) for group, some in cases.items()})).all():
        sys.exit("The guard would not notice the loss of a fifth of the detections in each group.")
    return int(worse(found).any())


if __name__ == "__main__":
    sys.exit(main())
