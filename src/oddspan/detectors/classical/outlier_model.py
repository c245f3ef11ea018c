"""One adapter for the outlier models of PyOD and scikit-learn.

Neither library can save a model without pickle. So a saved model holds its training points, and
loading fits again with the same seed. A file can name only the estimators listed here.
"""

import importlib
import importlib.util
import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from oddspan.core.component import PositiveInt, State
from oddspan.core.errors import InputError, MissingExtraError, unknown_name
from oddspan.core.types import Floats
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
    *("ABOD", "CBLOF", "COPOD", "ECOD", "GMM", "HBOS", "IForest", "INNE"),
    *("KDE", "KNN", "KPCA", "LODA", "LOF", "MCD", "OCSVM", "PCA", "Sampling"),
)
ESTIMATORS = {
    **{f"sklearn.{name}": f"sklearn.{module}" for name, module in _SKLEARN.items()},
    **{f"pyod.{name}": f"pyod.models.{name.lower()}" for name in _PYOD},
}
"""The module of each estimator that can be chosen by name."""

_PROBES = 32


class OutlierModel(SampleDetector):
    """Any PyOD or scikit-learn outlier model, fitted on at most ``max_points`` rows or windows.

    ``estimator`` is a name such as ``pyod.KNN``, or an estimator object. ``params`` are its
    arguments, as a dict or as JSON. To save a model around any other estimator, override ``build``.
    """

    estimator: Any = "sklearn.LocalOutlierFactor"
    params: dict[str, Any] | str | None = None
    max_points: PositiveInt = 10_000

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        try:
            params = json.loads(self.params) if isinstance(self.params, str) else self.params
            self.params = dict(params or {})
        except (ValueError, TypeError):
            raise InputError('The setting params takes JSON, such as {"n_neighbors": 5}.') from None
        self._name_estimator()
        self.build()

    def build(self) -> Any:
        """A new, unfitted estimator."""
        from sklearn.base import clone

        chosen = _named(self.estimator) if isinstance(self.estimator, str) else self.estimator
        try:
            return clone(chosen).set_params(**self.params)  # type: ignore[arg-type]
        except (ValueError, TypeError) as error:
            raise InputError(f"Cannot build the estimator {self.estimator}: {error}") from error

    def fit_samples(self, samples: Samples) -> None:
        self.points_ = samples.draw(self.max_points, np.random.default_rng(self.seed))
        self._fit_points()

    def score_samples(self, points: Floats) -> Floats:
        # Only PyOD's models have this attribute. In scikit-learn, lower means stranger.
        if hasattr(self._fitted, "decision_scores_"):
            return self._fitted.decision_function(points)
        return -self._fitted.score_samples(points)

    def state(self) -> State:
        if not isinstance(self.estimator, str):
            raise InputError(
                f"A model around {self.estimator} cannot be saved without pickle. Subclass "
                "OutlierModel and return the estimator from its method build."
            )
        return super().state() | {"probes": self.score_samples(self.points_[:_PROBES])}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self._fit_points()
        if not np.allclose(self.score_samples(self.points_[:_PROBES]), state["probes"], rtol=1e-6):
            raise InputError(
                "The saved outlier model no longer gives its scores: the estimator's library has "
                "changed, or its fit is not seeded. Fit it again."
            )

    def _name_estimator(self) -> None:
        """Replace a listed estimator object by its name and arguments, so that it can be saved."""
        kind = type(self.estimator)
        name = f"{kind.__module__.partition('.')[0]}.{kind.__name__}"
        if name in ESTIMATORS and kind.__module__.startswith(ESTIMATORS[name]):
            params = self.estimator.get_params(deep=False)
            if all(isinstance(value, str | int | float | None) for value in params.values()):
                self.estimator, self.params = name, params | self.params

    def _fit_points(self) -> None:
        self._fitted = self.build()
        params = self._fitted.get_params()
        seeds = {
            key: self.seed for key in params if key.endswith("random_state") and params[key] is None
        }
        # Without novelty, scikit-learn's local outlier factor cannot score new rows.
        self._fitted.set_params(**seeds, **({"novelty": True} if "novelty" in params else {}))
        try:
            self._fitted.fit(self.points_.copy())
        except ValueError as error:
            raise InputError(f"{type(self._fitted).__name__} cannot be fitted: {error}") from error
        if not hasattr(self._fitted, "decision_scores_") and not hasattr(
            self._fitted, "score_samples"
        ):
            raise InputError(f"{type(self._fitted).__name__} is not a model that scores outliers.")


def _named(name: str) -> Any:
    if name not in ESTIMATORS:
        raise unknown_name("estimator", name, ESTIMATORS)
    library, _, kind = name.partition(".")
    if importlib.util.find_spec(library) is None:
        raise MissingExtraError(f"{name} needs {library}. Run: pip install {library}")
    return getattr(importlib.import_module(ESTIMATORS[name]), kind)()
