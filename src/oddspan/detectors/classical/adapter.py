"""What the adapters around other libraries' estimators share.

Those libraries cannot save a model without pickle. So a saved model holds its training data, and
loading fits again with the same seed. A file can name only the estimators that an adapter lists.
"""

import importlib
import inspect
import io
import json
import random
import sys
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, redirect_stdout
from typing import Any, ClassVar

import numpy as np

from oddspan.core.component import State
from oddspan.core.errors import InputError, MissingExtraError, unknown_name
from oddspan.core.types import Floats
from oddspan.detectors.base import Detector


class Adapter(Detector):
    """``estimator`` is a listed name or an object. ``params`` are its arguments: a dict or JSON."""

    modules: ClassVar[Mapping[str, str]]
    """The module of each estimator that can be chosen by name."""

    estimator: Any = None
    params: dict[str, Any] | str | None = None

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        try:
            params = json.loads(self.params) if isinstance(self.params, str) else self.params
            self.params = dict(params or {})
        except (ValueError, TypeError):
            raise InputError('The setting params takes JSON, such as {"n_neighbors": 5}.') from None
        self._name_estimator()
        self._unfitted = self.build()

    @property
    def libraries(self) -> tuple[str, ...]:
        """Those whose versions a benchmark's results depend on."""
        module = sys.modules[type(self._unfitted).__module__]
        used = (one.__name__ for one in vars(module).values() if inspect.ismodule(one))
        return tuple(sorted({name.partition(".")[0] for name in (module.__name__, *used)}))

    def build(self) -> Any:
        """A new, unfitted estimator."""
        from sklearn.base import clone

        try:
            chosen = self._named() if isinstance(self.estimator, str) else self.estimator
            return clone(chosen).set_params(**self.params)  # type: ignore[arg-type]
        except (ValueError, TypeError) as error:
            raise InputError(f"Cannot build the estimator {self.estimator}: {error}") from error

    @abstractmethod
    def refit(self) -> None:
        """Fit estimators on the training data in the state."""

    @abstractmethod
    def sample_scores(self) -> Floats:
        """A few scores of that data, by which loading checks its fit."""

    def state(self) -> State:
        if not isinstance(self.estimator, str):
            raise InputError(
                f"A model around {self.estimator} cannot be saved without pickle. Subclass "
                f"{type(self).__name__} and return the estimator from its method build."
            )
        return super().state() | {"probes": self.sample_scores()}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self.refit()
        if not np.allclose(self.sample_scores(), state["probes"], rtol=1e-6):
            raise InputError(
                "The saved model no longer gives its scores: the estimator's library has "
                "changed, or its fit is not seeded. Fit it again."
            )

    def fitted_on(self, data: Floats, **keywords: Any) -> Any:
        """A new estimator with our seed, fitted on a copy of the data."""
        from sklearn.base import clone

        estimator = self.build()
        params = estimator.get_params()
        wanted: dict[str, Any] = {
            key: self.seed for key in params if key.endswith("random_state") and params[key] is None
        }
        # Without novelty, scikit-learn's local outlier factor cannot score new rows.
        wanted |= {"novelty": True} if "novelty" in params else {}
        wanted |= {"n_features": data.shape[1]} if "n_features" in params else {}
        with self.calling("be fitted"):
            # Some constructors derive attributes from their arguments, and cloning runs them.
            estimator = clone(estimator.set_params(**wanted))
            estimator.fit(data.copy(), **keywords)
        return estimator

    @contextmanager
    def calling(self, action: str) -> Iterator[None]:
        """Seed the global generators, which many estimators draw from, and hide what they print."""
        with ExitStack() as stack:
            stack.callback(random.setstate, random.getstate())
            stack.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
            random.seed(self.seed)
            np.random.seed(self.seed % 2**32)  # noqa: NPY002
            if torch := sys.modules.get("torch"):
                stack.enter_context(torch.random.fork_rng(devices=[]))
                torch.default_generator.manual_seed(self.seed)
            stack.enter_context(redirect_stdout(io.StringIO()))
            try:
                yield
            except ValueError as error:
                name = type(self._unfitted).__name__
                raise InputError(f"{name} cannot {action}: {error}") from error

    def _named(self) -> Any:
        if self.estimator not in self.modules:
            raise unknown_name("estimator", self.estimator, self.modules)
        try:
            with redirect_stdout(io.StringIO()):
                module = importlib.import_module(self.modules[self.estimator])
            cls = getattr(module, self.estimator.partition(".")[2])
            # The true number of features is known, and set, when fitting.
            return cls(n_features=1) if "n_features" in inspect.signature(cls).parameters else cls()
        except (ImportError, AttributeError) as error:
            lacking = isinstance(error, ModuleNotFoundError) and error.name
            advice = f". Run: pip install --upgrade {lacking.partition('.')[0]}" if lacking else ""
            raise MissingExtraError(f"Cannot import {self.estimator}: {error}{advice}") from error

    def _name_estimator(self) -> None:
        """Replace a listed estimator object by its name and arguments, so that it can be saved."""
        kind = type(self.estimator)
        name = f"{kind.__module__.partition('.')[0]}.{kind.__name__}"
        if name in self.modules and kind.__module__.startswith(self.modules[name]):
            params = self.estimator.get_params(deep=False)
            if all(isinstance(value, str | int | float | None) for value in params.values()):
                self.estimator, self.params = name, params | self.params
