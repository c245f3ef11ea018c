"""Fleets: the cost of ``detect --group``, false alarms, and the size of the page.

    python benchmarks/fleet.py speed [--series 5000] [--format csv]   CPU seconds and peak memory
    python benchmarks/fleet.py clean [--series 1000]                  clean series with an event
    python benchmarks/fleet.py page [--series 1000]                   bytes, and seconds to open

``speed`` runs the real command, so it also measures an older checkout named by PYTHONPATH.
"""

import argparse
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from scipy.signal import lfilter

ROWS, ROWS_A_DAY = 2016, 288

NOISES = {
    "gaussian": lambda rng, load: load + rng.normal(0, 2, load.shape),
    "correlated": lambda rng, load: load + lfilter([1], [1, -0.9], rng.normal(size=load.shape)),
    "skewed": lambda rng, load: load * rng.lognormal(0, 0.3, load.shape),
    "heavy-tailed": lambda rng, load: load + rng.standard_t(4, load.shape),
    "counts": lambda rng, load: rng.poisson(load / 10).astype(float),
    "rare counts": lambda rng, load: rng.poisson(load / 1000).astype(float),
}


def readings(series, noise="gaussian", seed=0):
    """A week of a daily load, on hosts whose sizes differ by about 5%: (series, rows)."""
    rng = np.random.default_rng(seed)
    load = 40 + 10 * np.sin(2 * np.pi * np.arange(ROWS) / ROWS_A_DAY)
    return NOISES[noise](rng, load * rng.lognormal(0, 0.05, (series, 1)))


def with_faults(values):
    """A spike on every twentieth host, an incident on most, and one host above its peers."""
    rng = np.random.default_rng(1)
    for host in range(0, len(values), 20):
        values[host, rng.integers(ROWS - 3) :][:3] += 30
    values[rng.random(len(values)) < 0.93, 1500:1524] *= 1.35
    values[7] *= 1.7
    return values


def long_table(values):
    times = pd.date_range("2026-03-02", periods=ROWS, freq="5min")
    hosts = pd.Index([f"web-{number:04}" for number in range(len(values))])
    return pd.DataFrame(
        {"time": np.tile(times, len(values)), "host": hosts.repeat(ROWS), "cpu": values.ravel()}
    )


def resident_bytes(process):
    try:
        return sum(each.memory_info().rss for each in [process, *process.children(True)])
    except psutil.NoSuchProcess:
        return 0


def speed(folder, options):
    from oddspan.io import write_csv

    path = folder / f"fleet.{options.format}"
    table = long_table(with_faults(readings(options.series or 5000)).round(2))
    write_csv(table, path) if options.format == "csv" else table.to_parquet(path)
    command = [sys.executable, "-m", "oddspan", "detect", path, "--group", "host", "--format=csv"]
    command += ["--peers"] * options.peers
    start, peak = time.perf_counter(), 0
    with (folder / "events.csv").open("w") as out, psutil.Popen(command, stdout=out) as process:
        while process.poll() is None:
            peak = max(peak, resident_bytes(process))
            time.sleep(0.2)
    assert process.returncode == 0
    usage, events = resource.getrusage(resource.RUSAGE_CHILDREN), pd.read_csv(folder / "events.csv")
    print(
        f"{len(table) // ROWS:,} series: {usage.ru_utime + usage.ru_stime:.1f} CPU s, "
        f"{time.perf_counter() - start:.1f} s wall, {peak / 2**30:.2f} GB in all processes, "
        f"{len(events):,} events on {events['host'].nunique():,} series"
    )


def clean(folder, options):
    import oddspan

    series = options.series or 1000
    for noise in NOISES:
        table = long_table(readings(series, noise, options.seed))
        events = oddspan.detect(table, group="host", peers=True).events
        peer = events.loc[events["kind"] == "peer", "host"].nunique()
        print(f"{noise}: {events['host'].nunique() / series:.1%}, {peer / series:.1%} from peers")


def page(folder, options):
    from playwright.sync_api import sync_playwright

    import oddspan

    table = long_table(with_faults(readings(options.series or 1000)))
    path = oddspan.detect(table, group="host", peers=True).to_html(folder / "fleet.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_context(offline=True).new_page()
        session = tab.context.new_cdp_session(tab)
        session.send("Performance.enable")
        start = time.perf_counter()
        tab.goto(path.as_uri(), timeout=0)
        tab.wait_for_selector(".plot .scatterlayer path", state="attached", timeout=0)
        seconds = time.perf_counter() - start
        spent = {m["name"]: m["value"] for m in session.send("Performance.getMetrics")["metrics"]}
    megabytes, busy = path.stat().st_size / 1e6, spent["ProcessTime"]
    print(f"{megabytes:.1f} MB, drawn after {seconds:.2f} s, with {busy:.2f} CPU s in the tab")


def main():
    parts = {part.__name__: part for part in (speed, clean, page)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--series", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--format", choices=["parquet", "csv"], default="parquet")
    parser.add_argument("--peers", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        parts[options.part](Path(folder), options)


if __name__ == "__main__":
    main()
