"""How well the default detector does, on the data it was tuned on and on the data set aside.

    python benchmarks/auto_quality.py real [--ablate]    the datasets in ODDSPAN_DATA
    python benchmarks/auto_quality.py clean              series that should give no event
    python benchmarks/auto_quality.py spikes             short trending and seasonal series

Everything runs through the pipeline that ``oddspan.detect`` uses.
"""

import argparse
import re
import zlib
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd

import oddspan
from oddspan import datasets
from oddspan.detectors.auto import channels, findings, merging, steps, survey, views
from oddspan.metrics.case import Case
from oddspan.metrics.catalog import compute
from oddspan.metrics.tally import pool, read_metric, tally
from oddspan.pipeline.model import Model

ORION = [name for name in datasets.ORIONBENCH if not name.startswith("YAHOO")]


def set_aside(dataset, names):
    """Every third family of signals. UCR's variants of one recording are one family."""

    def family(name):
        if dataset != "UCR":
            return name
        source = re.sub(r"^\d+-(DISTORTED|NOISE)?\d?", "", name)
        return re.match(r"mit\d+|Tkeep|CHARIS|[A-Za-z]+", source)[0]

    families = sorted(set(map(family, names)), key=lambda name: zlib.crc32(name.encode()))
    return {name for name in names if family(name) in families[2::3]}


def without_view(view):
    surprises = findings.Findings.surprises

    def others(self, layout):
        return {key: found for key, found in surprises(self, layout).items() if key[0] != view}

    return patch.object(findings.Findings, "surprises", others)


def silenced(module, rule):
    original = getattr(module, rule)
    return patch.object(module, rule, lambda *arguments: 0 * original(*arguments))


ABLATIONS = {
    **{
        f"no {view} view": without_view(view)
        for view in ("level", "error", "texture", "profile", "shape", "form")
    },
    "no relation view": patch.object(survey, "RELATION_WEIGHT", 0),
    "no spike rule": silenced(channels, "spike_scores"),
    "no stuck rule": silenced(channels, "stuck_scores"),
    "no departure rule": silenced(findings, "departure_scores"),
    "no step rule": silenced(steps, "step_scores"),
    "no masking": patch.object(merging, "MASKING", 0),
}


def remembering(search):
    """A neighbour search that the variants of one signal share."""
    found = {}

    def remembered(windows, channel, describe, references, finest):
        key = describe(windows.starts).tobytes(), windows.usable[channel].tobytes()
        if key not in found:
            found[key] = search(windows, channel, describe, references, finest)
        return found[key]

    return patch.object(views, "strangeness", remembered)


def detect(test, train):
    return Model(explainer=None).fit_on(test, list(train)).detect(test)


def measure(signal):
    result = detect(signal.test, signal.train)
    case = Case(signal.truth, result.flags, result.scores, signal.test.times)
    top, sums = np.argmax(case.scores), tally(case)
    return {
        "sums": sums,
        "top1": any(start - 100 <= top < stop + 100 for start, stop in case.anomalies),
        "flagged": read_metric("normal_flagged", sums),
        **(compute(["vus_pr"], case) if signal.dataset in ("SMD", "ASD") else {}),
    }


def summary(rows):
    groups = dict(list(rows.groupby("dataset")))

    def pooled(dataset, metric):
        return read_metric(metric, pool(groups[dataset]["sums"]))

    f1 = {name: pooled(name, "overlap_f1") for name in ORION}
    return pd.Series(
        {
            **f1,
            "mean overlap F1": np.mean(list(f1.values())),
            "most normal flagged": max(groups[name]["flagged"].mean() for name in ORION),
            "UCR top-1": groups["UCR"]["top1"].mean(),
            **{
                f"features8 {level}": pooled("features8", f"{level}_f1") for level in ("ad2", "ad4")
            },
            **{f"{name} VUS-PR": groups[name]["vus_pr"].mean() for name in ("SMD", "ASD")},
        }
    )


def real(ablate):
    variants, rows = {"auto": nullcontext(), **(ABLATIONS if ablate else {})}, []
    for dataset in [*ORION, "features8", "SMD", "ASD"]:
        sources = datasets.find(dataset).sources()
        aside = set_aside(dataset, [source.name for source in sources])
        for source in sources:
            signal = source.load()
            about = {"dataset": dataset, "aside": source.name in aside}
            with remembering(views.strangeness):
                for variant, change in variants.items():
                    with change:
                        rows.append({"variant": variant, **about, **measure(signal)})
    table = pd.DataFrame(rows)
    whole = table[table["variant"] == "auto"]
    parts = {"tuning": whole[~whole["aside"]], "set aside": whole[whole["aside"]], "all": whole}
    print(pd.DataFrame({name: summary(part) for name, part in parts.items()}).round(3))
    print({name: len(part) for name, part in parts.items()})
    if ablate:
        by_variant = {name: summary(part) for name, part in table.groupby("variant", sort=False)}
        print(pd.DataFrame(by_variant).T.round(3).to_string())


def background(rng, kind, rows):
    """A clean series whose noise has a deviation of 1."""
    noise, place = rng.normal(size=rows), np.arange(rows)
    if kind in ("noise", "walk"):
        return noise if kind == "noise" else noise.cumsum()
    periods = [12, 24, 168] if kind == "seasons" else [rng.uniform(10, 300)]
    waves = sum(rng.uniform(3, 30) * np.sin(2 * np.pi * place / period) for period in periods)
    return noise + waves + (kind != "cycle") * rng.uniform(-200, 200) * place / rows


def clean():
    rng = np.random.default_rng(2026)
    for width, count in ((1, 450), (4, 60)):
        alarms = []
        for index in range(count):
            kind, rows = ("noise", "cycle", "walk")[index % 3], rng.choice([200, 1000, 3000, 8000])
            values = np.column_stack([background(rng, kind, rows) for _ in range(width)])
            cut = rows // 2 * (index % 4 == 0)
            result = oddspan.detect(values[cut:], train=values[:cut] if cut else None)
            alarms.append(result.flags.any())
        print(f"Synthetic, {width} wide: {sum(alarms)} of {count} have an event")
    sources = datasets.find("UCR").sources()
    aside, alarms = set_aside("UCR", [source.name for source in sources]), {False: [], True: []}
    for source in sources:
        (train,) = source.load().train
        cut = 2 * len(train) // 3
        result = detect(train.take(slice(cut, None)), [train.take(slice(cut))])
        alarms[source.name in aside].append(result.flags.any())
    for name, part in (("tuning", alarms[False]), ("set aside", alarms[True])):
        print(f"UCR training parts, {name}: {sum(part)} of {len(part)} have an event")


def spikes():
    rng, tallies = np.random.default_rng(2027), []
    for index in range(200):
        values = background(rng, ("trend", "seasons")[index % 2], 1500)
        rows = rng.choice(1500, rng.integers(1, 11), replace=False)
        values[rows] += rng.choice([-1, 1], len(rows)) * rng.uniform(8, 30, len(rows))
        labels = np.isin(np.arange(1500), rows).astype(int)
        tallies.append(tally(Case(labels, oddspan.detect(values, explainer=None).flags)))
    for metric in ("overlap_f1", "point_f1"):
        print(f"{metric}: {read_metric(metric, pool(tallies)):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["real", "clean", "spikes"])
    parser.add_argument("--ablate", action="store_true", help="also leave out each part in turn")
    options = parser.parse_args()
    {"real": lambda: real(options.ablate), "clean": clean, "spikes": spikes}[options.part]()


if __name__ == "__main__":
    main()
