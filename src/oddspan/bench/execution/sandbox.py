"""A reusable child process that runs one call at a time, under a time and a memory limit."""

import contextlib
import os
import pickle
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

import psutil

from oddspan.bench.execution import worker
from oddspan.bench.execution.stages import Failure, Stopwatch

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)
MEGABYTE = 2**20
_SENT_FROM_OUTSIDE = (1, 2, 9, 15)
"""SIGHUP, SIGINT, SIGKILL and SIGTERM, which tell nothing of the method."""
_SAMPLE_SECONDS = 0.02
_SAMPLES_BETWEEN_CHILD_SEARCHES = 25
_LOG_TAIL_CHARACTERS = 8000
_STAGE_LINE = re.compile(rf"{worker.STAGE_MARK}(\w+) ([\d.]+)\n")


@dataclass(frozen=True)
class Limits:
    """What one job may use."""

    seconds: float
    megabytes: float


class Sandbox:
    """Starts its process when needed, and again after a call has killed it."""

    def __init__(self, threads: int) -> None:
        self._threads = threads
        self._child: _Child | None = None
        self._closed = False

    def call(
        self, call: Callable[[Stopwatch], Any], limits: Limits, paths: tuple[str, ...]
    ) -> tuple[Any, float]:
        """Give the function's value or a ``Failure``, and the process's peak memory in MB."""
        if self._closed:
            raise CancelledError
        if self._child is None or not self._child.usable(limits):
            self._discard()
            self._child = _Child(self._threads)
        child = self._child
        if self._closed:
            self._discard()
        return child.call(pickle.dumps(call), limits, [*paths, *sys.path]), child.peak

    def close(self) -> None:
        """End the process for good. Another thread may be in ``call``."""
        self._closed = True
        self._discard()

    def _discard(self) -> None:
        if self._child is not None:
            self._child.kill()


class _Child:
    def __init__(self, threads: int) -> None:
        self._log = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._process = psutil.Popen(
            [sys.executable, "-P", "-u", "-m", worker.__name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=_environment(threads),
        )
        self._descendants: list[psutil.Process] = []
        self._megabytes = float("inf")
        self._left_behind = 0.0
        self._overgrown = False
        self._ended = threading.Event()
        self.peak = 0.0
        threading.Thread(target=self._guard, daemon=True).start()

    def usable(self, limits: Limits) -> bool:
        # Memory that one job left behind must not count against the next.
        return not self._ended.is_set() and self._left_behind < limits.megabytes / 2

    def call(self, call: bytes, limits: Limits, paths: list[str]) -> Any:
        self._megabytes, self.peak = limits.megabytes, 0.0
        watch = Stopwatch()
        try:
            worker.send(self._process.stdin, (paths, limits.seconds, call))
            answer, resident = pickle.load(self._process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            return self._death(watch, limits)
        self._left_behind = resident / MEGABYTE
        self.peak = max(self.peak, self._left_behind)
        return answer

    def kill(self) -> None:
        self._ended.set()
        for process in [self._process, *self._descendants]:
            with contextlib.suppress(psutil.Error):
                process.kill()

    def __del__(self) -> None:
        self._log.close()
        with contextlib.suppress(OSError):
            self._process.__exit__(None, None, None)

    def _death(self, watch: Stopwatch, limits: Limits) -> Failure:
        code = int(self._process.wait() or 0)
        self.kill()
        self._log.seek(0)
        log = self._log.read().decode(errors="replace")
        for stage, began in _STAGE_LINE.findall(log):
            watch.enter(stage, float(began))
        output = _STAGE_LINE.sub("", log)[-_LOG_TAIL_CHARACTERS:]
        if self._overgrown:
            error = f"Stopped at the memory limit of {limits.megabytes:,.0f} MB"
        elif code == 1 and "Timeout (" in output:
            error = f"Stopped at the time limit of {limits.seconds:g} s"
        elif code < 0:
            error = f"The process died of signal {-code} ({signal.strsignal(-code)})"
        else:
            error = f"The process exited with status {code}"
        from_outside = -code in _SENT_FROM_OUTSIDE and not self._overgrown
        return watch.failure(error, output, passing=from_outside)

    def _resident(self) -> float:
        total = 0
        for process in [self._process, *self._descendants]:
            with contextlib.suppress(psutil.Error):
                total += process.memory_info().rss
        return total / MEGABYTE

    def _guard(self) -> None:
        # Resident memory is sampled, since a limit on address space breaks PyTorch and CUDA.
        samples = 0
        while not self._ended.wait(_SAMPLE_SECONDS) and self._process.poll() is None:
            samples += 1
            if samples % _SAMPLES_BETWEEN_CHILD_SEARCHES == 0:
                with contextlib.suppress(psutil.Error):
                    self._descendants = self._process.children(recursive=True)
            resident = self._resident()
            self.peak = max(self.peak, resident)
            if resident > self._megabytes:
                self._overgrown = True
                break
        self.kill()
        self._process.wait()


def _environment(threads: int) -> dict[str, str]:
    environment = dict(os.environ)
    for name in THREAD_VARIABLES:
        asked = environment.get(name, "")
        environment[name] = str(min(threads, int(asked)) if asked.isdigit() else threads)
    # The child must run this very copy of the package, however it came to be imported.
    environment["PYTHONPATH"] = os.pathsep.join(sys.path)
    return environment
