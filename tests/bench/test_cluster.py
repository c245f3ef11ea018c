import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest
from bench_support import SHORTEST, finished_jobs, fits, labelled_folder, lasting, start, wait_for

import oddspan
from oddspan.bench.planning.groups import _last_read
from oddspan.bench.planning.plan import Plan
from oddspan.bench.planning.planner import Planner
from oddspan.bench.run import Run
from oddspan.core.errors import OddspanError
from oddspan.detectors import DETECTORS

pytest.importorskip("distributed")

NEWCOMER = """
import os, pathlib, time
import oddspan
from .parts import distance

class Newcomer(oddspan.Detector):
    gate: str = ""

    def fit(self, segments):
        pass

    def score(self, values):
        gate = pathlib.Path(self.gate)
        if len(values) == 220 and gate.exists() and not gate.read_text():
            gate.write_text(str(os.getppid()))
            time.sleep(600)
        return distance(values)
"""


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers on loopback, in a folder that holds nothing of the user's."""
    home = tmp_path / "elsewhere"
    home.mkdir()
    started = []

    def dask(*arguments):
        private = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *private]
        environment = os.environ | {"TMPDIR": str(home)}
        started.append(
            subprocess.Popen(command, cwd=home, env=environment, stderr=subprocess.DEVNULL)
        )

    try:
        record = home / "scheduler.json"
        dask("scheduler", "--port", "0", "--scheduler-file", record)
        wait_for(lambda: record.exists() and record.read_text().rstrip().endswith("}"))
        address = json.loads(record.read_text())["address"]
        for _ in range(2):
            dask("worker", address, "--nthreads", "1", "--no-nanny", "--memory-limit", "700MiB")
        yield SimpleNamespace(address=address, workers=started[1:])
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_a_cluster_that_loses_a_worker_gives_the_local_results(tmp_path, monkeypatch, cluster):
    own = tmp_path / "own"
    labelled_folder(own / "data", 4)
    (own / "newcomers").mkdir()
    (own / "newcomers" / "__init__.py").touch()
    (own / "newcomers" / "parts.py").write_text("def distance(values): return abs(values[:, 0])")
    (own / "newcomers" / "method.py").write_text(NEWCOMER)
    (own / "newcomers-1.dist-info").mkdir()
    (own / "newcomers-1.dist-info" / "METADATA").write_text("Name: newcomers\nVersion: 1")
    (own / "newcomers-1.dist-info" / "entry_points.txt").write_text(
        "[oddspan.detectors]\nnewcomer = newcomers.method:Newcomer"
    )
    monkeypatch.syspath_prepend(own)
    monkeypatch.delitem(vars(DETECTORS), "_installed", raising=False)
    gate = tmp_path / "gate"
    plan = {
        "detectors": ["newcomer", "newcomers.method:Newcomer", "random"],
        "explainers": "peak",
        "settings": {"gate": str(gate)},
    }
    try:
        local = oddspan.benchmark(own / "data", out=tmp_path / "local", **plan)
        gate.touch()
        with ThreadPoolExecutor(1) as background:
            remote = background.submit(
                oddspan.benchmark,
                own / "data",
                out=tmp_path / "far",
                scheduler=cluster.address,
                **plan,
            )
            wait_for(lambda: gate.read_text() or remote.done())
            assert gate.read_text(), remote.result().failures["traceback"].tolist()
            [busy] = [one for one in cluster.workers if one.pid == int(gate.read_text())]
            [_, sandbox] = psutil.Process(busy.pid).children()
            assert str(own) not in sandbox.environ()["PYTHONPATH"]
            busy.kill()
            remote = remote.result(timeout=120)
    finally:
        vars(DETECTORS).pop("_installed", None)

    assert (remote.results["status"] == "OK").all()
    pd.testing.assert_frame_equal(lasting(remote.results), lasting(local.results))
    assert remote.explanations["explanation"].equals(local.explanations["explanation"])


def test_a_worker_keeps_its_own_memory_limit_and_no_sandbox_of_a_killed_client(
    data, tmp_path, cluster
):
    log, gate = tmp_path / "log", tmp_path / "gate"
    gate.touch()
    (tmp_path / "plan.toml").write_text(
        f"""
        suite = "data"
        [[detectors]]
        name = "bench_support:Faulty"
        settings = {{ fault = "eat" }}
        [[detectors]]
        name = "bench_support:Logged"
        settings = {{ log = "{log}", gate = "{gate}" }}
        """
    )
    out = tmp_path / "run"
    client = start("bench", tmp_path / "plan.toml", "--scheduler", cluster.address, "--out", out)
    try:
        wait_for(lambda: SHORTEST in fits(log) and finished_jobs(out) == 5)
    finally:
        client.kill()
        client.communicate()
    assert "memory limit of 560 MB" in Run(out).failures["error"].item()
    workers = [psutil.Process(worker.pid) for worker in cluster.workers]
    wait_for(lambda: not any(worker.children() for worker in workers), seconds=60)


def test_a_job_that_carries_its_data_needs_no_files(data):
    group = next(Planner(Plan.of(data, detectors="zscore")).jobs()).with_data().group
    data.rename(data.with_name("gone"))
    _last_read.clear()
    assert len(group.signals()[0].test) == 220


def test_a_bad_address_is_one_message(data, out):
    with pytest.raises(OddspanError, match="Cannot reach a Dask scheduler"):
        oddspan.benchmark(data, out=out, detectors="zscore", scheduler="nonsense://127.0.0.1")
