"""Alerts on their way: a queue and a thread for each receiver, so that none holds up another."""

import math
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from oddspan.core.errors import OddspanError, counted
from oddspan.service.alerts.receipts import Receipts
from oddspan.service.alerts.receivers import Alert, Receiver, is_open
from oddspan.service.endpoint import ServerError, pauses
from oddspan.service.labels import merged_labels

MOST_WAITING = 100_000
"""For one receiver. Beyond it the oldest are dropped, with a note."""
_PRINTED = "output"
_REFUSED_CONTENT = (400, 413, 422)


@dataclass
class _Queue:
    alerts: dict[str, Alert] = field(default_factory=dict)
    failure: str | None = None
    progress: float = field(default_factory=time.monotonic)


class Outbox:
    """Holds each alert until every receiver has it.

    Alerts are added, then saved with the state that raised them, and only then released. So a
    restart neither loses one nor raises one that its state knows nothing of.
    """

    def __init__(
        self,
        receivers: Sequence[Receiver],
        say: Callable[[str], None],
        saved: Mapping[str, Any] | None = None,
        receipts: Path | None = None,
    ) -> None:
        self._say, self._receipts = say, Receipts(receipts)
        self._changed = threading.Condition()
        self._stopped = False
        self._held: list[Alert] = []
        self.open: dict[str, Alert] = dict(saved["open"]) if saved else {}
        # Named by kind and place, so that what waits goes to an address that was corrected.
        kinds = [type(receiver).__name__.lower() for receiver in receivers]
        names = [f"{kind}-{kinds[:at].count(kind) + 1}" for at, kind in enumerate(kinds)]
        self._receivers = dict(zip(names, receivers, strict=True))
        self._queues: dict[str, _Queue] = {}
        delivered = set(self._receipts.lines)
        for name, alerts in (saved["waiting"] if saved else {}).items():
            waiting = {a["key"]: a for a in alerts if f"{name} {a['key']}" not in delivered}
            if name in (_PRINTED, *names) or waiting:
                self._queues[name] = _Queue(waiting)
            if waiting and name not in (_PRINTED, *names):
                option = f"--{name.partition('-')[0]}"
                say(f"Keeping {counted(len(waiting), 'alert')} for {option}, which is not given.")
        self._queues.setdefault(_PRINTED, _Queue())
        for name in names:
            self._queues.setdefault(name, _Queue({a["key"]: a for a in self.open.values()}))

    def add(
        self, event: dict[str, Any], source: str, series: str, labels: Mapping[str, str]
    ) -> None:
        """Take an event's opening or closing. It goes nowhere until it is released."""
        ours = {"alertname": "oddspan", "event_id": event["id"], "source": source}
        ours |= {"kind": event["kind"], "direction": event["direction"]}
        alert = Alert(
            key=uuid.uuid4().hex,
            event=event,
            series=series or source,
            labels=merged_labels(ours, labels),
            raised=time.time(),
        )
        with self._changed:
            if opened := self.open.pop(event["id"], None):
                alert["labels"], alert["raised"] = opened["labels"], opened["raised"]
            if is_open(alert):
                self.open[event["id"]] = alert
            self._held.append(alert)

    @contextmanager
    def saving(self) -> Iterator[dict[str, Any]]:
        """Gives the state, as JSON values, to be saved before the block ends."""
        with self._changed:
            waiting = {name: list(queue.alerts.values()) for name, queue in self._queues.items()}
            for name in (_PRINTED, *self._receivers):
                waiting[name] += self._held
            accounted = len(self._receipts.lines)
        yield {"open": self.open, "waiting": waiting}
        with self._changed:
            self._receipts.forget(accounted)

    @property
    def has_receipts(self) -> bool:
        """Whether something was delivered that the saved state has as waiting."""
        return bool(self._receipts.lines)

    def release(
        self, show: Callable[[list[dict[str, Any]]], None], printed_before: bool = False
    ) -> None:
        """Send what was added to the receivers, and ``show`` it."""
        with self._changed:
            for name in self._receivers if printed_before else (_PRINTED, *self._receivers):
                self._queues[name].alerts |= {alert["key"]: alert for alert in self._held}
            self._held = []
            for name, receiver in self._receivers.items():
                alerts = self._queues[name].alerts
                if (excess := len(alerts) - MOST_WAITING) > 0:
                    for key in list(islice(alerts, excess)):
                        del alerts[key]
                    dropped = counted(excess, "old alert")
                    self._say(f"Dropped {dropped} for {receiver.endpoint.name}: too many wait.")
            self._changed.notify_all()
        if unprinted := list(self._queues[_PRINTED].alerts.values()):
            show([alert["event"] for alert in unprinted])
            self._delivered(_PRINTED, unprinted)

    def waiting(self) -> dict[str, int]:
        """How many alerts each receiver has yet to get."""
        return {name: len(self._queues[name].alerts) for name in self._receivers}

    def start(self) -> None:
        """Begin to deliver."""
        for name in self._receivers:
            threading.Thread(target=self._deliver, args=(name,), daemon=True).start()

    def finish(self, patience: float, deadline: Callable[[], float]) -> list[str]:
        """Stop once each receiver has all, or has taken none for ``patience`` seconds.

        Returns a sentence for each receiver that was left with alerts.
        """
        begun = time.monotonic()
        queues = {receiver: self._queues[name] for name, receiver in self._receivers.items()}
        with self._changed:
            while time.monotonic() < deadline() and any(
                queue.alerts and time.monotonic() < max(queue.progress, begun) + patience
                for queue in queues.values()
            ):
                self._changed.wait(0.1)
            self._stopped = True
            self._changed.notify_all()
            return [
                f"{counted(len(queue.alerts), 'alert')} did not reach {receiver.endpoint.name}."
                for receiver, queue in queues.items()
                if queue.alerts
            ]

    def _deliver(self, name: str) -> None:
        receiver, queue = self._receivers[name], self._queues[name]
        waits = pauses()
        repeat_at = 0.0 if math.isfinite(receiver.repeat_seconds) else math.inf
        while True:
            with self._changed:
                while not (self._stopped or queue.alerts or self._is_due(repeat_at)):
                    self._changed.wait(0.5)
                if self._stopped:
                    return
                new = list(islice(queue.alerts.values(), receiver.batch))
                still_open = [] if new else list(self.open.values())
            try:
                if new:
                    receiver.send(new)
                    self._delivered(name, new)
                else:
                    for at in range(0, len(still_open), receiver.batch):
                        receiver.send(still_open[at : at + receiver.batch])
                    repeat_at = time.monotonic() + receiver.repeat_seconds
            except (OddspanError, OSError) as error:
                self._failed(queue, new, error)
                time.sleep(max(next(waits), getattr(error, "retry_after", 0)))
                continue
            if queue.failure:
                self._say(f"{receiver.endpoint.name} takes alerts again.")
            waits, queue.failure = pauses(), None

    def _is_due(self, repeat_at: float) -> bool:
        return bool(self.open) and not self._held and time.monotonic() >= repeat_at

    def _delivered(self, name: str, alerts: Iterable[Alert]) -> None:
        queue, keys = self._queues[name], [alert["key"] for alert in alerts]
        with self._changed:
            for key in keys:
                queue.alerts.pop(key, None)
            queue.progress = time.monotonic()
            self._receipts.add([f"{name} {key}" for key in keys])
            self._changed.notify_all()

    def _failed(self, queue: _Queue, alerts: Sequence[Alert], error: Exception) -> None:
        if str(error) != queue.failure:
            self._say(f"{error} Its alerts wait, and are tried again.")
        queue.failure = str(error)
        if isinstance(error, ServerError) and error.status in _REFUSED_CONTENT:
            # These very events may be what it refuses, so the others go first.
            ids = {alert["event"]["id"] for alert in alerts}
            with self._changed:
                for key in [key for key, a in queue.alerts.items() if a["event"]["id"] in ids]:
                    queue.alerts[key] = queue.alerts.pop(key)
