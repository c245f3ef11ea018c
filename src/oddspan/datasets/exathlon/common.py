"""What all Exathlon datasets share: the ground truth, its types and the choice of scaling."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
import pandas as pd

from oddspan.core.events import labels_of
from oddspan.core.series import Series
from oddspan.core.types import Ints
from oddspan.datasets.base import Dataset, SignalSource
from oddspan.datasets.exathlon.cleaning import bins_of
from oddspan.datasets.exathlon.features import standardised

TYPES = {
    "bursty_input": 1,
    "bursty_input_crash": 2,
    "stalled_input": 3,
    "cpu_contention": 4,
    "driver_failure": 5,
    "executor_failure": 6,
    "unknown": 7,
}


def read_ground_truth(path: Path) -> pd.DataFrame:
    """A row for each anomaly: trace, type, details, start, root_cause_end and end.

    ``end`` is the end of the extended effect, or of the root cause if there is none.
    """
    with zipfile.ZipFile(path) as archive, archive.open("data/raw/ground_truth.csv") as file:
        table = pd.read_csv(file)
    return pd.DataFrame(
        {
            "trace": table["trace_name"],
            "type": [TYPES[name] for name in table["anomaly_type"]],
            "details": table["anomaly_details"].fillna(""),
            "start": table["root_cause_start"].astype(np.int64),
            "root_cause_end": table["root_cause_end"].astype(np.int64),
            "end": table["extended_effect_end"].fillna(table["root_cause_end"]).astype(np.int64),
        }
    )


def bin_labels(seconds: Ints, anomalies: pd.DataFrame, step: int) -> Ints:
    """The highest type among each bin's seconds."""
    return np.maximum.reduceat(labels_of(pd.Index(seconds), anomalies), bins_of(seconds, step)[1])


def application_of(trace: str) -> str:
    """A trace is named ``<application>_<type>_<input rate>_<id>``."""
    return trace.partition("_")[0]


class ExathlonDataset(Dataset):
    scaling: Literal["training", "trace"] = "training"
    """With "training", values keep their units and each model scales by its training rows."""

    folder_name = "exathlon"
    type_names: ClassVar[Mapping[int, str]] = {kind: name for name, kind in TYPES.items()}

    def sources(self) -> list[SignalSource]:
        return [
            SignalSource(self, name, files, self._group_of(name), application_of(name))
            for name, files in self.files().items()
        ]

    def _group_of(self, name: str) -> str:
        return ""

    def _scaled(self, trace: Series) -> Series:
        return standardised(trace) if self.scaling == "trace" else trace


class RealAnomalies(ExathlonDataset):
    """Labelled by the publishers' ground truth."""

    extended_effect: bool = True
    """Whether an anomaly lasts until its effect ends, or only as long as its root cause."""
    harmless_contention: bool = True
    """Whether CPU contention that had no impact on the application is an anomaly."""

    @property
    def _truth_file(self) -> Path:
        return self.folder / "raw" / "ground_truth.zip"

    def _anomalies(self, truth_file: Path, trace: str) -> pd.DataFrame:
        table = read_ground_truth(truth_file)
        table = table[table["trace"] == trace]
        if table.empty:
            raise ValueError("the ground truth does not list it")
        if not self.harmless_contention:
            table = table[table["details"] != "no_application_impact"]
        return table if self.extended_effect else table.assign(end=table["root_cause_end"])
