"""The loop of a watch: read, save, announce."""

import json
import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from oddspan.core.errors import OddspanError
from oddspan.pipeline.stream import Stream
from oddspan.service.alerts.outbox import Outbox
from oddspan.service.alerts.receivers import Receiver
from oddspan.service.exporter import Exporter
from oddspan.service.sources.base import Line, Say, Source, lines_of, series_of
from oddspan.service.state import Saved, beside, save_state

PUBLISHING_SHARE = 0.05
PATIENCE_SECONDS, HURRIED_SECONDS = 10, 2
"""At the end, how long a receiver may take no alert; and the whole wait, once told to stop."""


class _Chore:
    """Work that is due after each change, and is put off so as to take a ``share`` of the time."""

    def __init__(self, work: Callable[[], None], share: float) -> None:
        self._work, self._share = work, share
        self._not_before, self.is_due = 0.0, False

    def run(self, at_once: bool = False) -> None:
        if self.is_due and (at_once or time.monotonic() >= self._not_before):
            begun = time.monotonic()
            self._work()
            self.is_due, self._not_before = False, begun + (time.monotonic() - begun) / self._share


class Watch:
    """Each line is saved with the state that raised it before it is printed or sent.

    After a hard kill the source is read again from the last save, which no line came after.
    """

    def __init__(
        self,
        stream: Stream,
        source: Source,
        show: Callable[[str], None],
        say: Say,
        *,
        state: Path | None = None,
        saved: Saved = Saved(),  # noqa: B008  It is frozen.
        receivers: Sequence[Receiver] = (),
        exporter: Exporter | None = None,
    ) -> None:
        self._stream, self._source, self._show, self._say = stream, source, show, say
        self._state, self._saved, self._exporter = state, saved, exporter
        self._outbox = Outbox(receivers, say, saved.outbox, state and beside(state, "sent"))
        self._saving = _Chore(self._save, source.saving_share)
        self._publishing = _Chore(self.publish, PUBLISHING_SHARE)
        self._stop_by = math.inf

    def stop(self) -> None:
        """Have ``run`` return soon, with the state saved. A signal handler may call this."""
        self._stop_by = min(self._stop_by, time.monotonic() + HURRIED_SECONDS)

    def run(self) -> None:
        """Watch until the source ends, or until ``stop``."""
        self._resume()
        self._outbox.start()
        try:
            for lines in self._source.feed(self._stream):
                self.announce(lines)
                if self._stop_by < math.inf:
                    break
            self._saving.run(at_once=True)
        finally:
            # After an error the source may be ahead of the stream, so the last save must stand.
            undelivered = self._outbox.finish(PATIENCE_SECONDS, lambda: self._stop_by)
        if self._outbox.has_receipts:
            self._save()
        if undelivered and not self._state:
            raise OddspanError(
                " ".join([*undelivered, "With --state, they wait for the next run."])
            )
        for sentence in undelivered:
            self._say(f"{sentence} They wait in {self._state} for the next run.")

    def announce(self, lines: list[Line] | None) -> None:
        """Deal with what one read brought, or use an idle moment."""
        self._add(lines or ())
        for chore in (self._saving, self._publishing):
            chore.is_due |= lines is not None
        self._saving.run(at_once=bool(lines))
        if lines:
            self._outbox.release(self._print)
        self._publishing.run()

    def _resume(self) -> None:
        self._print(self._saved.unprinted)
        if self._saved.outbox is None and self._stream.rows_seen:
            # A stream from elsewhere may have open events, of which no receiver has heard.
            self._add(lines_of(self._stream.open_events()))
            self._save()
        self._outbox.release(self._print, printed_before=True)
        self.publish()

    def _add(self, lines: Sequence[Line]) -> None:
        for line in lines:
            series, channel = series_of(line), next(iter(line["channels"]), "")
            self._outbox.add(line, self._source.title, series, self._source.labels(series, channel))

    def _print(self, lines: list[Line]) -> None:
        if lines:
            self._show("\n".join(map(json.dumps, lines)))

    def _save(self) -> None:
        if self._state:
            with self._outbox.saving() as outbox:
                save_state(self._state, self._stream, Saved(self._source.state(), outbox))

    def publish(self) -> None:
        """Give the metrics port the latest rows."""
        if self._exporter:
            outbox = self._outbox
            latest = self._stream.latest()
            self._exporter.publish(latest, self._source.labels, len(outbox.open), outbox.waiting)
