"""Sums from which the metrics of flags follow. They add up, so signals can be pooled."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np

from oddspan.core.types import Bools, Floats, Ints
from oddspan.metrics.case import Case
from oddspan.metrics.counts import (
    Counts,
    duration_counts,
    harmonic_mean,
    overlap_counts,
    range_counts,
    ratio,
)
from oddspan.metrics.ranges import LEVELS, delays

Tally: TypeAlias = Mapping[str, float]
"""Such as ``overlap_tp``, ``ad2_recall_sum`` and ``real_ranges``; ``KEY:3`` is for type 3 alone."""

COUNTED = ("point", "overlap", "weighted", "range_count")
FAMILIES = (*COUNTED, *LEVELS, "delay")


def tally(case: Case, families: Iterable[str] = FAMILIES) -> dict[str, float]:
    """The sums of one signal, for the given families of metrics."""
    sums: dict[str, float] = {}
    by_range: dict[str, Floats | Bools] = {}
    for family in families:
        if family in COUNTED:
            sums |= {f"{family}_{key}": n for key, n in _count(case, family)._asdict().items()}
        elif family == "delay":
            waits = delays(case.typed[0], case.predicted)
            by_range |= {"delay_sum": np.fmax(waits, 0), "found_ranges": np.isfinite(waits)}
        else:
            scoring, ranges = LEVELS[family], (case.typed[0], case.predicted)
            by_range[f"{family}_recall_sum"] = scoring.recalls(*ranges)
            sums[f"{family}_precision_sum"] = float(scoring.precisions(*ranges).sum())
            sums["predicted_ranges"] = len(case.predicted)
    return sums | _by_type(by_range, case.typed[1]) if by_range else sums


def _count(case: Case, family: str) -> Counts:
    if family == "point":
        return duration_counts(case.anomalies, case.predicted, case.rows)
    if family != "weighted":
        return (overlap_counts if family == "overlap" else range_counts)(*case.intervals)
    first, last = case.bounds
    truth, detected = (edges - first + np.array([0, case.tick]) for edges in case.intervals)
    total = max(last - first, truth.max(initial=0), detected.max(initial=0))
    return Counts(*(float(time / case.tick) for time in duration_counts(truth, detected, total)))


def _by_type(by_range: Mapping[str, Floats | Bools], types: Ints) -> dict[str, float]:
    kinds, places = np.unique(types, return_inverse=True)
    sums = {}
    for key, values in {"real_ranges": np.ones(len(types)), **by_range}.items():
        totals = np.bincount(places, values).tolist()
        sums[key] = float(sum(totals))
        sums |= {f"{key}:{kind}": total for kind, total in zip(kinds, totals, strict=True)}
    return sums


def pool(tallies: Iterable[Tally]) -> dict[str, float]:
    """The tally of several signals together."""
    sums: defaultdict[str, float] = defaultdict(int)
    for each in tallies:
        for key, value in each.items():
            sums[key] += value
    return dict(sums)


def counts_of(sums: Tally, family: str) -> Counts:
    """The confusion matrix of one of the ``COUNTED`` families."""
    return Counts(*(sums[f"{family}_{key}"] for key in Counts._fields))


def family_of(name: str) -> str:
    """The family whose sums a metric needs."""
    return "point" if name == "normal_flagged" else name.rsplit("_", 1)[0]


def read_metric(name: str, sums: Tally, kind: int | None = None) -> float:
    """A metric of flags. ``kind`` limits range recall and delay to one type: NaN if absent."""
    family, measure = family_of(name), name.rpartition("_")[2]
    if family in COUNTED:
        counts = counts_of(sums, family)
        if name == "normal_flagged":
            return ratio(counts.fp, counts.fp + counts.tn)
        return getattr(counts, measure)
    of = "" if kind is None else f":{kind}"
    if f"real_ranges{of}" not in sums:
        return math.nan
    if name == "delay":
        return ratio(sums[f"delay_sum{of}"], sums[f"found_ranges{of}"], math.nan)
    precision = ratio(sums[f"{family}_precision_sum"], sums["predicted_ranges"], 1.0)
    recall = ratio(sums[f"{family}_recall_sum{of}"], sums[f"real_ranges{of}"], 1.0)
    figures = {"precision": precision, "recall": recall, "f1": harmonic_mean(precision, recall)}
    return figures[measure]
