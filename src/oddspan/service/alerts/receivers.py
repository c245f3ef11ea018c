"""Where alerts go: Alertmanager's v2 API, and webhooks."""

import html
import math
import re
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Protocol, TypedDict

import numpy as np

from oddspan.core.text import clipped
from oddspan.core.ticks import epoch_unit
from oddspan.service.endpoint import Endpoint

ANSWER_SECONDS = 10
FIRING_SECONDS = 1
"""Alertmanager tells nobody of an alert that is resolved before it has looked at it."""


class Alert(TypedDict):
    """One opening or closing of an event, as JSON values."""

    key: str
    """Tells it from all others in receipts."""
    event: dict[str, Any]
    """The line that ``watch`` prints."""
    series: str
    labels: dict[str, str]
    """The same on opening and closing, since Alertmanager knows an alert by them."""
    raised: float
    """When the event was first announced, in seconds since 1970."""


class Receiver(Protocol):
    """A server that takes alerts."""

    endpoint: Endpoint
    batch: int
    """The most alerts that one ``send`` takes."""
    repeat_seconds: float
    """How often it must hear again of the events that are still open."""

    def send(self, alerts: Sequence[Alert]) -> None:
        """Deliver all of the alerts, or raise ``ServerError``."""


class Webhook:
    """Posts each alert as a JSON object: the event, its labels, and a ``text`` for chat."""

    batch, repeat_seconds = 1, math.inf

    def __init__(self, url: str) -> None:
        self.endpoint = Endpoint("Webhook", url)

    def send(self, alerts: Sequence[Alert]) -> None:
        for alert in alerts:
            body = alert["event"] | {"labels": alert["labels"], "text": chat_text(alert)}
            self.endpoint.request("POST", "", ANSWER_SECONDS, json=body)


class Alertmanager:
    """A firing alert has no end, so it lapses by ``resolve_timeout`` if the watch dies."""

    batch, repeat_seconds = 500, 10.0

    def __init__(self, url: str) -> None:
        self.endpoint = Endpoint("Alertmanager", url)
        self._fired = -math.inf

    def send(self, alerts: Sequence[Alert]) -> None:
        if firing := [alert for alert in alerts if is_open(alert)]:
            self._post(firing)
            self._fired = time.monotonic()
        if resolved := [alert for alert in alerts if not is_open(alert)]:
            time.sleep(max(self._fired + FIRING_SECONDS - time.monotonic(), 0))
            self._post(resolved)

    def _post(self, alerts: Sequence[Alert]) -> None:
        body = list(map(_postable, alerts))
        self.endpoint.request("POST", "/api/v2/alerts", ANSWER_SECONDS, json=body)


def is_open(alert: Alert) -> bool:
    """Whether an alert opens its event."""
    return alert["event"]["status"] == "open"


def chat_text(alert: Alert) -> str:
    """One line, in which no name from the data can mention people or pose as a link."""
    event = alert["event"]
    if is_open(alert):
        text = f"Open since {event['start']}. {_summary(alert)}"
    else:
        ending = "Accepted as normal" if event.get("reason") == "accepted" else "Recovered"
        text = f"{ending}, open from {event['start']} to {event['end']}. {_summary(alert)}"
    text = re.sub(r"(?<!\w)@|\](?=\()", "\\g<0>\N{ZERO WIDTH SPACE}", text)
    return html.escape(text, quote=False)


def _summary(alert: Alert) -> str:
    event = alert["event"]
    what = event["explanation"] or f"An event of the kind {event['kind']}."
    return f"{clipped(alert['series'], 200)}: {clipped(what, 2000)}"


def _postable(alert: Alert) -> dict[str, Any]:
    event, now = alert["event"], time.time()
    notes = {name: event.get(name) for name in ("id", "score", "observed", "expected", "reason")}
    annotations = {
        name: f"{value:.6g}" if isinstance(value, float) else str(value)
        for name, value in notes.items()
        if value is not None
    }
    # Alertmanager takes an end in the future for an alert that is still firing.
    times = {"startsAt": min(_seconds(event["start"]) or math.inf, alert["raised"], now)}
    if not is_open(alert):
        times["endsAt"] = max(min(_seconds(event["end"]) or now, now), times["startsAt"])
    return {
        "labels": alert["labels"],
        "annotations": {"summary": _summary(alert), **annotations},
        **{name: datetime.fromtimestamp(at, UTC).isoformat() for name, at in times.items()},
    }


def _seconds(moment: str | float) -> float | None:
    """Since 1970, if the time is a date or an epoch time. A date with no offset is local."""
    if not isinstance(moment, str):
        return moment / unit if (unit := epoch_unit(np.array([float(moment)]))) else None
    try:
        return max(datetime.fromisoformat(moment).timestamp(), 0)
    except (ValueError, OverflowError):
        return None
