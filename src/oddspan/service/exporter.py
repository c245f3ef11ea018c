"""Each series' latest score, expected value and band, served for Prometheus to scrape."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager

import pandas as pd
from prometheus_client import CollectorRegistry, Metric, start_http_server

from oddspan.core.errors import InputError
from oddspan.service.labels import merged_labels

_GAUGES = {
    "value": "The latest reading.",
    "score": "How odd the latest reading is.",
    "expected": "What the latest reading was expected to be.",
    "lower": "The lower edge of the band of normal readings.",
    "upper": "The upper edge of the band of normal readings.",
    "flagged": "1 if the latest reading is part of an event.",
}


class Exporter:
    """Scrapes read a snapshot, so they never touch the stream while it changes."""

    def __init__(self, host: str, port: int) -> None:
        self._host, self._port = host, port
        self._snapshot: Callable[[], Iterator[Metric]] = lambda: iter(())

    def publish(
        self,
        latest: pd.DataFrame,
        labels_of: Callable[[str, str], Mapping[str, str]],
        open_events: int,
        waiting: Callable[[], Mapping[str, int]],
    ) -> None:
        """Serve these rows of ``Stream.latest`` from now on."""

        def metrics() -> Iterator[Metric]:
            names = [""] * len(latest) if latest.columns[0] == "channel" else latest.iloc[:, 0]
            labels = [
                merged_labels({"channel": channel}, labels_of(str(name), channel))
                for name, channel in zip(names, latest["channel"], strict=True)
            ]
            for column, meaning in _GAUGES.items():
                yield _gauge(
                    column, meaning, zip(labels, latest[column].astype(float), strict=True)
                )
            yield _gauge("open_events", "Events that are open.", iter([({}, open_events)]))
            counts = (({"receiver": name}, count) for name, count in waiting().items())
            yield _gauge("waiting_alerts", "Alerts that a receiver has yet to get.", counts)

        self._snapshot = metrics

    def collect(self) -> Iterator[Metric]:
        return self._snapshot()

    @contextmanager
    def serving(self) -> Iterator[int]:
        """Listen while the block runs. Gives the port, which the system picks if it was 0."""
        registry = CollectorRegistry()
        registry.register(self)
        try:
            server, _ = start_http_server(self._port, self._host, registry)
        except OSError as error:
            where = f"port {self._port} of {self._host}"
            raise InputError(f"Metrics cannot be served on {where}: {error.strerror}.") from None
        with server:
            try:
                yield server.server_port
            finally:
                server.shutdown()


def _gauge(name: str, meaning: str, samples: Iterator[tuple[dict[str, str], float]]) -> Metric:
    gauge = Metric(f"oddspan_{name}", meaning, "gauge")
    for labels, value in samples:
        if not math.isnan(value):
            gauge.add_sample(gauge.name, labels, value)
    return gauge
