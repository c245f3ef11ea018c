"""The files of a run folder."""

from collections.abc import Iterable
from pathlib import Path

from oddspan import io
from oddspan.bench.planning.identity import file_digest
from oddspan.bench.run import Run
from oddspan.bench.storage.schema import STORE_NAME
from oddspan.core.errors import InputError
from oddspan.core.files import replacing

REPORT_NAME = "report.html"
_TABLES = (
    "results",
    "leaderboard",
    "by_dataset",
    "by_type",
    "over_thresholds",
    "friedman",
    "pairwise",
    "tuning",
    "explanations",
    "explanations_by_type",
    "explainer_leaderboard",
    "failures",
)
_FILES = (*(f"{table}.csv" for table in _TABLES), REPORT_NAME)
_WRITTEN = ".written"
"""The hashes of the tables as they were written. A file that has none of them is the user's."""


def check_folder(folder: Path, data_folders: Iterable[Path]) -> None:
    """Refuse a folder in which a run would replace other files, or be read as data next time."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. A run needs a folder.")
    if any(folder.resolve() == data.resolve() for data in data_folders):
        raise InputError(f"{folder} holds the data. Choose another folder for the run.")
    for name in () if (folder / STORE_NAME).exists() else _FILES:
        if (folder / name).exists():
            raise InputError(f"A run would replace {folder / name}. Choose another folder.")


def set_aside(folder: Path, run_id: str, names: Iterable[str] = _FILES) -> Path | None:
    """Move the tables and the report out of the way of a session that changes them."""
    kept = folder / f"before-{run_id}"
    present = [name for name in names if (folder / name).exists()]
    for name in present:
        kept.mkdir(exist_ok=True)
        (folder / name).rename(kept / name)
    return kept if present else None


def export(run: Run) -> Path | None:
    """Write each table that has rows. An edited or foreign file is moved to the folder returned."""
    record, kept, written = run.folder / _WRITTEN, None, []
    known = record.read_text(errors="replace").split() if record.is_file() else []
    for name in _TABLES:
        table, path = getattr(run, name), run.folder / f"{name}.csv"
        if path.is_file() and file_digest(path) not in known:
            kept = set_aside(run.folder, run.sessions[-1]["run_id"], [path.name])
        if table.empty:
            path.unlink(missing_ok=True)
        else:
            io.write_csv(table, path)
            written.append(file_digest(path))
    with replacing(record) as partial:
        partial.write_text("\n".join(written))
    return kept
