"""Exathlon's table: range metrics by anomaly type, at global, application and trace level."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from oddspan.bench.analysis import statistics as stats
from oddspan.bench.storage.reader import NAMES
from oddspan.metrics.range_curve import RangeCurve
from oddspan.metrics.ranges import LEVELS

ALL = "all"
MEAN = "mean over types"
UNKNOWN = "unknown"
_OF_FLAGS = [
    *(f"{level}_{part}" for level in LEVELS for part in ("precision", "recall", "f1")),
    "delay",
]
_GROUPS = {"global": [], "application": ["application"], "trace": ["signal"]}
_RUN = ["pipeline", "dataset", "iteration"]
_ROW = ["pipeline", "dataset", "type"]


def by_type(
    results: pd.DataFrame, parts: pd.DataFrame, scores: Callable[[str], pd.DataFrame]
) -> pd.DataFrame:
    """A row for each pipeline, dataset, level and type, and for ``ALL`` types pooled.

    ``parts`` holds each job's sums by type. Precision is never by type. The global level pools all
    traces, and the others are plain means over the groups that have the type.
    """
    sums = parts.drop(columns=[name for name in NAMES if name != "job"])
    shared = results.drop(columns=sums.columns.drop(["job", "type"]))
    typed = shared.merge(sums.drop_duplicates(["job", "type"]), on="job")
    tables = []
    for level, group in _GROUPS.items():
        if level == "application" and not results["application"].any():
            continue
        each = _of_flags(results, typed, [*_RUN, *group])
        each = each.join(_areas(results, [*_RUN, *group], scores))
        table = each.groupby(_ROW, sort=False).mean()
        ranges = each["ranges"].groupby([*_ROW, "iteration"], sort=False).sum()
        table["ranges"] = ranges.groupby(_ROW, sort=False).max().astype(int)
        table.insert(0, "level", level)
        tables.append(table.reset_index())
    return pd.concat(tables).sort_values(["dataset", "pipeline"], kind="stable", ignore_index=True)


def with_means(table: pd.DataFrame) -> pd.DataFrame:
    """Add to a table with named types the plain mean over those of known cause: T1 to T6."""
    keys = ["dataset", "pipeline", "level"]
    known = table[~table["type"].isin([ALL, UNKNOWN])].drop(columns="type")
    by_level = known.groupby(keys, sort=False)
    means = by_level.mean().assign(ranges=by_level["ranges"].sum(), type=MEAN).reset_index()
    return pd.concat([table, means]).sort_values(keys[:2], kind="stable", ignore_index=True)


def _of_flags(results: pd.DataFrame, typed: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    every = stats.sums_by(results, keys, _OF_FLAGS)
    sums = stats.sums_by(typed, [*keys, "type"], _OF_FLAGS).sort_index().reset_index("type")
    # Predictions in traces without the type count against its precision too.
    predicted = [key for key in every if "precision" in key or key == "predicted_ranges"]
    sums[predicted] = every[predicted].loc[sums.index].to_numpy()
    sums = pd.concat([every.assign(type=ALL), sums]).set_index("type", append=True)
    return stats.figures(sums, _OF_FLAGS).assign(ranges=sums["real_ranges"])[["ranges", *_OF_FLAGS]]


def _areas(
    results: pd.DataFrame, keys: list[str], scores: Callable[[str], pd.DataFrame]
) -> pd.DataFrame:
    """The range AUPRCs that the run asked for. They do not add up, so they come from the scores."""
    levels = {
        f"{name}_auprc": level for name, level in LEVELS.items() if f"{name}_auprc" in results
    }
    known: dict[tuple[str, ...], dict[int | str, list[float]]] = {}
    rows = []
    for group, jobs in results.groupby(keys) if levels else ():
        if (jobs["status"] != "OK").any():
            continue
        # The threshold rules of one fit share its scores.
        fits = (*jobs["fit"], *jobs["signal"])
        if fits not in known:
            traces = [scores(job) for job in jobs["job"]]
            labels = [trace["label"].to_numpy() for trace in traces]
            filled = [trace["score"].fillna(trace["score"].min()).to_numpy() for trace in traces]
            curve = RangeCurve(labels, filled)
            kinds = [None, *np.setdiff1d(np.concatenate(labels), 0).tolist()]
            known[fits] = {
                kind or ALL: [curve.area(level, kind) for level in levels.values()]
                for kind in kinds
            }
        rows += [(*group, kind, *areas) for kind, areas in known[fits].items()]
    return pd.DataFrame(rows, columns=[*keys, "type", *levels]).set_index([*keys, "type"])
