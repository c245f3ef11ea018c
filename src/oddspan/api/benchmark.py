"""``oddspan.benchmark``"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from oddspan.bench.analysis.export import REPORT_NAME
from oddspan.bench.execution.runner import run_plan
from oddspan.bench.planning.plan import Plan
from oddspan.bench.run import Run
from oddspan.core.text import printable
from oddspan.report.benchmark import write_report


def benchmark(
    suite: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str] | None = None,
    workers: int = 1,
    scheduler: str | None = None,
    retry_failed: bool = False,
    force: bool = False,
    **plan: Any,
) -> Run:
    """Run a suite, a folder of labelled files or a TOML plan into the folder ``out``.

    Other keywords are a plan's keys, such as ``detectors``, ``datasets``, ``signals``,
    ``explainers``, ``seeds``, ``settings`` and ``data``. Jobs that ``out`` holds already are not
    run again, unless ``force`` is true. The result has ``.results`` and ``.leaderboard``. Without
    ``out``, the run gets a new temporary folder, its ``.folder``.
    """
    checked = Plan.of(suite, **plan)
    folder = Path(tempfile.mkdtemp(prefix="oddspan-run-") if out is None else out)
    run = run_plan(checked, folder, workers, scheduler, retry_failed, force, _note)
    write_report([run], run.folder / REPORT_NAME)
    return run


def _note(text: str) -> None:
    print(printable(text), file=sys.stderr)
