"""How well the default detector does, on the data it was tuned on and on the data set aside.

    python benchmarks/auto_quality.py real     the datasets in ODDSPAN_DATA
    python benchmarks/auto_quality.py kinds    each made-up situation, over 50 draws
    python benchmarks/auto_quality.py clean    series that should give no event

Everything runs through the pipeline that ``oddspan.detect`` uses.
"""

import argparse
import re
import sys
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from made_up_series import CLEAN, clean_series

import oddspan
from oddspan import datasets
from oddspan.bench.execution.measures import top_one
from oddspan.metrics.case import Case
from oddspan.metrics.tally import pool, read_metric, tally
from oddspan.pipeline.model import Model

ORION = [name for name in datasets.ORIONBENCH if not name.startswith("YAHOO")]
SERVICES, SERVERS = ["aiops", "wsd", "ms_cloud"], ["SMD", "ASD", "jumpstarter"]
METRICS = {
    **dict.fromkeys(SERVICES + SERVERS, "incident_f1"),
    **dict.fromkeys(["skab", "tep"], "point_f1"),
    **dict.fromkeys(ORION, "overlap_f1"),
    "features8": "ad2_f1",
}


def set_aside(dataset, names):
    """Every third signal, or family of them. UCR's variants of one recording are one family.

    The defaults were tuned on all of NASA and NAB, so their third is no blind test.
    """
    if dataset in datasets.OPERATIONS:
        return set(sorted(names)[2::3])

    def family(name):
        if dataset != "UCR":
            return name
        source = re.sub(r"^\d+-(DISTORTED|NOISE)?\d?", "", name)
        return re.match(r"mit\d+|Tkeep|CHARIS|[A-Za-z]+", source)[0]

    families = sorted(set(map(family, names)), key=lambda name: zlib.crc32(name.encode()))
    return {name for name in names if family(name) in families[2::3]}


def detected(signal):
    """The labels, flags and scores of a signal's rows, less those with no reading."""
    result = Model(explainer=None).fit(signal.train, signal.test).detect(signal.test)
    if signal.dataset not in datasets.OPERATIONS:
        return Case(signal.truth, result.flags, result.scores, signal.test.times)
    order = signal.test.times.argsort(kind="stable")
    labels = Case(signal.truth, result.flags, None, signal.test.times).labels
    read = ~np.isnan(signal.test.values[order]).all(axis=1)
    return Case(labels[read], result.flags[order][read], result.scores[order][read])


def summary(rows):
    groups, figures = dict(list(rows.groupby("dataset"))), {}
    for name, metric in METRICS.items():
        figures[f"{name} {metric}"] = read_metric(metric, pool(groups[name]["sums"]))
        figures[f"{name} flagged"] = groups[name]["flagged"].mean()
    for title, names in {"services": SERVICES, "servers": SERVERS, "OrionBench": ORION}.items():
        figures[f"{title} mean"] = np.mean([figures[f"{n} {METRICS[n]}"] for n in names])
        figures[f"{title} flagged"] = np.mean([figures[f"{n} flagged"] for n in names])
    figures["UCR top-1"] = groups["UCR"]["top1"].mean()
    figures["features8 ad4_f1"] = read_metric("ad4_f1", pool(groups["features8"]["sums"]))
    return figures | {"signals": len(rows)}


def real():
    rows = []
    for dataset in METRICS:
        sources = datasets.find(dataset).sources()
        aside = set_aside(dataset, [source.name for source in sources])
        for source in sources:
            case = detected(source.load())
            sums = tally(case)
            flagged = read_metric("normal_flagged", sums)
            rows.append((dataset, source.name in aside, sums, flagged, top_one(case)))
    table = pd.DataFrame(rows, columns=["dataset", "aside", "sums", "flagged", "top1"])
    parts = {"tuning": table[~table["aside"]], "set aside": table[table["aside"]], "all": table}
    print(pd.DataFrame({name: summary(part) for name, part in parts.items()}).round(3).to_string())


def kinds():
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from made_up_situations import RECIPES

    right = {}
    for kind, draw in RECIPES.items():
        situations = map(draw, range(5000, 5050))
        right[kind] = np.mean([not one.mistakes(one.detect().flags) for one in situations])
    print(pd.Series(right).sort_values().to_string())
    print(f"{np.mean(list(right.values())):.3f} of {50 * len(right)} draws are wholly right")


def clean():
    rng, alarms = np.random.default_rng(2027), {}
    for kind in CLEAN:
        for draw in range(60):
            values = clean_series(rng, kind, rng.choice([200, 1000, 3000, 8000]))
            cut = len(values) // 2 * (draw % 4 == 0)
            result = oddspan.detect(values[cut:], train=values[:cut] if cut else None)
            alarms.setdefault(kind, []).append(result.flags.any())
    shares = pd.DataFrame(alarms).mean()
    print(shares.round(3).to_string())
    print(f"{shares.mean():.3f} of {60 * len(CLEAN)} series have an event")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["real", "kinds", "clean"])
    {"real": real, "kinds": kinds, "clean": clean}[parser.parse_args().part]()
