import os
import resource
import signal

import pandas as pd
import psutil
import pytest
from bench_support import (
    SHORTEST,
    finished_jobs,
    fits,
    is_alive,
    labelled_folder,
    lasting,
    start,
    wait_for,
)

import oddspan
from oddspan.bench.run import Run
from oddspan.core.errors import InputError

FAULTS = {
    "raise": "ValueError: no good",
    "exit": "SystemExit: 3",
    "hang": "time limit of 3 s",
    "crash": "signal 11",
    "eat": "memory limit of 400 MB",
}


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faulty")
    return oddspan.benchmark(
        labelled_folder(folder / "data", 2),
        out=folder / "run",
        detectors=[{"name": "bench_support:Faulty", "label": "f", "grid": {"fault": list(FAULTS)}}],
        time_limit=3,
        memory_limit=400,
        workers=2,
    )


@pytest.mark.parametrize(("fault", "error"), FAULTS.items())
def test_a_fault_costs_only_its_own_job(faulty, fault, error):
    rows = faulty.results.set_index(["pipeline", "signal"]).loc[f"f[fault={fault}]"]
    failed = rows.loc["s0"]
    assert rows["status"].tolist() == ["ERROR", "OK"]
    assert error in failed["error"]
    assert failed["stage"] == "detect"
    assert failed["fit_seconds"] > 0
    assert list(failed[["tp", "fp", "fn", "f1", "auc_pr"]]) == [0, 0, 1, 0, 0]
    assert faulty.picture(failed["job"]).events.empty


def test_a_failure_keeps_its_traceback_and_time(faulty):
    failures = faulty.failures.set_index("pipeline")
    assert "in _raise" in failures.loc["f[fault=raise]", "traceback"]
    assert "in _crash" in failures.loc["f[fault=crash]", "traceback"]
    assert "in _hang" in failures.loc["f[fault=hang]", "traceback"]
    assert failures.loc["f[fault=hang]", "stage_seconds"] > 1


def test_replay_repeats_a_job_and_leaves_the_run_alone(faulty, command):
    jobs = faulty.results.query("pipeline == 'f[fault=raise]'")["job"].tolist()
    before = (faulty.folder / "run.sqlite").read_bytes()
    failed = command("replay", faulty.folder, jobs[0][:8])
    assert (failed.status, failed.err) == (1, "")
    assert "Traceback" in failed.out
    assert "in the stage detect. ValueError: no good" in failed.out
    assert "OK" in command("replay", faulty.folder, jobs[1], "--in-process").out
    assert command("replay", faulty.folder, "zzz").status == 2
    assert (faulty.folder / "run.sqlite").read_bytes() == before


def test_a_failure_is_tried_again_only_when_asked_or_under_other_limits(data, out):
    def run_id(**keywords):
        chosen = {"detectors": "bench_support:Faulty", "signals": "s0"}
        return oddspan.benchmark(data, out=out, **chosen, **keywords).results["run_id"].item()

    first = run_id()
    assert run_id() == first
    assert len({first, run_id(retry_failed=True), run_id(time_limit=50)}) == 3


def test_a_run_survives_a_full_disk_ctrl_c_a_kill_and_a_rival(tmp_path, out):
    data, log, gate = labelled_folder(tmp_path / "data", 12), tmp_path / "log", tmp_path / "gate"
    settings = {"log": str(log), "gate": str(gate)}
    chosen = {"detectors": "bench_support:Logged", "settings": settings}
    arguments = ["bench", data, "--detectors", chosen["detectors"], "--out", out]
    arguments += [f"--set={key}={value}" for key, value in settings.items()]
    gate.touch()

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    full = start(*arguments, preexec_fn=small_disk)
    message = full.communicate()[1]
    assert full.returncode == 2
    assert message.startswith("Error: Cannot write")
    kept = Run(out).results
    assert 0 < len(kept) < 11
    assert "unfinished" in Run(out).notes[-1]

    def heed_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    for stop in (signal.SIGINT, signal.SIGKILL):
        log.unlink()
        process = start(*arguments, start_new_session=True, preexec_fn=heed_ctrl_c)
        try:
            wait_for(lambda: SHORTEST in fits(log) and finished_jobs(out) == 11)
            with pytest.raises(InputError, match="Another run is writing"):
                oddspan.benchmark(data, out=out, **chosen)
            children = [child.pid for child in psutil.Process(process.pid).children()]
        finally:
            # A terminal sends Ctrl-C to the whole group. A kill leaves the worker an orphan.
            (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
        message = process.communicate()[1]
        if stop == signal.SIGINT:
            assert process.returncode == 130
            assert message.splitlines()[-1].startswith("Stopped")
        assert children
        wait_for(lambda children=children: not any(map(is_alive, children)))
        assert len(Run(out).results) == 11

    gate.unlink()
    log.unlink()
    resumed = oddspan.benchmark(data, out=out, **chosen).results
    assert fits(log) == [SHORTEST]
    assert resumed["run_id"].isin(kept["run_id"]).sum() == len(kept)
    unbroken = oddspan.benchmark(data, out=tmp_path / "unbroken", **chosen).results
    pd.testing.assert_frame_equal(lasting(resumed), lasting(unbroken))
