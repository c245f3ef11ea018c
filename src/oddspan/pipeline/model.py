"""A model: preparation, detector, threshold rule and explainer, fitted together."""

import copy
import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from oddspan.core.errors import InputError, counted
from oddspan.core.events import span_peaks, spans_of, spans_to_times
from oddspan.core.series import Series
from oddspan.core.types import Bools, Floats, Spans
from oddspan.detectors import DETECTORS, Detector
from oddspan.detectors.each_channel import EachChannel
from oddspan.explainers import Explanation
from oddspan.explainers.events import CONTEXT_ROWS, explain_events
from oddspan.io import ReadOptions, read_series
from oddspan.pipeline.parts import DetectorChoice, build_parts
from oddspan.pipeline.result import Result, with_explanations
from oddspan.pipeline.scoring import Scored, checked_scores, hold_out, require_rows, score_segments
from oddspan.prepare.feed import feed_whole
from oddspan.prepare.grid import Grid, in_order
from oddspan.thresholds import Threshold

REFERENCE_CELLS = 2_000_000
"""The most training readings that a model keeps for its explanations."""

SCRAP_ROWS = 10
"""Beside a long segment, one shorter than this is stray stamps and is not learned from."""

STEP_TOLERANCE = 1.5
"""Training and later data must agree on their step within this factor."""


class Model:
    """Fit once, then detect on any data with the same channels.

    ``threshold`` and ``explainer`` choose those parts by name. Every other setting goes to the
    part that has it.
    """

    def __init__(self, /, detector: DetectorChoice = "auto", **settings: Any) -> None:
        self.parts = build_parts(detector, settings)
        self.name = DETECTORS.name_of(type(self.parts.detector))
        self.calibrates = self.parts.threshold.calibrated
        """Whether fitting sets training rows aside, to score them for a threshold rule."""
        self.fitted: Detector | None = None
        self.channels: tuple[str, ...] = ()
        self.step_seconds: float | None = None
        self.held_out: Floats | None = None
        self.reference: Floats | None = None
        self.notes: tuple[str, ...] = ()

    def fit(self, training: Sequence[Series]) -> Self:
        """Learn from one or more series of mostly normal rows."""
        if not training:
            raise InputError("Fitting needs at least one training series.")
        self._fit(training)
        last = training[-1].select(self.channels)
        kept = min(CONTEXT_ROWS, max(REFERENCE_CELLS // len(self.channels), 100))
        self.reference = last.values[np.argsort(last.times, kind="stable")[-kept:]]
        return self

    def fit_on(self, data: Series, train: Sequence[Series] = ()) -> Self:
        """Get ready to detect in ``data``: fit on ``train`` if there is any, else on the data."""
        if train:
            return self.fit(train)
        if self.parts.detector.causal:
            return self.fit_empty(data.channels)
        self._fit([data])
        self.reference, self.notes = None, ()
        return self

    def fit_empty(self, channels: tuple[str, ...]) -> Self:
        """Start a causal detector with no training part: it warms up on the rows that it scores."""
        if self.calibrates:
            raise InputError(
                f"{self.name} with the threshold rule {type(self.parts.threshold).__name__} needs "
                "a training part, since calibrating on the scored rows would look ahead."
            )
        self.channels = channels
        self.fitted = self.new_detector()
        self.fitted.fit([])
        return self

    def detect(self, data: Any, **reading: Any) -> Result:
        """Find and explain the events in a path, frame or array. Channels are matched by name."""
        self.fitted_detector()
        return self.flag(self.score(read_series(data, ReadOptions.of(reading), self.channels)))

    def score(self, series: Series) -> Scored:
        """The first half of ``detect``: scores on the series' time grid."""
        series = series.select(self.channels)
        notes = self.notes + series.notes
        grid, segments = self._prepare(series)
        self._check_step(grid, "The data")
        require_rows(self.name, self.parts.detector.min_rows, segments)
        scores = score_segments(self.scorer, self.parts.detector.min_rows, segments)
        if skipped := int(np.isnan(scores).sum()):
            notes += (f"Left {counted(skipped, 'time step')} unscored, cut off by a long gap.",)
        return Scored(series, grid, scores, tuple(dict.fromkeys(notes + grid.notes)))

    def flag(self, scored: Scored, threshold: Threshold | None = None) -> Result:
        """The second half of ``detect``. Another ``threshold`` rule needs no new fit."""
        series, grid, scores = scored.series, scored.grid, scored.scores
        rule = self.parts.threshold if threshold is None else self._calibrate(threshold)
        flags, line = np.zeros(grid.size, dtype=bool), np.full(grid.size, np.nan)
        for start, stop in grid.segments:
            if not np.isnan(scores[start]):
                flags[start:stop] = rule.flag(scores[start:stop])
                line[start:stop] = rule.line(scores[start:stop])
        scores = np.where(np.isnan(scores), np.nanmin(scores), scores)

        spans = _event_rows(flags, grid)
        events = spans_to_times(series.times[grid.order], spans)
        events["score"] = span_peaks(scores[grid.slots], spans)
        explanations = self._explain(in_order(series.values, grid.order), spans)
        return Result(
            with_explanations(events, explanations),
            grid.by_row(scores),
            grid.by_row(flags),
            grid.by_row(line),
            tuple(explanations),
            series,
            self.name,
            scored.notes,
        )

    def scorer(self, values: Floats) -> Floats:
        """The fitted detector's scores for consecutive, complete rows."""
        return checked_scores(self.name, self.fitted_detector().score(values), len(values))

    def fitted_detector(self) -> Detector:
        """The detector with what it learned. Raises before the fit."""
        if self.fitted is None:
            raise InputError("This model is not fitted. Make one with oddspan.fit.")
        return self.fitted

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as one file of arrays and JSON, for ``oddspan.load``."""
        from oddspan.pipeline.saving import save_model

        save_model(self, path)

    def new_detector(self) -> Detector:
        """An unfitted detector for this model's channels."""
        detector = self.parts.detector
        if detector.multichannel or len(self.channels) == 1:
            return copy.deepcopy(detector)
        return EachChannel(detector, len(self.channels))

    def __repr__(self) -> str:
        return f"<Model: {self.name} on {counted(len(self.channels), 'channel')}>"

    def _fit(self, training: Sequence[Series]) -> None:
        self.channels, self.step_seconds = training[0].channels, None
        training = [series.select(self.channels) for series in training]
        if all(np.isnan(series.values).all() for series in training):
            raise InputError("There is nothing to learn from: every reading is missing.")
        self.parts.preparation.fit(training)
        segments, notes = [], []
        for series in training:
            grid, pieces = self._prepare(series)
            self._check_step(grid, "One training series")
            self.step_seconds = self.step_seconds or grid.seconds
            segments += pieces
            notes += [f"Training data: {note}" for note in series.notes + grid.notes]
        self.notes = tuple(dict.fromkeys(notes))

        min_rows = self.parts.detector.min_rows
        require_rows(self.name, min_rows, segments)
        scrap_rows = min(max(map(len, segments)) // 100, SCRAP_ROWS)
        segments = [segment for segment in segments if len(segment) >= max(min_rows, scrap_rows)]
        set_aside: list[Floats] = []
        if self.calibrates:
            segments, set_aside = hold_out(self.name, min_rows, segments)
        self.fitted = self.new_detector()
        self.fitted.fit(segments)
        if set_aside:
            self.held_out = np.concatenate([self.scorer(segment) for segment in set_aside])
        self.parts.threshold = self._calibrate(self.parts.threshold)

    def _prepare(self, series: Series) -> tuple[Grid, list[Floats]]:
        detector = self.parts.detector
        if detector.causal:
            grid, values = feed_whole(series, detector.takes_missing)
            return grid, [values]
        return self.parts.preparation.segments(series, detector.takes_missing)

    def _calibrate(self, rule: Threshold) -> Threshold:
        if not rule.calibrated:
            return rule
        if self.held_out is None:
            raise InputError(f"{type(rule).__name__} needs held-out scores; this fit kept none.")
        rule = copy.deepcopy(rule)
        rule.fit(self.held_out)
        return rule

    def _check_step(self, grid: Grid, subject: str) -> None:
        if not (grid.seconds and self.step_seconds):
            return
        fine, coarse = sorted([grid.seconds, self.step_seconds])
        if coarse > STEP_TOLERANCE * fine:
            raise InputError(
                f"{subject} has a row every {grid.seconds:.6g} s, but the model learned from one "
                f"every {self.step_seconds:.6g} s. Fit with step={coarse:.6g}s to average both "
                "to the same step."
            )

    def _explain(self, values: Floats, spans: Spans) -> list[Explanation]:
        explainer = self.parts.explainer
        if explainer is None:
            return []
        return explain_events(explainer, values, spans, self.channels, self.reference, self.scorer)


def _event_rows(flags: Bools, grid: Grid) -> Spans:
    """Runs of flagged rows in time order. No run crosses from one segment into the next."""
    row_flags = flags[grid.slots]
    edges = np.searchsorted(grid.slots, grid.segments)
    return np.concatenate([start + spans_of(row_flags[start:stop]) for start, stop in edges])
