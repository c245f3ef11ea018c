"""Handing segments to a detector, and checking what comes back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from oddspan.core.errors import InputError, OddspanError
from oddspan.core.series import Series
from oddspan.core.types import Bools, Floats
from oddspan.detectors import Detector
from oddspan.detectors.evidence import Evidence, ExpectingDetector
from oddspan.events.expectation import Expectation
from oddspan.prepare.calendar import Clock
from oddspan.prepare.grid import Grid
from oddspan.thresholds import Threshold

HELD_OUT_SHARE = 0.15


@dataclass(frozen=True, eq=False)
class Scored:
    """A series with a score for each slot of its grid: NaN in a segment too short to score."""

    series: Series
    grid: Grid
    scores: Floats
    notes: tuple[str, ...] = ()
    held_out: Floats | None = None
    """The scores of training rows that the fit set aside, to calibrate a threshold rule."""
    expectation: Expectation | None = None


@dataclass(frozen=True, eq=False)
class Segment:
    """Consecutive slots as a detector gets them, with their clock if it reads one."""

    values: Floats
    clock: Clock | None

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> "Segment":
        return Segment(self.values[rows], self.clock and self.clock[rows])


def require_rows(detector: str, min_rows: int, segments: Sequence[Segment]) -> None:
    """Raise unless some segment is long enough for the detector."""
    longest = max(len(segment) for segment in segments)
    if longest < min_rows:
        unbroken = " without a long gap" if len(segments) > 1 else ""
        raise InputError(
            f"{detector} needs at least {min_rows:,} time steps{unbroken}, "
            f"but the data has {longest:,}."
        )


def learn(detector: Detector, segments: Sequence[Segment]) -> None:
    """Fit a detector, with the clocks if it reads them."""
    values = [segment.values for segment in segments]
    if isinstance(detector, ExpectingDetector):
        detector.learn(values, [segment.clock for segment in segments])
    else:
        detector.fit(values)


def examine(name: str, detector: Detector, segment: Segment) -> tuple[Floats, Evidence | None]:
    """A fitted detector's scores for one segment, and its evidence if it gives any."""
    if isinstance(detector, ExpectingDetector):
        evidence = detector.examine(segment.values, segment.clock)
        return checked_scores(name, evidence.scores, len(segment)), evidence
    return checked_scores(name, detector.score(segment.values), len(segment)), None


def flag_segments(rule: Threshold, scored: Scored) -> tuple[Bools, Floats]:
    """Each slot's flag, and the score at which an event opens there."""
    flags, line = np.zeros(scored.grid.size, dtype=bool), np.full(scored.grid.size, np.nan)
    for start, stop in scored.grid.segments:
        scores = scored.scores[start:stop]
        if not np.isnan(scores[0]):
            flags[start:stop], line[start:stop] = rule.flag(scores), rule.line(scores)
    return flags, line


def hold_out(
    detector: str, min_rows: int, segments: Sequence[Segment]
) -> tuple[list[Segment], list[Segment]]:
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
