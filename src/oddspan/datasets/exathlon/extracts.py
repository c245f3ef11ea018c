"""Real disturbed traces whose features were already built, at 1 Hz."""

from typing import Literal

import numpy as np
import pyarrow as pa
from pyarrow import csv

from oddspan.core.events import spans_of, spans_to_times
from oddspan.datasets.base import Files, Signal
from oddspan.datasets.exathlon.cleaning import bin_means, bins_of
from oddspan.datasets.exathlon.common import TYPES, RealAnomalies, bin_labels
from oddspan.datasets.tables import finite_series, matrix_of, truth_from_labels

_EXPLANATION_STEP = 15
# Training stops this long before the first anomaly, so that no lead-up to it is learned.
_MARGIN_S = 300


class _Extracts(RealAnomalies):
    task: Literal["detection", "explanation"]

    how_to_get = "It is not downloaded; docs/datasets.md shows the layout to put there."

    def files(self) -> dict[str, Files]:
        paths = sorted((self.folder / self.name).glob("[!.]*.csv"))
        return {path.stem: (path, self._truth_file) for path in paths}

    def read(self, name: str, files: Files) -> Signal:
        table = csv.read_csv(files[0], csv.ReadOptions(use_threads=False))
        # Unix seconds, or the same as UTC datetimes.
        seconds = table["t"].cast(pa.int64()).to_numpy()
        features = table.drop_columns("t")
        values = matrix_of(features)
        anomalies = self._anomalies(files[1], name)

        if self.task == "detection":
            trace = self._scaled(finite_series(values, seconds, features.column_names))
            split = int(np.searchsorted(seconds, anomalies["start"].min() - _MARGIN_S))
            if split == 0:
                raise ValueError(f"it has no rows until {_MARGIN_S} s before its first anomaly")
            truth = truth_from_labels(trace.times, bin_labels(seconds, anomalies, 1))
            test, train = trace.take(slice(split, None)), trace.take(slice(split))
            return Signal(self.name, name, test, truth, (train,))

        times, first_rows = bins_of(seconds, _EXPLANATION_STEP)
        trace = finite_series(bin_means(values, first_rows), times, features.column_names)
        known = anomalies[anomalies["type"] != TYPES["unknown"]]
        labels = bin_labels(seconds, known, _EXPLANATION_STEP)
        spans = spans_of(labels != 0)
        truth = spans_to_times(trace.times, spans).assign(type=labels[spans[:, 0]])
        return Signal(self.name, name, self._scaled(trace), truth)


class Features8(_Extracts):
    """Disturbed Exathlon traces with 8 features."""

    name = "features8"
    size = 6
    task: Literal["detection", "explanation"] = "detection"


class Features19(_Extracts):
    """Disturbed Exathlon traces with the paper's 19 features, for explanation only."""

    name = "features19"
    size = 2
    task: Literal["explanation"] = "explanation"
