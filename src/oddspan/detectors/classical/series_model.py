"""The adapter for the detectors of aeon, and those of PyOD that take a whole series."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from oddspan.core.errors import InputError
from oddspan.core.types import Floats
from oddspan.detectors.classical.adapter import Adapter
from oddspan.thresholds import Threshold
from oddspan.thresholds.level import Level
from oddspan.thresholds.orion import OrionFixed

_AEON = {
    "distance_based": (
        *("CBLOF", "KMeansAD", "LeftSTAMPi", "LOF", "MADRID", "MERLIN", "ROCKAD", "STOMP"),
    ),
    "distribution_based": ("COPOD", "DWT_MLEAD"),
    "outlier_detection": ("ExtendedIsolationForest", "IsolationForest", "OneClassSVM", "STRAY"),
}
_PYOD = {
    "AnomalyTransformer": "ts_anomaly_transformer",
    "KShape": "ts_kshape",
    "LSTMAD": "ts_lstm",
    "MatrixProfile": "ts_matrix_profile",
    "SAND": "ts_sand",
    "SpectralResidual": "ts_spectral_residual",
    "TimeSeriesOD": "ts_od",
}
ESTIMATORS = {
    **{
        f"aeon.{name}": f"aeon.anomaly_detection.series.{family}"
        for family, names in _AEON.items()
        for name in names
    },
    **{f"pyod.{name}": f"pyod.models.{module}" for name, module in _PYOD.items()},
}

_PYOD_SEMI_SUPERVISED = ("AnomalyTransformer", "LSTMAD", "SAND")
"""As TSB-AD classes them."""

_LENGTHS = ("window_size", "max_length")


class SeriesModel(Adapter):
    """An aeon detector, or one of PyOD's for time series, on the values as they are.

    ``estimator`` is a name such as ``aeon.STOMP``, or an estimator object. ``params`` are its
    arguments, as a dict or as JSON. One that takes a single channel gets each in turn, and the
    highest score counts. Training segments are joined end to end.
    """

    modules = ESTIMATORS

    estimator: Any = "pyod.TimeSeriesOD"

    training_: Floats

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        estimator, name = self._unfitted, type(self._unfitted).__name__
        self._is_aeons = hasattr(estimator, "get_tag")
        # PyOD has no tags, so its detectors are described here in aeon's.
        self._tags: dict[str, Any] = {
            "capability:multivariate": True,
            "fit_is_empty": name == "MatrixProfile",
            "learning_type:unsupervised": name not in _PYOD_SEMI_SUPERVISED,
        }
        if self._is_aeons:
            self._tags = estimator.get_tags()
        if self._tags.get("requires_y"):
            raise InputError(f"{name} learns from labels, which no detector is given.")

    @property
    def unsupervised(self) -> bool:
        return bool(self._tags.get("learning_type:unsupervised"))

    @property
    def libraries(self) -> tuple[str, ...]:
        needed = self._tags.get("python_dependencies") or ()
        return (*super().libraries, *([needed] if isinstance(needed, str) else needed))

    @property
    def min_rows(self) -> int:
        params = self._unfitted.get_params()
        return max(32, *(3 * (params.get(name) or 0) for name in _LENGTHS))

    def notes_on(self, rows: int) -> tuple[str, ...]:
        note = "In aeon 1.6, OneClassSVM scores normal rows highest. sklearn.OneClassSVM does not."
        return (note,) if self.estimator == "aeon.OneClassSVM" else ()

    def default_threshold(self) -> Threshold:
        if self._tags.get("anomaly_output_type") == "binary":
            return Level(level=0.5)
        return OrionFixed(scope=1, deviations=3, padding=0)

    def fit(self, segments: Sequence[Floats]) -> None:
        rows = np.concatenate(segments)
        self.training_ = rows[:0] if self._tags["fit_is_empty"] else rows
        self.refit()

    def refit(self) -> None:
        parts = self._parts(self.training_) if len(self.training_) else []
        self._fitted = [self.fitted_on(part, **self._axis) for part in parts]

    def score(self, values: Floats) -> Floats:
        scores = []
        for place, part in enumerate(self._parts(values)):
            estimator = self._fitted[place] if self._fitted else self.fitted_on(part, **self._axis)
            with self.calling("score"):
                if self._is_aeons:
                    scores.append(estimator.predict(part.copy(), **self._axis))
                elif self._fitted:
                    scores.append(estimator.decision_function(part.copy()))
                else:
                    scores.append(estimator.decision_scores_)
        return np.max(np.array(scores, dtype=np.float64), axis=0)

    def sample_scores(self) -> Floats:
        return self.score(self.training_[: 4 * self.min_rows]) if self._fitted else np.empty(0)

    @property
    def _axis(self) -> dict[str, int]:
        """By default, aeon takes time to run along the second axis."""
        return {"axis": 0} if self._is_aeons else {}

    def _parts(self, values: Floats) -> list[Floats]:
        together = self._tags["capability:multivariate"]
        return [values] if together else np.hsplit(values, values.shape[1])
