"""``oddspan.benchmark``"""

import os
import sys
from pathlib import Path
from typing import Any

from oddspan.bench.export import REPORT_NAME
from oddspan.bench.plan import Plan
from oddspan.bench.run import Run
from oddspan.bench.runner import run_plan
from oddspan.core.text import printable
from oddspan.report.benchmark import write_report


def benchmark(
    suite: str | os.PathLike[str],
    *,
    out: str | os.PathLike[str],
    workers: int = 1,
    scheduler: str | None = None,
    retry_failed: bool = False,
    **plan: Any,
) -> Run:
    """Run a suite, a folder of labelled files or a TOML plan into the folder ``out``.

    Other keywords are a plan's keys, such as ``detectors``, ``datasets``, ``signals``,
    ``explainers``, ``seeds``, ``settings`` and ``data``. Jobs that ``out`` holds already are not
    run again. The result has ``.results`` and ``.leaderboard``.
    """
    run = run_plan(Plan.of(suite, **plan), Path(out), workers, scheduler, retry_failed, _note)
    write_report([run], run.folder / REPORT_NAME)
    return run


def _note(text: str) -> None:
    print(printable(text), file=sys.stderr)
