"""A Prometheus query as a watch's source: its history first, then each new step."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from oddspan.core.durations import WEEK
from oddspan.core.errors import InputError, OddspanError, counted, listed
from oddspan.core.text import clipped
from oddspan.io.files.monitoring import Answer, Naming
from oddspan.pipeline.stream import Stream
from oddspan.service.prometheus import Page, Prometheus, milliseconds, moment, shown, step_of
from oddspan.service.sources.base import Line, Say, changes_of, lines_of, series_of
from oddspan.service.sources.outages import CommonGaps, recovered, source_event
from oddspan.service.sources.polling import now, poll

DEFAULT_STEP = 60_000
LONGEST_HISTORY, HISTORY_STEPS = 2 * WEEK * 1000, 20_160
"""Two weeks show each weekday twice. At steps under a minute, the history is shorter."""
SHORTEST_DELAY, LONGEST_DELAY = 10_000, 60_000
"""A scrape may take ten seconds by default, and its samples carry the time of its start."""
OUTAGE_STEPS, SHORTEST_OUTAGE = 3, 60_000
"""The server may be this late, for a restart say, before that is an event."""


class QuerySource:
    """Times are milliseconds since 1970."""

    # What was read since the last save can be asked for again.
    saving_share = 0.001

    def __init__(
        self,
        server: Prometheus,
        stream: Stream,
        saved: Mapping[str, Any] | None,
        say: Say,
        *,
        since: str | None = None,
        step: str | None = None,
        delay: str | None = None,
        follow: bool = True,
    ) -> None:
        self.title = clipped(server.query, 200)
        self._server, self._say, self._follow = server, say, follow
        learned = round(1000 * (stream.model.step_seconds or 0))
        self._step = step_of(step) if step else (saved or {}).get("step") or learned or DEFAULT_STEP
        default_delay = min(max(self._step, SHORTEST_DELAY), LONGEST_DELAY)
        self._delay = milliseconds(delay, "--delay") if delay else default_delay
        self._naming = Naming(stream.group)
        self._history_end: int | None = None
        self._unannounced: set[str] = set()
        self._outage: Line | None = None
        self._failure: str | None = None
        self._said: list[str] = []
        self._labels: dict[str, dict[str, dict[str, str]]] = {}
        self._labelled = 0
        self._gaps = CommonGaps(self.title, self._step, saved and saved.get("gaps"))
        if saved:
            self._resume(saved)
        else:
            self._begin(since, needs_history=stream.model.fitted is None and not stream.rows_seen)

    def _begin(self, since: str | None, needs_history: bool) -> None:
        end = (now() - self._delay) // self._step * self._step
        span = min(LONGEST_HISTORY, HISTORY_STEPS * self._step) if needs_history else 0
        start = min(moment(since, "--since", now()), end) if since else end - span
        self._read_until, self._history_end = start - 1, end
        # A wrong address, token or query ends the command here.
        self._naming.of(self._server.current(end).labels)
        if start < end:
            self._say(f"Learning from the history since {shown(start)}.")

    def _resume(self, saved: Mapping[str, Any]) -> None:
        if saved.get("query") != self._server.query or saved["step"] != self._step:
            source = "a file"
            if "query" in saved:
                source = f"{clipped(saved['query'])} at a step of {saved['step'] / 1000:g}s"
            raise InputError(f"This state was learned from {source}. Use another --state.")
        self._read_until, self._history_end = saved["read_until"], saved["history_end"]
        self._unannounced, self._outage = set(saved["unannounced"]), saved["outage"]
        self._naming.known = {
            tuple(labels.items()): (tuple(group), channel)
            for labels, group, channel in saved["series"]
        }

    def state(self) -> dict[str, Any]:
        return {
            "query": self._server.query,
            "step": self._step,
            "read_until": self._read_until,
            "history_end": self._history_end,
            "unannounced": sorted(self._unannounced),
            "outage": self._outage,
            "gaps": self._gaps.state(),
            "series": [(dict(labels), *name) for labels, name in self._naming.known.items()],
        }

    def labels(self, series: str, channel: str) -> Mapping[str, str]:
        channels = self._labels.get(series, {})
        return channels.get(channel) or next(iter(channels.values()), {})

    def feed(self, stream: Stream) -> Iterator[list[Line] | None]:
        timing = self._read_until, self._step, self._delay
        for item in poll(self._server, *timing, self._follow, cut=self._history_end or 0):
            if isinstance(item, Page):
                yield self.take(item, stream)
            elif item is not None:
                yield self._failed(item, stream) or None
            else:
                yield None

    def take(self, page: Page, stream: Stream) -> list[Line]:
        """Feed the stream one page. Returns the lines to announce."""
        lines, answer = self._recovered(), page.answer
        for note in answer.notes:
            if note not in self._said:
                self._say(note)
                self._said = [*self._said[-99:], note]
        silent_since = self._read_until
        changes = []
        if len(answer.values):
            changes = changes_of(stream.update(self._table(answer, stream)), self._say)
            silent_since = int(answer.milliseconds.max())
        if page.end > silent_since:
            changes += changes_of(stream.wait((page.end - silent_since) / 1000), self._say)
        self._read_until = page.end
        self._keep_labels(stream)
        is_history = self._history_end is not None
        news = [] if is_history else [c for c in changes if c["id"] not in self._unannounced]
        self._unannounced -= {line["id"] for line in changes}
        lines += self._gaps.fold(page, news, stream)
        if page.end == self._history_end:
            lines += self._after_history(stream)
        return lines

    def _table(self, answer: Answer, stream: Stream) -> pd.DataFrame:
        """Where series are channels, one that is down is a column without readings."""
        table, channels = answer.table(naming=self._naming), stream.model.channels
        absent = [name for name in channels if name not in table]
        if absent and (stream.rows_seen or len(absent) < len(channels)):
            return table.reindex(columns=[*table.columns, *absent])
        return table

    def _after_history(self, stream: Stream) -> list[Line]:
        """What is still wrong is news. A series that was gone before the watch began is not."""
        self._history_end = None
        if not stream.rows_seen:
            message = f"{self._server.endpoint.name} has no samples of {self.title}."
            if not self._follow:
                raise InputError(message)
            self._say(f"{message} Waiting for some.")
            return []
        lines = lines_of(stream.open_events())
        gone = [line for line in lines if line["kind"] == "missing"]
        self._unannounced = {line["id"] for line in gone}
        series = len(stream.groups) or len(stream.model.channels)
        self._say(
            f"Learned from {counted(stream.rows_seen, 'row')} of {series:,} series. Watching every "
            f"{self._step / 1000:g}s, {self._delay / 1000:g}s behind the clock for late samples."
        )
        if gone and stream.group:
            names = [series_of(line) for line in gone]
            self._say(f"Already silent, so not announced: {listed(names, 3)}.")
        return [line for line in lines if line["kind"] != "missing"]

    def _keep_labels(self, stream: Stream) -> None:
        """Index the labels by name when series have come, and drop those of series long gone."""
        known = self._naming.known
        if len(known) == self._labelled:
            return
        if stream.group and self._history_end is None:
            kept = set(map(str, stream.groups))
            known = {labels: name for labels, name in known.items() if "/".join(name[0]) in kept}
        self._naming.known, self._labelled, self._labels = known, len(known), {}
        for labels, (group, channel) in known.items():
            self._labels.setdefault("/".join(group), {})[channel] = dict(labels)

    def _failed(self, error: OddspanError, stream: Stream) -> list[Line]:
        """A server that stays away is one event, however many series it holds."""
        if str(error) != self._failure:
            self._say(f"{error} Trying again until it answers.")
        self._failure = str(error)
        start = max(self._read_until, self._history_end or 0) + self._step
        patience = max(OUTAGE_STEPS * self._step, SHORTEST_OUTAGE)
        if self._outage or now() - self._delay < start + patience:
            return []
        why = f"Nothing is being watched. {error}"
        self._outage = source_event(stream, self.title, start, "server", why)
        return [self._outage]

    def _recovered(self) -> list[Line]:
        if self._failure:
            self._say(f"{self._server.endpoint.name} answers again. Catching up.")
        outage, self._outage, self._failure = self._outage, None, None
        if outage is None:
            return []
        return [recovered(outage, now(), f"{self._server.endpoint.name} answers again.")]
