"""Renew the named pictures beside this file, or all three. Needs Playwright and Chromium.

python docs/images/screenshots.py [detection] [fleet] [benchmark]
"""

import shutil
import sys
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from PIL import Image
from playwright.sync_api import Browser, sync_playwright

import oddspan
from oddspan.datasets.synthetic import showcase

WIDTH = 1240
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def detection(folder: Path) -> tuple[Path, str]:
    series = showcase().test
    table = pd.DataFrame(series.values, series.times.rename("time"), series.channels)
    table.to_csv(folder / "web-server.csv")
    return oddspan.detect(folder / "web-server.csv").to_html(folder / "detection.html"), "#view"


def fleet(folder: Path) -> tuple[Path, str]:
    rng, times = np.random.default_rng(0), pd.date_range("2026-03-02", periods=2016, freq="5min")
    load = 40 + 10 * np.sin(2 * np.pi * np.arange(len(times)) / 288)
    cpu = load * rng.normal(1, 0.04, (200, 1)) + rng.normal(0, 1, (200, len(times)))
    cpu[13:, 1500:1524] *= 1.25
    cpu[40:46, 400:412] *= 0.5
    cpu[7] *= 1.7
    cpu[90, 900:903] += 25
    hosts = np.repeat([f"web-{number}" for number in range(len(cpu))], len(times))
    table = pd.DataFrame({"time": np.tile(times, len(cpu)), "host": hosts, "cpu": cpu.ravel()})
    table.to_parquet(folder / "hosts.parquet")
    found = oddspan.detect(folder / "hosts.parquet", group="host", peers=True)
    return found.to_html(folder / "fleet.html"), "#view"


def benchmark(folder: Path) -> tuple[Path, str]:
    detectors = ["auto", "pca", "zscore", "random", "always"]
    run = oddspan.benchmark("demo", detectors=detectors, out=folder / "run")
    return run.folder / "report.html", "#runtime"


def photograph(browser: Browser, report: Path, down_to: str, name: str) -> None:
    page = browser.new_page(viewport={"width": WIDTH, "height": 1400}, device_scale_factor=1.5)
    page.goto(report.as_uri(), timeout=0)
    last = page.locator(down_to).bounding_box()
    area = {"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + 15}
    picture = Image.open(BytesIO(page.screenshot(clip=area))).convert("RGB")
    picture.quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=2).save(
        Path(__file__).with_name(f"{name}.png"), optimize=True
    )


if __name__ == "__main__":
    reports = {report.__name__: report for report in (detection, fleet, benchmark)}
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        for name in sys.argv[1:] or reports:
            photograph(chromium, *reports[name](Path(folder)), name)
