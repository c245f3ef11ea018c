"""A run folder, read-only: its results, its tables and its record."""

import itertools
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import load

from oddspan.bench import explainer_tables, leaderboard
from oddspan.bench.columns import detection_table
from oddspan.bench.detection import grid_and_scores
from oddspan.bench.explanation import FALSE_ALARM
from oddspan.bench.pictures import Picture, unpack
from oddspan.bench.schema import STORE_NAME, connect
from oddspan.bench.suites import SUITES
from oddspan.core.errors import InputError, counted, listed

_JOINED = "entries JOIN results ON result = id"
_NAMES = ("dataset", "pipeline", "signal", "iteration", "job", "status")
_SELECTED = "dataset, pipeline, signal, seed, id, status"
_IN_ORDER = "ORDER BY dataset, pipeline, signal, seed"
_ROWS_AT_ONCE = 2000


class Run:
    """Each table is read when first used, and is empty if the run has no jobs of its kind."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder)
        self.sessions: list[dict[str, Any]] = [
            json.loads(record)
            for (record,) in self._read("SELECT record FROM sessions ORDER BY rowid")
        ]
        """For each time the run was started: ``run_id``, ``started``, ``plan`` and ``machines``."""
        if not self.sessions:
            raise InputError(f"{folder} holds no results yet.")
        self.suite: str = self.sessions[0]["suite"]
        self.headline = SUITES[self.suite].headline
        """The figure from which the detectors' ``score`` is made."""
        self._datasets = {
            label: facts
            for session in self.sessions
            for label, facts in session["datasets"].items()
        }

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
        return detection_table(self._results("detection"))

    @property
    def detector_leaderboard(self) -> pd.DataFrame:
        """Means over datasets. Synthetic ones count only if there are no others."""
        return self._leaderboards[0]

    @property
    def by_dataset(self) -> pd.DataFrame:
        return self._leaderboards[1]

    @cached_property
    def by_type(self) -> pd.DataFrame:
        """AD1 to AD4 by anomaly type and level, for the datasets that have types."""
        results = self.detection_results
        typed = [label for label, facts in self._datasets.items() if len(facts["type_names"]) > 1]
        parts = self._parts("detection", typed)
        if parts.empty:
            return parts
        sums = parts.drop(columns=[name for name in _NAMES if name != "job"])
        names = {label: self.type_names(label) for label in typed}
        return leaderboard.by_type(results[results["dataset"].isin(typed)], sums, names)

    @cached_property
    def over_thresholds(self) -> pd.DataFrame:
        """The headline figure's median and oracle best, for each detector with several rules."""
        board = self.detector_leaderboard
        return (
            board
            if board.empty
            else leaderboard.over_thresholds(board, self.results, self.headline)
        )

    @cached_property
    def explanation_results(self) -> pd.DataFrame:
        """A row for each explanation job, with the means of its anomalies' figures."""
        jobs, anomalies = self._results("explanation"), self.explanations
        if anomalies.empty:
            return jobs
        figures = [name for name in explainer_tables.FIGURES if name in anomalies]
        return jobs.join(anomalies.groupby("job")[figures].mean(), on="job")

    @cached_property
    def explanations(self) -> pd.DataFrame:
        """A row for each explainer, anomaly and seed: its sentence and its figures."""
        table = self._parts("explanation", list(self._datasets))
        if table.empty:
            return table
        jobs = self._results("explanation").drop_duplicates("job").set_index("job")
        names = {label: self.type_names(label) for label in self._datasets}
        pairs = zip(table["dataset"], table["type"], strict=True)
        table["type"] = [names[dataset].get(kind, str(kind)) for dataset, kind in pairs]
        return table.drop(columns="status").join(jobs[["ranges", "scaling"]], on="job")

    @cached_property
    def explanations_by_type(self) -> pd.DataFrame:
        anomalies = self.explanations
        return anomalies if anomalies.empty else explainer_tables.by_type(anomalies)

    @cached_property
    def explainer_leaderboard(self) -> pd.DataFrame:
        """A row for each dataset and explainer."""
        typed = self.explanations_by_type
        return typed if typed.empty else explainer_tables.leaderboard(typed, self.explanations)

    @cached_property
    def failures(self) -> pd.DataFrame:
        """A row for each failed job, with its ``stage``, that stage's time and its traceback."""
        query = f"SELECT {_SELECTED}, figures, traceback FROM {_JOINED} WHERE status != 'OK'"
        told = ("stage", "stage_seconds", "error")
        rows = [
            (*names, *map(json.loads(figures).get, told), traceback)
            for *names, figures, traceback in self._read(f"{query} {_IN_ORDER}")
        ]
        return pd.DataFrame(rows, columns=[*_NAMES, *told, "traceback"]).drop(columns="status")

    @cached_property
    def coverage(self) -> pd.DataFrame:
        """For each dataset: how many ``signals`` ran, ``of`` how many, and if it is synthetic."""
        tables = [table for table in (self.detection_results, self.explanations) if len(table)]
        pairs = {
            pair for table in tables for pair in zip(table["dataset"], table["signal"], strict=True)
        }
        counts = pd.Series([dataset for dataset, _ in pairs]).value_counts().sort_index()
        rows = [
            (label, count, self._datasets[label]["size"], self._datasets[label]["synthetic"])
            for label, count in counts.items()
        ]
        return pd.DataFrame(rows, columns=["dataset", "signals", "of", "synthetic"])

    @cached_property
    def notes(self) -> list[str]:
        """What a reader of the tables must know."""
        notes, coverage = [], self.coverage
        partial = coverage[coverage["signals"] < coverage["of"]].itertuples()
        if parts := [f"{row.dataset} {row.signals:,} of {row.of:,}" for row in partial]:
            notes.append(f"Signals in this run: {listed(parts, 20)}.")
        if synthetic := coverage["dataset"][coverage["synthetic"].astype(bool)].tolist():
            left_out = (
                "" if len(synthetic) == len(coverage) else ", left out of the detectors' means"
            )
            notes.append(f"Synthetic anomalies{left_out}: {listed(synthetic)}.")
        for kind, table in (
            ("Detection", self.detection_results),
            ("Explanation", self.explanations),
        ):
            if len(table) and (own := table["dataset"][table["scaling"] == "trace"].unique()).size:
                notes.append(f"{kind} on {listed(own)} scales each trace by its own test rows too.")
        if len(self.detector_leaderboard) and self.detector_leaderboard["signals"].nunique() > 1:
            notes.append("The detectors ran on different signals, so their means differ in kind.")
        if len(self.over_thresholds):
            notes.append(
                "The best of several threshold rules is an oracle: it takes the labels to pick."
            )
        if len(self.failures):
            first = self.failures.iloc[0]
            notes.append(
                f"{counted(len(self.failures), 'job')} failed, first {first['pipeline']} on "
                f"{first['signal']}: {first['error']}"
            )
        [(pending,)] = self._read(
            "SELECT count(*) FROM entries WHERE result NOT IN (SELECT id FROM results)"
        )
        return notes + [f"Unfinished: {counted(pending, 'result')} still to come."] * bool(pending)

    def type_names(self, dataset: str) -> dict[int, str]:
        """The name of each anomaly type of a dataset."""
        own = {int(kind): name for kind, name in self._datasets[dataset]["type_names"].items()}
        return {FALSE_ALARM: "false alarm"} | own

    def picture(self, job: str) -> Picture | None:
        """A detection job's signal, truth, scores and events. None if its data was unreadable."""
        query = (
            f"SELECT pictures.picture, results.picture FROM {_JOINED} JOIN pictures USING (data)"
        )
        found = list(self._read(f"{query} WHERE id = ? LIMIT 1", job))
        return unpack(*found[0]) if found else None

    def scores(self, job: str) -> pd.DataFrame:
        """The ``score`` and ``label`` of every row of a detection job's signal, in time order."""
        query = f"SELECT signal, scores FROM {_JOINED} JOIN fits USING (job) WHERE id = ? LIMIT 1"
        for signal, blob in list(self._read(query, job)):
            kept = load(blob)
            grid, scores = grid_and_scores(kept, signal)
            labels = kept[f"labels {signal}"][grid.order].astype(np.int64)
            return pd.DataFrame({"score": scores[grid.slots], "label": labels})
        raise InputError(f"{self.folder} holds no scores of a job {job}.")

    def entry(self, job: str) -> dict[str, Any]:
        """The names of the job whose id begins with ``job``, and the ``plan`` that asked for it."""
        query = f"SELECT {_SELECTED}, session FROM {_JOINED} WHERE substr(id, 1, ?) = ? GROUP BY id"
        found = list(self._read(f"{query} LIMIT 2", len(job), job))
        if len(found) != 1:
            raise InputError(
                f"{'Several jobs' if found else 'No job'} of {self.folder} "
                f"{'begin' if found else 'begins'} with {job!r}. See the column job of results.csv."
            )
        *names, run_id = found[0]
        plan = next(session["plan"] for session in self.sessions if session["run_id"] == run_id)
        return dict(zip(_NAMES, names, strict=True), plan=plan)

    def __repr__(self) -> str:
        return f"<Run of {self.suite} in {self.folder}: {counted(len(self.results), 'result')}>"

    @cached_property
    def _leaderboards(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        results = self.detection_results
        if results.empty:
            return pd.DataFrame(), pd.DataFrame()
        present = list(results["dataset"].unique())
        real = [label for label in present if not self._datasets[label]["synthetic"]]
        return leaderboard.leaderboards(results, self.headline, real or present)

    def _results(self, kind: str) -> pd.DataFrame:
        query = f"SELECT {_SELECTED}, labels, figures FROM {_JOINED} WHERE kind = ? {_IN_ORDER}"
        return _table(
            dict(zip(_NAMES, names, strict=True)) | json.loads(labels) | json.loads(figures)
            for *names, labels, figures in self._read(query, kind)
        )

    def _parts(self, kind: str, datasets: list[str]) -> pd.DataFrame:
        query = (
            f"SELECT {_SELECTED}, parts FROM {_JOINED} WHERE kind = ? AND dataset = ? {_IN_ORDER}"
        )
        return _table(
            dict(zip(_NAMES, names, strict=True)) | part
            for dataset in datasets
            for *names, parts in self._read(query, kind, dataset)
            for part in json.loads(parts)
        )

    def _read(self, query: str, *parameters: Any) -> Iterator[tuple[Any, ...]]:
        path = self.folder / STORE_NAME
        with closing(connect(path)) as connection:
            try:
                yield from connection.execute(query, parameters)
            except sqlite3.DatabaseError as error:
                raise InputError(f"Cannot read {path}: {error}.") from error


def _table(records: Iterator[dict[str, Any]]) -> pd.DataFrame:
    """In pieces, since a dictionary takes many times the memory of a row."""
    pieces = []
    while piece := list(itertools.islice(records, _ROWS_AT_ONCE)):
        pieces.append(pd.DataFrame(piece))
    return pd.concat(pieces, ignore_index=True) if pieces else pd.DataFrame()
