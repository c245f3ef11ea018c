"""The files that a method reads, such as its weights. When one changes, its results are stale."""

import functools
import importlib.util
import os
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from oddspan.bench.planning.identity import file_digest
from oddspan.bench.planning.jobs import Method
from oddspan.workers.sources import PACKAGE_FOLDER, is_users_own, read_source

_NOT_INPUTS = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", f"{PACKAGE_FOLDER}{os.sep}")
_NUMBA_CACHES = (".nbi", ".nbc")


class _Recorder:
    """Hears of every file that Python opens. It lasts as long as the process, as imports do."""

    def __init__(self) -> None:
        self.is_on = False
        self.read: dict[str, set[str]] = defaultdict(set)
        """By module, the files that were opened while its code ran."""
        self.written: set[str] = set()
        self.is_listening = False

    def hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event != "open" or not self.is_on or isinstance(arguments[0], int):
            return
        path = os.fsdecode(arguments[0])
        if arguments[2] & (os.O_WRONLY | os.O_RDWR):
            self.written.add(path)
        elif is_users_own(Path(path)) and not path.startswith(_NOT_INPUTS):
            frame: Any = sys._getframe()
            while frame := frame.f_back:
                self.read[frame.f_globals.get("__name__")].add(path)


_recorder = _Recorder()


@contextmanager
def recording(is_on: bool) -> Iterator[None]:
    """Record the files that are opened, or pause. Any job may be the first to import a module."""
    was_on, _recorder.is_on = _recorder.is_on, is_on
    if not _recorder.is_listening:
        _recorder.is_listening = True
        sys.addaudithook(_recorder.hear)
    try:
        yield
    finally:
        _recorder.is_on = was_on


def files_of(method: Method, began: float) -> dict[str, str | None]:
    """The hash of each file that a method has read or its settings name. None if it is written.

    Compiled libraries open files unheard, which is why settings count too.
    """
    paths = {_source_if_cached(path) for name in method.modules for path in _recorder.read[name]}
    for named in (Path(path).expanduser() for path in method.paths):
        with suppress(OSError):
            inside = named.iterdir() if named.is_dir() else [named]
            paths |= {str(path) for path in inside if path.is_file() and path.stat().st_size}
    return {
        path: None if _is_output(path, began) else content_digest(path)
        for path in paths
        if not path.endswith(_NUMBA_CACHES)
    }


def has_changed(path: str, recorded: str) -> bool:
    """A file whose whole folder is gone was on another machine, or temporary: it does not count."""
    return Path(path).absolute().parent.is_dir() and content_digest(path) != recorded


def content_digest(path: str) -> str:
    """The hash of a file, or nothing if it cannot be read."""
    with suppress(OSError, ValueError):
        if (file := Path(path)).is_file():
            facts = file.stat()
            return _digest(file.absolute(), facts.st_size, facts.st_ctime_ns, facts.st_mtime_ns)
    return ""


@functools.lru_cache(4096)
def _digest(path: Path, *version: int) -> str:
    return read_source(path).digest if path.suffix == ".py" else file_digest(path)


def _is_output(path: str, began: float) -> bool:
    with suppress(OSError, ValueError):
        if began <= Path(path).stat().st_mtime <= time.time():
            return True
    return path in _recorder.written


def _source_if_cached(path: str) -> str:
    with suppress(ValueError):
        return importlib.util.source_from_cache(path) if path.endswith(".pyc") else path
    return path
