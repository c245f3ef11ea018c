"""A run folder, read-only: its results, its tables and its record."""

import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from oddspan.bench.analysis import anomaly_types, explainer_tables, leaderboard
from oddspan.bench.analysis.columns import detection_table
from oddspan.bench.planning.suites import SUITES
from oddspan.bench.storage.previews import Picture
from oddspan.bench.storage.reader import Reader
from oddspan.core.errors import InputError, counted, listed
from oddspan.metrics.explanation import FALSE_ALARM


class Run:
    """Each table is read when first used, and is empty if the run has no jobs of its kind."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self._reader = Reader(self.folder)
        self.sessions = self._reader.sessions()
        """For each time the run was started: ``run_id``, ``started``, ``plan`` and ``machines``."""
        if not self.sessions:
            raise InputError(f"{folder} holds no results yet.")
        self.suite: str = self.sessions[0]["suite"]
        self.headline = SUITES[self.suite].headline
        """The figure from which the detectors' ``score`` is made."""
        self._datasets: dict[str, dict[str, Any]] = {}
        for session in self.sessions:
            self._datasets |= session["datasets"]

    @property
    def results(self) -> pd.DataFrame:
        """A row for each detector, signal and seed; with no detectors, each explanation job."""
        return self.explanation_results if self.detection_results.empty else self.detection_results

    @property
    def leaderboard(self) -> pd.DataFrame:
        """The detectors, best first; with no detectors, the explainers."""
        no_detectors = self.detection_results.empty
        return self.explainer_leaderboard if no_detectors else self.detector_leaderboard

    @cached_property
    def detection_results(self) -> pd.DataFrame:
        return detection_table(self._reader.results("detection"))

    @cached_property
    def ranked_datasets(self) -> list[str]:
        """Those that detectors are ranked on. Synthetic ones count only if there are no others."""
        present = list(self.detection_results.get("dataset", pd.Series()).unique())
        return [label for label in present if not self._datasets[label]["synthetic"]] or present

    @property
    def detector_leaderboard(self) -> pd.DataFrame:
        """Means over the ranked datasets."""
        return self._leaderboards[0]

    @property
    def by_dataset(self) -> pd.DataFrame:
        return self._leaderboards[1]

    @cached_property
    def by_type(self) -> pd.DataFrame:
        """AD1 to AD4 by anomaly type and level, for the datasets that have types."""
        named = [label for label, facts in self._datasets.items() if len(facts["type_names"]) > 1]
        typed = sorted({*named, *self._reader.typed_datasets()})
        parts, results = self._reader.parts("detection", typed), self.detection_results
        if parts.empty:
            return parts
        table = anomaly_types.by_type(results[results["dataset"].isin(typed)], parts, self.scores)
        return self._with_type_names(table)

    @cached_property
    def over_thresholds(self) -> pd.DataFrame:
        """The headline figure's median and oracle best, for each detector with several rules."""
        if (board := self.detector_leaderboard).empty:
            return board
        return leaderboard.over_thresholds(board, self.detection_results, self.headline)

    @cached_property
    def explanation_results(self) -> pd.DataFrame:
        """A row for each explanation job, with the means of its anomalies' figures."""
        return explainer_tables.by_job(self._reader.results("explanation"), self.explanations)

    @cached_property
    def explanations(self) -> pd.DataFrame:
        """A row for each explainer, anomaly and seed: its sentence and its figures."""
        table = self._reader.parts("explanation", self._datasets)
        if table.empty:
            return table
        jobs = self._reader.results("explanation").drop_duplicates("job").set_index("job")
        table = table.drop(columns="status").join(jobs[["ranges", "scaling"]], on="job")
        return self._with_type_names(table)

    @cached_property
    def explanations_by_type(self) -> pd.DataFrame:
        anomalies = self.explanations
        return anomalies if anomalies.empty else explainer_tables.by_type(anomalies)

    @cached_property
    def explainer_leaderboard(self) -> pd.DataFrame:
        """A row for each dataset and explainer."""
        if (typed := self.explanations_by_type).empty:
            return typed
        return explainer_tables.leaderboard(typed, self.explanations, self.explanation_results)

    @cached_property
    def failures(self) -> pd.DataFrame:
        """A row for each failed job, with its ``stage``, that stage's time and its traceback."""
        return self._reader.failures()

    @cached_property
    def coverage(self) -> pd.DataFrame:
        """For each dataset: how many ``signals`` ran, ``of`` how many, and if it is synthetic."""
        columns = ["dataset", "signal"]
        tables = self.detection_results, self.explanations
        signals = pd.concat([table.reindex(columns=columns) for table in tables])
        rows = [
            (label, count, self._datasets[label]["size"], self._datasets[label]["synthetic"])
            for label, count in signals.groupby("dataset")["signal"].nunique().items()
        ]
        return pd.DataFrame(rows, columns=["dataset", "signals", "of", "synthetic"])

    @cached_property
    def notes(self) -> list[str]:
        """What a reader of the tables must know."""
        return [*self._notes_on_data(), *self._notes_on_jobs()]

    def type_names(self, dataset: str) -> dict[int, str]:
        """The name of each anomaly type of a dataset."""
        own = {int(kind): name for kind, name in self._datasets[dataset]["type_names"].items()}
        return {FALSE_ALARM: "false alarm"} | own

    def picture(self, job: str) -> Picture | None:
        """A detection job's signal, truth, scores and events. None if its data was unreadable."""
        [picture] = self.pictures([job])
        return picture

    def pictures(self, jobs: Iterable[str]) -> Iterator[Picture | None]:
        """The ``picture`` of each job in turn."""
        return self._reader.pictures(jobs)

    def scores(self, job: str) -> pd.DataFrame:
        """The ``score`` and ``label`` of every row of a detection job's signal, in time order."""
        return self._reader.scores(job)

    def __repr__(self) -> str:
        return f"<Run of {self.suite} in {self.folder}: {counted(len(self.results), 'result')}>"

    @cached_property
    def _leaderboards(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        if self.detection_results.empty:
            return pd.DataFrame(), pd.DataFrame()
        return leaderboard.leaderboards(self.detection_results, self.headline, self.ranked_datasets)

    def _with_type_names(self, table: pd.DataFrame) -> pd.DataFrame:
        names = {label: self.type_names(label) for label in self._datasets}
        pairs = zip(table["dataset"], table["type"], strict=True)
        return table.assign(type=[names[dataset].get(kind, str(kind)) for dataset, kind in pairs])

    def _notes_on_data(self) -> Iterator[str]:
        coverage = list(self.coverage.itertuples())
        partial = [row for row in coverage if row.signals < row.of]
        if parts := [f"{row.dataset} {row.signals:,} of {row.of:,}" for row in partial]:
            yield f"Signals in this run: {listed(parts, 20)}."
        if synthetic := [row.dataset for row in coverage if row.synthetic]:
            apart = self.ranked_datasets and not set(synthetic) & set(self.ranked_datasets)
            aside = ", left out of the detectors' means" if apart else ""
            yield f"Synthetic anomalies{aside}: {listed(synthetic)}."
        tables = {"Detection": self.detection_results, "Explanation": self.explanations}
        for kind, table in tables.items():
            if len(table) and len(own := table["dataset"][table["scaling"] == "trace"].unique()):
                yield f"{kind} on {listed(own)} scales each trace by all its rows, test rows too."

    def _notes_on_jobs(self) -> Iterator[str]:
        if len(self.detector_leaderboard) and self.detector_leaderboard["signals"].nunique() > 1:
            yield "The detectors ran on different signals, so their means are not comparable."
        if len(self.over_thresholds):
            yield "The best of several threshold rules is an oracle: picking it takes the labels."
        if len(self.failures):
            first = self.failures.iloc[0]
            yield (
                f"{counted(len(self.failures), 'job')} failed, first {first['pipeline']} on "
                f"{first['signal']} of {first['dataset']}: {first['error']}"
            )
        if unfinished := self._reader.unfinished():
            yield f"This run is unfinished, with {counted(unfinished, 'result')} to come."
