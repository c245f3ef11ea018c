"""Listing and fetching a repository's files, each checked against its git blob id."""

import csv
import hashlib
import json
import re
from collections.abc import Collection, Iterator, Mapping
from importlib.resources import files
from pathlib import Path

from oddspan.core.progress import progress
from oddspan.datasets.fetching.origins import Repository
from oddspan.datasets.fetching.transfer import Downloader, DownloadError
from oddspan.datasets.fetching.unpacking import unpacked

FILE_ADDRESS = "https://raw.githubusercontent.com/{0.name}/{0.commit}/{0.root}{1}"
ZIP_ADDRESS = "https://github.com/{0.name}/archive/{0.commit}.zip"
TREE_ADDRESS = "https://api.github.com/repos/{0.name}/git/trees/{0.commit}?recursive=1"

MOST_SINGLE_FILES = 25
"""GitHub limits the rate of requests, so more files than this come as one archive."""


def manifest(origin: Repository) -> list[dict[str, str]]:
    """The ``path`` and ``blob_id`` of each file, and the ``part`` that needs it if not all do."""
    listing = files(__package__) / "manifests" / f"{origin.folder}.csv"
    return list(csv.DictReader(listing.read_text("ascii").splitlines()))


def list_files(
    downloader: Downloader, origin: Repository, parts: Collection[str]
) -> dict[str, str]:
    """The blob id of each path that these parts need."""
    if origin.wanted is None:
        rows = (row for row in manifest(origin) if not row["part"] or row["part"] in parts)
        return {row["path"]: row["blob_id"] for row in rows}
    address = TREE_ADDRESS.format(origin)
    pattern = re.compile(f"{re.escape(origin.root)}({origin.wanted})")
    with downloader.get(address) as answer:
        try:
            tree = json.loads(answer.read_bytes())["tree"]
            found = {match[1]: it["sha"] for it in tree if (match := pattern.fullmatch(it["path"]))}
        except (ValueError, LookupError, TypeError) as error:
            raise DownloadError(f"{address} did not answer with a list of files.") from error
    if not found:
        raise DownloadError(f"{address} lists none of the dataset's files.")
    return found


def download_files(
    downloader: Downloader, origin: Repository, blob_ids: Mapping[str, str]
) -> Iterator[tuple[str, Path]]:
    """Each path with a checked temporary file, which the caller moves before asking for more."""
    left = dict(blob_ids)
    if origin.zipped and len(left) > MOST_SINGLE_FILES:
        paths = {origin.root + path: path for path in left}
        address = ZIP_ADDRESS.format(origin)
        # An archive holds one folder, named after the repository and the commit.
        with unpacked(downloader, address, lambda name: paths.get(name.partition("/")[2])) as found:
            for path, file in found.items():
                # An archive may change line ends. Such a file is fetched alone below.
                if blob_id(file) == left[path]:
                    del left[path]
                    yield path, file
    with progress(origin.folder, len(left)) as advance:
        for path, expected in left.items():
            address = FILE_ADDRESS.format(origin, path)
            with downloader.get(address) as file:
                if blob_id(file) != expected:
                    raise DownloadError(f"{address} has the wrong checksum, and was not kept.")
                yield path, file
            advance(1)


def blob_id(path: Path) -> str:
    """The id that git gives to a file's content."""
    prefix = b"blob %d\0" % path.stat().st_size
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(prefix)).hexdigest()
