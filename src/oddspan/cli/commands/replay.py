"""``oddspan replay``"""

from pathlib import Path
from typing import Annotated

import typer

from oddspan.cli.output import print_notes


def replay(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")],
    job: Annotated[str, typer.Argument(metavar="JOB", help="From the column job of results.csv.")],
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The data folder, if it has moved.")
    ] = None,
    in_process: Annotated[
        bool, typer.Option("--in-process", help="For a debugger: no child process and no limits.")
    ] = False,
) -> None:
    """Run one job of a benchmark again. If it fails, show its traceback and exit with 1.

    The run is not changed.

    \b
    Examples:
      oddspan replay runs/first 3f9c2a
      python -m pdb -m oddspan replay runs/first 3f9c2a --in-process
    """
    from oddspan.bench.execution.replay import replay as replay_job

    again = replay_job(run, job, in_process, **({"data": data.absolute()} if data else {}))
    entry, failure = again.entry, again.outcome.failure
    if again.changed:
        print_notes(["The data, the code or a library has changed since this job first ran."])
    name = f"{entry.pipeline} on {entry.signal} of {entry.dataset}, seed {entry.seed}"
    if failure is None:
        print(f"{name}: OK in {again.outcome.results[entry.result].figures['elapsed']:.3g} s")
        return
    print(failure.traceback.rstrip())
    seconds = failure.seconds[failure.stage]
    print(f"{name}: failed after {seconds:.3g} s in the stage {failure.stage}. {failure.error}")
    raise typer.Exit(1)
