"""Running one job of a run again, without changing the run."""

from contextlib import closing
from dataclasses import dataclass
from typing import Any

from oddspan.bench.agenda import Agenda
from oddspan.bench.executors import LocalExecutor
from oddspan.bench.jobs import Entry, Outcome
from oddspan.bench.plan import Plan
from oddspan.bench.run import Run
from oddspan.bench.stages import Stopwatch
from oddspan.core.errors import InputError


@dataclass(frozen=True)
class Replay:
    entry: Entry
    outcome: Outcome
    changed: bool
    """Whether the data or the code differ from when the job first ran."""


def replay(run: Run, job: str, in_process: bool = False, **overrides: Any) -> Replay:
    """Repeat a job under its plan's limits or, for a debugger, in this process with none."""
    known = run.entry(job)
    plan = Plan.model_validate(known["plan"] | {"seeds": [known["iteration"]]} | overrides)
    wanted = known["dataset"], known["signal"], known["pipeline"]
    for whole in Agenda(plan).jobs():
        for entry in whole.entries:
            if (entry.dataset, entry.signal, entry.pipeline) == wanted:
                again = whole.narrowed((entry,), scores=None, draws=False)
                if in_process:
                    outcome = again.run(Stopwatch())
                else:
                    with closing(LocalExecutor(1, plan.time_limit, plan.memory_limit)) as executor:
                        outcome = executor.submit(again).result()
                return Replay(entry, outcome, entry.result != known["job"])
    raise InputError(f"{known['signal']} of {known['dataset']} is no longer there to replay.")
