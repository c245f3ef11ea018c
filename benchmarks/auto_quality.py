"""How well the default detector does, on the data it was tuned on and on the data set aside.

    python benchmarks/auto_quality.py real [--ablate]    the datasets in ODDSPAN_DATA
    python benchmarks/auto_quality.py planted            made-up faults in UCR's training parts
    python benchmarks/auto_quality.py clean              series that should give no event
    python benchmarks/auto_quality.py spikes             short trending and seasonal series

Everything runs through the pipeline that ``oddspan.detect`` uses.
"""

import argparse
import re
import zlib
from contextlib import nullcontext
from itertools import cycle
from unittest.mock import patch

import numpy as np
import pandas as pd
from made_up_series import FAULTS, JUMPY, PLAIN, TAILED, background, with_fault

import oddspan
from oddspan import datasets
from oddspan.bench.execution.measures import top_one
from oddspan.detectors.auto import channels, findings, merging, survey, views, weighing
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
        for view in ("level", "error", "extreme", "calm", "profile", "character", "shape", "form")
    },
    "no relation view": patch.object(survey, "RELATION_WEIGHT", 0),
    "no spike rule": silenced(channels, "spike_scores"),
    "no stuck rule": silenced(channels, "stuck_scores"),
    "no departure rule": silenced(findings, "departure_scores"),
    "no step rule": patch.object(findings, "mark_steps"),
    "no taming": patch.object(channels, "tamed", lambda channel: channel),
    "no masking": patch.object(merging, "MASKING", 0),
    "alarm 5% lower": patch.object(weighing, "ALARM", 0.95 * weighing.ALARM),
    "alarm 5% higher": patch.object(weighing, "ALARM", 1.05 * weighing.ALARM),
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
    sums = tally(case)
    return {
        "sums": sums,
        "top1": top_one(case),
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
            **{f"{name} overlap F1": pooled(name, "overlap_f1") for name in ("SMD", "ASD")},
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


def planted():
    rng, rows = np.random.default_rng(2028), []
    sources = datasets.find("UCR").sources()
    for source, fault in zip(sources * 2, cycle(FAULTS), strict=False):
        values = source.load().train[0].values[-20_000:, 0]
        cut = 2 * len(values) // 5
        values, labels = with_fault(rng, values, fault, cut)
        cut *= len(rows) < len(sources)
        result = oddspan.detect(values[cut:], train=values[:cut] if cut else None, explainer=None)
        case = Case(labels[cut:], result.flags, result.scores)
        rows.append((tally(case), top_one(case)))
    sums, tops = zip(*rows, strict=True)
    print(f"{len(rows)} series: overlap F1 {read_metric('overlap_f1', pool(sums)):.3f}")
    print(f"top-1 {np.mean(tops):.3f}")


def clean():
    rng = np.random.default_rng(2026)
    for kinds, width, count in ((PLAIN, 1, 450), (PLAIN, 4, 60), (JUMPY, 1, 120), (TAILED, 1, 120)):
        alarms = []
        for index in range(count):
            kind, rows = kinds[index % 3], rng.choice([200, 1000, 3000, 8000])
            values = np.column_stack([background(rng, kind, rows) for _ in range(width)])
            cut = rows // 2 * (index % 4 == 0)
            result = oddspan.detect(values[cut:], train=values[:cut] if cut else None)
            alarms.append(result.flags.any())
        print(f"{', '.join(kinds)}, {width} wide: {sum(alarms)} of {count} have an event")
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
    parser.add_argument("part", choices=["real", "planted", "clean", "spikes"])
    parser.add_argument("--ablate", action="store_true", help="also leave out each part in turn")
    options = parser.parse_args()
    others = {"planted": planted, "clean": clean, "spikes": spikes}
    others.get(options.part, lambda: real(options.ablate))()


if __name__ == "__main__":
    main()
