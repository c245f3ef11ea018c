"""The program inside a sandbox: it reads calls on standard input, and answers each in turn.

Both ends of the pipes are this run's own processes, which is why pickle is safe here.
"""

import faulthandler
import os
import pickle
import queue
import signal
import sys
import threading
import time
from typing import Any, BinaryIO

import psutil

from oddspan.bench.execution.stages import Stopwatch

STAGE_MARK = "\x1e"
"""Begins a line of the log that holds a stage's name and the time at which it began."""


class _LoggingStopwatch(Stopwatch):
    """Logs each stage, for the parent to read if we die. Starts the time limit after loading."""

    def __init__(self, time_limit: float) -> None:
        super().__init__()
        self._time_limit = time_limit

    def enter(self, stage: str, now: float | None = None) -> None:
        os.write(2, f"{STAGE_MARK}{stage} {time.monotonic()}\n".encode())
        if self.stage == "load":
            # Unlike a signal handler, this also stops compiled code, and shows where it hung.
            faulthandler.dump_traceback_later(self._time_limit, exit=True)
        super().enter(stage, now)


def send(pipe: Any, message: object) -> None:
    """Write one message."""
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()


def _listen(pipe: BinaryIO, calls: "queue.SimpleQueue[Any]") -> None:
    try:
        while True:
            calls.put(pickle.load(pipe))
    finally:
        # The parent is gone, even if it was killed: stop, also in the middle of a job.
        os._exit(0)


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    faulthandler.enable()
    # Keep the pipes private, so that a method that prints or reads cannot disturb them.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    if sys.platform != "win32":
        # The parent learns of a crash when the pipe closes, so a method's forks must not hold it.
        os.register_at_fork(after_in_child=lambda: os.dup2(2, answers.fileno()))
    calls: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, calls), daemon=True).start()
    process = psutil.Process()
    while True:
        sys.path[:], time_limit, call = calls.get()
        os.ftruncate(2, 0)
        os.lseek(2, 0, os.SEEK_SET)
        watch = _LoggingStopwatch(time_limit)
        try:
            answer = pickle.loads(call)(watch)
        except BaseException as error:
            answer = watch.failure_from(error)
        faulthandler.cancel_dump_traceback_later()
        send(answers, (answer, process.memory_info().rss))


if __name__ == "__main__":
    main()
