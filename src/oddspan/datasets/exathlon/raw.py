"""Reading a raw trace: a zip, whole or in parts, that holds one CSV of 2,283 metrics."""

import io
import re
import shutil
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
from pyarrow import csv

from oddspan.core.durations import WEEK
from oddspan.core.errors import listed
from oddspan.core.types import Floats, Ints
from oddspan.datasets.base import reading
from oddspan.datasets.tables import matrix_of

_CHUNK_BYTES = 16 << 20
_LONGEST_TRACE_S = WEEK
_SPLIT_MARK = b"PK\x07\x08"
_RUN_INFIX = re.compile(r"(?<=^driver_).*(?=StreamingMetrics)")


class RawTrace:
    """The readings of a trace, handed out one part of the cluster at a time.

    Cleaning needs whole columns, but never two parts at once. So the readings wait compressed,
    and a trace of 1 GB never stands in memory as its 1.6 GB of floats.
    """

    def __init__(self, files: Sequence[Path], wanted: Collection[str] | None = None) -> None:
        """``files`` are the archive's parts in order. All metrics are read unless ``wanted``."""
        with reading(str(files[-1])), _open_table(files) as table:
            first_line = table.readline(_CHUNK_BYTES).decode().rstrip()
            header = [_RUN_INFIX.sub("", name) for name in first_line.split(",")]
            metrics = sorted(set(header) - {"t"} if wanted is None else wanted)
            if absent := {"t", *metrics} - set(header):
                raise ValueError(f"it lacks the column {listed(sorted(absent))}")
            self._names: dict[str, list[str]] = defaultdict(list)
            for name in metrics:
                self._names[name.partition("_")[0]].append(name)
            self._packed: dict[str, list[bytes]] = defaultdict(list)
            times = []
            for chunk in _chunks(table, header, ["t", *metrics]):
                times.append(chunk["t"].to_numpy().astype(np.int64))
                for part, names in self._names.items():
                    readings = matrix_of(chunk.select(names))
                    self._packed[part].append(pa.compress(readings.data, "lz4", asbytes=True))
            if not times:
                raise ValueError("it has no rows")
            self.times: Ints = np.concatenate(times)
            self.seconds = _seconds_of(self.times)
        self._edges = np.cumsum([0, *map(len, times)])

    def parts(self) -> Iterator[tuple[list[str], Floats]]:
        """The metric names and readings of each executor slot, the driver and each host."""
        for part, names in self._names.items():
            readings = np.empty((len(self.times), len(names)))
            blocks = np.split(readings, self._edges[1:-1])
            for block, packed in zip(blocks, self._packed[part], strict=True):
                unpacked = pa.decompress(packed, block.nbytes, "lz4")
                block[:] = np.frombuffer(unpacked).reshape(block.shape)
            yield names, readings


def _seconds_of(times: Ints) -> Ints:
    """Every second from a trace's first row to its last."""
    if (np.diff(times) < 0).any():
        raise ValueError("its time runs backwards")
    if int(times[-1]) - int(times[0]) > _LONGEST_TRACE_S:
        raise ValueError("its times span over a week, so they are not a trace's Unix seconds")
    return np.arange(times[0], times[-1] + 1)


def _open_table(files: Sequence[Path]) -> IO[bytes]:
    joined = io.BytesIO()
    for path in files:
        with path.open("rb") as part:
            shutil.copyfileobj(part, joined)
    archive = zipfile.ZipFile(joined)
    member = archive.infolist()[0]
    joined.seek(0)
    if joined.read(len(_SPLIT_MARK)) == _SPLIT_MARK:
        # A split archive counts offsets within each part, and zipfile counts from the last one.
        member.header_offset = len(_SPLIT_MARK)
    return archive.open(member)


def _chunks(table: IO[bytes], header: list[str], wanted: list[str]) -> Iterator[pa.Table]:
    options = csv.ReadOptions(use_threads=False, column_names=header, block_size=2 * _CHUNK_BYTES)
    types = dict.fromkeys(wanted, pa.float64())
    converting = csv.ConvertOptions(column_types=types, include_columns=wanted)
    while lines := table.read(_CHUNK_BYTES) + table.readline(_CHUNK_BYTES):
        yield csv.read_csv(pa.BufferReader(lines), options, convert_options=converting)
