"""The queries that read a run's store. None keeps it open."""

import itertools
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from safetensors.numpy import load

from oddspan.bench.execution.detection import grid_and_scores
from oddspan.bench.storage.previews import Picture
from oddspan.bench.storage.schema import STORE_NAME, connect
from oddspan.core.errors import InputError

NAMES = ("dataset", "pipeline", "signal", "iteration", "job", "status")
_NAMED = "SELECT dataset, pipeline, signal, seed, id, status"
_SHOWN = "FROM entries JOIN results ON result = results.id"
_IN_ORDER = "ORDER BY dataset, pipeline, signal, seed"
_ROWS_AT_ONCE = 2000


class Reader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def sessions(self) -> list[dict[str, Any]]:
        rows = self._read("SELECT record FROM sessions ORDER BY rowid")
        return [json.loads(record) for (record,) in rows]

    def results(self, kind: str) -> pd.DataFrame:
        """A row for each finished entry: its names, labels and figures."""
        query = f"{_NAMED}, job, labels, figures {_SHOWN} WHERE kind = ? {_IN_ORDER}"
        return _table(
            _named(names) | {"fit": fit} | json.loads(labels) | json.loads(figures)
            for *names, fit, labels, figures in self._read(query, kind)
        )

    def parts(self, kind: str, datasets: Iterable[str]) -> pd.DataFrame:
        """A row for each part of those entries: an anomaly type, or an explained anomaly."""
        query = f"{_NAMED}, parts {_SHOWN} WHERE kind = ? AND dataset = ? {_IN_ORDER}"
        return _table(
            _named(names) | part
            for dataset in datasets
            for *names, parts in self._read(query, kind, dataset)
            for part in json.loads(parts)
        )

    def typed_datasets(self) -> list[str]:
        """Those in which detectors met an anomaly of any type but the first."""
        query = f"SELECT DISTINCT dataset {_SHOWN}, json_each(parts) WHERE kind = 'detection'"
        return [name for (name,) in self._read(f"{query} AND json_extract(value, '$.type') != 1")]

    def failures(self) -> pd.DataFrame:
        query = f"{_NAMED}, figures, traceback {_SHOWN} WHERE status != 'OK' {_IN_ORDER}"
        told = ("stage", "stage_seconds", "error")
        rows = [
            (*names, *map(json.loads(figures).get, told), traceback)
            for *names, figures, traceback in self._read(query)
        ]
        return pd.DataFrame(rows, columns=[*NAMES, *told, "traceback"]).drop(columns="status")

    def unfinished(self) -> int:
        query = "SELECT count(*) FROM entries WHERE result NOT IN (SELECT id FROM results)"
        [(count,)] = self._read(query)
        return count

    def pictures(self, jobs: Iterable[str]) -> Iterator[Picture | None]:
        query = f"SELECT pictures.picture, results.picture {_SHOWN} JOIN pictures USING (data)"
        with self._connected() as connection:
            for job in jobs:
                found = connection.execute(f"{query} WHERE id = ? LIMIT 1", [job]).fetchone()
                yield Picture(*found) if found else None

    def scores(self, job: str) -> pd.DataFrame:
        query = f"SELECT signal, scores {_SHOWN} JOIN fits USING (job) WHERE id = ? LIMIT 1"
        found = list(self._read(query, job))
        if not found:
            raise InputError(f"{self._folder} holds no scores of a job {job}.")
        signal, kept = found[0][0], load(found[0][1])
        grid, scores = grid_and_scores(kept, signal)
        labels = kept[f"labels {signal}"][grid.order].astype(np.int64)
        return pd.DataFrame({"score": scores[grid.slots], "label": labels})

    def entry(self, job: str) -> dict[str, Any]:
        """The names of the job whose id begins with ``job``, and the ``plan`` that asked for it."""
        query = f"{_NAMED}, record {_SHOWN} JOIN sessions ON session = run_id"
        found = list(self._read(f"{query} WHERE instr(id, ?) = 1 GROUP BY id LIMIT 2", job))
        if len(found) != 1:
            raise InputError(
                f"{'More than one' if found else 'No'} job of {self._folder} begins with {job!r}. "
                "The column job of results.csv has their ids."
            )
        *names, record = found[0]
        return _named(names) | {"plan": json.loads(record)["plan"]}

    def _read(self, query: str, *parameters: Any) -> Iterator[tuple[Any, ...]]:
        with self._connected() as connection:
            yield from connection.execute(query, parameters)

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        path = self._folder / STORE_NAME
        with closing(connect(path)) as connection:
            try:
                yield connection
            except sqlite3.DatabaseError as error:
                raise InputError(f"Cannot read {path}: {error}.") from error


def _named(values: Iterable[Any]) -> dict[str, Any]:
    return dict(zip(NAMES, values, strict=True))


def _table(records: Iterator[dict[str, Any]]) -> pd.DataFrame:
    """In pieces, since a dictionary takes many times the memory of a row."""
    pieces = []
    while piece := list(itertools.islice(records, _ROWS_AT_ONCE)):
        pieces.append(pd.DataFrame(piece))
    return pd.concat(pieces, ignore_index=True) if pieces else pd.DataFrame()
