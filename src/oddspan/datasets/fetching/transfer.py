"""Getting one file or archive, whole or not at all, and within a size limit."""

import hashlib
import re
import shutil
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import requests
from requests.adapters import HTTPAdapter, Retry

from oddspan.core.errors import OddspanError

# The largest archive, TSB-AD-M, is about 0.5 GB.
DOWNLOAD_LIMIT = 2 << 30
UNPACKED_LIMIT = 16 << 30
_MEMBER_LIMIT = 10_000
_PATIENCE_S = 30


class DownloadError(OddspanError):
    """A download failed or is not what was expected."""


def open_session() -> requests.Session:
    """A session that tries again when a server is busy."""
    session = requests.Session()
    retry = Retry(total=3, backoff_factor=0.5, status_forcelist=(429, 500, 502, 503, 504))
    session.mount("https://", HTTPAdapter(max_retries=retry))
    return session


def download(
    session: requests.Session, address: str, target: Path, advance: Callable[[float], None]
) -> None:
    """Write what ``address`` holds to ``target``, advancing by shares that add up to 1."""
    too_large = DownloadError(f"{address} is over the limit of {DOWNLOAD_LIMIT:,} bytes.")
    try:
        with session.get(address, stream=True, timeout=_PATIENCE_S) as response:
            response.raise_for_status()
            announced = response.raw.length_remaining or 0
            if announced > DOWNLOAD_LIMIT:
                raise too_large
            shown = 0.0
            with target.open("wb") as file:
                for block in response.iter_content(1 << 18):
                    if file.tell() + len(block) > DOWNLOAD_LIMIT:
                        raise too_large
                    file.write(block)
                    share = response.raw.tell() / announced if announced else 0.0
                    advance(share - shown)
                    shown = share
            advance(1 - shown)
    except requests.RequestException as error:
        raise DownloadError(
            f"Cannot download {address}: {_reason(error)}. "
            "Finished files are kept, and the same command goes on from them."
        ) from error


def _reason(error: requests.RequestException) -> str:
    if error.response is not None:
        return f"the server answered {error.response.status_code} {error.response.reason}"
    cause: BaseException = error
    while deeper := cause.__cause__ or cause.__context__:
        cause = deeper
    return f"the connection failed ({cause})"


def blob_id(path: Path) -> str:
    """The id that git gives to a file's content."""
    prefix = b"blob %d\0" % path.stat().st_size
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha1(prefix)).hexdigest()


def unpack(archive: Path, members: str, folder: Path, address: str) -> None:
    """Unpack the matching members, each under its bare name, so that none can leave ``folder``."""
    try:
        with zipfile.ZipFile(archive) as zipped:
            wanted = {
                match[1]: member
                for member in zipped.infolist()
                if (match := re.fullmatch(members, member.filename))
            }
            if not wanted:
                raise DownloadError(f"{address} holds none of the dataset's files.")
            # zipfile never gives more bytes than a member declares.
            size = sum(member.file_size for member in wanted.values())
            if size > UNPACKED_LIMIT or len(wanted) > _MEMBER_LIMIT:
                raise DownloadError(
                    f"{address} unpacks to over {UNPACKED_LIMIT:,} bytes "
                    f"or {_MEMBER_LIMIT:,} files, which is the limit."
                )
            for name, member in wanted.items():
                with zipped.open(member) as packed, (folder / name).open("wb") as file:
                    shutil.copyfileobj(packed, file)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise DownloadError(f"{address} is not a sound zip archive: {error}.") from error
