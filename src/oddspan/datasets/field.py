"""Labelled data from services and plants: the datasets of the ``operations`` suite.

Each signal comes from its publisher's files, or from NAME.parquet, which holds the channels,
``is_anomaly``, and ``time`` and ``is_train`` where the signal has them.
"""

from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from oddspan.datasets.base import FETCH_ADVICE, Dataset, Files, Signal
from oddspan.datasets.tables import TRAINING_MARK, finite_series, read_numbers, truth_from_labels

_TIME, _LABEL = "time", "is_anomaly"


class _Field(Dataset):
    how_to_get = FETCH_ADVICE
    folder_name = "field"

    def __init__(self, data_dir: Path, **settings: Any) -> None:
        super().__init__(data_dir, **settings)
        self.folder /= self.name

    @abstractmethod
    def published_files(self) -> dict[str, Files]:
        """The files of each signal in the publisher's layout."""

    @abstractmethod
    def published_table(self, files: Files) -> pd.DataFrame:
        """Those files as a table with the columns of a Parquet file."""

    def files(self) -> dict[str, Files]:
        found = self.published_files()
        found |= {path.stem: (path,) for path in self.folder.glob("[!.]*.parquet")}
        return {name: found[name] for name in sorted(found) if all(map(Path.exists, found[name]))}

    def read(self, name: str, files: Files) -> Signal:
        is_parquet = files[0].suffix == ".parquet"
        table = pd.read_parquet(files[0]) if is_parquet else self.published_table(files)
        labels = (table.pop(_LABEL) > 0).to_numpy(np.int64)
        times = table.pop(_TIME).to_numpy() if _TIME in table else np.arange(len(table))
        marked = np.zeros(len(table), dtype=bool)
        if TRAINING_MARK in table:
            marked = table.pop(TRAINING_MARK).to_numpy(bool)
        if marked.all():
            raise ValueError("it has no rows to score")
        whole = finite_series(table.to_numpy(np.float64), times, list(table))
        test, train = whole.take(~marked), (whole.take(marked),) if marked.any() else ()
        truth = truth_from_labels(test.times, labels[~marked])
        return Signal(self.name, name, test, truth, train, int(labels[marked].sum()))


def _indicator(times: Any, values: Any, labels: Any) -> pd.DataFrame:
    return pd.DataFrame({_TIME: times, "value": values, _LABEL: labels})


def _joined(train: pd.DataFrame, test: pd.DataFrame) -> pd.DataFrame:
    parts = train.assign(**{_LABEL: 0, TRAINING_MARK: True}), test.assign(**{TRAINING_MARK: False})
    return pd.concat(parts, ignore_index=True)


class Aiops(_Field):
    """Service indicators of the AIOps 2018 challenge, labelled by operators."""

    name = "aiops"
    size = 29

    def published_files(self) -> dict[str, Files]:
        # The challenge's training halves hold anomalies too, so each series is scored whole.
        kinds = ("_timestamp", "", "_label")
        names = [f"{half}{kind}.npy" for kind in kinds for half in ("train", "test")]
        folders = (path.parent for path in self.folder.glob("*/test.npy"))
        return {folder.name: tuple(folder / name for name in names) for folder in folders}

    def published_table(self, files: Files) -> pd.DataFrame:
        arrays = [np.load(path, allow_pickle=False) for path in files]
        seconds, values, labels = (np.concatenate(arrays[at : at + 2]) for at in (0, 2, 4))
        return _indicator(pd.to_datetime(seconds.astype(np.int64), unit="s"), values, labels)


class Wsd(_Field):
    """Web-service indicators by the minute, with gaps."""

    name = "wsd"
    size = 210

    def published_files(self) -> dict[str, Files]:
        return {path.stem.zfill(3): (path,) for path in self.folder.glob("[0-9]*.csv")}

    def published_table(self, files: Files) -> pd.DataFrame:
        table = pd.read_csv(files[0])
        times = pd.to_datetime(table["timestamp"], unit="s")
        return _indicator(times, table["value"], table["label"])


class MsCloud(_Field):
    """Telemetry of Microsoft's cloud services, by the minute or the hour."""

    name = "ms_cloud"
    size = 60

    def published_files(self) -> dict[str, Files]:
        return {path.stem: (path,) for path in self.folder.glob("*/[!.]*.csv")}

    def published_table(self, files: Files) -> pd.DataFrame:
        table = pd.read_csv(files[0])
        times = pd.to_datetime(table["TimeStamp"], format="ISO8601", utc=True).dt.tz_localize(None)
        return _indicator(times, table["Value"], table["Label"])


class JumpStarter(_Field):
    """Online services of 19 channels each."""

    name = "jumpstarter"
    size = 60

    def published_files(self) -> dict[str, Files]:
        found = {}
        # Dataset1 is SMD, and only its labels are there.
        for path in self.folder.glob("Dataset[23]/test/service*.csv"):
            folder, number = path.parent.parent, path.stem.removeprefix("service")
            parts = tuple(folder / part / path.name for part in ("train", "test", "test_label"))
            found[f"{folder.name.lower()}_service{number.zfill(2)}"] = parts
        return found

    def published_table(self, files: Files) -> pd.DataFrame:
        train, test, labels = (pd.DataFrame(read_numbers(path, header=False)[1]) for path in files)
        labelled = test.add_prefix("m").assign(**{_LABEL: labels[0].to_numpy()})
        return _joined(train.add_prefix("m"), labelled)


class Skab(_Field):
    """Runs of a water pump with 8 sensors, each with one fault."""

    name = "skab"
    size = 34
    TRAINING_ROWS: ClassVar[int] = 400
    """As in SKAB's leaderboard."""

    def published_files(self) -> dict[str, Files]:
        paths = self.folder.glob("*/[0-9]*.csv")
        return {f"{path.parent.name}-{path.stem}": (path,) for path in paths}

    def published_table(self, files: Files) -> pd.DataFrame:
        table = pd.read_csv(files[0], sep=";").drop(columns="changepoint")
        table[_TIME] = pd.to_datetime(table.pop("datetime"), format="ISO8601")
        table[TRAINING_MARK] = table.index < self.TRAINING_ROWS
        return table.rename(columns={"anomaly": _LABEL})


class Tep(_Field):
    """The simulated Tennessee Eastman plant: 52 channels, 21 faults and a run with none."""

    name = "tep"
    size = 22
    FAULT_ROW: ClassVar[int] = 160
    """The files hold no labels. Each fault starts after 8 hours of rows 3 minutes apart."""

    def published_files(self) -> dict[str, Files]:
        paths = self.folder.glob("d[0-9][0-9]_te.dat")
        return {path.stem.removesuffix("_te"): (path, self.folder / "d00.dat") for path in paths}

    def published_table(self, files: Files) -> pd.DataFrame:
        channels = [f"XMEAS_{n}" for n in range(1, 42)] + [f"XMV_{n}" for n in range(1, 12)]
        test = pd.DataFrame(np.loadtxt(files[0]), columns=channels)
        test[_LABEL] = ((test.index >= self.FAULT_ROW) & (files[0].stem != "d00_te")).astype(int)
        # This one file has a line for each channel.
        return _joined(pd.DataFrame(np.loadtxt(files[1]).T, columns=channels), test)
