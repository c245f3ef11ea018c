"""Answers of Prometheus and CloudWatch: series told apart by labels, and their samples."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from oddspan.core.errors import InputError, counted, listed, unknown_name
from oddspan.core.text import clipped
from oddspan.core.types import Floats, Ints
from oddspan.io import limits

SERIES = "series"
"""The column that names the series of a long table."""
METRIC = "__name__"
_STATISTICS = ("Average", "Sum", "Minimum", "Maximum", "SampleCount")

Labels: TypeAlias = tuple[tuple[str, str], ...]
"""A series' identity: its labels and their values, sorted."""


@dataclass
class Answer:
    """Samples, each with the place in ``labels`` of its series."""

    labels: list[Labels]
    series: Ints
    milliseconds: Ints
    values: Floats
    notes: list[str] = field(default_factory=list)

    @classmethod
    def empty(cls, *notes: str) -> "Answer":
        return cls([], np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), list(notes))

    @classmethod
    def joined(cls, pages: Sequence["Answer"]) -> "Answer":
        """Several answers as one. A series may be in any of them."""
        places: dict[Labels, int] = {}
        series = [
            np.array([places.setdefault(own, len(places)) for own in page.labels], int)[page.series]
            for page in pages
        ]
        return cls(
            list(places),
            np.concatenate(series),
            np.concatenate([page.milliseconds for page in pages]),
            np.concatenate([page.values for page in pages]),
            list(dict.fromkeys(note for page in pages for note in page.notes)),
        )

    def group_for(self, channels: Collection[str]) -> str | None:
        """The column to group several series by, unless a model has them as its ``channels``."""
        is_fleet = len(self.labels) > 1 and set(series_names(self.labels)).isdisjoint(channels)
        return SERIES if is_fleet else None

    def table(self, keys: Sequence[str] = (), naming: "Naming | None" = None) -> pd.DataFrame:
        """A row for each time and each value of the labels ``keys``, which may be ``series``.

        Series that the keys do not tell apart become channels: all of them, without keys.
        """
        naming = naming or Naming(keys)
        named = naming.of(self.labels)
        groups, group_of = _numbered(group for group, _ in named)
        channels, channel_of = _numbered(channel for _, channel in named)
        time_of, times = pd.factorize(self.milliseconds, sort=True)
        cells = time_of * len(groups) + group_of[self.series]
        rows, row_of = np.unique(cells, return_inverse=True)
        limits.check_shape(len(rows), len(channels))
        values = np.full((len(rows), len(channels)), np.nan)
        values[row_of, channel_of[self.series]] = self.values

        frame = pd.DataFrame(values, columns=channels, copy=False)
        time_of, group_of = np.divmod(rows, max(len(groups), 1))
        for place, key in enumerate(naming.keys):
            names, name_of = _numbered(group[place] for group in groups)
            frame.insert(place, key, pd.Categorical.from_codes(name_of[group_of], names))
        frame.insert(0, "time", pd.DatetimeIndex(times[time_of].astype("M8[ms]"), tz="UTC"))
        return frame


class Naming:
    """Gives each series a group and a channel, which it keeps when other series appear."""

    def __init__(
        self, keys: Sequence[str], known: Mapping[Labels, tuple[tuple[str, ...], str]] | None = None
    ) -> None:
        self.keys = tuple(keys)
        self.known = dict(known or {})

    def of(self, series: Sequence[Labels]) -> list[tuple[tuple[str, ...], str]]:
        """The values of the keys, and the channel, of each series."""
        if new := [labels for labels in series if labels not in self.known]:
            every = [*self.known, *new]
            named = self._each_alone(every) if self.keys == (SERIES,) else self._by_keys(every)
            taken = set(self.known.values())
            for labels, (group, channel) in zip(new, named[-len(new) :], strict=True):
                channel = f"{channel}_value" if channel in ("time", *self.keys) else channel
                while (group, channel) in taken:
                    if self.keys == (SERIES,):
                        group = (f"{group[0]}'",)
                    else:
                        channel += "'"
                taken.add((group, channel))
                self.known[labels] = group, channel
        return [self.known[labels] for labels in series]

    def _each_alone(self, series: Sequence[Labels]) -> list[tuple[tuple[str, ...], str]]:
        channel = next((channel for _, channel in self.known.values()), _metric_name(series))
        if len(series) == 1:
            name = " ".join(f"{label}={value}" for label, value in series[0] if label != METRIC)
            return [((name or channel,), channel)]
        return [((name,), channel) for name in series_names(series)]

    def _by_keys(self, series: Sequence[Labels]) -> list[tuple[tuple[str, ...], str]]:
        labels = [dict(own) for own in series]
        present = set().union(*labels)
        for key in set(self.keys) - present:
            raise unknown_name("label", key, present | {SERIES})
        groups = [tuple(own.get(key) or "(none)" for key in self.keys) for own in labels]
        members: dict[tuple[str, ...], list[Labels]] = {}
        for group, own in zip(groups, series, strict=True):
            members.setdefault(group, []).append(own)
        differing = sorted(set().union(*map(_differing, members.values())))
        metric = _metric_name(series)
        return [
            (g, _spelt(own, differing) or metric) for g, own in zip(groups, labels, strict=True)
        ]


def series_names(series: Sequence[Labels]) -> list[str]:
    """Names made of the labels in which the series differ."""
    differing = sorted(_differing(series))
    return [_spelt(dict(labels), differing) or _metric_name([labels]) for labels in series]


def _differing(series: Sequence[Labels]) -> set[str]:
    first = set(series[0]) if series else set()
    return {name for labels in series for name, _ in first.symmetric_difference(labels)}


def _spelt(labels: Mapping[str, str], names: Sequence[str]) -> str:
    if len(names) == 1:
        return labels.get(names[0], "")
    return " ".join(
        labels[name] if name == METRIC else f"{name}={labels[name]}"
        for name in sorted(names, key=lambda name: name != METRIC)
        if name in labels
    )


def _metric_name(series: Sequence[Labels]) -> str:
    names = {dict(labels).get(METRIC, "value") for labels in series}
    return names.pop() if len(names) == 1 else "value"


def _numbered(items: Iterable[Any]) -> tuple[list[Any], Ints]:
    """The distinct items in order of first appearance, and each item's place among them."""
    places: dict[Any, int] = {}
    numbers = np.array([places.setdefault(item, len(places)) for item in items], np.int64)
    return list(places), numbers


def parse_answer(content: Any) -> Answer | None:
    """The samples in a saved answer, or in a list of its pages. None for any other JSON."""
    match content:
        case [{"metric": dict(), "values": [[_, str()], *_]}, *_]:
            content = {"resultType": "matrix", "result": content}  # Taken out of its envelope.
    pages = content if isinstance(content, list) else [content]
    if not pages or not all(isinstance(page, dict) for page in pages):
        return None
    if all(map(is_prometheus, pages)):
        answer = Answer.joined([prometheus_answer(page) for page in pages])
    elif all("MetricDataResults" in page or {"Label", "Datapoints"} <= set(page) for page in pages):
        answer = _cloudwatch_answer(pages)
    else:
        return None
    if not len(answer.values):
        raise InputError(" ".join(["The answer holds no samples.", *answer.notes]))
    return answer


def is_prometheus(content: Any) -> bool:
    """Whether some JSON is in the envelope of Prometheus' query API, or is the data from it."""
    match content:
        case {"status": "error", "errorType": _} | {"resultType": _, "result": _}:
            return True
        case {"status": "success", "data": {"resultType": _}}:
            return True
    return False


def prometheus_answer(content: Mapping[str, Any]) -> Answer:
    """The samples in one answer to a range query."""
    if content.get("status") == "error":
        raise InputError(
            f"Prometheus answered with an error: {clipped(str(content.get('error')), 300)}"
        )
    data = content.get("data", content)
    if data["resultType"] != "matrix":
        raise InputError(
            f"This answer is a {clipped(str(data['resultType']))}, which holds one instant. "
            "Save an answer of /api/v1/query_range."
        )
    try:
        remarks = [*(content.get("warnings") or ()), *(content.get("infos") or ())]
        notes = [f"Prometheus says: {clipped(str(remark), 300)}" for remark in remarks]
        result = data["result"] or []
        if any("histograms" in series for series in result):
            notes.append(
                "Native histograms are left out. Query their histogram_quantile() instead."
            )
        result = [series for series in result if series.get("values")]
        labels = [tuple(sorted(series["metric"].items())) for series in result]
        if not set(map(type, chain.from_iterable(chain.from_iterable(labels)))) <= {str}:
            raise ValueError("a label is not text")
        counts = [len(series["values"]) for series in result]
        samples = chain.from_iterable(series["values"] for series in result)
        # Values are text, so that JSON can carry NaN and infinities.
        pairs = np.fromiter(map(float, chain.from_iterable(samples)), float).reshape(sum(counts), 2)
        if not (np.abs(pairs[:, 0]) < 2**33).all():
            raise ValueError("a time is not in seconds since 1970")
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"This answer of Prometheus is damaged: {clipped(str(error))}.") from None
    if counters := {v for own in labels for k, v in own if k == METRIC and v.endswith("_total")}:
        name = clipped(min(counters))
        notes.append(f"{name} is named like a counter, which only grows. Try rate({name}[5m]).")
    milliseconds = np.rint(pairs[:, 0] * 1000).astype(np.int64)
    series = np.repeat(np.arange(len(labels)), counts)
    return Answer(labels, series, milliseconds, pairs[:, 1].copy(), notes)


def _cloudwatch_answer(pages: Sequence[Mapping[str, Any]]) -> Answer:
    """From ``get-metric-data`` or ``get-metric-statistics``."""
    try:
        results = [result for page in pages for result in _cloudwatch_results(page)]
        ids: dict[str, set[str]] = {}
        for result in results:
            ids.setdefault(result["Label"], set()).add(result["Id"])
        parts = [_cloudwatch_series(r, shares_label=len(ids[r["Label"]]) > 1) for r in results]
        answer = Answer.joined(parts or [Answer.empty()])
        messages = (m for part in (*pages, *results) for m in part.get("Messages") or ())
        answer.notes += {f"CloudWatch says: {clipped(str(m.get('Value')), 300)}" for m in messages}
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"This answer of CloudWatch is damaged: {clipped(str(error))}.") from None
    # A later page completes what an earlier one left partial.
    statuses = {result["Label"]: result.get("StatusCode", "Complete") for result in results}
    if partial := [
        f"{name} ({status})" for name, status in statuses.items() if status != "Complete"
    ]:
        answer.notes.append(f"CloudWatch did not give all of {listed(partial, 3)}.")
    if empty := sorted(ids.keys() - {result["Label"] for result in results if result["Values"]}):
        answer.notes.append(f"{counted(len(empty), 'metric')} had no samples: {listed(empty, 3)}.")
    return answer


def _cloudwatch_results(page: Mapping[str, Any]) -> list[dict[str, Any]]:
    if "MetricDataResults" in page:
        return [r | {"Label": str(r.get("Label") or r["Id"])} for r in page["MetricDataResults"]]
    results: dict[str, dict[str, Any]] = {}
    for point in page["Datapoints"]:
        values = {name: point[name] for name in _STATISTICS if name in point}
        for name, value in (values | point.get("ExtendedStatistics", {})).items():
            empty = {"Id": name, "Label": str(page["Label"]), "Timestamps": [], "Values": []}
            result = results.setdefault(name, empty)
            result["Timestamps"].append(point["Timestamp"])
            result["Values"].append(value)
    return list(results.values())


def _cloudwatch_series(result: Mapping[str, Any], shares_label: bool) -> Answer:
    stamps, values = result["Timestamps"], np.array(result["Values"], float)
    if values.shape != (len(stamps),):
        raise ValueError(f"{result['Label']} has not one value for each time")
    if any(isinstance(stamp, str) for stamp in stamps):
        times = pd.to_datetime(stamps, utc=True, format="ISO8601")
    else:
        times = pd.to_datetime(stamps, utc=True, unit="s")
    if times.hasnans:
        raise ValueError(f"{result['Label']} lacks a time")
    name = f"{result['Label']} {result['Id']}" if shares_label else result["Label"]
    labels: list[Labels] = [((METRIC, name),)] if len(values) else []
    return Answer(labels, np.zeros(len(values), np.int64), times.as_unit("ms").asi8, values)
