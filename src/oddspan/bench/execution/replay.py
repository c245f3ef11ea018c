"""Running one job of a run again, without changing the run."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oddspan.bench.execution.executors import LocalExecutor
from oddspan.bench.execution.stages import Stopwatch
from oddspan.bench.planning.jobs import Entry, Outcome
from oddspan.bench.planning.plan import Plan
from oddspan.bench.planning.planner import Agenda
from oddspan.bench.storage.reader import Reader
from oddspan.core.errors import InputError


@dataclass(frozen=True)
class Replay:
    entry: Entry
    outcome: Outcome
    changed: bool
    """Whether the data or the code differ from when the job first ran."""


def replay(folder: Path, job: str, in_process: bool = False, **overrides: Any) -> Replay:
    """Repeat a job under its plan's limits or, for a debugger, in this process with none."""
    known = Reader(folder).entry(job)
    plan = Plan.model_validate(known["plan"] | {"seeds": [known["iteration"]]} | overrides)
    if "'__main__:" in str(known["plan"]):
        raise InputError(
            "This run has a class from a script or a notebook, which a replay cannot import. "
            "Its tracebacks are in failures.csv. To replay, move the class into a module."
        )
    agenda = Agenda(plan)
    wanted = known["dataset"], known["signal"], known["pipeline"]
    found = (
        (whole.narrowed((entry,), scores=None, draws=False), entry)
        for whole in agenda.jobs()
        for entry in whole.entries
        if (entry.dataset, entry.signal, entry.pipeline) == wanted
    )
    for again, entry in found:
        changed = entry.result != known["job"]
        if in_process:
            return Replay(entry, again.run(Stopwatch()), changed)
        executor = LocalExecutor(1, agenda.own_files(), plan.time_limit, plan.memory_limit)
        with closing(executor):
            return Replay(entry, executor.submit(again).result(), changed)
    raise InputError(f"{known['signal']} of {known['dataset']} is no longer there to replay.")
