"""A model as plain state, and back."""

import os
from collections.abc import Mapping
from typing import Any, TypeVar

from oddspan.core.component import Component, State
from oddspan.core.errors import InputError
from oddspan.core.registry import Registry
from oddspan.detectors import DETECTORS
from oddspan.explainers import EXPLAINERS
from oddspan.pipeline.archive import write_archive
from oddspan.pipeline.model import Model
from oddspan.thresholds import THRESHOLDS

C = TypeVar("C", bound=Component)

_LEARNED = ("channels", "step_seconds", "held_out", "reference")


def save_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write a fitted model."""
    model.fitted_detector()
    write_archive({"model": model_state(model)}, path)


def model_state(model: Model) -> State:
    """The names, settings and learned state of a model's parts."""
    parts = model.parts
    return {
        "detector": _described(DETECTORS, parts.detector),
        "threshold": _described(THRESHOLDS, parts.threshold),
        "explainer": parts.explainer and _described(EXPLAINERS, parts.explainer),
        "preparation": parts.preparation.settings,
        "filters": parts.filters.settings,
        "filters_state": parts.filters.state(),
        "detector_state": model.fitted and model.fitted.state(),
        "threshold_state": parts.threshold.state(),
        "preparation_state": parts.preparation.state(),
        **{name: getattr(model, name) for name in _LEARNED},
    }


def restored_model(state: Mapping[str, Any], own_classes: tuple[type, ...] = ()) -> Model:
    """The model that ``model_state`` described. Only installed and given classes are used."""
    model = Model(
        _rebuilt(DETECTORS, state["detector"], own_classes),
        threshold=_rebuilt(THRESHOLDS, state["threshold"], own_classes),
        explainer=state["explainer"] and _rebuilt(EXPLAINERS, state["explainer"], own_classes),
        **{f"preparation.{name}": value for name, value in state["preparation"].items()},
        **{f"filters.{name}": value for name, value in state.get("filters", {}).items()},
    )
    model.parts.filters.restore(state.get("filters_state", {}))
    for name in _LEARNED:
        setattr(model, name, state[name])
    model.parts.threshold.restore(state["threshold_state"])
    model.parts.preparation.restore(state["preparation_state"])
    if state["detector_state"] is not None:
        model.fitted = model.new_detector()
        model.fitted.restore(state["detector_state"])
    return model


def _described(registry: Registry[C], part: C) -> State:
    return {"name": registry.name_of(type(part)), "settings": part.settings}


def _rebuilt(registry: Registry[C], described: State, own_classes: tuple[type, ...]) -> C:
    name = described["name"]
    if name in registry:
        return registry.get(name)(**described["settings"])
    # Importing a module that a file names would let the file run code.
    for cls in own_classes:
        if issubclass(cls, registry.base) and cls.__qualname__ == name.rpartition(":")[2]:
            return cls(**described["settings"])
    raise InputError(
        f"This model uses the {registry.kind} {name}, which is not installed, and loading never "
        "imports what a file names. Pass the class, as in oddspan.load(path, MyClass), "
        "or name it with --detector."
    )
