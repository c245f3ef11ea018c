"""Whole lines from a pipe, or from a file that keeps growing."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from oddspan.core.errors import InputError

BLOCK_BYTES = 2**20
LONGEST_LINE_BYTES = 2**24
POLL_SECONDS = 0.1
_REMEMBERED_BYTES = 256


@dataclass
class Position:
    """How far a file was read. Its last bytes tell whether it is still the same file."""

    offset: int = 0
    last_bytes: str = ""

    def advance(self, block: bytes) -> None:
        self.offset += len(block)
        self.last_bytes = (bytes.fromhex(self.last_bytes) + block)[-_REMEMBERED_BYTES:].hex()

    def seek(self, file: BinaryIO) -> None:
        """Go on from here, or from the top if the file was replaced or emptied."""
        expected = bytes.fromhex(self.last_bytes)
        file.seek(self.offset - len(expected))
        if file.read(len(expected)) != expected:
            self.offset, self.last_bytes = file.seek(0), ""


def pipe_blocks(descriptor: int) -> Iterator[bytes]:
    """Blocks of whole lines, each as soon as it arrives, until the pipe closes."""
    rest = b""
    while arrived := os.read(descriptor, BLOCK_BYTES):
        block, rest = _whole_lines(rest + arrived)
        if block:
            yield block
    if rest:
        yield rest


def file_blocks(path: Path, position: Position, follow: bool) -> Iterator[bytes]:
    """Blocks of whole lines from ``position`` on, which is kept up to date.

    A last line without its line break may be half written, so it waits for the break.
    """
    while True:
        with path.open("rb", buffering=0) as file:
            yield from _new_blocks(file, position)
            if not follow:
                return
            rotated = False
            while not rotated:
                time.sleep(POLL_SECONDS)
                rotated = path.exists() and path.stat().st_ino != os.fstat(file.fileno()).st_ino
                yield from _new_blocks(file, position)


def _new_blocks(file: BinaryIO, position: Position) -> Iterator[bytes]:
    while True:
        position.seek(file)
        block, _ = _whole_lines(file.read(BLOCK_BYTES) + file.readline(LONGEST_LINE_BYTES))
        if not block:
            return
        position.advance(block)
        yield block


def _whole_lines(data: bytes) -> tuple[bytes, bytes]:
    cut = data.rfind(b"\n") + 1
    if len(data) - cut >= LONGEST_LINE_BYTES:
        raise InputError(f"A line is longer than {LONGEST_LINE_BYTES // 2**20} MB.")
    return data[:cut], data[cut:]
