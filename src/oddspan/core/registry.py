"""Finding a class by its short name, by entry point, or as ``module:Class``."""

import copy
import functools
import importlib
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar

from oddspan.core.errors import InputError, unknown_name

T = TypeVar("T")


class Registry(Generic[T]):
    """The classes of one kind. A class is imported only when it is asked for."""

    def __init__(self, kind: str, base: Any, builtin: Mapping[str, str]) -> None:
        self.kind = kind
        self.base = base
        self.builtin = dict(builtin)

    @functools.cached_property
    def _installed(self) -> dict[str, str]:
        from importlib.metadata import entry_points

        outside = {point.name: point.value for point in entry_points(group=f"oddspan.{self.kind}s")}
        return outside | self.builtin

    def names(self) -> list[str]:
        """Built-in names, then those that installed packages add."""
        return list(self.builtin | self._installed)

    def __contains__(self, name: str) -> bool:
        return name in self.builtin or name in self._installed

    def get(self, name: str) -> type[T]:
        """The class for a short name, ``module:Class`` or ``path/file.py:Class``."""
        if name not in self and ":" not in name:
            raise unknown_name(self.kind, name, self.names())
        found = import_object(self.builtin.get(name) or self._installed.get(name, name))
        if not (isinstance(found, type) and issubclass(found, self.base)):
            raise InputError(f"{name} is not a subclass of oddspan.{self.base.__name__}.")
        return found

    def make(self, choice: str | type[T] | T) -> T:
        """A new instance from a name or a class, or a copy of the instance given."""
        found = self.get(choice) if isinstance(choice, str) else choice
        if isinstance(found, type) and issubclass(found, self.base):
            return found()
        if isinstance(found, self.base):
            return copy.deepcopy(found)
        kind = self.base.__name__
        raise InputError(f"The {self.kind} is a name or an oddspan.{kind}, not {choice!r}.")

    def name_of(self, cls: type) -> str:
        """The short name of a class if it has one, else ``module:Class``."""
        address = f"{cls.__module__}:{cls.__qualname__}"
        known = self.builtin if address in self.builtin.values() else self._installed
        return next((name for name, target in known.items() if target == address), address)


def import_object(address: str) -> object:
    """Import ``module:name`` or ``path/file.py:name``. The working folder is searched too."""
    module_name, _, attribute = address.rpartition(":")
    folder = Path.cwd()
    if module_name.endswith(".py"):
        folder, module_name = Path(module_name).resolve().parent, Path(module_name).stem
    if not module_name.startswith("oddspan.") and str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        return functools.reduce(getattr, attribute.split("."), importlib.import_module(module_name))
    except (ModuleNotFoundError, AttributeError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"Cannot import {address}: {error}.") from error
