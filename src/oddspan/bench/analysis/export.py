"""The files of a run folder."""

from collections.abc import Iterable
from pathlib import Path

from oddspan import io
from oddspan.bench.run import Run
from oddspan.bench.storage.schema import STORE_NAME
from oddspan.core.errors import InputError

REPORT_NAME = "report.html"
_TABLES = (
    "results",
    "leaderboard",
    "by_dataset",
    "by_type",
    "over_thresholds",
    "explanations",
    "explanations_by_type",
    "explainer_leaderboard",
    "failures",
)
_FILES = (*(f"{table}.csv" for table in _TABLES), REPORT_NAME)


def check_folder(folder: Path, data_folders: Iterable[Path]) -> None:
    """Refuse a folder in which a run would replace other files, or be read as data next time."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. A run needs a folder.")
    if any(folder.resolve() == data.resolve() for data in data_folders):
        raise InputError(f"{folder} holds the data. Choose another folder for the run.")
    for name in () if (folder / STORE_NAME).exists() else _FILES:
        if (folder / name).exists():
            raise InputError(f"A run would replace {folder / name}. Choose another folder.")


def set_aside(folder: Path, run_id: str) -> Path | None:
    """Move the tables and the report out of the way of a session that changes them."""
    kept = folder / f"before-{run_id}"
    present = [name for name in _FILES if (folder / name).exists()]
    for name in present:
        kept.mkdir(exist_ok=True)
        (folder / name).rename(kept / name)
    return kept if present else None


def export(run: Run) -> None:
    """Write each table that has rows."""
    for name in _TABLES:
        table, path = getattr(run, name), run.folder / f"{name}.csv"
        if table.empty:
            path.unlink(missing_ok=True)
        else:
            io.write_csv(table, path)
