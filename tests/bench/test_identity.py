import importlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from bench_support import fits

import oddspan
from oddspan.bench.planning.plan import Plan
from oddspan.bench.planning.planner import Planner

METHOD = '''
import oddspan
from .inner import helper

class Mine(oddspan.Detector):
    """Some words."""

    def fit(self, segments):
        import made_up_library

    def score(self, values):
        return helper.SIGN * values[:, 0]
'''


def install(folder, name, version, requires=""):
    (folder / f"{name}.dist-info").mkdir(parents=True, exist_ok=True)
    lines = f"Name: {name}\nVersion: {version}\n{requires and f'Requires-Dist: {requires}'}"
    (folder / f"{name}.dist-info" / "METADATA").write_text(lines)


def test_own_code_and_its_libraries_count_and_comments_do_not(tmp_path, data, monkeypatch):
    package, site = tmp_path / "own_package", tmp_path / "site-packages"
    (package / "inner").mkdir(parents=True)
    (package / "method.py").write_text(METHOD)
    (package / "inner" / "helper.py").write_text("SIGN = 1")
    install(site, "made_up_library", "1", requires="made-up.base>=1")
    install(site, "made_up_base", "1")
    install(site, "unrelated", "1")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.syspath_prepend(site)

    def key():
        importlib.invalidate_caches()
        return next(Planner(Plan.of(data, detectors="own_package.method:Mine")).jobs()).key

    keys = [key()]
    (package / "method.py").write_text("# A comment.\n\n" + METHOD.replace("Some", "Other"))
    (package / "unused.py").write_text("SIGN = 3")
    install(site, "unrelated", "2")
    assert key() == keys[0]
    (package / "inner" / "helper.py").write_text("SIGN = -1")
    keys.append(key())
    install(site, "made_up_library", "2", requires="made-up.base>=1")
    keys.append(key())
    install(site, "made_up_base", "2")
    assert len({*keys, key()}) == 4


KEYS = """
import json, pathlib, sys
from oddspan.bench.planning.plan import Plan
from oddspan.bench.planning.planner import Planner

def keys():
    jobs = Planner(Plan.of(sys.argv[1], detectors="zscore,pca", signals="s0")).jobs()
    return [hashed for job in jobs for hashed in (job.key, job.entries[0].result)]

before = keys()
for name, line in json.loads(sys.argv[2]):
    path = pathlib.Path("oddspan", name)
    source = path.read_bytes()
    path.write_bytes(source + line.encode())
    print("".join(str(int(old != new)) for old, new in zip(before, keys())))
    path.write_bytes(source)
"""


def test_a_change_in_oddspan_reruns_only_what_can_reach_it(tmp_path, data):
    # Digits say what changes: zscore's fit and its result, then pca's.
    edits = {
        ("pipeline/model.py", "# A comment."): "0000",
        ("cli/commands/bench.py", "X = 1"): "0000",
        ("detectors/classical/arima.py", "X = 1"): "0000",
        ("detectors/classical/pca.py", "X = 1"): "0011",
        ("metrics/areas.py", "X = 1"): "0101",
        ("pipeline/model.py", "X = 1"): "1111",
    }
    shutil.copytree(Path(oddspan.__file__).parent, tmp_path / "oddspan")
    command = [sys.executable, "-c", KEYS, data, json.dumps(list(edits))]
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert printed.split() == list(edits.values())


WEIGHTED = """
import pathlib
import pyarrow
from bench_support import Logged

AT_IMPORT = float(pathlib.Path(__file__).with_name("at_import.txt").read_text())

class Weighted(Logged):
    weights: str = ""

    def score(self, values):
        # PyArrow opens the file in compiled code.
        return AT_IMPORT * float(pyarrow.OSFile(self.weights).read()) * values[:, 0]
"""


def test_the_files_that_a_detector_reads_count_and_those_it_writes_do_not(
    tmp_path, data, out, capsys
):
    at_import, named, log = (tmp_path / name for name in ("at_import.txt", "named.txt", "log"))
    (tmp_path / "weighted.py").write_text(WEIGHTED)
    for path in at_import, named, log:
        path.write_text("1\n")

    def finds_it(**keywords):
        detectors = [f"{tmp_path}/weighted.py:Weighted", "zscore"]
        settings = {"weights": str(named), "log": str(log)}
        chosen = {"detectors": detectors, "settings": settings, "signals": "s0"}
        run = oddspan.benchmark(data, out=out, **chosen, **keywords)
        return run.results["auc_pr"].iloc[0] == pytest.approx(1), len(fits(log)) - 1

    assert finds_it() == finds_it() == (True, 1)
    at_import.write_text("-1\n")
    assert finds_it() == (False, 2)
    assert "Replacing 1 result whose" in capsys.readouterr().err
    named.write_text("-1\n")
    assert finds_it() == (True, 3)
    assert finds_it(force=True) == (True, 4)
    assert "Replacing 2 results." in capsys.readouterr().err


SCRIPT = """
import numpy as np, oddspan
from oddspan.bench.planning.identity import settings_digest

def weighted(values):
    return [WEIGHTS[0, 0] * value for value in values]

class Mine(oddspan.Detector):
    def fit(self, segments): pass
    def score(self, values): return weighted(values)

for unrelated, weight in enumerate([1, 1, 2]):
    WEIGHTS = {(0, 0): np.full(3, weight)}
    print(settings_digest(Mine()))
"""


def test_what_a_script_has_loaded_for_its_class_counts(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    first, same, other = subprocess.check_output([sys.executable, tmp_path / "script.py"]).split()
    assert first == same != other
