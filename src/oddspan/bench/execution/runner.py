"""Running what a plan still lacks into a run folder."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from oddspan.bench.analysis.export import check_folder, export, set_aside
from oddspan.bench.execution.environment import describe_machine
from oddspan.bench.execution.executors import Executor, LocalExecutor, execute
from oddspan.bench.planning.jobs import Job
from oddspan.bench.planning.plan import Plan
from oddspan.bench.planning.planner import Agenda
from oddspan.bench.run import Run
from oddspan.bench.storage.store import Store, writing
from oddspan.core.errors import InputError, counted
from oddspan.core.progress import progress


def run_plan(
    plan: Plan,
    folder: Path,
    workers: int = 1,
    scheduler: str | None = None,
    retry_failed: bool = False,
    note: Callable[[str], None] = lambda text: None,
) -> Run:
    """Run the jobs that the folder does not hold yet, and write its tables."""
    if workers < 1:
        raise InputError(f"The number of workers must be at least 1, not {workers}.")
    agenda = Agenda(plan)
    check_folder(folder, [one.dataset.folder for one in agenda.selected])
    for text in dict.fromkeys(agenda.notes):
        note(text)

    run_id = uuid.uuid4().hex[:10]
    executor, machines = _executor(agenda, workers, scheduler)
    if not machines:
        note(f"The scheduler at {scheduler} has no workers yet. Waiting for one.")
    limits = f"{plan.time_limit} {plan.memory_limit}"
    with closing(executor), writing(folder, run_id, limits) as store:
        if (earlier := store.earlier_suite()) not in (None, agenda.suite_name):
            raise InputError(f"{folder} holds a run of the suite {earlier}. Choose another folder.")
        total = due = replaced = 0
        with store.beginning(_record(agenda, run_id, machines)):
            for job in agenda.jobs():
                replaced += store.enter(job.entries)
                due += bool(store.missing(job, retry_failed))
                total += 1
            replaced += store.drop_stale(agenda.data_digests())
            if replaced:
                kept = set_aside(folder, run_id)
                note(
                    f"Replacing {counted(replaced, 'result')} whose data, settings or code "
                    f"changed.{f' The earlier tables are kept in {kept}.' if kept else ''}"
                )
        if due < total:
            note(f"{total - due:,} of {counted(total, 'job')} are done already.")
        with progress(agenda.suite_name, due) as advance:
            for job, outcome in execute(executor, _due_jobs(agenda, store, retry_failed)):
                store.save(job, outcome)
                advance(1)
        run = Run(folder)
        export(run)
    if len(run.failures) >= len(run.results) > 0 and (run.failures["stage"] == "load").all():
        reason = run.failures["error"].iloc[0].removeprefix("InputError: ")
        raise InputError(f"No job could start. {reason}")
    return run


def _executor(
    agenda: Agenda, workers: int, scheduler: str | None
) -> tuple[Executor, list[dict[str, Any]]]:
    limits = agenda.plan.time_limit, agenda.plan.memory_limit
    if scheduler is None:
        return LocalExecutor(workers, agenda.own_files(), *limits), [describe_machine()]
    from oddspan.bench.execution.cluster import ClusterExecutor

    cluster = ClusterExecutor(scheduler, agenda.own_files(), *limits)
    return cluster, cluster.machines()


def _due_jobs(agenda: Agenda, store: Store, retry_failed: bool) -> Iterator[Job]:
    case = None
    for job in agenda.jobs():
        if entries := store.missing(job, retry_failed):
            draws = job.case is not case and not all(map(store.has_picture, job.case.digests))
            case = job.case
            yield job.narrowed(entries, store.scores(job), draws)


def _record(agenda: Agenda, run_id: str, machines: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        "run_id": run_id,
        "started": datetime.now(UTC).isoformat(timespec="seconds"),
        "suite": agenda.suite_name,
        "plan": agenda.plan.model_dump(),
        "machines": machines,
        "datasets": {
            one.label: {
                "size": one.dataset.size or len(one.present),
                "synthetic": one.dataset.synthetic,
                "type_names": dict(one.dataset.type_names),
            }
            for one in agenda.selected
        },
    }
