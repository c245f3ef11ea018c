"""Running calls on Dask. The user's modules travel with each call."""

import logging
import tempfile
import threading
import uuid
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from oddspan.core.errors import OddspanError, require_extra
from oddspan.workers.local import SandboxPool, limits_within
from oddspan.workers.resources import MEGABYTE, usable_megabytes
from oddspan.workers.sandbox import Reply
from oddspan.workers.sources import package_digest
from oddspan.workers.stages import Stopwatch

CONNECT_SECONDS = 10
IDLE_SECONDS = 3
"""A worker ends a client's sandboxes after this long with no call, in case it was killed."""


@dataclass(frozen=True)
class _Session:
    """What all calls of one client share."""

    id: str
    code: str
    seconds: float
    megabytes: float | None
    sources: dict[str, bytes]


class ClusterExecutor:
    """Hands calls to a running scheduler, which gives those of a lost worker to another."""

    shares_files = False

    def __init__(
        self, address: str, own_files: Mapping[str, Path], seconds: float, megabytes: float | None
    ) -> None:
        require_extra("cluster", "distributed")
        from distributed import Client

        sources = {name: path.read_bytes() for name, path in own_files.items()}
        self._session = _Session(uuid.uuid4().hex, package_digest(), seconds, megabytes, sources)
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise OddspanError(f"Cannot reach a Dask scheduler at {address}: {error}.") from error
        self._most_slots = 1

    @property
    def slots(self) -> int:
        if self._client.status != "running":
            raise OddspanError("Lost the Dask scheduler.")
        # Workers may join during a run.
        self._most_slots = max(self._most_slots, sum(self._client.nthreads().values()))
        return self._most_slots

    def ask_workers(self, question: Callable[[], Any]) -> list[Any]:
        found = list(self._client.run(question, on_error="ignore").values())
        return [answer for place, answer in enumerate(found) if answer not in found[:place]]

    def submit(self, call: bytes) -> Future[Reply]:
        future: Future[Reply] = Future()
        with warnings.catch_warnings():
            # Scattered data would be lost with its worker. Data in the task can be sent again.
            warnings.filterwarnings("ignore", "Sending large graph")
            remote = self._client.submit(_run_on_worker, call, self._session, pure=False)
        remote.add_done_callback(lambda done: _pass_on(done, future))
        return future

    def close(self) -> None:
        # With the scheduler gone, Dask logs tracebacks of its attempts to reconnect.
        log = logging.getLogger("distributed.client")
        was_disabled, log.disabled = log.disabled, True
        try:
            if self._client.status == "running":
                self._client.cancel(list(self._client.futures))
                self._client.run(_release, self._session.id, on_error="ignore")
        finally:
            self._client.close()
            log.disabled = was_disabled


def _pass_on(remote: Any, future: Future[Reply]) -> None:
    from distributed import KilledWorker

    try:
        future.set_result(remote.result())
    except KilledWorker as error:
        future.set_result(Reply(Stopwatch().failure_from(error)))
    except (Exception, CancelledError) as error:
        future.set_exception(OddspanError(f"The cluster could not run a job: {error}"))


class _Lease:
    """One client's sandboxes and modules on one Dask worker."""

    def __init__(self, session: _Session, worker: Any) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="oddspan-")
        for name, source in session.sources.items():
            Path(self.folder.name, name).parent.mkdir(parents=True, exist_ok=True)
            Path(self.folder.name, name).write_bytes(source)
        own_limit = (worker.memory_manager.memory_limit or float("inf")) / MEGABYTE
        megabytes, slots = min(own_limit, usable_megabytes()), worker.state.nthreads
        limits = limits_within(session.seconds, session.megabytes, megabytes, slots)
        self.pool = SandboxPool(slots, 1, limits, (self.folder.name,))
        self.running = 0
        self.expiry: threading.Timer | None = None


_leases: dict[tuple[str, str], _Lease] = {}
_leases_lock = threading.RLock()


def _run_on_worker(call: bytes, session: _Session) -> Reply:
    from distributed import get_worker

    if session.code != package_digest():
        raise OddspanError("A worker runs another version of oddspan. Install the same on all.")
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    with _leased(session, worker) as pool:
        # The scheduler cancels the tasks of a client that is gone, but cannot stop their threads.
        return pool.run(call, lambda: task.state == "cancelled")


@contextmanager
def _leased(session: _Session, worker: Any) -> Iterator[SandboxPool]:
    key = session.id, worker.address
    with _leases_lock:
        lease = _leases[key] = _leases.get(key) or _Lease(session, worker)
        lease.running += 1
    try:
        yield lease.pool
    finally:
        with _leases_lock:
            lease.running -= 1
            if lease.expiry:
                lease.expiry.cancel()
            lease.expiry = threading.Timer(IDLE_SECONDS, _release, [session.id, True])
            lease.expiry.daemon = True
            lease.expiry.start()


def _release(session: str, only_idle: bool = False) -> None:
    with _leases_lock:
        for key, lease in list(_leases.items()):
            if key[0] == session and not (only_idle and lease.running):
                del _leases[key]
                lease.pool.close()
                lease.folder.cleanup()
