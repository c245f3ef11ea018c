"""Bringing datasets into the data folder. No file that is already there is replaced."""

import csv
import tempfile
from collections.abc import Callable, Sequence
from importlib.resources import files
from pathlib import Path

from oddspan.core.errors import InputError, counted, unknown_name
from oddspan.core.files import replacing
from oddspan.core.progress import progress
from oddspan.datasets.fetching.origins import ORIGINS, Origin
from oddspan.datasets.fetching.transfer import (
    DownloadError,
    blob_id,
    download,
    open_session,
    unpack,
)
from oddspan.datasets.lookup import expand, find

# Without 7 and 8, which the benchmark leaves out.
_APPLICATIONS = ("1", "2", "3", "4", "5", "6", "9", "10")


def fetch(
    names: Sequence[str], data_dir: Path, say: Callable[[str], None], apps: Sequence[str] = ()
) -> None:
    """Download what is missing of datasets or collections. ``apps`` picks from Exathlon."""
    for name in _fetchable(names, data_dir, apps, say):
        origin = ORIGINS[name]
        say(f"{name}: by {origin.credit}. Licence: {origin.licence}.")
        if origin.members is None:
            parts = (apps or _APPLICATIONS) if name == "exathlon" else [name]
            count = _fetch_files(name, origin, parts, data_dir, say)
        elif len((dataset := find(name, data_dir)).files()) == dataset.size:
            count = 0
        else:
            count = _fetch_archive(name, origin, origin.members, data_dir)
        say(f"{name}: {counted(count, 'new file')} in {data_dir / origin.folder}")


def _fetchable(
    names: Sequence[str], data_dir: Path, apps: Sequence[str], say: Callable[[str], None]
) -> list[str]:
    """Everything is checked before the first byte is fetched."""
    wanted: list[str] = []
    for name in names:
        members = ["exathlon"] if name == "exathlon-injected" else expand([name])
        others = [find(member, data_dir) for member in members if member not in ORIGINS]
        if others:
            advice = others[0].how_to_get or "It needs no download."
            reason = f"{others[0].name} cannot be fetched into {others[0].folder}. {advice}"
            if len(others) == len(members):
                raise InputError(reason)
            say(reason)
        wanted += [member for member in members if member in ORIGINS]
    if apps and "exathlon" not in wanted:
        raise InputError("Only exathlon is fetched by application.")
    known = {row["part"] for row in _manifest(ORIGINS["exathlon"])} - {""}
    for app in apps:
        if app not in known:
            raise unknown_name("application", app, known)
    return list(dict.fromkeys(wanted))


def _manifest(origin: Origin) -> list[dict[str, str]]:
    listing = files(__package__) / "manifests" / f"{origin.folder}.csv"
    return list(csv.DictReader(listing.read_text("ascii").splitlines()))


def _fetch_files(
    name: str, origin: Origin, parts: Sequence[str], data_dir: Path, say: Callable[[str], None]
) -> int:
    missing = []
    for row in _manifest(origin):
        if not row["part"] or row["part"] in parts:
            target = data_dir / origin.folder / row["path"]
            if not target.exists():
                missing.append((f"{origin.address}/{row['path']}", target, row["blob_id"]))
            elif row["blob_id"] and blob_id(target) != row["blob_id"]:
                say(f"{target} differs from the published file. Remove it to have it fetched.")

    with open_session() as session, progress(name, len(missing)) as advance:
        for address, target, expected in missing:
            with replacing(target) as partial:
                download(session, address, partial, advance)
                if expected and blob_id(partial) != expected:
                    raise DownloadError(f"{address} has the wrong checksum, and was not kept.")
    return len(missing)


def _fetch_archive(name: str, origin: Origin, members: str, data_dir: Path) -> int:
    data_dir.mkdir(parents=True, exist_ok=True)
    folder = data_dir / origin.folder
    # Beside the dataset's folder: on the same disk, but where no loader looks.
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=data_dir) as temporary:
        archive, unpacked = Path(temporary, "archive.zip"), Path(temporary, "files")
        with open_session() as session, progress(name, 1) as advance:
            download(session, origin.address, archive, advance)
        unpacked.mkdir()
        unpack(archive, members, unpacked, origin.address)
        folder.mkdir(parents=True, exist_ok=True)
        new = [path for path in unpacked.iterdir() if not (folder / path.name).exists()]
        for path in new:
            path.rename(folder / path.name)
    return len(new)
