"""Hashes of data, settings, code and libraries: what decides whether a stored result holds."""

import dis
import functools
import hashlib
import json
import re
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import cloudpickle
import numpy as np

from oddspan.core.component import Component
from oddspan.detectors import DETECTORS
from oddspan.workers.sources import Code, code_of, file_of, is_ours

_WITHOUT_EFFECT = (
    *("api", "cli", "report", "workers", "bench.analysis", "bench.planning", "bench.storage"),
    *("bench.run", "core.files", "core.progress", "core.version", "datasets.fetching"),
)
"""The parts of oddspan that cannot change a result."""

_PLUMBING = {
    *("annotated_types", "cloudpickle", "filelock", "huggingface_hub", "jinja2", "matplotlib"),
    *("oddspan", "packaging", "platformdirs", "plotly", "psutil", "pydantic", "requests", "rich"),
    *("safetensors", "setuptools", "tqdm", "typer", "typing_extensions"),
}
"""Libraries whose version cannot change a result."""

_DATA = (int, float, str, bytes, list, tuple, dict, Path, np.ndarray, np.generic)
_RUNS_ANY_DETECTOR = re.compile(r"oddspan\.(.*\.)?(detect|fit|load|stream|Model|DETECTORS)")


def digest(*parts: Any) -> str:
    """A short hash of JSON values, or of any that can be pickled."""
    try:
        text = json.dumps(parts, sort_keys=True, default=lambda one: cloudpickle.dumps(one).hex())
    except TypeError:  # A dictionary has keys that JSON cannot hold or sort.
        text = cloudpickle.dumps(parts).hex()
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    """The hash of a file's content."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def settings_digest(component: Component) -> str:
    """The hash of a component's class and settings and, if it is not ours, all else it holds."""
    cls = type(component)
    held: list[Any] = []
    if not is_ours(cls.__module__):
        # A dataset's folder may move. Its files are hashed by content.
        held.append({name: value for name, value in vars(component).items() if name != "folder"})
        module = sys.modules.get(cls.__module__)
        if getattr(module, cls.__qualname__, None) is not cls or file_of(module) is None:
            # No file settles what this class is, as in a notebook. Its pickle holds its code.
            held.append(cls)
        elif cls.__module__ == "__main__":
            held.append(_script_values(cls))
    return digest(cls.__module__, cls.__qualname__, component.settings, held)


class Identities:
    """Hashes code as it is now. Files and libraries may change, so each plan has its own."""

    def __init__(self) -> None:
        self._known: dict[str, str] = {}
        self._installed = functools.cache(_installed)
        self._providers = functools.cache(metadata.packages_distributions)

    def of(self, component: Component) -> str:
        """The hash of a component's settings, code and libraries."""
        libraries = getattr(component, "libraries", ())
        classes = [type(one) for one in (component, *component.settings.values())]
        functions = [one for one in component.settings.values() if callable(one)]
        name = repr((classes, functions, libraries))
        if name not in self._known:
            self._known[name] = self.of_code([component], libraries=libraries)
        return digest(settings_digest(component), self._known[name])

    def of_code(
        self, objects: Iterable[Any], without: Iterable[str] = (), libraries: Iterable[str] = ()
    ) -> str:
        """The hash of what some objects can reach, ``without`` some parts of oddspan."""
        skipped = [f"oddspan.{name}" for name in (*_WITHOUT_EFFECT, *without)]
        code = code_of(objects, skipped)
        ours, theirs = _imports(code)
        if any(map(_RUNS_ANY_DETECTOR.fullmatch, theirs)):
            for address in (*DETECTORS.builtin.values(), "oddspan.pipeline.model"):
                code.follow_ours(address.partition(":")[0], skipped)
            ours, theirs = _imports(code)
        versions = self._versions(ours, False) | self._versions({*theirs, *libraries}, True)
        return digest({name: file.digest for name, file in code.files.items()}, versions)

    def _versions(self, modules: Iterable[str], with_requirements: bool) -> dict[str, str]:
        """The version of each library that provides one of the modules."""
        waiting: list[str] = []
        packages = {module.partition(".")[0] for module in modules}
        for name in packages - sys.stdlib_module_names - _PLUMBING:
            # Searching by module takes a tenth of a second, and most libraries need no search.
            waiting += [name] if self._installed(name) else self._providers().get(name, ())
        versions: dict[str, str] = {}
        while waiting:
            name = re.sub(r"[-.]", "_", waiting.pop().lower())
            if name not in versions and name not in _PLUMBING and (found := self._installed(name)):
                versions[name], requirements = found
                waiting += requirements if with_requirements else ()
        return versions


def _script_values(cls: type) -> dict[str, Any]:
    """The data in a script's class and in the globals that it names, which no source file shows."""
    script = vars(sys.modules["__main__"])
    seen: dict[str, Any] = {}
    waiting: list[tuple[str, Any]] = [(cls.__name__, cls)]
    while waiting:
        name, value = waiting.pop()
        if name in seen:
            continue
        seen[name] = value
        is_scripts = getattr(value, "__module__", None) == "__main__"
        if isinstance(value, CodeType):
            used = {one.argval for one in dis.get_instructions(value) if "GLOBAL" in one.opname}
            waiting += [(other, script[other]) for other in used & script.keys()]
            inner = (one for one in value.co_consts if isinstance(one, CodeType))
            waiting += [(f"{name} {place}", code) for place, code in enumerate(inner)]
        elif is_scripts and isinstance(value, FunctionType):
            waiting.append((f"{name} code", value.__code__))
        elif is_scripts and isinstance(value, type):
            waiting += [(f"{name}.{key}", one) for key, one in vars(value).items()]
            waiting += [(base.__name__, base) for base in value.__bases__]
    return {k: v for k, v in seen.items() if isinstance(v, _DATA) and not k.endswith("__")}


def _imports(code: Code) -> tuple[set[str], set[str]]:
    """What oddspan's files among the code import, and what the others are and import."""
    ours: set[str] = set()
    theirs: set[str] = set()
    for name, file in code.files.items():
        if name != "oddspan":
            (ours if is_ours(name) else theirs).update(file.imports, [name])
    return ours, theirs


def _installed(library: str) -> tuple[str, list[str]] | None:
    """A library's version and the libraries that it needs."""
    for found in metadata.distributions(name=library):
        facts = found.metadata
        needed = (line for line in facts.get_all("Requires-Dist", []) if "extra" not in line)
        return facts["Version"], [re.split(r"[^\w.-]", line)[0] for line in needed]
    return None
