"""Running jobs on Dask. Data and the user's modules travel with each job."""

import logging
import tempfile
import threading
import uuid
import warnings
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cloudpickle

from oddspan.bench.execution.environment import describe_machine
from oddspan.bench.execution.executors import SandboxPool
from oddspan.bench.execution.stages import Stopwatch
from oddspan.bench.planning.identity import code_digest
from oddspan.bench.planning.jobs import Job, Outcome
from oddspan.core.errors import OddspanError, require_extra

CONNECT_SECONDS = 10


@dataclass(frozen=True)
class _Terms:
    """What every job of one run shares."""

    run: str
    code: str
    seconds: float
    megabytes: float | None
    sources: dict[str, bytes]


class ClusterExecutor:
    """Hands jobs to a running scheduler, which gives a lost worker's jobs to another."""

    def __init__(
        self, address: str, own_files: dict[str, Path], seconds: float, megabytes: float | None
    ) -> None:
        require_extra("cluster", "distributed")
        from distributed import Client

        sources = {name: path.read_bytes() for name, path in own_files.items()}
        self._terms = _Terms(uuid.uuid4().hex, code_digest(), seconds, megabytes, sources)
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise OddspanError(f"Cannot reach a Dask scheduler at {address}: {error}.") from error
        self._most_slots = 1

    @property
    def slots(self) -> int:
        if self._client.status != "running":
            raise OddspanError("Lost the Dask scheduler. Finished jobs are kept.")
        # Workers may join during a run.
        self._most_slots = max(self._most_slots, sum(self._client.nthreads().values()))
        return self._most_slots

    def machines(self) -> list[dict[str, Any]]:
        """The hardware and versions of the workers, each kind once."""
        found = list(self._client.run(describe_machine, on_error="ignore").values())
        return [machine for place, machine in enumerate(found) if machine not in found[:place]]

    def submit(self, job: Job) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        watch = Stopwatch()
        try:
            parcel = cloudpickle.dumps(replace(job, case=job.case.with_data()))
        except Exception as error:
            future.set_result(Outcome(failure=watch.failure_from(error)))
            return future
        with warnings.catch_warnings():
            # Scattered data would be lost with its worker. Data in the task can be sent again.
            warnings.filterwarnings("ignore", "Sending large graph")
            remote = self._client.submit(_run_on_worker, parcel, self._terms, pure=False)
        remote.add_done_callback(lambda done: _pass_on(done, future))
        return future

    def close(self) -> None:
        # With the scheduler gone, Dask logs tracebacks of its attempts to reconnect.
        log = logging.getLogger("distributed.client")
        was_disabled, log.disabled = log.disabled, True
        try:
            if self._client.status == "running":
                self._client.cancel(list(self._client.futures))
                self._client.run(_release, self._terms.run, on_error="ignore")
        finally:
            self._client.close()
            log.disabled = was_disabled


def _pass_on(remote: Any, future: Future[Outcome]) -> None:
    from distributed import KilledWorker

    try:
        future.set_result(remote.result())
    except KilledWorker as error:
        future.set_result(Outcome(failure=Stopwatch().failure_from(error)))
    except (Exception, CancelledError) as error:
        future.set_exception(OddspanError(f"The cluster could not run a job: {error}"))


_pools: dict[str, tuple[SandboxPool, tempfile.TemporaryDirectory[str]]] = {}
_pools_lock = threading.Lock()


def _run_on_worker(job: bytes, terms: _Terms) -> Outcome:
    from distributed import get_worker

    if terms.code != code_digest():
        raise OddspanError("A worker runs another version of oddspan. Install the same on all.")
    with _pools_lock:
        if terms.run not in _pools:
            folder = tempfile.TemporaryDirectory(prefix="oddspan-")
            for name, source in terms.sources.items():
                Path(folder.name, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder.name, name).write_bytes(source)
            slots = get_worker().state.nthreads
            _pools[terms.run] = SandboxPool(slots, 1, terms.seconds, terms.megabytes), folder
        pool, folder = _pools[terms.run]
    return pool.run(job, (folder.name,))


def _release(run: str) -> None:
    with _pools_lock:
        if run in _pools:
            pool, folder = _pools.pop(run)
            pool.close()
            folder.cleanup()
