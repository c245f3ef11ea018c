"""Flaws in labelled data that would bend a benchmark's results."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from oddspan.core.errors import InputError
from oddspan.core.events import times_to_spans
from oddspan.core.progress import progress
from oddspan.core.series import Series
from oddspan.datasets.base import Signal, SignalSource, load_group
from oddspan.explainers.readings import extents_of

_Flaws: TypeAlias = Iterator[tuple[str, str]]


class Finding(NamedTuple):
    dataset: str
    signal: str
    problem: str
    detail: str


def check(sources: Sequence[SignalSource]) -> list[Finding]:
    """Read every signal and say what is wrong with it, alone or beside the others."""
    findings = []
    first_with: dict[bytes, str] = {}
    with progress("Checking", len(sources)) as advance:
        for source, signal in _loaded(sources):
            if isinstance(signal, InputError):
                flaws = [("unreadable", str(signal))]
            else:
                flaws = [
                    *_duplicates(signal, first_with),
                    *_label_flaws(signal),
                    *_training_flaws(signal),
                ]
            findings += [Finding(source.dataset, source.name, *flaw) for flaw in flaws]
            advance(1)
    return findings


def _loaded(sources: Sequence[SignalSource]) -> Iterator[tuple[SignalSource, Signal | InputError]]:
    groups = defaultdict(list)
    for source in sources:
        groups[source.owner, source.group or source.name].append(source)
    for group in groups.values():
        signals = load_group(group)
        for position, source in enumerate(group):
            try:
                yield source, next(signals)
            except InputError as error:
                yield source, error
                if group[position + 1 :]:
                    signals = load_group(group[position + 1 :])


def _fingerprint(series: Series) -> bytes:
    return hashlib.sha256(np.ascontiguousarray(series.values).data).digest()


def _duplicates(signal: Signal, first_with: dict[bytes, str]) -> _Flaws:
    fingerprint, name = _fingerprint(signal.test), f"{signal.dataset}/{signal.name}"
    if first_with.setdefault(fingerprint, name) != name:
        yield "duplicate signal", f"the same test values as {first_with[fingerprint]}"
    same_size = (part for part in signal.train if len(part) == len(signal.test))
    if fingerprint in map(_fingerprint, same_size):
        yield "duplicate training part", "the same values as the test part"
    if repeats := sum(int(part.times.duplicated().sum()) for part in (signal.test, *signal.train)):
        yield "duplicate times", f"rows that repeat an earlier time: {repeats:,}"
    if repeats := int(signal.truth.duplicated(["start", "end"]).sum()):
        yield "duplicate labels", f"anomalies that repeat an earlier one: {repeats:,}"


def _label_flaws(signal: Signal) -> _Flaws:
    times = signal.test.times.sort_values()
    spans = times_to_spans(times, signal.truth)
    for start, end, rows in zip(
        signal.truth["start"], signal.truth["end"], np.diff(spans).ravel(), strict=True
    ):
        if start < times[0] or end > times[-1]:
            detail = f"{start} to {end}, but the test part is {times[0]} to {times[-1]}"
            yield "label out of range", detail
        elif rows <= 0:
            yield "label out of range", f"{start} to {end} holds no row"
    if signal.truth.empty:
        yield "no anomaly", "the test part has no labelled anomaly"


def _training_flaws(signal: Signal) -> _Flaws:
    if signal.train_anomalies:
        yield "anomaly in training", f"training rows labelled anomalous: {signal.train_anomalies:,}"
    rows = sum(map(len, signal.train))
    if rows and not extents_of(*(part.values for part in signal.train)).any():
        yield "constant training part", f"no channel varies in its {rows:,} rows"
