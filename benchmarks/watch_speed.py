"""What one poll of `oddspan watch --prometheus` costs, apart from the server's time.

    python benchmarks/watch_speed.py [SERIES] [HISTORY]

A stand-in for Prometheus runs in another process, and this one's CPU time is measured. A poll is
the request, parsing, detection, the lines of events and the snapshot for the metrics port.
"""

import json
import multiprocessing
import resource
import sys
import tempfile
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import numpy as np

import oddspan
from oddspan.service.exporter import Exporter
from oddspan.service.prometheus import Prometheus
from oddspan.service.sources.query import QuerySource
from oddspan.service.state import Saved, save_state
from oddspan.service.watch import Watch

SERIES = int(sys.argv[1]) if sys.argv[1:] else 2000
HISTORY = sys.argv[2] if sys.argv[2:] else "2d"
STEP, POLLS = 60_000, 60


class Answers(BaseHTTPRequestHandler):
    def do_GET(self):
        form = dict(parse_qsl(urlsplit(self.path).query))
        seconds = range(int(float(form["start"])), int(float(form["end"])) + 1, STEP // 1000)
        cycle = 50 + 10 * np.sin(2 * np.pi * np.array(seconds) / 86_400)
        values = np.random.default_rng(seconds[0]).normal(cycle, 1, (SERIES, len(seconds)))
        result = [
            {
                "metric": {"__name__": "cpu", "job": "node", "instance": f"web-{number}:9100"},
                "values": list(zip(seconds, map(str, own), strict=True)),
            }
            for number, own in enumerate(values.round(4).tolist())
        ]
        self.send_response(200)
        self.end_headers()
        data = {"resultType": "matrix", "result": result}
        self.wfile.write(json.dumps({"status": "success", "data": data}).encode())

    def log_message(self, *arguments):
        pass


def cpu_seconds(work, *arguments):
    begun = time.process_time()
    work(*arguments)
    return time.process_time() - begun


def main():
    listening = HTTPServer(("127.0.0.1", 0), Answers)
    multiprocessing.get_context("fork").Process(target=listening.serve_forever, daemon=True).start()
    server = Prometheus(f"127.0.0.1:{listening.server_port}", "cpu")
    live = oddspan.stream(group="series")
    source = QuerySource(server, live, None, print, since=HISTORY, delay="2h", follow=False)
    watch = Watch(live, source, len, print, exporter=Exporter("127.0.0.1", 0))
    print(f"History: {cpu_seconds(watch.run):.1f} s")

    def poll():
        after = source.state()["read_until"]
        for page in server.pages(after + 1, after + STEP, STEP):
            watch.announce(source.take(page, live))
        watch.publish()

    polls = [cpu_seconds(poll) for _ in range(POLLS)]
    print(f"A poll of {SERIES:,} series: median {np.median(polls):.3f} s, most {max(polls):.3f} s")
    with tempfile.TemporaryDirectory() as folder:
        state = Path(folder, "state")
        seconds = cpu_seconds(save_state, state, live, Saved(source.state()))
        print(f"Saving --state: {seconds:.3f} s, {state.stat().st_size / 1e6:.0f} MB")
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
