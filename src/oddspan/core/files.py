"""Writing a file whole or not at all, and never over someone's data."""

import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from oddspan.core.errors import InputError

_DATA_SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".npy"),
    *(".xlsx", ".xls", ".gz", ".bz2", ".xz", ".zip", ".sqlite", ".toml"),
}


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary path, with the same suffix, that replaces ``path`` once it is written."""
    target = Path(path).expanduser()
    if target.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if target.exists() and not target.is_file():
        yield target  # A pipe or a device is written to, not replaced.
        return
    real = target.resolve()
    real.parent.mkdir(parents=True, exist_ok=True)
    partial = real.with_name(f".partial-{uuid.uuid4().hex[:8]}{target.suffix}")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(real)
    except OSError as error:
        if error.filename == str(partial):
            error.filename = str(path)
        raise
    finally:
        if partial.exists():
            partial.unlink()


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse outputs that would replace an input or each other."""
    taken = [(path.expanduser(), "an input") for path in inputs if path]
    for output in (path.expanduser() for path in outputs if path):
        for path, role in taken:
            both_exist = output.exists() and path.exists()
            if output.samefile(path) if both_exist else output.resolve() == path.resolve():
                raise InputError(f"{output} is also {role}. Write to another path.")
        taken.append((output, "another output"))


def spare_data(path: str | os.PathLike[str], own_mark: bytes) -> None:
    """Refuse to replace a data file, unless ``own_mark`` near its start shows an earlier output."""
    target = Path(path).expanduser()
    if target.suffix.lower() in _DATA_SUFFIXES and target.is_file():
        with target.open("rb") as file:
            if (start := file.read(256)) and own_mark not in start:
                raise InputError(f"{path} holds other data. Remove it, or write to another path.")
