"""Rows given in Python are held to the schema of the first."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from oddspan.core.errors import InputError
from oddspan.core.schema import Schema
from oddspan.io import ReadOptions
from oddspan.io.streams.chunks import ChunkReader

TIMES = pd.date_range("2026-01-01", periods=6, freq="min")
LONG = pd.DataFrame({"time": TIMES.repeat(2), "host": ["a", "b"] * 6, "cpu": np.arange(12) / 2})


def test_channels_are_matched_by_name_and_an_absent_one_is_noted_once():
    reader = ChunkReader(ReadOptions(), known=Schema(("a", "b")))
    rows = [{"b": 2, "a": 1}, {"b": 4}, {"b": 6}]
    parts = [reader.read(row | {"time": time}) for row, time in zip(rows, TIMES, strict=False)]
    assert_array_equal(np.vstack([p.values for p in parts]), [[1, 2], [np.nan, 4], [np.nan, 6]])
    assert [len(part.notes) for part in parts] == [0, 1, 0]


def test_numbered_channels_match_named_ones_in_every_chunk():
    reader = ChunkReader(ReadOptions(), known=Schema(("0", "1")))
    parts = [reader.read({"time": time, "a": 1.5, "b": 2.5}) for time in TIMES[:3]]
    assert [(part.values.tolist(), len(part.notes)) for part in parts] == [
        ([[1.5, 2.5]], notes) for notes in (1, 0, 0)
    ]


def test_first_rows_that_lack_a_channel_are_refused():
    with pytest.raises(InputError, match="lacks the column 'a'"):
        ChunkReader(ReadOptions(), known=Schema(("a", "b"))).read({"time": TIMES[0], "b": 1.5})


def test_units_hold_across_a_restart():
    reader = ChunkReader(ReadOptions())
    reader.read({"time": TIMES[0], "a": "900 ms"})
    reader = ChunkReader.restored(json.loads(json.dumps(reader.state())))
    assert reader.read({"time": TIMES[1], "a": "1.2 s"}).values[0, 0] == 1200


@pytest.mark.parametrize("size", [1, 5])
def test_a_long_table_needs_its_group(size):
    chunks = [LONG[start : start + size] for start in range(0, 12, size)]
    with pytest.raises(InputError, match="group='host'"):
        list(map(ChunkReader(ReadOptions()).read, chunks))
    parts = list(map(ChunkReader(ReadOptions(), ("HOST",)).read, chunks))
    assert [p.keys.names[code] for p in parts for code in p.keys.codes] == list(LONG["host"])
    assert_array_equal(np.vstack([part.values for part in parts]), LONG[["cpu"]])


@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
@pytest.mark.parametrize("size", [1, 2])
def test_plain_frames_and_rows_are_read_as_a_whole_table_is(size, zone):
    columns = {"a": [1, np.nan, np.inf, 4, 5, 6], "time": TIMES.tz_localize(zone), "b": range(6)}
    frame, reader = pd.DataFrame(columns), ChunkReader(ReadOptions())
    whole = ChunkReader(ReadOptions()).read(frame)
    parts = [reader.read(frame[start : start + size]) for start in range(0, 6, size)]
    assert_array_equal(np.vstack([part.values for part in parts]), whole.values)
    assert [time for part in parts for time in part.times] == list(whole.times)
    assert sum((part.notes for part in parts), ()) == whole.notes
