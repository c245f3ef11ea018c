"""Throughput, single-row latency and memory of a stream, on one thread.

python benchmarks/stream_speed.py [ROWS]
"""

import sys
import time

import numpy as np
import pandas as pd
import psutil
from threadpoolctl import threadpool_limits

import oddspan

CHUNK_ROWS = 1000


def chunk(start: int, rows: int, channels: int) -> pd.DataFrame:
    """Noisy cycles, one row a second, with a spike every 20,000 rows."""
    position = np.arange(start, start + rows)
    noise = np.random.default_rng(start).normal(0, 0.1, (rows, channels))
    values = np.sin(position[:, None] / 20 + np.arange(channels)) + noise
    values[position % 20_000 == 19_500, 0] += 5
    frame = pd.DataFrame(values).add_prefix("metric_")
    frame.insert(0, "time", pd.to_datetime(position, unit="s"))
    return frame


def measure(rows: int, channels: int) -> dict[str, float]:
    live = oddspan.stream(chunk(0, 2000, channels))
    seconds, memory = 0.0, []
    for start in range(2000, 2000 + rows, CHUNK_ROWS):
        frame = chunk(start, CHUNK_ROWS, channels)
        began = time.process_time()
        live.update(frame)
        seconds += time.process_time() - began
        memory.append(psutil.Process().memory_info().rss / 1e6)

    singles = chunk(2000 + rows, 3000, channels)
    as_arrays = oddspan.stream(chunk(0, 2000, channels).iloc[:, 1:].to_numpy())
    figures = {"channels": channels, "rows": rows, "rows/s": round(rows / seconds)}
    for form, stream, pieces in (
        ("frame", live, [singles[row : row + 1] for row in range(len(singles))]),
        ("mapping", oddspan.stream(chunk(0, 2000, channels)), singles.to_dict("records")),
        ("array", as_arrays, singles.iloc[:, 1:].to_numpy()[:, None]),
    ):
        began = time.process_time()
        for piece in pieces:
            stream.update(piece)
        figures[f"ms a {form} row"] = 1000 * (time.process_time() - began) / len(pieces)
    return figures | {"MB at a tenth": memory[len(memory) // 10], "MB at the end": memory[-1]}


if __name__ == "__main__":
    rows = int(sys.argv[1]) if len(sys.argv) > 1 else 10_000_000
    with threadpool_limits(1):
        table = pd.DataFrame([measure(rows, 1), measure(rows // 10, 8), measure(rows // 100, 38)])
    print(table.round(2).to_string(index=False))
