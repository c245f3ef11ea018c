"""CPU seconds and peak memory of reading, each case in a process of its own.

python benchmarks/reading_speed.py [CASE ...]

It calls only `read_series` and `read_groups`, so PYTHONPATH may name an older checkout.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from oddspan.io import write_csv

TIMED = """
import sys, time
from oddspan.io import read_groups, read_series
start = time.process_time()
read_groups(sys.argv[1], "host") if "fleet" in sys.argv[1] else read_series(sys.argv[1])
seconds = time.process_time() - start
status = open("/proc/self/status").read()
print(f"{seconds:6.2f} s {int(status.split('VmHWM:')[1].split()[0]) / 1024:6.0f} MB")
"""


def metrics(rows: int, channels: int) -> pd.DataFrame:
    values = np.random.default_rng(0).normal(500, 50, (rows, channels)).round(2)
    frame = pd.DataFrame(values).add_prefix("c")
    frame.insert(0, "time", pd.date_range("2026-01-01", periods=rows, freq="5min"))
    return frame


def fleet() -> pd.DataFrame:
    frame = metrics(2016, 1).loc[np.arange(2016).repeat(5000)]
    names = [f"web-{number}" for number in range(5000)]
    return frame.assign(host=pd.Categorical.from_codes(np.tile(np.arange(5000), 2016), names))


def fleet_csv(path: Path) -> None:
    import pyarrow.csv

    table = pyarrow.table(fleet().astype({"time": "M8[s]"}).reset_index(drop=True))
    pyarrow.csv.write_csv(table, path)


def with_units(path: Path) -> None:
    frame = metrics(200_000, 2)
    write_csv(frame.assign(c1=frame["c1"].round().astype(str) + " ms"), path)


CASES: dict[str, Callable[[Path], object]] = {
    "tall.csv": lambda path: write_csv(metrics(2_000_000, 3), path),
    "wide.csv": lambda path: write_csv(metrics(2000, 2000), path),
    "german.csv": lambda path: metrics(200_000, 3).to_csv(
        path, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M", index=False
    ),
    "spaces.txt": lambda path: np.savetxt(path, metrics(300_000, 3).iloc[:, 1:], "%.2f"),
    "units.csv": with_units,
    "lines.jsonl": lambda path: metrics(200_000, 3).to_json(
        path, orient="records", lines=True, date_format="iso"
    ),
    "sheet.xlsx": lambda path: metrics(30_000, 3).to_excel(path, index=False),
    "fleet.csv": fleet_csv,
    "fleet.parquet": lambda path: fleet().astype({"host": str}).to_parquet(path, index=False),
}


def main(names: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name in names or CASES:
            CASES[name](path := Path(folder, name))
            print(f"{name:14}", end="", flush=True)
            subprocess.run([sys.executable, "-c", TIMED, path], check=True)
            path.unlink()


if __name__ == "__main__":
    main(sys.argv[1:])
