"""Sums from which the metrics of flags follow. They add up, so signals can be pooled."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import TypeAlias

import numpy as np

from oddspan.core.types import Bools, Floats, Ints
from oddspan.metrics.alarms import incident_counts, nab_sums, point_adjusted_counts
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

COUNTED = ("point", "overlap", "weighted", "range_count", "incident")
FAMILIES = (*COUNTED, *LEVELS, "delay", "nab", "point_adjusted")

_OF_POINT_ADJUSTED = {
    "point_adjusted_f1": "point_adjusted",
    "point_adjusted_f1_chance": "point_adjusted_chance",
}


def tally(case: Case, families: Iterable[str] = FAMILIES) -> dict[str, float]:
    """The sums of one signal, for the given families of metrics."""
    sums: dict[str, float] = {}
    by_range: dict[str, Floats | Bools] = {}
    for family in families:
        if family in COUNTED:
            sums |= _named(family, _count(case, family))
        elif family == "point_adjusted":
            both = point_adjusted_counts(case.anomalies, case.predicted, case.rows)
            for prefix, counts in zip(_OF_POINT_ADJUSTED.values(), both, strict=True):
                sums |= _named(prefix, counts)
        elif family == "nab":
            raw, windows = nab_sums(case.typed[0], case.predicted, case.rows)
            sums |= {"nab_raw": raw, "nab_windows": windows}
        elif family == "delay":
            waits = delays(case.typed[0], case.predicted)
            by_range |= {"delay_sum": np.fmax(waits, 0), "found_ranges": np.isfinite(waits)}
        else:
            scoring, ranges = LEVELS[family], (case.typed[0], case.predicted)
            by_range[f"{family}_recall_sum"] = scoring.recalls(*ranges)
            sums[f"{family}_precision_sum"] = float(scoring.precisions(*ranges).sum())
            sums["predicted_ranges"] = len(case.predicted)
    return sums | _by_type(by_range, case.typed[1]) if by_range else sums


def _named(prefix: str, counts: Counts) -> dict[str, float]:
    return {f"{prefix}_{key}": count for key, count in counts._asdict().items()}


def _count(case: Case, family: str) -> Counts:
    if family == "incident":
        return incident_counts(case.anomalies, case.predicted)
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
    if name in _OF_POINT_ADJUSTED:
        return "point_adjusted"
    return "point" if name == "normal_flagged" else name.rsplit("_", 1)[0]


def sums_for(name: str) -> tuple[str, ...]:
    """The keys of the sums that ``read_metric`` reads for a metric."""
    family = _OF_POINT_ADJUSTED.get(name) or family_of(name)
    if family in LEVELS:
        return f"{family}_precision_sum", f"{family}_recall_sum", "real_ranges", "predicted_ranges"
    if family == "delay":
        return "delay_sum", "found_ranges", "real_ranges"
    if family == "nab":
        return "nab_raw", "nab_windows"
    return tuple(f"{family}_{count}" for count in Counts._fields)


def read_metric(name: str, sums: Tally, kind: int | None = None) -> float:
    """A metric of flags. ``kind`` limits range recall and delay to one type: NaN if absent."""
    family, measure = family_of(name), name.rpartition("_")[2]
    if family in COUNTED:
        counts = counts_of(sums, family)
        if name == "normal_flagged":
            return ratio(counts.fp, counts.fp + counts.tn)
        return getattr(counts, measure)
    if name in _OF_POINT_ADJUSTED:
        return counts_of(sums, _OF_POINT_ADJUSTED[name]).f1
    if family == "nab":
        # Raising no alarm scores -1 a window, and the earliest alarm 1.
        return 100 * ratio(sums["nab_raw"] + sums["nab_windows"], 2 * sums["nab_windows"], math.nan)
    of = "" if kind is None else f":{kind}"
    if f"real_ranges{of}" not in sums:
        return math.nan
    if name == "delay":
        return ratio(sums[f"delay_sum{of}"], sums[f"found_ranges{of}"], math.nan)
    precision = ratio(sums[f"{family}_precision_sum"], sums["predicted_ranges"], 1.0)
    recall = ratio(sums[f"{family}_recall_sum{of}"], sums[f"real_ranges{of}"], 1.0)
    figures = {"precision": precision, "recall": recall, "f1": harmonic_mean(precision, recall)}
    return figures[measure]
