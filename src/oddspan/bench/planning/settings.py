"""Sharing a plan's settings out, and showing them in labels."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from oddspan.core.component import Component
from oddspan.core.errors import InputError, unknown_name

_NOT_PART_OF_A_METHOD = ("seed", "device")


class SharedSettings:
    """A plan's ``settings``. ``KEY`` goes to every taker that has it, ``NAME.KEY`` to one."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self._settings = settings
        self._taken: set[str] = set()
        self._valid: set[str] = set()

    def take(self, taker: str, names: Collection[str]) -> dict[str, Any]:
        """The settings among ``names``."""
        keys = {name: name for name in names} | {f"{taker}.{name}": name for name in names}
        found = {key: name for key, name in keys.items() if key in self._settings}
        self._valid.update(names)
        self._taken.update(found)
        return {name: self._settings[key] for key, name in found.items()}

    def leftovers(self) -> "SharedSettings":
        """Those that nothing has taken so far."""
        rest = SharedSettings({k: v for k, v in self._settings.items() if k not in self._taken})
        rest._valid = self._valid
        return rest

    def require_all_taken(self) -> None:
        for key in self._settings.keys() - self._taken:
            raise unknown_name("setting", key, self._valid)


def changes(component: Component, reference: Component) -> dict[str, Any]:
    """The settings in which a component differs from a reference of its class."""
    return {
        name: value
        for name, value in component.settings.items()
        if name not in _NOT_PART_OF_A_METHOD
        and not np.array_equal(np.array(value, object), np.array(reference.settings[name], object))
    }


def labelled(name: str, settings: Mapping[str, Any], *marks: str) -> str:
    """``name[key=value ... mark]``"""
    shown = " ".join([*(f"{key}={value}" for key, value in settings.items()), *marks])
    return f"{name}[{shown}]" if shown else name


def whole_numbers(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Validation turns a user's 3 into 3.0. This turns it back."""
    return {
        key: int(value) if isinstance(value, float) and value.is_integer() else value
        for key, value in settings.items()
    }


def require_distinct(kind: str, labels: Iterable[str]) -> None:
    for label, count in Counter(labels).items():
        if count > 1:
            raise InputError(
                f"The {kind} {label} is named {count} times. "
                "To enter it with different settings, give each its own label in a plan."
            )
