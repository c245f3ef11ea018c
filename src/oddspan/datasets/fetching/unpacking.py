"""Taking files out of a downloaded zip archive, within a size limit."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from oddspan.datasets.fetching.transfer import Downloader, DownloadError

UNPACKED_LIMIT = 16 << 30
_MEMBER_LIMIT = 10_000


@contextmanager
def unpacked(
    downloader: Downloader, address: str, name_of: Callable[[str], str | None]
) -> Iterator[dict[str, Path]]:
    """A temporary file for each member that ``name_of`` names, checked against its CRC."""
    with (
        downloader.get(address) as archive,
        tempfile.TemporaryDirectory(dir=downloader.folder) as folder,
    ):
        try:
            with zipfile.ZipFile(archive) as zipped:
                wanted = {name: it for it in zipped.infolist() if (name := name_of(it.filename))}
                _check_size(list(wanted.values()), address)
                # Numbered, so that no member's path can lead outside the folder.
                files = {name: Path(folder, str(number)) for number, name in enumerate(wanted)}
                for name, member in wanted.items():
                    with zipped.open(member) as packed, files[name].open("wb") as file:
                        shutil.copyfileobj(packed, file)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise DownloadError(f"{address} is not a sound zip archive: {error}.") from error
        yield files


def _check_size(members: list[zipfile.ZipInfo], address: str) -> None:
    if not members:
        raise DownloadError(f"{address} holds none of the dataset's files.")
    # zipfile never gives more bytes than a member declares.
    if sum(member.file_size for member in members) > UNPACKED_LIMIT or len(members) > _MEMBER_LIMIT:
        raise DownloadError(
            f"{address} unpacks to over {UNPACKED_LIMIT:,} bytes "
            f"or {_MEMBER_LIMIT:,} files, which is the limit."
        )
