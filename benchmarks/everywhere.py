"""Times every feature through Python and the command line, at three sizes, with peak memory.

python benchmarks/everywhere.py [FEATURE ...]

Each figure comes from a fresh process on one thread. The Python figure leaves out imports, which a
call on a small input has already paid for; the command's figure includes them.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

SIZES = {"small": 5_000, "usual": 100_000, "ten times": 1_000_000}
CHANNELS = 4
SIGNAL_ROWS = 2_500
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")

# In each size's folder: the Python call, and the command.
FEATURES = {
    "read": ("oddspan.io.read_series('data.csv')", "fit data.csv --detector always --out model"),
    "detect": ("oddspan.detect('data.csv')", "detect data.csv"),
    "explain": (
        "oddspan.explain('data.csv', '2026-01-03 02:00', '2026-01-03 02:19')",
        "explain data.csv --start 2026-01-03T02:00 --end 2026-01-03T02:19",
    ),
    "evaluate": (
        "t = pd.read_csv('scores.csv'); oddspan.evaluate(t.label, t.flag, t.score)",
        "evaluate data.csv --detected scores.csv --scores scores.csv",
    ),
    "watch": ("oddspan.stream().update('data.csv')", "watch data.csv --no-follow"),
    "page": (
        "oddspan.detect('data.csv', detector='zscore', level=6).to_html('page.html')",
        "detect data.csv --detector zscore --set level=6 --report page.html",
    ),
    "bench": (
        "oddspan.benchmark('signals', detectors=['auto', 'zscore'], out=tempfile.mkdtemp(dir='.'))",
        "bench signals --detectors auto,zscore --out run",
    ),
    "report": ("write_report(['run'], 'report.html')", "report run"),
}
TIMED_CALL = """
import os, tempfile, time
import pandas as pd
import oddspan, oddspan.io
from oddspan.report.benchmark import write_report
if __name__ == "__main__":
    os.chdir({warm_up!r}); {call}
    os.chdir({folder!r}); began = time.perf_counter(); {call}
    print(time.perf_counter() - began)
"""


def write_inputs(folder: Path, rows: int) -> None:
    """Daily and weekly cycles under heavy-tailed noise, with a fault in every 5,000 rows."""
    rng = np.random.default_rng(rows)
    minutes = np.arange(rows)[:, None]
    values = 100 + 20 * np.sin(minutes * 2 * np.pi / 1440 + np.arange(CHANNELS))
    values += 5 * np.sin(minutes * 2 * np.pi / 10080) + rng.standard_t(8, (rows, CHANNELS))
    labels = minutes.ravel() % 5000 // 20 == 150
    values[labels, 1] += 150
    times = pd.date_range("2026-01-01", periods=rows, freq="min", name="time")
    data = pd.DataFrame(values.round(3), times).add_prefix("metric_").assign(label=labels * 1)
    (folder / "signals").mkdir(parents=True)
    data.to_csv(folder / "data.csv")
    scores = pd.DataFrame({"score": values[:, 1].round(3), "flag": values[:, 1] > 200}, times)
    scores.assign(label=labels * 1).to_csv(folder / "scores.csv")
    for start in range(0, max(rows // 4, 2 * SIGNAL_ROWS), SIGNAL_ROWS):
        data[start : start + SIGNAL_ROWS].to_csv(folder / "signals" / f"{start}.csv")


def run(arguments: list[str], folder: Path) -> tuple[float, float, str]:
    """Wall seconds, peak MB of the largest process, and the output."""
    began = time.perf_counter()
    with tempfile.TemporaryFile("w+") as notes:
        command, environment = [sys.executable, *arguments], os.environ | ONE_THREAD
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=notes, text=True
        )
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            notes.seek(0)
            sys.exit(f"{arguments} failed:\n{notes.read()}")
    return time.perf_counter() - began, usage.ru_maxrss / 1024, output


def start_up(small: Path) -> pd.DataFrame:
    commands = {
        "import pandas": ["-c", "import pandas"],
        "oddspan --help": ["-m", "oddspan", "--help"],
        "oddspan detect, 5,000 rows": ["-m", "oddspan", "detect", "data.csv"],
    }
    seconds = {name: min(run(each, small)[0] for _ in range(5)) for name, each in commands.items()}
    table = pd.Series(seconds).to_frame("s")
    return table.assign(**{"x pandas": table["s"] / seconds["import pandas"]})


def measure(feature: str, root: Path) -> dict[str, float]:
    call, command = FEATURES[feature]
    figures = {}
    for size in SIZES:
        folder = root / size
        if feature == "report" and not (folder / "run").exists():
            run(["-m", "oddspan", *FEATURES["bench"][1].split()], folder)
        seconds, megabytes, _ = run(["-m", "oddspan", *command.split()], folder)
        script = TIMED_CALL.format(warm_up=str(root / "small"), folder=str(folder), call=call)
        figures[f"Python s, {size}"] = float(run(["-c", script], folder)[2])
        figures[f"command s, {size}"] = seconds
    figures["growth"] = figures["Python s, ten times"] / figures["Python s, usual"]
    return dict(sorted(figures.items(), key=lambda item: item[0][0])) | {"peak MB": megabytes}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        # A process of its own, since children start with their parent's peak memory.
        with ProcessPoolExecutor(1) as pool:
            list(pool.map(write_inputs, [Path(scratch, size) for size in SIZES], SIZES.values()))
        print(start_up(Path(scratch, "small")).round(2), end="\n\n")
        rows = {name: measure(name, Path(scratch)) for name in sys.argv[1:] or FEATURES}
    print(pd.DataFrame(rows).round(2).to_string())
