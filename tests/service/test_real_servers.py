"""Against real servers, with backfilled history and a planted incident."""

import json
import re
import shlex
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import requests
from loopback import eventually, free_port, serving, watching
from prometheus_client import CollectorRegistry, Gauge, start_http_server

from oddspan.api.prometheus import read_prometheus

GUIDE = Path(__file__).parents[2] / "docs" / "prometheus.md"
HOSTS = ("web-1", "web-2", "web-3")
PASSWORD = "open-sesame"
PASSWORD_HASH = "$2b$04$5dHjPXa13/YnPotNU5z0x./qEjHqlfAmHSjKC7U/cPHwRrQfAMq36"


def series_of(host):
    return f'node_load1{{instance="{host}",job="node"}}'


def history(step, rows, swing=0):
    """Up to the present, with a daily cycle of the size ``swing``."""
    seconds = (int(time.time()) // step - np.arange(rows)[::-1]) * step
    cycle = 20 + swing * np.sin(2 * np.pi * seconds / 86_400)
    noise = np.random.default_rng(0).normal(0, 0.5, (len(HOSTS), rows))
    return {series_of(host): (seconds, cycle + own) for host, own in zip(HOSTS, noise, strict=True)}


def notified(pager):
    alerts = (alert for request in pager.requests for alert in request.json["alerts"])
    return [(alert["status"], alert["labels"].get("instance")) for alert in alerts]


@contextmanager
def scraped_hosts():
    """A scrape configuration, and how much to add to each host's readings."""
    registry, rng, added = CollectorRegistry(), np.random.default_rng(1), dict.fromkeys(HOSTS, 0)
    gauge = Gauge("node_load1", "", ["instance", "job"], registry=registry)
    for host in HOSTS:
        gauge.labels(host, "node").set_function(lambda h=host: rng.normal(20, 0.5) + added[h])
    server, _ = start_http_server(0, "127.0.0.1", registry)
    targets = [{"targets": [f"127.0.0.1:{server.server_port}"]}]
    with server:
        try:
            yield [{"job_name": "node", "honor_labels": True, "static_configs": targets}], added
        finally:
            server.shutdown()


def test_the_guide_leads_to_an_alert(prometheus, alertmanager, command, tmp_path, monkeypatch):
    past = history(60, 20_000, swing=5)
    seconds, values = past[series_of("web-2")]
    onset = 15_000 + np.argmax(seconds[15_000:] % 300 == 0)
    values[onset : onset + 60] += 15
    past[series_of("web-3")][1][-30:] += 15
    monkeypatch.chdir(tmp_path)
    with serving() as pager:
        addresses = {
            "localhost:9090": prometheus(past).address,
            "localhost:9093": alertmanager(pager.url).address,
            "localhost:9464": f"127.0.0.1:{(port := free_port())}",
            "9464": str(port),
        }
        text = re.sub("|".join(addresses), lambda old: addresses[old[0]], GUIDE.read_text())
        blocks = re.findall(r"```sh\n(.*?)```", text.replace("\\\n", ""), re.DOTALL)
        detect, watch, alerts, metrics = map(shlex.split, blocks)

        ran = command(*detect[1:], "--format", "json", "--fail-on-events")
        assert ran.status == 1
        starts = {event["series"]: event["start"] for event in json.loads(ran.out)}
        assert starts.keys() == {"web-2", "web-3"}
        assert pd.Timestamp(starts["web-2"]).timestamp() == seconds[onset]

        with watching(*watch[2:]):
            # The incident that is over is not announced.
            assert eventually(lambda: notified(pager)) == [("firing", "web-3")]
            (alert,) = requests.get(alerts[-1], timeout=30).json()
            assert alert["annotations"]["summary"].startswith("web-3: node_load1 ")
            eventually(
                lambda: (
                    'oddspan_flagged{channel="node_load1",instance="web-3"'
                    in requests.get(metrics[-1], timeout=30).text
                )
            )
            page = requests.get(metrics[-1], timeout=30).content
    assert subprocess.run(["promtool", "check", "metrics"], input=page).returncode == 0


def test_paging_passwords_and_errors(prometheus, command, monkeypatch):
    past = history(15, 12_000)
    server = prometheus(past, web_config={"basic_auth_users": {"me": PASSWORD_HASH}})

    def refusal(query):
        ran = command("detect", "--prometheus", server.url, "--query", query)
        assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
        return ran.err

    assert "wants credentials" in refusal("node_load1")
    monkeypatch.setenv("ODDSPAN_PROMETHEUS_USER", "me")
    monkeypatch.setenv("ODDSPAN_PROMETHEUS_PASSWORD", "wrong")
    assert "refused the credentials" in refusal("node_load1")
    monkeypatch.setenv("ODDSPAN_PROMETHEUS_PASSWORD", PASSWORD)
    assert "parse error" in refusal("rate(node_load1[5m]")
    assert "no samples" in refusal("node_load2")

    seconds, values = past[series_of("web-2")]
    table = read_prometheus(server.url, "node_load1", "3d", until=str(seconds[-1]), step="15s")
    np.testing.assert_array_equal(table.query("series == 'web-2'")["node_load1"], values)


def test_an_event_that_opened_and_closed_while_alertmanager_was_down_is_notified(
    alertmanager, command, tmp_path
):
    times = pd.date_range(end=pd.Timestamp.now("UTC"), periods=1000, freq="min").floor("s")
    values = np.random.default_rng(0).normal(20, 0.5, 1000)
    values[900:905] += 15
    pd.DataFrame({"time": times, "load": values}).to_csv(tmp_path / "load.csv", index=False)
    with serving() as pager:
        server = alertmanager(pager.url)
        ran = command("watch", tmp_path / "load.csv", "--no-follow", "--alertmanager", server.url)
        assert ran.status == 0
        assert eventually(lambda: notified(pager)) == [("firing", None)]
    assert server.get("/api/v2/alerts") == []


def test_an_incident_outlasts_each_server_and_the_watch_being_killed(
    prometheus, alertmanager, tmp_path
):
    with scraped_hosts() as (scrapes, added), serving() as pager, serving() as chat:
        manager = alertmanager(pager.url, group_wait="0s", group_interval="1s")
        source = prometheus(history(1, 3000), scrapes)
        arguments = [
            *("--prometheus", source.url, "--query", "node_load1", "--step", "1s", "--delay", "1s"),
            *("--alertmanager", manager.url, "--webhook", chat.url, "--state", tmp_path / "state"),
            # While nothing is scraped Prometheus repeats samples, which is no fault of a host.
            *("--min-change", "5"),
        ]
        with watching(*arguments) as run:
            run.await_note("Learned from")
            manager.kill()
            added["web-2"] = 15
            opened = run.next_line()
            run.await_note("Alertmanager at")
            manager.start()
            eventually(lambda: notified(pager))
            source.kill()
            run.await_note("Trying again")
            source.start()
            run.await_note("answers again")
        manager.kill()
        manager.start()
        with watching(*arguments) as run:
            (alert,) = eventually(lambda: manager.get("/api/v2/alerts"))
            added["web-2"] = 0
            closed = run.next_line()
            eventually(lambda: ("resolved", "web-2") in notified(pager))
            eventually(lambda: len(chat.requests) > 1)
    assert (opened["series"], opened["status"], closed["reason"]) == ("web-2", "open", "recovered")
    assert opened["id"] == closed["id"] == alert["labels"]["event_id"]
    assert [request.json["status"] for request in chat.requests] == ["open", "closed"]
    assert {host for _, host in notified(pager)} == {"web-2"}
