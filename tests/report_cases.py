"""Results and benchmark data made to order, and ways to look into a report."""

import base64
import json
import re

import numpy as np
import pandas as pd

from oddspan.core.events import flags_of
from oddspan.core.series import Series
from oddspan.core.ticks import ticks_of
from oddspan.detectors.baselines import ZScore
from oddspan.events.table import Event, event_table
from oddspan.explainers import Explanation
from oddspan.pipeline.result import Result

AWKWARD_NAMES = (
    "</script><script>alert(1)</script>",
    '<a href="#">link</a><br><b>bold</b> &amp; %{y}',
    r"$\frac{cost}$ {{ 7 * 7 }} <!--",
    "=SUM(1,2) | 50%_#~^ `x` *y*",
)


def made_result(values, events=(), times=None, names=None, source=""):
    """``events`` are (start, stop, column, height): that channel is raised there, and blamed."""
    values = values.reshape(len(values), -1)
    names = tuple(names or (f"channel {column}" for column in range(values.shape[1])))
    times = pd.RangeIndex(len(values)) if times is None else times
    scores = np.random.default_rng(0).uniform(0, 0.5, len(values))
    weights, ticks, found = np.zeros(len(names)), ticks_of(times), []
    for start, stop, column, height in events:
        values[start:stop, column] += height
        scores[start:stop] = score = 1 + abs(height) / 10
        sentence = f"{names[column]} is off by {height}"
        why = Explanation(names, weights, (column,), sentence, None, {names[column]: (-2.0, 2.0)})
        found.append(Event(*ticks[[start, stop - 1]].tolist(), score, why, str(start), "shift"))
    spans = np.array([event[:2] for event in events], dtype=np.int64).reshape(-1, 2)
    return Result(
        event_table(found, times),
        scores,
        flags_of(spans, len(values)),
        np.ones(len(values)),
        tuple(event.why for event in found),
        Series(values, names, times, source=source),
        "made",
        (),
    )


def noise(*shape):
    return np.random.default_rng(1).uniform(-1, 1, shape)


def page_data(path):
    text = path.read_text(encoding="utf-8")
    return json.loads(re.search(r'id="data">(.*?)</script>', text, re.DOTALL)[1])


def points_of(curve):
    """A packed curve as readings by place."""
    return pd.Series(unpacked(*curve["y"]), unpacked(*curve["x"]))


def unpacked(kind, text, base, step):
    return base + step * np.frombuffer(base64.b64decode(text), f"<{kind}").astype(float)


def view_of(page):
    """The ends of the timeline's axis."""
    return page.locator(".timeline .plot").evaluate("plot => plot.layout.xaxis.range")


def labels_of(page):
    """The text that is drawn above the timeline's lanes."""
    return page.locator(".timeline .annotation-text").all_text_contents()


def traces_of(page):
    """The named lines that the timeline draws, as readings by time. The lowest lane's win."""
    traces = page.locator(".timeline .plot").evaluate("p => p.data.map((t) => [t.name, t.x, t.y])")
    return {name: pd.Series(y, x, dtype=float) for name, x, y in traces if name}


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


class FailsOnShort(ZScore):
    def score(self, values):
        if len(values) < 500:
            raise ValueError(AWKWARD_NAMES[0])
        return super().score(values)


def typed_folder(path):
    """Three signals with a spike (type 1) and a shift (type 2). ``FailsOnShort`` fails on "a"."""
    path.mkdir()
    for name, rows in ("a", 400), ("<img src=x>", 600), ("c", 800):
        frame = pd.DataFrame(noise(rows, 2), columns=AWKWARD_NAMES[:2])
        frame.iloc[100:103, 0] += 20
        frame.iloc[300:320, 1] += 9
        frame["label"] = np.isin(frame.index, range(100, 103)) + 2 * (frame.iloc[:, 1] > 5)
        frame.insert(0, "time", pd.date_range("2026-01-01", periods=rows, freq="h"))
        frame.to_csv(path / f"{name}.csv", index=False)
    return path
