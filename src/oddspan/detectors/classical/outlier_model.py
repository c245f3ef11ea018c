"""The adapter for the outlier models of PyOD and scikit-learn, which score points."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from oddspan.core.component import PositiveInt
from oddspan.core.errors import InputError
from oddspan.core.types import Floats
from oddspan.detectors.classical.adapter import Adapter
from oddspan.detectors.classical.samples import SampleDetector, Samples

_SKLEARN = {
    "EllipticEnvelope": "covariance",
    "GaussianMixture": "mixture",
    "IsolationForest": "ensemble",
    "KernelDensity": "neighbors",
    "LocalOutlierFactor": "neighbors",
    "OneClassSVM": "svm",
}
_PYOD = (
    *("ABOD", "CBLOF", "CD", "COPOD", "ECOD", "FeatureBagging", "GMM", "HBOS", "HDBSCAN"),
    *("IForest", "INNE", "KDE", "KNN", "KPCA", "LODA", "LOF", "MAD", "MCD", "OCSVM", "PCA"),
    *("QMCD", "RGraph", "ROD", "Sampling", "SUOD"),
)
NETWORKS = (
    *("AE1SVM", "ALAD", "AnoGAN", "AutoEncoder", "DeepSVDD", "DIF", "LUNAR", "MO_GAAL"),
    *("SO_GAAL", "VAE"),
)
TRANSDUCTIVE = ("COF", "LMDD", "LOCI", "SOD", "SOS")
"""These compare the points that they score with each other, and learn nothing from others."""

_PYOD_FILES = {
    "AutoEncoder": "auto_encoder",
    "DeepSVDD": "deep_svdd",
    "FeatureBagging": "feature_bagging",
}
ESTIMATORS = {
    **{f"sklearn.{name}": f"sklearn.{module}" for name, module in _SKLEARN.items()},
    **{
        f"pyod.{name}": f"pyod.models.{_PYOD_FILES.get(name, name.lower())}"
        for name in (*_PYOD, *NETWORKS, *TRANSDUCTIVE)
    },
}

_SEMI_SUPERVISED = ("EllipticEnvelope", "MCD", "OCSVM", "OneClassSVM", *NETWORKS)
"""As TSB-AD classes them and their kin."""

_MOST_COMPARED = 2000
"""A transductive estimator's time and memory grow with the square of its points, or faster."""

_CHECKED_POINTS = 32


class OutlierModel(Adapter, SampleDetector):
    """Any PyOD or scikit-learn outlier model, fitted on at most ``max_points`` rows or windows.

    ``estimator`` is a name such as ``pyod.KNN``, or an estimator object. ``params`` are its
    arguments, as a dict or as JSON. To save a model around any other estimator, override ``build``.
    """

    modules = ESTIMATORS

    estimator: Any = "sklearn.LocalOutlierFactor"
    max_points: PositiveInt = 10_000

    points_: Floats

    @property
    def unsupervised(self) -> bool:
        return type(self._unfitted).__name__ not in _SEMI_SUPERVISED

    def fit_samples(self, samples: Samples) -> None:
        most = 1 if self._is_transductive else self.max_points
        self.points_ = samples.draw(most, np.random.default_rng(self.seed))
        self.refit()

    def batches_of(self, samples: Samples) -> Iterator[Floats]:
        most = min(self.max_points, _MOST_COMPARED)
        return samples.in_equal_parts(most) if self._is_transductive else iter(samples)

    def score_samples(self, points: Floats) -> Floats:
        if self._is_transductive:
            return np.ravel(self.fitted_on(points).decision_scores_)
        with self.calling("score"):
            # Only PyOD's models have this attribute. In scikit-learn, lower means stranger.
            if hasattr(self._fitted, "decision_scores_"):
                return np.ravel(self._fitted.decision_function(points))
            return -self._fitted.score_samples(points)

    def refit(self) -> None:
        if self._is_transductive:
            return
        self._fitted = fitted = self.fitted_on(self.points_)
        if not (hasattr(fitted, "decision_scores_") or hasattr(fitted, "score_samples")):
            raise InputError(f"{type(fitted).__name__} is not a model that scores outliers.")

    def sample_scores(self) -> Floats:
        if self._is_transductive:
            return np.empty(0)
        return self.score_samples(self.points_[:_CHECKED_POINTS])

    @property
    def _is_transductive(self) -> bool:
        return type(self._unfitted).__name__ in TRANSDUCTIVE
