"""The report of one detection: a page, a static plot, or a view for notebooks."""

import base64
import os
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from markupsafe import escape

from oddspan.core.errors import InputError
from oddspan.core.files import replacing
from oddspan.core.text import clipped
from oddspan.core.types import Floats, Ints
from oddspan.explainers.wording import extent, numbers
from oddspan.pipeline.result import Result
from oddspan.prepare.thinning import extremes
from oddspan.report.curves import CURVE_BYTES, POINT_BYTES, pack_curve, pack_spans
from oddspan.report.detail import CloseUp, close_ups, kept_rows, overview_points
from oddspan.report.findings import LANES, Findings
from oddspan.report.page import render, spare_bytes, write_page

if TYPE_CHECKING:
    from oddspan.report.figure import ResultFigure

MOST_EVENTS = 2000
MOST_CHANNELS = 2500
MOST_LANES_OF_AN_EVENT = 4
NOTEBOOK_EVENTS = 20
PICTURE_SUFFIXES = (".png", ".svg", ".pdf")

_SENTENCE_LENGTH = 600
_SENTENCE_BYTES = 500_000
_NAME_BYTES = 250_000
_EVENT_BYTES = 60
"""What an event's close-up adds to the page, besides its points."""


def write_result(result: Result, path: str | os.PathLike[str]) -> Path:
    """Write the interactive page."""
    findings = Findings(result)
    events = _listed_events(findings)
    columns = _kept_columns(findings)
    data: dict[str, Any] = {
        "axis": findings.axis.pack(findings.places),
        "spans": pack_spans(*_edges(findings, np.arange(len(findings.spans)))),
        "leading": sorted(columns[:LANES]),
        "names": {column: clipped(result.series.channels[column]) for column in sorted(columns)},
    }
    data["events"] = [_event(findings, event, data["names"]) for event in events]
    table = [
        row | {"sentence": clipped(row["sentence"], _SENTENCE_LENGTH)}
        for row in findings.rows_of(np.sort(events))
    ]
    context = {"findings": findings, "result": result, "table": table, "data": data}
    room = spare_bytes("detection.html", **context)
    room -= CURVE_BYTES * (len(columns) + 2) + _EVENT_BYTES * len(events)
    _add_curves(data, findings, events, room // POINT_BYTES)
    return write_page(path, "detection.html", **context)


def plot_result(result: Result, path: str | os.PathLike[str] | None = None) -> "ResultFigure":
    """The static plot, saved in the format that the path's suffix names."""
    from oddspan.report.figure import draw

    if path is not None and Path(path).suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(f"{path} must end in one of {', '.join(PICTURE_SUFFIXES)}.")
    figure = draw(Findings(result))
    if path is not None:
        with replacing(path) as partial:
            figure.savefig(partial, dpi=150)
    return figure


def notebook_view(result: Result) -> str:
    """The plot and the strongest events. It has no script, so it shows in any notebook viewer."""
    findings = Findings(result)
    return render(
        "notebook.html",
        findings=findings,
        picture=base64.b64encode(plot_result(result)._repr_png_()).decode(),
        table=findings.rows_of(np.sort(findings.strongest(NOTEBOOK_EVENTS))),
    )


def _listed_events(findings: Findings) -> Ints:
    events = findings.strongest(MOST_EVENTS)
    sentences = findings.result.events["explanation"].iloc[events]
    return events[: _fitting([clipped(s, _SENTENCE_LENGTH) for s in sentences], _SENTENCE_BYTES)]


def _kept_columns(findings: Findings) -> list[int]:
    columns = findings.ranked_columns[:MOST_CHANNELS]
    names = [clipped(findings.result.series.channels[column]) for column in columns]
    return columns[: _fitting(names, _NAME_BYTES)]


def _fitting(texts: list[str], room: int) -> int:
    """How many of the first texts fit in so many bytes."""
    return int((np.cumsum([len(escape(text).encode()) for text in texts]) <= room).sum())


def _edges(findings: Findings, events: Ints) -> tuple[Floats, Floats]:
    starts, stops = findings.spans[events].T
    return findings.places[starts], findings.places[stops - 1]


def _event(findings: Findings, event: int, kept: dict[int, str]) -> dict[str, Any]:
    """An event, with a lane for each channel: its column, whether it is blamed, and its range."""
    lanes = []
    for column in [c for c in findings.named(event) if c in kept][:MOST_LANES_OF_AN_EVENT]:
        why = findings.result.explanations[event]
        normal = why.normal_ranges.get(why.names[column])
        band = [*map(float, normal), extent(*numbers(*normal))] if normal else []
        lanes.append([int(column), column not in why.yardsticks, *band])
    span = sorted(map(float, _edges(findings, np.array(event))))
    return {"number": int(event) + 1, "span": span, "lanes": lanes}


def _view(around: Floats, start: float, end: float) -> list[float]:
    """The extent of the rows around an event, but not across a gap that would dwarf them."""
    reach = len(around) * np.median(np.diff(around)) if len(around) > 1 else 0
    return [max(around.min(), start - reach), min(around.max(), end + reach)]


def _add_curves(data: dict[str, Any], findings: Findings, events: Ints, points: int) -> None:
    """Fill the page's data with as many points as it has room for."""
    places, threshold = findings.places, findings.threshold
    steady = bool((threshold == threshold[0]).all())
    of_scores = 1 if steady else 2
    # An event that names no channel is shown on those that are drawn at first.
    shown = [[lane[0] for lane in event["lanes"]] or data["leading"] for event in data["events"]]
    curves = [len(columns) + of_scores for columns in shown]
    ups = close_ups(findings.spans[events], curves, len(places), points * 2 // 3)
    near: dict[int, list[CloseUp]] = defaultdict(list)
    for event, columns, up in zip(data["events"], shown, ups, strict=True):
        event["view"] = _view(places[up.edges[0] : up.edges[-1]], *event["span"])
        for column in columns:
            near[column].append(up)

    leading, others = len(data["leading"]) + of_scores, len(data["names"]) - len(data["leading"])
    whole = len(places) * (leading + others) <= points
    if not whole:
        points -= sum(up.size * count for up, count in zip(ups, curves, strict=True))
    most, fewer = (len(places),) * 2 if whole else overview_points(points, leading, others)

    def curve(values: Floats, rows: Ints) -> dict[str, Any]:
        return pack_curve(places[rows], values[rows])

    data["thinned"] = not whole
    data["scores"] = curve(findings.scores, kept_rows(findings.scores, most, ups))
    data["threshold"] = curve(
        threshold, extremes(threshold, 0) if steady else kept_rows(threshold, most, ups)
    )
    data["curves"] = {}
    for column in data["names"]:
        values = findings.readings(column)
        share = most if column in data["leading"] else fewer
        data["curves"][column] = curve(values, kept_rows(values, share, near[column]))
