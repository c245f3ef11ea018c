"""Asking Prometheus for each new step, in a thread, so that a slow server holds up nothing."""

import queue
import threading
import time
from collections.abc import Iterator

from oddspan.core.errors import OddspanError
from oddspan.service.endpoint import pauses
from oddspan.service.prometheus import Page, Prometheus

IDLE_SECONDS = 0.1


def now() -> int:
    """Milliseconds since 1970."""
    return round(1000 * time.time())


def poll(
    server: Prometheus, after: int, step: int, delay: int, follow: bool, cut: int = 0
) -> Iterator[Page | OddspanError | None]:
    """Each step later than ``after``, once, in order, when it is ``delay`` milliseconds old.

    When following, a failure is yielded and the same steps are asked for again. None means idle.
    No page reaches across the time ``cut``.
    """
    arrived: queue.Queue[Page | Exception | None] = queue.Queue(1)
    stopped = threading.Event()

    def fetch(after: int) -> None:
        waits = pauses()
        while not stopped.is_set():
            end = cut if after < cut else now() - delay
            try:
                for page in server.pages(after + 1, end, step, lenient=True):
                    arrived.put(page)
                    after, waits = page.end, pauses()
                    if stopped.is_set():
                        return
            except Exception as error:
                arrived.put(error)
                stopped.wait(max(next(waits), getattr(error, "retry_after", 0)))
                continue
            if not follow and (end != cut or now() - delay < cut + step):
                arrived.put(None)
                return
            # At most a second, since the clock may be set or the machine suspended.
            stopped.wait(min(((after // step + 1) * step + delay - now()) / 1000, 1))

    if follow:
        server.retries = 0
    threading.Thread(target=fetch, args=(after,), daemon=True).start()
    try:
        while True:
            try:
                item = arrived.get(timeout=IDLE_SECONDS)
            except queue.Empty:
                yield None
                continue
            if item is None:
                return
            if isinstance(item, Page) or (follow and isinstance(item, OddspanError)):
                yield item
            else:
                raise item
    finally:
        stopped.set()
