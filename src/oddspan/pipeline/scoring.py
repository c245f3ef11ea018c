"""Handing segments to a detector, and checking what comes back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddspan.core.errors import InputError, OddspanError
from oddspan.core.series import Series
from oddspan.core.types import Floats
from oddspan.prepare.grid import Grid

HELD_OUT_SHARE = 0.15


@dataclass(frozen=True, eq=False)
class Scored:
    """A series with a score for each slot of its grid: NaN in a segment too short to score."""

    series: Series
    grid: Grid
    scores: Floats
    notes: tuple[str, ...] = ()


def require_rows(detector: str, min_rows: int, segments: Sequence[Floats]) -> None:
    """Raise unless some segment is long enough for the detector."""
    longest = max(len(segment) for segment in segments)
    if longest < min_rows:
        unbroken = " without a long gap" if len(segments) > 1 else ""
        raise InputError(
            f"{detector} needs at least {min_rows:,} time steps{unbroken}, "
            f"but the data has {longest:,}."
        )


def score_segments(
    scorer: Callable[[Floats], Floats], min_rows: int, segments: Sequence[Floats]
) -> Floats:
    """The segments' scores end to end, with NaN for those that are too short."""
    return np.concatenate(
        [
            scorer(segment) if len(segment) >= min_rows else np.full(len(segment), np.nan)
            for segment in segments
        ]
    )


def hold_out(
    detector: str, min_rows: int, segments: Sequence[Floats]
) -> tuple[list[Floats], list[Floats]]:
    """Split off the end of each segment: what is left to fit on, and what to calibrate on."""
    fitting, set_aside = [], []
    for segment in segments:
        cut = len(segment) - max(round(HELD_OUT_SHARE * len(segment)), min_rows)
        if cut >= min_rows:
            set_aside.append(segment[cut:])
        fitting.append(segment[:cut] if cut >= min_rows else segment)
    if not set_aside:
        require_rows(f"To calibrate its threshold, {detector}", 2 * min_rows, segments)
    return fitting, set_aside


def checked_scores(detector: str, returned: Any, rows: int) -> Floats:
    """What a detector returned, as one finite float for each row."""
    scores = np.asarray(returned, dtype=np.float64)
    if scores.shape not in ((rows,), (rows, 1)):
        raise OddspanError(
            f"{detector} must give one score for each of {rows:,} rows, "
            f"but gave an array of shape {scores.shape}."
        )
    if not np.isfinite(scores).all():
        raise OddspanError(f"{detector} gave scores that are NaN or infinite.")
    return scores.ravel()
