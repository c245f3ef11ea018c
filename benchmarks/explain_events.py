"""Whether events blame the channels that raised them, and keep their ids over reruns.

python benchmarks/explain_events.py [--data DIR]
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd

import oddspan
from oddspan import datasets

TIMES = pd.date_range("2026-03-02", periods=4032, freq="5min")
CYCLE = 50 + 10 * np.sin(np.arange(len(TIMES)) * 2 * np.pi / 288)
FAULTS = {
    "spike": lambda rows, rng: rows[:1] + 15,
    "shift": lambda rows, rng: rows[:60] - 10,
    "small shift": lambda rows, rng: rows[:100] + 2.5,
    "outage": lambda rows, rng: np.zeros(30),
    "drift": lambda rows, rng: rows[:200] + np.linspace(0, 25, 200),
    "bump": lambda rows, rng: rows[:60] + 15 * np.hanning(60),
    "stuck": lambda rows, rng: np.full(80, rows[0]),
    "noise": lambda rows, rng: rows[:80] + rng.normal(0, 5, 80),
}
WINDOW, ENDS = 2016, (20, 45, 210, 260, 400, 700, 1000)
"""A week's window, which ends so many rows after the fault starts."""


def reruns():
    """For each kind of fault, how many of ten keep one start, and one id, in every window."""
    rows = []
    for name, fault in FAULTS.items():
        for seed in range(100, 110):
            rng = np.random.default_rng(seed)
            values, at = CYCLE + rng.normal(size=len(CYCLE)), rng.integers(2100, 2900)
            planted = fault(values[at:], rng)
            values[at : at + len(planted)] = planted
            series, firsts = pd.Series(values, TIMES), []
            for end in ENDS:
                events = oddspan.detect(series[at + end - WINDOW : at + end]).events
                touching = (events.end >= TIMES[at]) & (events.start < TIMES[at + len(planted)])
                firsts.append(events[touching][:1])
            rows.append({"fault": name, **(pd.concat(firsts)[["start", "id"]].nunique() == 1)})
    return pd.DataFrame(rows).groupby("fault", sort=False).sum()


def removals(signal, most=5):
    """The first events' scores, and the same without the blamed channels' readings."""
    model = oddspan.fit(list(signal.train))
    result, test = model.detect(signal.test), signal.test
    for event in result.events[:most].itertuples():
        rows = np.flatnonzero((test.times >= event.start) & (test.times <= event.end))
        cells = np.ix_(rows, [test.channels.index(name) for name in event.channels])
        values = test.values.copy()
        values[cells] = np.nan
        yield event.score, model.score(replace(test, values=values)).scores[rows].max()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data")
    sources = datasets.find("SMD", parser.parse_args().data).sources()
    print(reruns().to_string())
    before, after = np.transpose([pair for one in sources for pair in removals(one.load())])
    print(f"SMD: the score falls without the blamed channels in {np.sum(after < before)} events")
    print(f"of {len(before)}, and below 1 in {np.sum(after < 1)}.")


if __name__ == "__main__":
    main()
