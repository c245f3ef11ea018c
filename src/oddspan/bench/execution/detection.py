"""A detection job: fit once, score each signal, then flag and measure under each rule."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from safetensors.numpy import load, save

from oddspan.bench.execution.measures import measure
from oddspan.bench.execution.stages import Stopwatch
from oddspan.bench.planning.jobs import Entry, Job, Measured, Outcome
from oddspan.bench.storage.previews import pack_result, pack_signal
from oddspan.core.errors import InputError, counted
from oddspan.core.types import Floats
from oddspan.datasets import Signal
from oddspan.pipeline.model import Model
from oddspan.pipeline.scoring import Scored
from oddspan.prepare.grid import Grid
from oddspan.thresholds import Threshold

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class DetectionJob(Job):
    """``rules`` holds the threshold rule of each pipeline that shares this fit."""

    model: Model
    rules: Mapping[str, Threshold]
    metrics: tuple[str, ...]
    normal_only: bool
    scores: bytes | None = None
    """What an earlier run of this job stored. With it, nothing is fitted."""
    draws: bool = False

    def narrowed(self, entries: tuple[Entry, ...], scores: bytes | None, draws: bool) -> Self:
        return replace(self, entries=entries, scores=scores, draws=draws)

    def run(self, watch: Stopwatch) -> Outcome:
        signals = self.case.signals()
        outcome = Outcome(pictures=self._pictures(signals))
        if self.scores is None:
            kept = self._fit_and_score(signals, watch)
            outcome.scores = save(kept)
        else:
            kept = load(self.scores)
            self.model.held_out = kept.get("held out")

        named = self._by_name(signals)
        for entry in self.entries:
            signal = named[entry.signal]
            scored = Scored(signal.test, *grid_and_scores(kept, entry.signal))
            with watch.timing("threshold") as flagging:
                result = self.model.flag(scored, self.rules[entry.pipeline])
            # Signals that share a model share its cost, so that the columns add up.
            fit_wall, fit_cpu = kept["fit"] / len(signals)
            detect_wall, detect_cpu = kept[f"detect {entry.signal}"] + flagging
            figures, parts = measure(signal, result, self.metrics)
            figures |= {
                "elapsed": fit_wall + detect_wall,
                "fit_seconds": fit_wall,
                "detect_seconds": detect_wall,
                "cpu_seconds": fit_cpu + detect_cpu,
            }
            outcome.results[entry.result] = Measured(figures, parts, pack_result(result))
        return outcome

    def outcome_of_failure(self) -> Outcome:
        signals = self.case.signals()
        missed = {
            name: Measured(*measure(signal, None, self.metrics))
            for name, signal in self._by_name(signals).items()
        }
        results = {entry.result: missed[entry.signal] for entry in self.entries}
        return Outcome(results, self._pictures(signals))

    def _fit_and_score(self, signals: Sequence[Signal], watch: Stopwatch) -> Arrays:
        kept = {"fit": np.array(fit(self.model, signals[0], self.normal_only, watch))}
        if self.model.held_out is not None:
            kept["held out"] = self.model.held_out
        for name, signal in self._by_name(signals).items():
            with watch.timing("detect") as spent:
                scored = self.model.score(signal.test)
            own = {"detect": np.array(spent), **_arrays(scored, signal)}
            kept |= {f"{key} {name}": np.ascontiguousarray(array) for key, array in own.items()}
        return kept

    def _by_name(self, signals: Sequence[Signal]) -> dict[str, Signal]:
        return dict(zip((source.name for source in self.case.sources), signals, strict=True))

    def _pictures(self, signals: Sequence[Signal]) -> dict[str, bytes]:
        drawn = zip(self.case.digests, signals, strict=True) if self.draws else ()
        return {data: pack_signal(signal) for data, signal in drawn}


def fit(model: Model, signal: Signal, normal_only: bool, watch: Stopwatch) -> list[float]:
    """Fit as ``oddspan.detect`` would, and give the wall and processor seconds."""
    if normal_only and (signal.train_anomalies or not signal.train):
        rows = counted(signal.train_anomalies, "anomalous training row")
        raise InputError(
            f"This suite fits on normal data only, but {signal.name} has "
            f"{rows if signal.train else 'no training part'}."
        )
    # A method that draws from the global generators must not depend on the jobs before it.
    random.seed(model.parts.detector.seed)
    np.random.seed(model.parts.detector.seed % 2**32)  # noqa: NPY002
    with watch.timing("fit") as spent:
        model.fit_on(signal.test, signal.train)
    return spent


def _arrays(scored: Scored, signal: Signal) -> Arrays:
    grid, labels = scored.grid, signal.labels
    small = np.result_type(*map(np.min_scalar_type, (labels.min(), labels.max())))
    arrays = {"scores": scored.scores, "segments": grid.segments, "labels": labels.astype(small)}
    for name, rows in (("order", grid.order), ("slots", grid.slots)):
        if not np.array_equal(rows, np.arange(len(rows))):
            arrays[name] = rows
    return arrays


def grid_and_scores(kept: Arrays, signal: str) -> tuple[Grid, Floats]:
    """One signal's grid and its scores by slot, from what a job kept."""
    in_turn = np.arange(len(kept[f"labels {signal}"]))
    order, slots = (kept.get(f"{name} {signal}", in_turn) for name in ("order", "slots"))
    return Grid(order, slots, kept[f"segments {signal}"]), kept[f"scores {signal}"]
