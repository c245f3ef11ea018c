"""The static plot of a detection. It leaves pyplot and its global state alone."""

from io import BytesIO
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from oddspan.core.events import flags_of
from oddspan.core.text import clipped
from oddspan.core.types import Floats, Ints
from oddspan.prepare.thinning import extremes
from oddspan.report.curves import fewer_spans
from oddspan.report.findings import LANES, Findings

# The page's colours, from static/report.css.
LINE, ODD, SHADE = "#2f6fad", "#c8480a", "#fbd9b5"
INK, MUTED, RULE = "#1b2430", "#5a6675", "#d9dee5"
POINTS = 3000
_SHADED_SPANS = 1500
_DATE_FORMATS = ["%Y", "%b", "%b %d", "%H:%M", "%H:%M", "%S.%f"]
_AS_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}


class ResultFigure(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        picture = BytesIO()
        self.savefig(picture, format="png")
        return picture.getvalue()


def draw(findings: Findings) -> ResultFigure:
    """The most telling channels over the score, with events shaded."""
    names, columns = findings.result.series.channels, sorted(findings.ranked_columns[:LANES])
    heights = [max(1, 2.4 / len(columns))] * len(columns) + [1.1]
    figure = ResultFigure(figsize=(11, 1 + sum(heights) * 1.05), layout="constrained")
    *lanes, last = figure.subplots(len(heights), sharex=True, height_ratios=heights)
    for lane, column in zip(lanes, columns, strict=True):
        values = findings.readings(column)
        _dress(lane, findings, names[column])
        _line(lane, findings, values, color=LINE, linewidth=0.8)
        if blamed := findings.blame.get(column):
            odd = np.where(flags_of(findings.spans[blamed], len(values)), values, np.nan)
            _line(lane, findings, odd, color=ODD, linewidth=1.4)

    _dress(last, findings, "score")
    _line(last, findings, findings.scores, color=INK, linewidth=0.8)
    _line(last, findings, findings.threshold, color=ODD, linestyle="--", label="threshold")
    last.legend(loc="lower right", bbox_to_anchor=(1, 0.94), frameon=False, fontsize=9)
    last.set_xlabel(findings.axis.title, color=MUTED, **_AS_TEXT)
    if findings.axis.dates:
        locator = AutoDateLocator(tz="UTC")
        last.xaxis.set_major_locator(locator)
        last.xaxis.set_major_formatter(ConciseDateFormatter(locator, "UTC", _DATE_FORMATS))

    title = f"{findings.headline}, by {clipped(findings.result.detector)}"
    if len(columns) < len(names):
        title += f" ({len(columns)} of {len(names):,} channels shown)"
    figure.suptitle(title, x=0.005, ha="left", color=INK, weight="bold", **_AS_TEXT)
    return figure


def _x(findings: Findings, rows: Ints) -> Any:
    places = findings.places[rows]
    return (places * 1000).astype("M8[us]") if findings.axis.dates else places


def _line(lane: Axes, findings: Findings, values: Floats, **style: Any) -> None:
    rows = extremes(values, POINTS)
    known = np.pad(np.isfinite(values[rows]), 1)
    # A line does not show a reading that lies between two missing ones.
    alone = np.flatnonzero(known[1:-1] & ~known[:-2] & ~known[2:])
    if len(alone):
        style |= {"marker": ".", "markevery": alone.tolist()}
    lane.plot(_x(findings, rows), values[rows], **style)


def _dress(lane: Axes, findings: Findings, name: str) -> None:
    lane.set_title(clipped(name), loc="left", fontsize=10, color=INK, pad=3, **_AS_TEXT)
    lane.spines[["top", "right", "left"]].set_visible(False)
    lane.spines["bottom"].set_color(RULE)
    lane.tick_params(colors=MUTED, labelsize=9, length=0)
    lane.locator_params(axis="y", nbins=3)
    lane.margins(x=0.004, y=0.08)
    lane.xaxis.update_units(_x(findings, np.array([0])))
    rows = fewer_spans(findings.spans[:, 0], findings.spans[:, 1] - 1, _SHADED_SPANS)
    edges = np.reshape(lane.xaxis.convert_units(_x(findings, rows.ravel())), (-1, 2))
    boxes = [[(start, 0), (start, 1), (end, 1), (end, 0)] for start, end in edges]
    shade = PolyCollection(boxes, color=SHADE, linewidth=2.5, transform=lane.get_xaxis_transform())
    lane.add_collection(shade, autolim=False)
