"""Times every feature through Python and the command line, at three sizes, with peak memory.

python benchmarks/everywhere.py [FEATURE ...] [--rows 5000 100000]

Each figure comes from a fresh process on one thread. The Python figure leaves out imports, which a
call on a small input has already paid for; the command's figure includes them. A fleet holds
as many rows in all, in hosts of 1,000, and a benchmark a quarter as many, in signals of 2,500.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

SIZES = [5_000, 100_000, 1_000_000]
CHANNELS = 4
SIGNAL_ROWS, HOST_ROWS = 2_500, 1_000
FEWEST_SIGNALS = 8  # Enough for the tests of significance.
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")

# In each size's folder: the Python call, and the command.
FEATURES = {
    "read": ("oddspan.io.read_series('data.csv')", "fit data.csv --detector always --out model"),
    "detect": ("oddspan.detect('data.csv')", "detect data.csv"),
    "filters and band": (
        "oddspan.detect('data.csv', min_duration='5min', ignore='ignore.csv').rows()",
        "detect data.csv --min-duration 5min --ignore ignore.csv --scores band.csv",
    ),
    "fit": ("oddspan.fit('data.csv').save('auto.model')", "fit data.csv --out auto.model"),
    "saved model": (
        "oddspan.load('auto.model').detect('data.csv')",
        "detect data.csv --model auto.model",
    ),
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
        "oddspan.detect('data.csv').to_html('page.html')",
        "detect data.csv --report page.html",
    ),
    "fleet": ("oddspan.detect('fleet.csv', group='host')", "detect fleet.csv --group host"),
    "peers and page": (
        "oddspan.detect('fleet.csv', group='host', peers=True).to_html('fleet.html')",
        "detect fleet.csv --group host --peers --report fleet.html",
    ),
    "watch a fleet": (
        "oddspan.stream(group='host').update('fleet.csv')",
        "watch fleet.csv --group host --no-follow",
    ),
    "Prometheus answer": (
        "oddspan.detect('answer.json', detector='zscore', level=6)",
        "detect answer.json --detector zscore --set level=6",
    ),
    "bench": (
        "oddspan.benchmark('signals', detectors=['auto', 'zscore'], out=tempfile.mkdtemp(dir='.'))",
        "bench signals --detectors auto,zscore --out run",
    ),
    "report": ("write_report(['run'], 'report.html')", "report run"),
    "paper table": ("Run('run').by_dataset", "report run --metric auc_pr --format latex"),
    "statistics": ("Run('run').pairwise", "report run --table pairwise --format csv"),
    "export": ("Run('run').export_scores(tempfile.mkdtemp(dir='.'))", "export run --out scores"),
}
# The feature that writes each file that others read.
WRITERS = {"auto.model": "fit", "run": "bench"}
TIMED_CALL = """
import os, tempfile, time
import pandas as pd
import oddspan, oddspan.io
from oddspan.bench.run import Run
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
    for number in range(max(rows // 4 // SIGNAL_ROWS, FEWEST_SIGNALS)):
        start = (2000 + 5000 * number) % rows
        data[start : start + SIGNAL_ROWS].to_csv(folder / "signals" / f"{number}.csv")
    pd.DataFrame({"start": times[4000::5000], "end": times[4100::5000]}).to_csv(
        folder / "ignore.csv", index=False
    )
    write_fleet(folder, rows // HOST_ROWS, rng)


def write_fleet(folder: Path, hosts: int, rng: np.random.Generator) -> None:
    """Hosts that share a daily cycle, every twentieth with a fault: as a table, and as JSON."""
    times = pd.date_range("2026-01-01", periods=HOST_ROWS, freq="15min", name="time")
    cycle = 100 + 20 * np.sin(np.arange(HOST_ROWS)[:, None] * 2 * np.pi / 96)
    load = cycle + rng.standard_t(8, (HOST_ROWS, hosts))
    load[800:820, ::20] += 40
    wide = pd.DataFrame(load.round(3), times).add_prefix("web-").rename_axis(columns="host")
    wide.stack().rename("load").to_csv(folder / "fleet.csv")
    seconds = times.as_unit("s").asi8.tolist()
    result = [
        {"metric": {"host": host}, "values": list(zip(seconds, map(str, values), strict=True))}
        for host, values in wide.items()
    ]
    answer = {"status": "success", "data": {"resultType": "matrix", "result": result}}
    (folder / "answer.json").write_text(json.dumps(answer))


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
        "oddspan detect, small": ["-m", "oddspan", "detect", "data.csv"],
    }
    seconds = {name: min(run(each, small)[0] for _ in range(5)) for name, each in commands.items()}
    table = pd.Series(seconds).to_frame("s")
    return table.assign(**{"x pandas": table["s"] / seconds["import pandas"]})


def measure(feature: str, folders: list[Path]) -> dict[str, float]:
    call, command = FEATURES[feature]
    figures = {}
    for folder in folders:
        for file, writer in WRITERS.items():
            if feature != writer and file in command.split() and not (folder / file).exists():
                run(["-m", "oddspan", *FEATURES[writer][1].split()], folder)
        script = TIMED_CALL.format(warm_up=str(folders[0]), folder=str(folder), call=call)
        # First, so that the command finds its kernels compiled.
        figures[f"Python {folder.name}"] = float(run(["-c", script], folder)[2])
        seconds, megabytes, _ = run(["-m", "oddspan", *command.split()], folder)
        figures[f"command {folder.name}"] = seconds
    print(f"Timed {feature}.", file=sys.stderr)
    return figures | {"peak MB": megabytes}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("features", nargs="*", metavar="FEATURE", help=", ".join(FEATURES))
    parser.add_argument("--rows", nargs="+", type=int, default=SIZES)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folders = [Path(scratch, str(rows)) for rows in options.rows]
        # A process of its own, since children start with their parent's peak memory.
        with ProcessPoolExecutor(1) as pool:
            list(pool.map(write_inputs, folders, options.rows))
        table = {name: measure(name, folders) for name in options.features or FEATURES}
        print(start_up(folders[0]).round(2), end="\n\n")
    print(pd.DataFrame(table).T.round(2).to_string())
