"""Small made-up Exathlon traces in upstream's layout."""

import io
import struct
import zipfile

import numpy as np
import pandas as pd

from oddspan.datasets.exathlon.features import CUSTOM_METRICS

FIRST_SECOND = 1_528_000_007
TRUTH_HEADER = (
    "trace_name,trace_type,anomaly_type,anomaly_details,"
    "root_cause_start,root_cause_end,extended_effect_end"
)


def readings(rows, seed):
    """Rising metrics. Slots 3 to 5 are unused, as in the real traces."""
    rng = np.random.default_rng(seed)
    names = [*CUSTOM_METRICS, "node5_MEM_active", "2_jvm_total_used_value"]
    frame = pd.DataFrame(rng.integers(1, 9, (rows, len(names))).cumsum(axis=0) * 1.0, columns=names)
    frame[[name for name in names if name[0] in "345"]] = -1.0
    frame["t"] = FIRST_SECOND + np.arange(rows)
    return frame[rng.permutation(frame.columns)]


def write_trace(root, name, frame, *, split=False):
    infix = "driver_benchmark_userclicks_1_19_10000_100000_batch35_1__Streaming"
    text = frame.rename(columns=lambda c: c.replace("driver_Streaming", infix)).to_csv(index=False)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(f"{name}.csv", text)
    parts = _split(packed.getvalue()) if split else {"zip": packed.getvalue()}
    folder = root / "exathlon/raw" / f"app{name.split('_')[0]}" / (name if split else "")
    folder.mkdir(parents=True, exist_ok=True)
    for suffix, content in parts.items():
        (folder / f"{name}.{suffix}").write_bytes(content)
    return [folder / f"{name}.{suffix}" for suffix in parts]


def _split(whole):
    """As `zip -s` does: a mark in front, and offsets counted within each part."""
    marked = bytearray(b"PK\x07\x08" + whole)
    directory, size = marked.rindex(b"PK\x01\x02"), len(whole) // 3
    struct.pack_into("<L", marked, directory + 42, 4)
    struct.pack_into("<HH", marked, len(marked) - 18, 2, 2)
    struct.pack_into("<L", marked, len(marked) - 6, directory - 2 * size)
    return {"z01": marked[:size], "z02": marked[size : 2 * size], "zip": marked[2 * size :]}


def write_truth(root, *anomalies):
    """Each is a trace, a type, details, then seconds from the start of the trace."""
    lines = [
        ",".join([trace, kind, kind, details, *(f"{FIRST_SECOND + s}.0" if s else "" for s in at)])
        for trace, kind, details, *at in anomalies
    ]
    path = root / "exathlon/raw/ground_truth.zip"
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("data/raw/ground_truth.csv", "\n".join([TRUTH_HEADER, *lines]))
