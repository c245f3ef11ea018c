"""Renew detection.png and benchmark.png, beside this file. Needs Playwright and Chromium."""

import shutil
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import Browser, sync_playwright

import oddspan
from oddspan.datasets.synthetic import showcase

WIDTH = 1240
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


def photograph(browser: Browser, report: Path, down_to: str, name: str) -> None:
    page = browser.new_page(viewport={"width": WIDTH, "height": 1400}, device_scale_factor=1.5)
    page.goto(report.as_uri(), timeout=0)
    last = page.locator(down_to).bounding_box()
    area = {"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + 15}
    picture = Image.open(BytesIO(page.screenshot(clip=area))).convert("RGB")
    picture.quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=2).save(
        Path(__file__).with_name(name), optimize=True
    )


if __name__ == "__main__":
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        detection = oddspan.detect(showcase().test).to_html(Path(folder, "detection.html"))
        detectors = ["auto", "pca", "zscore", "random", "always"]
        run = oddspan.benchmark("demo", detectors=detectors, out=Path(folder, "run"))
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        photograph(chromium, detection, "#view", "detection.png")
        photograph(chromium, run.folder / "report.html", "#runtime", "benchmark.png")
