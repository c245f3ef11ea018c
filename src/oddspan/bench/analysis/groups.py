"""Which results may be averaged, and which methods may be ranked against each other.

Each function gives the name of a group. The main group's is empty.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import pandas as pd

SELF_CALIBRATING = "may calibrate on the scored rows"

_NEVER_MIXED = "learning"
_SETTING = re.compile(r"(\w+)=([^\s\]]+)")


def of_datasets(datasets: Mapping[str, Mapping[str, Any]]) -> dict[str, str]:
    """Variants of a dataset, such as LS1 to LS4, score other rows or the same ones again.

    So datasets are averaged only if they agree on each setting in which any variants differ.
    """
    settings, variants = {}, defaultdict(list)
    for label, facts in datasets.items():
        # Runs of format 1 have a dataset's name and settings only in its label.
        name, _, written = label.partition("[")
        own = facts.get("settings", {}) | dict(_SETTING.findall(written))
        settings[label] = {key: str(value) for key, value in own.items()}
        variants[facts.get("name", name)].append(settings[label])
    varying = {
        key
        for some in variants.values()
        for key in set().union(*some)
        if len({own.get(key) for own in some}) > 1
    }
    if len({own[_NEVER_MIXED] for own in settings.values() if _NEVER_MIXED in own}) > 1:
        varying.add(_NEVER_MIXED)
    return {
        label: " ".join(f"{key}={own[key]}" for key in sorted(varying & own.keys()))
        for label, own in settings.items()
    }


def of_detectors(results: pd.DataFrame, datasets: Mapping[str, Mapping[str, Any]]) -> pd.Series:
    """For each result: its dataset's group, and what sets its detector apart from the others."""
    present = {label: datasets[label] for label in results["dataset"].unique()}
    variant = results["dataset"].map(of_datasets(present))
    probed = results.get("self_calibrating", pd.Series(False, results.index)).eq(True)
    adapts = probed.groupby(results["pipeline"]).transform("any")
    coverage = pd.concat([of_coverage(rows, "signals") for _, rows in results.groupby(variant)])
    return joined_names(variant, adapts.map({True: SELF_CALIBRATING, False: ""}), coverage)


def of_coverage(results: pd.DataFrame, noun: str) -> pd.Series:
    """For each result, how many of the signals its pipeline ran, unless it ran them all."""
    numbers = results.groupby(["dataset", "signal"]).ngroup()
    ran, every = numbers.groupby(results["pipeline"]).agg(frozenset), numbers.nunique()
    names: dict[frozenset[int], str] = {}
    for signals in ran.unique():
        twins = sum(len(other) == len(signals) for other in names)
        name = f"on {len(signals):,} of {every:,} {noun}{f', set {twins + 1}' if twins else ''}"
        names[signals] = name if len(signals) < every else ""
    return results["pipeline"].map({pipeline: names[signals] for pipeline, signals in ran.items()})


def without_variant(group: str) -> str:
    """What a group's name says of its detectors, and not of its datasets."""
    return "; ".join(part for part in group.split("; ") if "=" not in part)


def joined_names(*parts: pd.Series) -> pd.Series:
    """For each row, the names that are not empty."""
    names = parts[0]
    for part in parts[1:]:
        names = (names + "; " + part.reindex(names.index)).str.strip("; ")
    return names


def ranked_groups(results: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Each group's rows. Those that keep the protocol, on the most signals, come first."""

    def place(group: tuple[str, pd.DataFrame]) -> tuple[bool, int, str]:
        name, rows = group
        return SELF_CALIBRATING in name, -rows.groupby(["dataset", "signal"]).ngroups, name

    groups = results.get("group", pd.Series("", results.index))
    return sorted(results.groupby(groups), key=place)
