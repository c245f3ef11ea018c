"""Running jobs in the sandboxes of one machine."""

import functools
import os
import pickle
import queue
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, Protocol

import cloudpickle
import psutil

from oddspan.bench.execution.sandbox import MEGABYTE, Limits, Sandbox
from oddspan.bench.execution.stages import Failure, Stopwatch
from oddspan.bench.planning.jobs import Job, Outcome

USABLE_MEMORY_SHARE = 0.8


class Executor(Protocol):
    """Somewhere that jobs run."""

    @property
    def slots(self) -> int:
        """How many jobs run at once."""

    def submit(self, job: Job) -> Future[Outcome]: ...

    def close(self) -> None: ...


def execute(executor: Executor, jobs: Iterable[Job]) -> Iterator[tuple[Job, Outcome]]:
    """Each job with its outcome, as it ends. Only a few wait at a time, so memory stays flat."""
    remaining = iter(jobs)
    running: dict[Future[Outcome], Job] = {}
    while True:
        while len(running) < 2 * executor.slots and (job := next(remaining, None)):
            running[executor.submit(job)] = job
        if not running:
            return
        for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future.result()


class SandboxPool:
    """Sandboxes that share one machine. ``run`` may be called from ``slots`` threads at once."""

    def __init__(self, slots: int, threads: int, seconds: float, megabytes: float | None) -> None:
        share = USABLE_MEMORY_SHARE * psutil.virtual_memory().total / MEGABYTE / slots
        self._limits = Limits(seconds, megabytes or share)
        self._sandboxes = [Sandbox(threads) for _ in range(slots)]
        self._idle: queue.LifoQueue[Sandbox] = queue.LifoQueue()
        for sandbox in self._sandboxes:
            self._idle.put(sandbox)

    def run(self, job: bytes, paths: tuple[str, ...]) -> Outcome:
        """Run a pickled job, with ``paths`` searched first for modules."""
        sandbox = self._idle.get()
        try:
            call = functools.partial(sandbox.call, limits=self._limits, paths=paths)
            outcome, peak = call(functools.partial(_attempt, job))
            if isinstance(outcome, Failure):
                failure = outcome
                # A failed detector has missed every anomaly, and counting those takes the data.
                if failure.stage != "load":
                    outcome, _ = call(functools.partial(_attempt_failed, job))
                outcome = outcome if isinstance(outcome, Outcome) else Outcome()
                outcome.failure = failure
            outcome.peak_mb = peak
            return outcome
        finally:
            self._idle.put(sandbox)

    def close(self) -> None:
        for sandbox in self._sandboxes:
            sandbox.close()


class LocalExecutor:
    """Runs jobs on this machine, with its cores shared out among the workers."""

    def __init__(
        self, workers: int, own_files: dict[str, Path], seconds: float, megabytes: float | None
    ) -> None:
        self.slots = workers
        # A module may have been loaded by its path, from a folder that is not searched.
        roots = {str(path.parents[name.count("/")]) for name, path in own_files.items()}
        self._paths = tuple(sorted(roots - set(sys.path)))
        self._pool = SandboxPool(workers, max(usable_cores() // workers, 1), seconds, megabytes)
        self._threads = ThreadPoolExecutor(workers)

    def submit(self, job: Job) -> Future[Outcome]:
        return self._threads.submit(self._pool.run, cloudpickle.dumps(job), self._paths)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._pool.close()
        self._threads.shutdown()


def usable_cores() -> int:
    """The cores that this process may run on."""
    affinity: Callable[[int], Any] | None = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def _attempt(job: bytes, watch: Stopwatch) -> Outcome:
    return pickle.loads(job).run(watch)


def _attempt_failed(job: bytes, watch: Stopwatch) -> Outcome:
    return pickle.loads(job).outcome_of_failure()
