"""What every kind of job has in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from oddspan.bench.execution.stages import Failure, Stopwatch
from oddspan.bench.planning.cases import Case


class Entry(NamedTuple):
    """One line of a run's results: the result that it shows, and the names it goes by."""

    result: str
    """A hash of the data, settings, seed and code. Users know it as the ``job`` column."""
    kind: Literal["detection", "explanation"]
    dataset: str
    signal: str
    pipeline: str
    seed: int
    data: str
    """The hash of the data alone."""
    labels: dict[str, Any]


@dataclass(frozen=True)
class Measured:
    """One result. ``parts`` holds a record for each anomaly type, or each explained anomaly."""

    figures: dict[str, Any] = field(default_factory=dict)
    parts: list[dict[str, Any]] = field(default_factory=list)
    picture: bytes | None = None


@dataclass
class Outcome:
    """What comes back from a job: results by their hash, and pictures by their data's."""

    results: dict[str, Measured] = field(default_factory=dict)
    pictures: dict[str, bytes] = field(default_factory=dict)
    scores: bytes | None = None
    failure: Failure | None = None
    peak_mb: float | None = None


@dataclass(frozen=True)
class Job(ABC):
    """One method on one case with one seed. It is pickled, and runs in another process."""

    key: str
    case: Case
    seed: int
    entries: tuple[Entry, ...]

    @abstractmethod
    def run(self, watch: Stopwatch) -> Outcome:
        """Do the work, telling ``watch`` of each stage."""

    def outcome_of_failure(self) -> Outcome:
        """What stands in the results when ``run`` has failed."""
        return Outcome()

    def narrowed(self, entries: tuple[Entry, ...], scores: bytes | None, draws: bool) -> Self:
        """The job for just these entries, given any stored scores and whether to draw its case."""
        return self
