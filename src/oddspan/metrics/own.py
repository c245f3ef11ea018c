"""A user's own metric: a function of one signal's labels and its flags, its scores or both."""

import functools
import inspect
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from oddspan.core.errors import InputError
from oddspan.core.events import flags_of
from oddspan.core.registry import import_object
from oddspan.metrics.case import Case

OwnMetric: TypeAlias = Callable[..., Any]

# The second pair are scikit-learn's names, so that its metrics enter as they are.
_ROLES = {"flags": "flags", "scores": "scores", "y_pred": "flags", "y_score": "scores"}
_ORION_COLUMNS = ("f1", "precision", "recall")


@functools.cache
def installed() -> dict[str, str]:
    """The address of each metric that a package adds through the entry point group."""
    from importlib.metadata import entry_points

    points = entry_points(group="oddspan.metrics")
    return {point.name: point.value for point in points if point.name not in _ORION_COLUMNS}


def own_metric(name: str) -> OwnMetric | None:
    """The function that ``module:function``, ``file.py:function`` or an entry point names."""
    if ":" not in name and name not in installed():
        return None
    function = import_object(name if ":" in name else installed()[name])
    if not callable(function):
        raise InputError(f"The metric {name} is not a function.")
    _roles(function, name)
    return function


def column_of(name: str) -> str:
    """A metric's name in results: ``module:function``, wherever the module's file lies."""
    module, colon, function = name.rpartition(":")
    return (Path(module).stem if module.endswith(".py") else module) + colon + function


def call(function: OwnMetric, name: str, case: Case) -> float:
    """The metric of one signal. The function gets copies, in time order. None is undefined."""
    flags = None if case.detected is None else flags_of(case.predicted, case.rows)
    given, arguments = {"flags": flags, "scores": case.scores}, {}
    for parameter, role in _roles(function, name).items():
        if given[role] is None:
            raise InputError(f"The metric {name} needs {role}.")
        arguments[parameter] = np.array(given[role])
    try:
        value = function((case.labels != 0).astype(np.int64), **arguments)
        return math.nan if value is None else float(value)
    except Exception as error:
        raise InputError(
            f"The metric {name} gave no number. {type(error).__name__}: {error}"
        ) from error


@functools.lru_cache
def _roles(function: OwnMetric, name: str) -> dict[str, str]:
    """Which of the parameters after the labels get the flags, and which the scores."""
    later = list(inspect.signature(function).parameters)[1:]
    if not (roles := {parameter: _ROLES[parameter] for parameter in later if parameter in _ROLES}):
        raise InputError(
            f"The metric {name} must take the labels first, "
            "then a parameter named flags, one named scores, or both."
        )
    return roles
