"""Hashes of data, settings and code: what decides whether a stored result still holds."""

import ast
import functools
import hashlib
import json
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from oddspan.core.component import Component

_PACKAGE = Path(__file__).parents[2]
_WITHOUT_EFFECT_ON_RESULTS = ("api", "cli", "report")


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
    """The hash of a component's class and settings and, if it is not ours, all else it holds."""
    cls = type(component)
    code: list[Any] = [file_digest(path) for _, path in sorted(outside_sources(component).items())]
    if not _is_ours(cls.__module__):
        # A dataset's folder may move. Its files are hashed by content.
        code.append({name: value for name, value in vars(component).items() if name != "folder"})
        module = sys.modules.get(cls.__module__)
        if getattr(module, cls.__qualname__, None) is not cls or _source_of(module) is None:
            # No file settles what this class is, as in a notebook. Its pickle holds its code.
            code.append(cls)
    return digest(cls.__module__, cls.__qualname__, component.settings, code)


def outside_sources(component: Component) -> dict[str, Path]:
    """The files that define a component, but for ours, by their path below the import root.

    The imports of the user's own files are followed. Those of installed packages are not.
    """
    classes = [cls for cls in type(component).__mro__ if issubclass(cls, Component)]
    classes += [type(value) for value in component.settings.values()]
    waiting = []
    for name in {cls.__module__ for cls in classes if not _is_ours(cls.__module__)}:
        if path := _source_of(sys.modules.get(name)):
            waiting.append((path.parents[name.count(".") + (path.stem == "__init__")], path))
    found: dict[str, Path] = {}
    while waiting:
        root, path = waiting.pop()
        if (relative := path.relative_to(root).as_posix()) not in found:
            found[relative] = path
            if is_users_own(path) and path.suffix == ".py":
                waiting += _imported_by(path, root)
    return found


def is_users_own(path: Path) -> bool:
    """Whether a path lies outside the standard library and the installed packages."""
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return not (installed or path.is_relative_to(sysconfig.get_path("stdlib")))


def _imported_by(path: Path, root: Path) -> Iterator[tuple[Path, Path]]:
    """The user's files that a file imports, with the packages that hold it and them."""
    package = path.parent.relative_to(root).parts
    names = [package]
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            names += [tuple(alias.name.split(".")) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else ()
            base += tuple(node.module.split(".")) if node.module else ()
            names += [(*base, alias.name) for alias in node.names]
    roots = [root, *filter(is_users_own, (Path(entry).absolute() for entry in sys.path))]
    for parts in {name[: end + 1] for name in names for end in range(len(name))}:
        files = "/".join(parts) + ".py", "/".join(parts) + "/__init__.py"
        places = [(home, home / file) for home in roots for file in files]
        if not _is_ours(parts[0]):
            yield from [place for place in places if place[1].is_file()][:1]


def _is_ours(module: str) -> bool:
    return module.partition(".")[0] == "oddspan"


def _source_of(module: ModuleType | None) -> Path | None:
    file = getattr(module, "__file__", None)
    return Path(file).absolute() if file and Path(file).is_file() else None
