"""Whole lines from a pipe, or from a file that keeps growing and may be rotated."""

import bz2
import gzip
import lzma
import os
import re
import select
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from oddspan.core.errors import InputError

BLOCK_BYTES = 2**20
LONGEST_LINE_BYTES = 2**24
POLL_SECONDS = 0.1
_REMEMBERED_BYTES = 256
_PACKINGS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_UNREADABLE = (OSError, EOFError, lzma.LZMAError)


@dataclass
class Position:
    """How far a file was read. Its last bytes tell whether it is still the same file."""

    offset: int = 0
    last_bytes: str = ""

    def is_in(self, file: IO[bytes]) -> bool:
        """Whether the file has the remembered bytes here. If so, it now stands after them."""
        expected = bytes.fromhex(self.last_bytes)
        file.seek(self.offset - len(expected))
        return file.read(len(expected)) == expected

    def blocks(self, file: IO[bytes]) -> Iterator[bytes]:
        """The file's whole lines from here on. A last line without its break waits for it."""
        while self.is_in(file):
            data = file.read(BLOCK_BYTES)
            if not (block := _whole_lines(data)[0]):
                block = _whole_lines(data + file.read(LONGEST_LINE_BYTES))[0]
            if not block:
                return
            self.offset += len(block)
            self.last_bytes = (bytes.fromhex(self.last_bytes) + block)[-_REMEMBERED_BYTES:].hex()
            yield block


def pipe_blocks(descriptor: int) -> Iterator[bytes | None]:
    """Blocks of whole lines as they arrive, and None while none does, until the pipe closes."""
    rest = b""
    while True:
        # Windows can wait only on sockets.
        if os.name == "posix" and not select.select([descriptor], [], [], POLL_SECONDS)[0]:
            yield None
        elif arrived := os.read(descriptor, BLOCK_BYTES):
            block, rest = _whole_lines(rest + arrived)
            yield block or None
        else:
            break
    if rest:
        yield rest


def file_blocks(
    path: Path, position: Position, follow: bool, say: Callable[[str], None]
) -> Iterator[bytes | None]:
    """Blocks of whole lines from ``position`` on, which is kept up to date, and None while idle.

    After a rotation the old file is read to its end, and is still polled: its writer may hold it.
    """
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb", buffering=0))
        held: tuple[IO[bytes], Position] | None = None
        while True:
            if not position.is_in(file):
                old = yield from _rotated_away(path, position, say)
                if old is not None and not os.fstat(file.fileno()).st_size:
                    # The writer has not moved to the new file yet.
                    file.close()
                    file = stack.enter_context(old.open("rb", buffering=0))
                else:
                    position.offset, position.last_bytes = 0, ""
            if held:
                yield from held[1].blocks(held[0])
            is_replaced = _is_replaced(path, file)
            yield from position.blocks(file)
            if is_replaced:
                if held:
                    held[0].close()
                held, file = (
                    (file, replace(position)),
                    stack.enter_context(path.open("rb", buffering=0)),
                )
                if held[1].is_in(held[0]) and held[0].read(1):
                    say(f"The rotated copy of {path.name} ends in an unfinished line, which waits.")
                if not position.is_in(file):
                    position.offset, position.last_bytes = 0, ""
            elif follow:
                yield None
                time.sleep(POLL_SECONDS)
            else:
                return


def _is_replaced(path: Path, file: IO[bytes]) -> bool:
    """Whether the path now names another file, and that has been written to."""
    with suppress(FileNotFoundError):
        named = path.stat()
        return named.st_size > 0 and not os.path.samestat(named, os.fstat(file.fileno()))
    return False


def _rotated_away(
    path: Path, position: Position, say: Callable[[str], None]
) -> Generator[bytes, None, Path | None]:
    """The unread end of the file that was rotated, and the files rotated after it.

    Returns the last of them, if it is not packed. They lie beside the file, under its name with
    a number or a date added. A packed copy may have the time of its packing, so numbers decide.
    """
    stem, suffix = map(re.escape, (path.stem, path.suffix))
    stamp = r"[-._](?P<{}>\d[-\d._T:]*|old|bak)"
    named = re.compile(
        rf"{stem}({suffix}{stamp.format('a')}|{stamp.format('b')}{suffix})(\.gz|\.bz2|\.xz)?"
    )
    ages = {}
    for other in path.parent.iterdir():
        if found := named.fullmatch(other.name):
            with suppress(FileNotFoundError):
                ages[other] = (other.stat().st_mtime, found["a"] or found["b"])
    if all(added.isdigit() and len(added) < 4 for _, added in ages.values()):
        ages = {other: (-int(added), added) for other, (_, added) in ages.items()}
    copies = sorted(ages, key=ages.__getitem__)
    first = next((at for at in reversed(range(len(copies))) if _holds(copies[at], position)), None)
    if first is None:
        say(
            f"{path.name} was replaced or emptied, and no rotated copy lies beside it. Any lines "
            f"after byte {position.offset:,} of the old file are lost. Reading from the top."
        )
        return None
    for copy in copies[first:]:
        if copy != copies[first]:
            position.offset, position.last_bytes = 0, ""
        say(f"{path.name} was rotated. Reading on in {copy.name}.")
        try:
            with _opened(copy) as file:
                yield from position.blocks(file)
                if position.is_in(file) and file.read(1):
                    say(f"The last line of {copy.name} is unfinished, and was not read.")
        except _UNREADABLE as error:
            say(f"The rest of {copy.name} cannot be read, and is lost: {error}")
    return None if copies[-1].suffix in _PACKINGS else copies[-1]


def _opened(path: Path) -> IO[bytes]:
    return _PACKINGS.get(path.suffix, open)(path, "rb")


def _holds(path: Path, position: Position) -> bool:
    with suppress(*_UNREADABLE), _opened(path) as file:
        return position.is_in(file)
    return False


def _whole_lines(data: bytes) -> tuple[bytes, bytes]:
    cut = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
    if len(data) - cut >= LONGEST_LINE_BYTES:
        raise InputError(f"A line is longer than {LONGEST_LINE_BYTES // 2**20} MB.")
    return data[:cut], data[cut:]
