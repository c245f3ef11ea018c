"""Explaining a range that the user names."""

import copy
import functools
import os
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from oddspan.api.detect import load, read_training, take_read_options
from oddspan.core.errors import InputError
from oddspan.core.events import times_to_spans
from oddspan.core.series import Series
from oddspan.core.types import Spans
from oddspan.events.builder import EventBuilder
from oddspan.events.filters import Filters
from oddspan.explainers import EXPLAINERS, Explainer, Explanation
from oddspan.explainers.events import anomalies_of
from oddspan.io import ReadOptions, parse_time, read_series
from oddspan.pipeline.model import Model
from oddspan.pipeline.stream import Stream

EXAMINED_CELLS = 2**20
"""The readings around a range that a detector is given, when it is asked about the range."""


def explain(
    data: Any,
    start: Any,
    end: Any,
    train: Any = None,
    method: str | type[Explainer] | Explainer = "auto",
    model: Any = None,
    **settings: Any,
) -> Explanation:
    """Say why the rows from ``start`` to ``end``, both included, are odd.

    They are compared with the rows around them, and with ``train`` or else with the training rows
    that ``model`` keeps. ``lime`` explains the score of ``model``, which is a fitted model or its
    file, or of the default detector if none is given. ``settings`` go to the method or the reader.
    """
    read = take_read_options(settings)
    explainer = EXPLAINERS.make(method).with_settings(settings)
    return explain_with(explainer, read_series(data, read), start, end, train, model, read)


def explain_with(
    explainer: Explainer,
    series: Series,
    start: Any,
    end: Any,
    train: Any,
    model: Any,
    read: ReadOptions,
) -> Explanation:
    """Explain a range of a series that has been read."""
    ordered = series.in_time_order()
    span = _span(ordered.times, start, end, read)
    training = read_training(train, read)
    if model is not None or explainer.needs_scorer:
        model = _fitted(model, series, training)

    channels = model.channels if model else (training or [series])[0].channels
    reference = model.context if model else None
    if training:
        parts = [part.in_time_order().select(channels).values for part in training]
        reference = np.concatenate(parts)
    ordered, scorer = ordered.select(channels), model.scorer if model else None
    [anomaly] = anomalies_of(ordered.values, span, channels, reference, scorer)
    [(first, stop)] = span.tolist()
    by_evidence = functools.partial(_by_evidence, explainer, ordered, first, stop, training, model)
    return explainer.explain(replace(anomaly, by_evidence=by_evidence))


def _by_evidence(
    explainer: Explainer,
    ordered: Series,
    start: int,
    stop: int,
    training: list[Series],
    model: Model | None,
) -> Explanation | None:
    """The reason of the given model or the default detector, if it would flag the range."""
    reach = EXAMINED_CELLS // len(ordered.channels) // 2
    first = max(start - reach, 0)
    near, start, stop = ordered.take(slice(first, stop + reach)), start - first, stop - first
    try:
        scored = (model if model and model.expects else Model().fit(training, near)).score(near)
    except InputError:
        return None  # Too few rows, or training data at another step: the contrast must do.
    grid = scored.grid
    slots = grid.slots[start:stop]
    within = np.ptp(grid.segments[:, 1].searchsorted(slots, side="right")) == 0
    if not (scored.expectation and within and scored.scores[slots].max() >= 1):
        return None
    builder = EventBuilder(near, grid, scored.expectation, Filters(), explainer)
    return builder.explanation(start, stop)


def _fitted(given: Any, series: Series, training: list[Series]) -> Model:
    found = load(given) if isinstance(given, str | os.PathLike) else given or Model()
    model = found.model if isinstance(found, Stream) else found
    if not isinstance(model, Model):
        raise InputError("model must come from oddspan.fit or oddspan.load, or be a model's path.")
    if model.fitted is not None:
        return model
    # Left to learn as it examines, a detector would learn from the explainer's made-up windows.
    return copy.deepcopy(model).fit(training or [series] * model.expects, series)


def _span(times: pd.Index, start: Any, end: Any, read: ReadOptions) -> Spans:
    first, last = parse_time(start, times, read), parse_time(end, times, read)
    if last < first:
        raise InputError(f"The range ends at {last}, before it starts at {first}.")
    span = times_to_spans(times, pd.DataFrame({"start": [first], "end": [last]}))
    if span[0, 0] == span[0, 1]:
        covered = f", which runs from {times[0]} to {times[-1]}" if len(times) else ""
        raise InputError(f"No row from {first} to {last} is in the data{covered}.")
    return span
