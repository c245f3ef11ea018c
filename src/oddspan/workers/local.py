"""Running calls in the sandboxes of one machine."""

import queue
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from oddspan.workers.resources import usable_cores, usable_megabytes
from oddspan.workers.sandbox import CallLimits, Reply, Sandbox

USABLE_MEMORY_SHARE = 0.8


def limits_within(seconds: float, asked: float | None, megabytes: float, slots: int) -> CallLimits:
    """The limits of each of ``slots`` calls that share some memory."""
    return CallLimits(seconds, min(asked or USABLE_MEMORY_SHARE * megabytes / slots, megabytes))


class SandboxPool:
    """``run`` may be called from ``slots`` threads at once."""

    def __init__(
        self, slots: int, threads: int, limits: CallLimits, paths: tuple[str, ...]
    ) -> None:
        self._paths = paths
        self._sandboxes = [Sandbox(threads, limits) for _ in range(slots)]
        self._idle: queue.LifoQueue[Sandbox] = queue.LifoQueue()
        for sandbox in self._sandboxes:
            self._idle.put(sandbox)

    def run(self, call: bytes, cancelled: Callable[[], bool] = lambda: False) -> Reply:
        """Run a pickled call. It is killed once ``cancelled`` gives true."""
        sandbox = self._idle.get()
        try:
            return sandbox.call(call, self._paths, cancelled)
        finally:
            self._idle.put(sandbox)

    def close(self) -> None:
        for sandbox in self._sandboxes:
            sandbox.close()


class LocalExecutor:
    """Runs calls on this machine, with its cores and memory shared out among the workers."""

    shares_files = True

    def __init__(
        self, workers: int, own_files: Mapping[str, Path], seconds: float, megabytes: float | None
    ) -> None:
        self.slots = workers
        # A module may have been loaded by its path, from a folder that is not searched.
        roots = {str(path.parents[name.count("/")]) for name, path in own_files.items()}
        paths = tuple(sorted(roots - set(sys.path)))
        limits = limits_within(seconds, megabytes, usable_megabytes(), workers)
        self._pool = SandboxPool(workers, max(usable_cores() // workers, 1), limits, paths)
        self._threads = ThreadPoolExecutor(workers)

    def ask_workers(self, question: Callable[[], Any]) -> list[Any]:
        return [question()]

    def submit(self, call: bytes) -> Future[Reply]:
        return self._threads.submit(self._pool.run, call)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._pool.close()
        self._threads.shutdown()
