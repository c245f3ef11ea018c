"""Raw traces under the learning settings: which rows train which model, and what it is tried on.

|                                           | A model an application | One model for all |
|-------------------------------------------|------------------------|-------------------|
| Also an early normal part of test traces  | LS1                    | LS2               |
| Undisturbed traces only                   | LS3                    | LS4               |
"""

import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

import numpy as np

from oddspan.core.component import PositiveFloat, PositiveInt
from oddspan.core.errors import InputError
from oddspan.core.series import Series
from oddspan.core.types import Ints
from oddspan.datasets.base import Files, Signal, SignalSource
from oddspan.datasets.exathlon.common import (
    ExathlonDataset,
    RealAnomalies,
    application_of,
    bin_labels,
)
from oddspan.datasets.exathlon.features import Projection, features_of, open_trace
from oddspan.datasets.tables import truth_from_labels

_ARCHIVE_NAME = re.compile(r"\d+_\d_\d+_\d+\.z(ip|\d\d)")
# One has no disturbed trace and the other no undisturbed one.
_APPLICATIONS_LEFT_OUT = ("7", "8")
_SHORTEST_EARLY_PART_S = 300


def archives(paths: Iterable[Path]) -> dict[str, Files]:
    """The parts of each trace among ``paths``. By name, .z01 and .z02 come before .zip."""
    parts = defaultdict(list)
    for path in sorted(paths, key=lambda path: path.name):
        if _ARCHIVE_NAME.fullmatch(path.name):
            parts[path.stem].append(path)
    return {trace: tuple(files) for trace, files in parts.items() if files[-1].suffix == ".zip"}


def is_undisturbed(trace: str) -> bool:
    return trace.split("_")[1] == "0"


class RawTraces(ExathlonDataset):
    learning: Literal["LS1", "LS2", "LS3", "LS4"] = "LS4"
    features: Literal["custom", "pca", "all"] = "custom"
    components: PositiveFloat = 19
    """How many principal components or, below 1, the share of the variance that they keep."""
    step: PositiveInt = 15

    how_to_get = "Download an application with: oddspan data fetch exathlon --apps 1"

    @abstractmethod
    def _training(self, files: Files) -> list[Series]:
        """The normal rows that train the model of a group."""

    @abstractmethod
    def _tests(self, sources: Sequence[SignalSource]) -> Iterator[tuple[Series, Ints]]:
        """The rows and labels that each source is scored on."""

    def read(self, name: str, files: Files) -> Signal:
        return next(self.read_group([SignalSource(self, name, files)]))

    def read_group(self, sources: Sequence[SignalSource]) -> Iterator[Signal]:
        train = self._training(sources[0].files)
        if not train:
            raise InputError(
                f"No undisturbed trace is there to train a model for {sources[0].name}. "
                f"Run: oddspan data fetch exathlon --apps {application_of(sources[0].name)}"
            )
        channels = train[0].channels
        train = [trace.select(channels) for trace in train]
        project = Projection(train, self.components) if self.features == "pca" else None
        if project:
            train = [project(trace) for trace in train]
        for source, (rows, labels) in zip(sources, self._tests(sources), strict=True):
            test = project(rows.select(channels)) if project else rows.select(channels)
            truth = truth_from_labels(test.times, labels)
            yield Signal(self.name, source.name, test, truth, tuple(train))

    @property
    def _all_metrics(self) -> bool:
        return self.features != "custom"

    @property
    def _many_examples(self) -> bool:
        return self.learning in ("LS1", "LS2")

    def _group_of(self, name: str) -> str:
        return f"app{application_of(name)}" if self.learning in ("LS1", "LS3") else "all"

    def _present(self) -> dict[str, Files]:
        return {
            trace: files
            for trace, files in archives((self.folder / "raw").rglob("*.z*")).items()
            if application_of(trace) not in _APPLICATIONS_LEFT_OUT
        }

    def _group_files(self, name: str, traces: dict[str, Files]) -> Files:
        group = self._group_of(name)
        return tuple(
            path for trace in traces if self._group_of(trace) == group for path in traces[trace]
        )


class Exathlon(RawTraces, RealAnomalies):
    """Exathlon's raw traces: the undisturbed ones train, and the disturbed ones are scored."""

    name = "exathlon"
    size = 31

    def files(self) -> dict[str, Files]:
        traces = self._present()
        found = {}
        for name in traces:
            if not is_undisturbed(name):
                needed = {
                    trace: files
                    for trace, files in traces.items()
                    if self._many_examples or is_undisturbed(trace) or trace == name
                }
                found[name] = (self._truth_file, *self._group_files(name, needed))
        return found

    def _training(self, files: Files) -> list[Series]:
        train = []
        for trace, parts in archives(files).items():
            if is_undisturbed(trace):
                train.append(self._read(parts)[0])
            elif self._many_examples:
                rows, labels = self._labelled(trace, files)
                if early := self._early_rows(labels):
                    # A copy, so that the rest of the trace is not kept.
                    train.append(rows.take(np.arange(early)))
        return train

    def _tests(self, sources: Sequence[SignalSource]) -> Iterator[tuple[Series, Ints]]:
        for source in sources:
            rows, labels = self._labelled(source.name, source.files)
            early = self._early_rows(labels)
            yield rows.take(slice(early, None)), labels[early:]

    def _read(self, parts: Files) -> tuple[Series, Ints]:
        raw = open_trace(parts, self._all_metrics)
        return self._scaled(features_of(raw, self.step, self._all_metrics)), raw.seconds

    def _labelled(self, trace: str, files: Files) -> tuple[Series, Ints]:
        rows, seconds = self._read(archives(files)[trace])
        return rows, bin_labels(seconds, self._anomalies(files[0], trace), self.step)

    def _early_rows(self, labels: Ints) -> int:
        """How many of a test trace's rows train: half of those before its first anomaly."""
        early = int(np.argmax(np.append(labels, 1) != 0)) // 2
        return early if self._many_examples and early * self.step >= _SHORTEST_EARLY_PART_S else 0
