"""The stages of a job, their times, and the record of a failure."""

import errno
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

HARNESS_STAGES = ("load", "measure", "probe")
"""The stages whose time is not charged to the method under test."""

_NO_SPACE = (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)


@dataclass(frozen=True)
class Failure:
    """Why a job gave no result. ``seconds`` holds the time of each stage that it began."""

    stage: str
    error: str
    traceback: str
    seconds: dict[str, float]
    transient: bool = False
    """Whether the cause lies outside the method, so that the next run tries again."""


class Stopwatch:
    """Adds up wall time by stage."""

    def __init__(self) -> None:
        self.stage = "load"
        self.seconds: dict[str, float] = {}
        self.since = time.monotonic()

    def enter(self, stage: str, now: float | None = None) -> None:
        """End the current stage and begin another, at a time on the system's monotonic clock."""
        now = now or time.monotonic()
        self.seconds[self.stage] = self.seconds.get(self.stage, 0.0) + now - self.since
        self.stage, self.since = stage, now

    @contextmanager
    def timing(self, stage: str) -> Iterator[list[float]]:
        """Run one of the method's stages. The list gets its wall and processor seconds."""
        spent: list[float] = []
        self.enter(stage)
        wall, cpu = time.perf_counter(), time.process_time()
        yield spent
        spent += [time.perf_counter() - wall, time.process_time() - cpu]
        self.enter("measure")

    def failure(self, error: str, details: str, transient: bool = False) -> Failure:
        """A failure in the current stage."""
        # Not the override, which in a worker would start the time limit.
        Stopwatch.enter(self, self.stage)
        transient = transient or self.stage == "load"
        return Failure(self.stage, error, details, dict(self.seconds), transient)

    def failure_from(self, error: BaseException) -> Failure:
        """The failure that an exception in the current stage stands for."""
        return self.failure(
            f"{type(error).__name__}: {error}",
            "".join(traceback.format_exception(error)),
            transient=isinstance(error, OSError) and error.errno in _NO_SPACE,
        )


def method_seconds(seconds: dict[str, float]) -> float:
    """The sum of the stages in which the method ran."""
    return sum(spent for stage, spent in seconds.items() if stage not in HARNESS_STAGES)
