"""Detecting in each series of a long table, in parallel."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from oddspan.core.errors import InputError, listed
from oddspan.core.progress import progress
from oddspan.core.series import Series
from oddspan.core.types import Bools, Floats, Ints
from oddspan.pipeline.model import Model
from oddspan.pipeline.result import Result

PARALLEL_FROM_READINGS = 150_000
"""Below this, starting worker processes costs more than they save."""

SERIES_AS_READINGS = 400
"""What fitting one more series costs, however short it is."""


@dataclass(frozen=True, eq=False, repr=False)
class GroupResults:
    """The events of all series, led by the group column, and scores and flags in input order."""

    events: pd.DataFrame
    scores: Floats
    flags: Bools
    groups: dict[Any, Result]
    """Each series' own result, to plot or report. Series that could not be scored are absent."""
    notes: tuple[str, ...]
    _keys: pd.DataFrame

    def rows(self) -> pd.DataFrame:
        """The group, ``time``, ``score`` and ``flag`` of each input row."""
        return self._keys.assign(score=self.scores, flag=self.flags)

    def __repr__(self) -> str:
        return f"<Results of {len(self.groups):,} series: {len(self.events):,} events>"


def detect_groups(
    model: Model,
    column: str,
    groups: Mapping[Any, tuple[Series, Ints]],
    training: Mapping[str, Sequence[Series]],
) -> GroupResults:
    """Run a fitted model on each series, or fit an unfitted one to each.

    A series that cannot be scored, for being too short say, gets scores of 0 and a note.
    """
    readings = sum(series.values.size + SERIES_AS_READINGS for series, _ in groups.values())
    parallel = Parallel(-1 if readings >= PARALLEL_FROM_READINGS else 1, return_as="generator")
    outcomes = parallel(
        delayed(_detect)(model, series, training.get(str(name), ()))
        for name, (series, _) in groups.items()
    )
    results: dict[Any, Result] = {}
    failures: dict[str, str] = {}
    with progress("Detecting", len(groups)) as advance:
        for name, outcome in zip(groups, outcomes, strict=True):
            if isinstance(outcome, Result):
                results[name] = outcome
            else:
                failures[name] = outcome
            advance(1)
    if not results:
        raise InputError("No series could be scored. {}: {}".format(*next(iter(failures.items()))))

    sizes = [len(rows) for _, rows in groups.values()]
    input_order = np.argsort(np.concatenate([rows for _, rows in groups.values()]))
    scores, flags = np.zeros(sum(sizes)), np.zeros(sum(sizes), dtype=bool)
    for name, result in results.items():
        scores[groups[name][1]], flags[groups[name][1]] = result.scores, result.flags
    first, *others = (series.times for series, _ in groups.values())
    keys = pd.DataFrame({"time": first.append(others)[input_order]})
    events = pd.concat([result.events for result in results.values()], ignore_index=True)
    label = "group" if column in {*events.columns, "time", "flag"} else column
    names = pd.Index(list(groups))
    keys.insert(0, label, names.repeat(sizes)[input_order])
    counts = [len(results[name].events) if name in results else 0 for name in groups]
    events.insert(0, label, names.repeat(counts))
    notes = _notes(results, failures)
    if training and (untrained := [name for name in map(str, results) if name not in training]):
        notes += (f"{listed(untrained, 3)}: Not in the training data, so compared with itself.",)
    return GroupResults(events, scores, flags, results, notes, keys)


def _detect(model: Model, series: Series, train: Sequence[Series]) -> Result | str:
    try:
        fitted = model if model.fitted else copy.deepcopy(model).fit_on(series, train)
        return fitted.detect(series)
    except InputError as error:
        return str(error)


def _notes(results: Mapping[str, Result], failures: Mapping[str, str]) -> tuple[str, ...]:
    """Each kind of note once, with the series that it concerns unless it concerns them all."""
    notes = [(name, note) for name, result in results.items() for note in result.notes]
    notes += [(name, f"Not scored: {reason}") for name, reason in failures.items()]
    kinds: dict[str, tuple[str, list[str]]] = {}
    for name, note in notes:
        wording = "".join(filter(str.isalpha, note))
        kinds.setdefault(wording, (note, []))[1].append(str(name))
    return tuple(
        note if len(names) == len(results) + len(failures) else f"{listed(names, 3)}: {note}"
        for note, names in kinds.values()
    )
