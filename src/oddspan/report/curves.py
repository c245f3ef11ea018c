"""Times and readings in the compact form that static/curves.js reads."""

import base64
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from oddspan.core.types import Floats

Packed: TypeAlias = tuple[str, str, float, float]
"""An array's type, its bytes in base64, and a base and a step that give its values."""

POINT_BYTES = 16
"""A float64 place and a float32 reading, in base64."""

COARSE_POINT_BYTES = 16 / 3
"""A place and a reading of 16 bits each, in base64."""

CURVE_BYTES = 160
"""The most that a packed curve takes besides its points."""

MOST_SPANS = 5000
_COARSE_MISSING = 2**16 - 1
_MILLISECOND = pd.Timedelta(1, "ms")


@dataclass(frozen=True)
class TimeAxis:
    """Where times lie on a plot: milliseconds by the data's own clock, or plain numbers."""

    dates: bool
    title: str = ""
    origin: pd.Timestamp | pd.Timedelta | None = None

    @classmethod
    def of(cls, ordered: pd.Index) -> Self:
        """The axis for a series with these times."""
        if isinstance(ordered, pd.TimedeltaIndex):
            return cls(False, "seconds", pd.Timedelta(0))
        if not isinstance(ordered, pd.DatetimeIndex):
            return cls(False, "row" if isinstance(ordered, pd.RangeIndex) else "")
        # A browser's dates stop at milliseconds.
        if pd.Timedelta(0) < (ordered[1:1000] - ordered[:-1][:999]).median() < _MILLISECOND:
            return cls(False, f"seconds after {ordered[0]}", ordered[0])
        return cls(True, "" if ordered.tz is None else str(ordered.tz))

    def places(self, times: pd.Index | pd.Series) -> Floats:
        """Each time's place. Places step back where the clock does, as summer time ends."""
        if self.origin is not None:
            return pd.TimedeltaIndex(times - self.origin).total_seconds().to_numpy()
        if self.dates:
            return pd.DatetimeIndex(times).tz_localize(None).as_unit("us").asi8 / 1000
        return np.asarray(times, dtype=np.float64)

    def pack(self, places: Floats) -> dict[str, Any]:
        """The axis over these places, with the long gaps that no line should cross."""
        steps = np.diff(places)
        usual = np.median(steps[:: 1 + len(steps) // 10_000]) if len(steps) else 0
        gaps = np.flatnonzero(steps > max(20 * usual, np.ptp(places) / 200))
        return {
            "dates": self.dates,
            "title": self.title,
            "extent": [places.min(), places.max()],
            "step": float(usual),
            "gaps": (places[gaps] + steps[gaps] / 2).tolist(),
        }


def pack_curve(places: Floats, readings: Floats) -> dict[str, Packed]:
    """A line. Readings far from zero are stored from a base, so that float32 tells them apart."""
    known = readings[np.isfinite(readings)]
    middle = float(np.median(known)) if len(known) else 0.0
    base = middle if len(known) and np.median(np.abs(known - middle)) < abs(middle) / 1e3 else 0.0
    largest = np.finfo(np.float32).max
    offsets = np.where(np.isfinite(readings), (readings - base).clip(-largest, largest), np.nan)
    return {"x": _packed(places, "f8"), "y": _packed(offsets, "f4", base)}


def pack_coarsely(values: Floats) -> Packed:
    """Numbers as 16-bit steps between the lowest and the highest, which is finer than a screen."""
    known = np.isfinite(values)
    low, high = (values[known].min(), values[known].max()) if known.any() else (0, 0)
    step = (high - low) / (_COARSE_MISSING - 1) or 1
    steps = np.where(known, np.round((values - low) / step), _COARSE_MISSING)
    return _packed(steps, "u2", float(low), float(step))


def pack_spans(starts: Floats, ends: Floats) -> Packed:
    """Ranges to shade, as start and end in turn."""
    return _packed(fewer_spans(starts, ends, MOST_SPANS), "f8")


def fewer_spans(starts: NDArray[Any], ends: NDArray[Any], most: int) -> NDArray[Any]:
    """Ordered ranges, of shape (count, 2). The closest are joined until ``most`` are left."""
    if len(starts) > most:
        widest = np.sort(np.argsort(ends[:-1] - starts[1:])[: most - 1])
        starts, ends = starts[np.r_[0, widest + 1]], ends[np.r_[widest, -1]]
    return np.column_stack([starts, ends])


def _packed(values: Floats, kind: str, base: float = 0, step: float = 1) -> Packed:
    return kind, base64.b64encode(values.astype(f"<{kind}").tobytes()).decode(), base, step
