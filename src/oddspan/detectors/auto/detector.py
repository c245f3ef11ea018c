"""The default detector."""

import functools
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
from threadpoolctl import ThreadpoolController

from oddspan.core.events import flags_of, spans_of
from oddspan.core.types import Floats, Ints
from oddspan.detectors.auto.arrays import Mapper
from oddspan.detectors.auto.departures import escape_scores
from oddspan.detectors.auto.memory import apart_from, remember
from oddspan.detectors.auto.survey import survey
from oddspan.detectors.base import Detector
from oddspan.thresholds import Threshold
from oddspan.thresholds.peaks import Peaks

FEWEST_ROWS = 16
"""With fewer rows than this, training rows included, nothing can be called unusual."""

STRETCH_ROWS = 2**18
MARGIN_ROWS = 2048
"""A longer series is scored in stretches, each of which also sees this far into the next."""

LONGEST_FILLED = 16
SPARSE_SHARE = 0.35
THREADED_VALUES = 2**19


class Auto(Detector):
    """Finds spikes, shifts, changed shapes, stuck sensors and broken relations, with no setting.

    Scores are comparable between series: 1 is where an event opens.
    """

    takes_missing = True

    def fit(self, segments: Sequence[Floats]) -> None:
        self.memory_ = remember(segments)
        self.low_ = np.fmin.reduce([np.fmin.reduce(segment) for segment in segments])
        self.high_ = np.fmax.reduce([np.fmax.reduce(segment) for segment in segments])

    def score(self, values: Floats) -> Floats:
        training = [
            part for piece in apart_from(values, self.memory_) for part in _unbroken(piece)[1]
        ]
        trained = sum(map(len, training))
        # Each further stretch is a further chance of a false alarm.
        caution = max(1.0, len(values) / STRETCH_ROWS) ** 0.12
        edges = np.linspace(0, len(values), -(-len(values) // STRETCH_ROWS) + 1).astype(int)

        def score_stretch(span: tuple[int, int], mapper: Mapper = map) -> Floats:
            start = max(span[0] - MARGIN_ROWS, 0)
            stretch = values[start : span[1] + MARGIN_ROWS]
            kept, pieces = _unbroken(stretch)
            if not pieces or trained + len(kept) < FEWEST_ROWS:
                return np.zeros(span[1] - span[0])
            scores = survey(training + pieces, trained, len(values), caution, mapper)
            return _across_gaps(scores, kept, len(stretch))[span[0] - start : span[1] - start]

        with _threads(values.size) as mapper:
            if len(edges) - 1 >= values.shape[1]:
                stretches = list(mapper(score_stretch, pairwise(edges)))
            else:
                stretches = [score_stretch(span, mapper) for span in pairwise(edges)]
        return np.maximum(np.concatenate(stretches), escape_scores(values, self.low_, self.high_))

    def default_threshold(self) -> Threshold:
        return Peaks()


def _unbroken(values: Floats) -> tuple[Ints, list[Floats]]:
    """The rows to score, and their values in pieces that long gaps separate.

    Short gaps stay, to be filled. In a sparse series they are closed up instead.
    """
    empty = np.logical_and.reduce(np.isnan(values), axis=1)
    if not empty.any():
        return np.arange(len(values)), [values]
    gaps = spans_of(empty)
    lengths = gaps[:, 1] - gaps[:, 0]
    short = lengths <= LONGEST_FILLED
    sparse = lengths[short].sum() > SPARSE_SHARE * (len(values) - lengths[~short].sum())
    inner = short & (gaps[:, 0] > 0) & (gaps[:, 1] < len(values))
    kept = np.flatnonzero(~empty if sparse else ~flags_of(gaps[~inner], len(values)))
    longest = max(LONGEST_FILLED, len(values) // 20) if sparse else LONGEST_FILLED
    pieces = np.split(values[kept], np.flatnonzero(np.diff(kept) > longest) + 1)
    return kept, pieces if len(kept) else []


def _across_gaps(scores: np.ndarray, kept: Ints, rows: int) -> Floats:
    """A score for every row. A gap takes the lower score of its two sides."""
    if len(kept) == rows:
        return scores.astype(np.float64)
    padded, every = np.pad(scores.astype(np.float64), 1), np.arange(rows)
    return np.minimum(
        padded[kept.searchsorted(every, side="right")], padded[kept.searchsorted(every) + 1]
    )


@contextmanager
def _threads(values: int) -> Iterator[Mapper]:
    """A ``map`` that, for a large input, takes over the threads that NumPy's BLAS may use.

    BLAS's own threads gain nothing on these small products, and cost tenfold on a busy machine.
    """
    blas = _blas()
    workers = max((library["num_threads"] for library in blas.info()), default=1)
    with blas.limit(limits=1), ThreadPoolExecutor(workers) as pool:
        yield pool.map if workers > 1 and values >= THREADED_VALUES else map


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
