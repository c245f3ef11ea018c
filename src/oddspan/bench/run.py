"""A run folder, read-only: its results, its tables and its record."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from oddspan.bench.analysis import (
    anomaly_types,
    explainer_tables,
    groups,
    leaderboard,
    oracle,
    ranks,
)
from oddspan.bench.analysis.columns import detection_table
from oddspan.bench.analysis.statistics import ORION_NAMES
from oddspan.bench.analysis.verdict import verdicts
from oddspan.bench.planning.suites import SUITES
from oddspan.bench.storage.previews import Preview
from oddspan.bench.storage.reader import Reader
from oddspan.bench.storage.score_files import export_scores
from oddspan.core.errors import InputError, counted, listed
from oddspan.metrics.catalog import with_companions
from oddspan.metrics.explanation import FALSE_ALARM
from oddspan.metrics.own import column_of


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
        self.datasets: dict[str, dict[str, Any]] = {}
        """What is known of each dataset, by its label."""
        for session in self.sessions:
            self.datasets |= session["datasets"]
        asked = (name for session in self.sessions for name in session["plan"]["metrics"])
        columns = map(column_of, with_companions([*SUITES[self.suite].metrics, *asked]))
        self.metrics = [ORION_NAMES.get(name, name) for name in columns]
        """The columns of the metrics that the suite or any of the run's plans asked for."""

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
        return [label for label in present if not self.datasets[label]["synthetic"]] or present

    @property
    def detector_leaderboard(self) -> pd.DataFrame:
        """Means over the ranked datasets. Each ``group`` is ranked apart."""
        return self._leaderboards[0]

    @property
    def by_dataset(self) -> pd.DataFrame:
        return self._leaderboards[1]

    @cached_property
    def by_seed(self) -> pd.DataFrame:
        """``by_dataset`` for each seed alone, without intervals."""
        if (results := self._grouped).empty:
            return results
        keys = ["pipeline", "dataset", "iteration", "group"]
        return leaderboard.by_dataset(results, self.headline, self.metrics, keys)

    @cached_property
    def tuning(self) -> pd.DataFrame:
        """How each point of a grid did on the tuning split, which no other table counts."""
        if (results := detection_table(self._reader.results("tuning"))).empty:
            return results
        return leaderboard.by_dataset(results, self.headline, self.metrics)

    @cached_property
    def friedman(self) -> pd.DataFrame:
        """For each group, the test that all detectors rank alike over the signals."""
        return ranks.for_each_group(ranks.friedman, self.by_signal())

    @cached_property
    def pairwise(self) -> pd.DataFrame:
        """For every two detectors of a group: where each is better, and a signed-rank test."""
        return ranks.for_each_group(ranks.pairwise, self.by_signal())

    @cached_property
    def verdicts(self) -> list[str]:
        """Who leads each ranking and whether the lead is real, in words."""
        return [*verdicts(self.detector_leaderboard), *verdicts(self.explainer_leaderboard)]

    @cached_property
    def by_type(self) -> pd.DataFrame:
        """AD1 to AD4 by anomaly type and level, for the datasets that have types."""
        named = [label for label, facts in self.datasets.items() if len(facts["type_names"]) > 1]
        typed = sorted({*named, *self._reader.typed_datasets()})
        parts, results = self._reader.parts("detection", typed), self.detection_results
        if parts.empty:
            return parts
        table = anomaly_types.by_type(results[results["dataset"].isin(typed)], parts, self.scores)
        return anomaly_types.with_means(self._with_type_names(table))

    @cached_property
    def over_thresholds(self) -> pd.DataFrame:
        """The headline figure's median and oracle best, for each detector with several rules."""
        if (board := self.detector_leaderboard).empty:
            return board
        return oracle.over_thresholds(board, self._ranked, self.headline)

    @cached_property
    def explanation_results(self) -> pd.DataFrame:
        """A row for each explanation job, with the means of its anomalies' figures."""
        return explainer_tables.by_job(self._reader.results("explanation"), self.explanations)

    @cached_property
    def explanations(self) -> pd.DataFrame:
        """A row for each explainer, anomaly and seed: its sentence and its figures."""
        table = self._reader.parts("explanation", self.datasets)
        if table.empty:
            return table
        jobs = self._reader.results("explanation").drop_duplicates("job").set_index("job")
        table = table.drop(columns="status").join(jobs[["ranges", "scaling"]], on="job")
        return explainer_tables.with_refusals(self._with_type_names(table))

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
            (label, count, self.datasets[label]["size"], self.datasets[label]["synthetic"])
            for label, count in signals.groupby("dataset")["signal"].nunique().items()
        ]
        return pd.DataFrame(rows, columns=["dataset", "signals", "of", "synthetic"])

    @cached_property
    def notes(self) -> list[str]:
        """What a reader of the tables must know."""
        stored = self.sessions[-1].get("notes", [])
        return [*self._notes_on_data(), *stored, *self._notes_on_ranks(), *self._notes_on_jobs()]

    @cached_property
    def unfinished(self) -> int:
        """How many results are still to come."""
        return self._reader.unfinished()

    def by_signal(self, figure: str = "score", lowest: bool = False) -> dict[str, pd.DataFrame]:
        """For each group, a figure by signal and pipeline. It is negated if ``lowest`` is best."""
        each = groups.ranked_groups(self._ranked) if len(self._ranked) else []
        sign = -1 if lowest else 1
        return {group: sign * ranks.by_signal(rows, self.headline, figure) for group, rows in each}

    def type_names(self, dataset: str) -> dict[int, str]:
        """The name of each anomaly type of a dataset."""
        own = {int(kind): name for kind, name in self.datasets[dataset]["type_names"].items()}
        return {FALSE_ALARM: explainer_tables.FALSE_ALARM} | own

    def picture(self, job: str) -> Preview | None:
        """A detection job's signal, truth, scores and events. None if its data was unreadable."""
        [picture] = self.previews([job])
        return picture

    def previews(self, jobs: Iterable[str]) -> Iterator[Preview | None]:
        """The ``picture`` of each job in turn."""
        return self._reader.previews(jobs)

    def scores(self, job: str) -> pd.DataFrame:
        """The ``score`` and ``label`` of every row of a detection job's signal, in time order."""
        return self._reader.scores(job)

    def export_scores(
        self, out: str | os.PathLike[str], pipelines: Sequence[str] = ()
    ) -> list[Path]:
        """Write each job's times, scores and flags into a new folder, and give the paths."""
        return export_scores(self.folder, out, pipelines)

    def __repr__(self) -> str:
        return f"<Run of {self.suite} in {self.folder}: {counted(len(self.results), 'result')}>"

    @cached_property
    def _leaderboards(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        if self.detection_results.empty:
            return pd.DataFrame(), pd.DataFrame()
        ranked = self.ranked_datasets
        return leaderboard.leaderboards(self._grouped, self.headline, ranked, self.metrics)

    @cached_property
    def _grouped(self) -> pd.DataFrame:
        if (results := self.detection_results).empty:
            return results
        parts = results.groupby(results["dataset"].isin(self.ranked_datasets))
        return results.assign(
            group=pd.concat([groups.of_detectors(rows, self.datasets) for _, rows in parts])
        )

    @cached_property
    def _ranked(self) -> pd.DataFrame:
        results = self._grouped
        return results[results["dataset"].isin(self.ranked_datasets)] if len(results) else results

    def _with_type_names(self, table: pd.DataFrame) -> pd.DataFrame:
        names = {label: self.type_names(label) for label in self.datasets}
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

    def _notes_on_ranks(self) -> Iterator[str]:
        if (board := self.detector_leaderboard).empty:
            return
        if board["group"].nunique() > 1:
            yield "Each group is ranked apart, since its figures are not comparable with another's."
        adapting = board["pipeline"][board["group"].str.contains(groups.SELF_CALIBRATING)].unique()
        if len(adapting):
            yield f"Not shown to keep this suite's rule of normal data only: {listed(adapting)}."
        finished = self._ranked[self._ranked["status"] == "OK"]
        probed = finished.reindex(columns=["self_calibrating"]).notna().all(axis=None)
        if SUITES[self.suite].normal_only and not probed:
            yield "Some results were stored without a probe for calibrating on the scored rows."
        if len(self.over_thresholds):
            yield "The best of several threshold rules is an oracle: picking it takes the labels."

    def _notes_on_jobs(self) -> Iterator[str]:
        asked, answered = (
            set(table.get("pipeline", ()))
            for table in (self.explanation_results, self.explanations)
        )
        if asked - answered:
            yield f"Unranked, with no range explained: {listed(sorted(asked - answered))}."
        if len(self.failures):
            first = self.failures.iloc[0]
            yield (
                f"{counted(len(self.failures), 'job')} failed, first {first['pipeline']} on "
                f"{first['signal']} of {first['dataset']}: {first['error']}"
            )
        if self.unfinished:
            yield f"This run is unfinished, with {counted(self.unfinished, 'result')} to come."
