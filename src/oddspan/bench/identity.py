"""Hashes of data, settings and code: what decides whether a stored result still holds."""

import functools
import hashlib
import inspect
import json
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from oddspan.core.component import Component

_PACKAGE = Path(__file__).parents[1]
_WITHOUT_EFFECT_ON_RESULTS = ("api", "cli", "report")
_INSTALLED = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]


def digest(*parts: Any) -> str:
    """A short hash of JSON values, or of any that can be pickled."""
    text = json.dumps(parts, sort_keys=True, default=lambda value: cloudpickle.dumps(value).hex())
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    """The hash of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@functools.cache
def code_digest() -> str:
    """The hash of oddspan's own source, which changes more often than its version number."""
    return digest(
        [
            path.read_text(encoding="utf-8")
            for path in sorted(_PACKAGE.rglob("*.py"), key=Path.as_posix)
            if path.relative_to(_PACKAGE).parts[0] not in _WITHOUT_EFFECT_ON_RESULTS
        ]
    )


def component_digest(component: Component) -> str:
    """The hash of a component's class, its settings and, if it is not ours, its source."""
    cls = type(component)
    code = [_code_of(module, cls) for module in outside_modules([component])]
    return digest(cls.__module__, cls.__qualname__, component.settings, code)


def outside_modules(components: Iterable[Component]) -> list[ModuleType]:
    """The modules, other than ours, that define components, and the user's own that those use."""
    waiting: list[Any] = []
    for component in components:
        waiting += [cls for cls in type(component).__mro__ if issubclass(cls, Component)]
        for value in component.settings.values():
            is_address = isinstance(value, str) and ":" in value
            waiting += [sys.modules.get(value.rpartition(":")[0]) if is_address else type(value)]
    found: dict[str, ModuleType] = {}
    while waiting:
        module = _home(waiting.pop())
        if module is None or module.__name__ in found:
            continue
        found[module.__name__] = module
        if is_users_own(module):
            waiting += [home for home in map(_home, vars(module).values()) if is_users_own(home)]
    return [found[name] for name in sorted(found)]


def is_users_own(module: ModuleType | None) -> bool:
    """Whether a module is a file outside the standard library and the installed packages."""
    path = _source_of(module)
    return path is not None and not any(map(path.is_relative_to, _INSTALLED))


def _home(value: Any) -> ModuleType | None:
    name = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None)
    if not isinstance(name, str) or name.partition(".")[0] in ("oddspan", "builtins"):
        return None
    return sys.modules.get(name)


def _source_of(module: ModuleType | None) -> Path | None:
    file = getattr(module, "__file__", None)
    return Path(file) if file and Path(file).is_file() else None


def _code_of(module: ModuleType, cls: type) -> str:
    path = _source_of(module)
    # A class from a notebook has no file. Its pickle holds its code.
    return digest(cls) if path is None else file_digest(path)
