"""A folder of the user's own labelled files, in any format that ``oddspan detect`` reads."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from oddspan import io
from oddspan.core.errors import InputError
from oddspan.core.events import labels_of
from oddspan.core.series import Series
from oddspan.core.types import Bools
from oddspan.datasets.base import Dataset, Files, Signal
from oddspan.datasets.tables import TRAINING_MARK, truth_from_labels
from oddspan.io.cells.names import find_name
from oddspan.io.columns.table import opened

_ROLES = {"test": "test", "train": "train", "truth": "truth", "labels": "truth"}
_FILE_NAME = re.compile(
    r"(?![.~]|readme\b|licen[sc]e\b)(?P<name>.+?)([._-](?P<role>test|train|truth|labels))?"
    r"(\.(csv|tsv|txt|parquet|xlsx?|ods|json|jsonl|ndjson|npy)(\.(gz|bz2|xz|zip))?|\.zip)",
    re.IGNORECASE,
)


def _name_and_role(path: Path, folder: Path) -> tuple[str, str]:
    match = _FILE_NAME.fullmatch(path.name)
    assert match is not None
    if path.parent != folder:
        return match["name"], _ROLES[path.parent.name.lower()]
    return match["name"], _ROLES[(match["role"] or "test").lower()]


class Folder(Dataset):
    """Each file is a signal, labelled by a column or by NAME.truth.csv; NAME.train.csv trains."""

    options: dict[str, Any] = {}  # noqa: RUF012
    """The fields of ``ReadOptions`` that the files need."""

    how_to_get = "It needs CSV, Parquet, Excel, JSON or NumPy files."

    def __init__(self, data_dir: Path, **settings: Any) -> None:
        super().__init__(data_dir, **settings)
        self.name = data_dir.name
        self._reading = io.ReadOptions.of(self.options)

    def files(self) -> dict[str, Files]:
        inner = [path for path in self.folder.glob("*/") if path.name.lower() in _ROLES]
        found: dict[str, dict[str, Path]] = defaultdict(dict)
        for path in sorted(path for folder in (self.folder, *inner) for path in folder.iterdir()):
            if _FILE_NAME.fullmatch(path.name) and path.is_file():
                name, role = _name_and_role(path, self.folder)
                if (other := found[name].setdefault(role, path)) != path:
                    raise InputError(f"{other} and {path} are both for {name}. Move one away.")
        for name, parts in found.items():
            if "test" not in parts:
                path = next(iter(parts.values()))
                raise InputError(f"{path} belongs to a signal {name}, which has no file to score.")
        return {name: tuple(parts.values()) for name, parts in found.items()}

    def read(self, name: str, files: Files) -> Signal:
        parts = {_name_and_role(path, self.folder)[1]: path for path in files}
        test, labels = io.read_labelled(parts["test"], self._reading)
        train, train_labels = None, None
        if "train" in parts:
            train, train_labels = io.read_labelled(parts["train"], self._reading)
        elif TRAINING_MARK in test.channels:
            marked, whole = _without_mark(test)
            train, test = whole.take(marked), whole.take(~marked)
            if labels is not None:
                train_labels, labels = labels[marked], labels[~marked]
            train = train if len(train) else None
        if "truth" in parts:
            truth = self._events(parts["truth"], test)
        elif labels is not None:
            truth = truth_from_labels(test.times, labels)
        else:
            raise InputError(
                f"{parts['test']} has no labels. Add a column named label, or list its "
                f"anomalies by start and end in {name}.truth.csv."
            )
        if train is None:
            return Signal(self.name, name, test, truth)

        anomalous = np.zeros(len(train), dtype=bool) if train_labels is None else train_labels != 0
        # One list may cover both parts. Where their times overlap, it is the test part's.
        if train.times.dtype == test.times.dtype and train.times.max() < test.times.min():
            anomalous |= labels_of(train.times, truth) != 0
            earlier = truth["end"].between(train.times.min(), train.times.max())
            truth = truth[~earlier].reset_index(drop=True)
        return Signal(self.name, name, test, truth, (train,), int(anomalous.sum()))

    def _events(self, path: Path, test: Series) -> pd.DataFrame:
        given = self._reading
        options = io.ReadOptions(day_first=given.day_first, encoding=given.encoding)
        events = io.read_events(path, test.times, options)
        with opened(path, options) as table:
            cells = table.frame.dropna(how="all").rename(columns=str.lower).get("channels")
            if cells is not None and len(events):
                if len(cells) != len(events):
                    raise InputError("It names channels, so each of its rows must be an anomaly.")
                events["channels"] = [_causes(cell, test) for cell in cells.convert_dtypes()]
        return events.sort_values("start", ignore_index=True)


def _without_mark(series: Series) -> tuple[Bools, Series]:
    """Which rows are marked for training, and the series without that column."""
    column = series.channels.index(TRAINING_MARK)
    marked = series.values[:, column] > 0
    if marked.all():
        raise ValueError(f"every row is marked {TRAINING_MARK}, so none is left to score")
    channels = series.channels[:column] + series.channels[column + 1 :]
    return marked, replace(series, values=np.delete(series.values, column, 1), channels=channels)


def _causes(cell: Any, test: Series) -> tuple[str, ...]:
    names = () if pd.isna(cell) else map(str.strip, re.split("[,;|]", str(cell)))
    return tuple(find_name(name, test.channels, "channel") for name in names if name)
