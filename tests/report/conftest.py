import os
import shutil

import pytest
from report_cases import AWKWARD_NAMES, FailsOnShort, typed_folder

import oddspan

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
DESKTOP = {"viewport": {"width": 1400, "height": 900}}


@pytest.fixture(scope="package")
def runs(tmp_path_factory):
    """An old run with two threshold rules, and a new one with awkward names and a failure."""
    folder = tmp_path_factory.mktemp("runs")
    datasets = [
        {"name": str(typed_folder(folder / "data")), "label": AWKWARD_NAMES[2]},
        "demo-single",
    ]
    common = {"datasets": datasets, "signals": ["a", "<img src=x>", "c", "disk-mixed"]}
    old = oddspan.benchmark(
        "custom", out=folder / "old", detectors=["zscore"], thresholds=["default", "mad"], **common
    )
    detectors = [
        *("zscore", "always"),
        {"name": FailsOnShort, "label": AWKWARD_NAMES[1]},
        {"name": "random", "label": AWKWARD_NAMES[3]},
    ]
    new = oddspan.benchmark(
        "custom", out=folder / "new", detectors=detectors, explainers=["peak"], **common
    )
    return old, new


@pytest.fixture(scope="package")
def browser():
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("chromium is not on PATH")
    assert chromium, "CI must have chromium on PATH"
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        started = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        yield started
        started.close()


@pytest.fixture
def visit(browser):
    """Opens a file offline. The test fails on any console message, dialog or other request."""
    contexts, problems = [], []

    def open_page(path, phone=False):
        # Far from UTC, so that a time moved into the reader's zone shows.
        context = browser.new_context(
            **(PHONE if phone else DESKTOP), offline=True, timezone_id="Asia/Tokyo"
        )
        contexts.append(context)
        page = context.new_page()
        page.set_default_timeout(120_000)
        own = (path.as_uri(), "data:", "blob:")
        page.on("request", lambda sent: sent.url.startswith(own) or problems.append(sent.url))
        page.on("console", lambda said: said.type in ("error", "warning") and problems.append(said))
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.goto(path.as_uri())
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert problems == []
