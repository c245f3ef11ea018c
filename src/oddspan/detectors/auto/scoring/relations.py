"""Scoring broken relations: Hotelling's T² of the channels' means over a few spans."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d

from oddspan.core.types import Bools, Float32s, Floats
from oddspan.detectors.auto.robust import block_peak, median, row_quantile, sampled
from oddspan.thresholds.peaks import SHOULDER

MOST_CHANNELS = 128
FOLDS = 4
"""Limits come from rows that were held out of the covariance, a quarter at a time."""

ROWS_PER_CHANNEL = 8
RIDGE = 1e-4
TIED = 0.9
"""The correlation from which two wandering channels are taken to move together."""

CLIP = 8.0
"""A reading beyond so many deviations is left to its own channel."""

MARGINS = {1: 7.5, 16: 3.5, 64: 3.5}
"""By span, an event lies so many times as far above the median as the usual peaks do. Brief
glitches are common, and so is a slow drift."""

FEW_ROWS = 1024
FEW_ROWS_SHARE = 0.7
"""Fewer rows cannot calibrate the longest span, so shorter ones do its work at lower margins."""

PEAK_RATIO = 3.5
"""With no training part, peaks higher than so many middling ones are those of an incident."""

ORDINARY_DISTANCE = 3.0


class Distance(NamedTuple):
    """The Mahalanobis distance of the means over one span, and where it scores 0 and 1."""

    mean: Floats
    precision: Floats
    centre: float
    limit: float


class Relations(NamedTuple):
    columns: list[int]
    """Of the channels that vary, and are seldom missing."""
    centres: Floats
    scales: Floats
    distances: dict[int, Distance]

    def scores(self, table: Floats, skipped: Bools) -> Floats:
        """For each row of a table of shape (channels, rows), without the ``skipped`` ones."""
        scores = np.zeros(table.shape[1])
        for span, means, known in self._window_means(table, skipped):
            if distance := self.distances.get(span):
                sizes = _sizes(means, distance.mean, distance.precision)
                found = known * (sizes - distance.centre) / distance.limit
                # A window's score spreads past a fault, whose edges lie at half its height.
                inside = 2 * found >= maximum_filter1d(found, span + 1)
                np.maximum(
                    scores, np.where(inside, found, np.minimum(found, SHOULDER / 2)), out=scores
                )
        return scores

    def unexplained(self, table: Floats) -> tuple[Floats, Floats]:
        """What the other channels leave of each, in its own units and as a normal score."""
        _, precision, *_ = distance = self.distances[1]
        pulls = precision @ np.nan_to_num(self._standardised(table) - distance.mean[:, None])
        own = np.diag(precision)[:, None]
        return pulls / own * self.scales[:, None], pulls / np.sqrt(own)

    def _window_means(self, table: Floats, skipped: Bools) -> Iterator[tuple[int, Float32s, Bools]]:
        """Each span, the means around each row, and whether most of their rows are known."""
        values = self._standardised(table)
        known = ~(skipped | np.isnan(values).any(axis=0))
        sums, counts = np.where(known, values, np.float32(0)), known.astype(np.float32)
        yield 1, sums, known
        # A brief glitch must not pass for a lasting one, so no row counts as further than usual.
        mean, precision, usual, _ = self.distances[1]
        shrunk = max(usual, ORDINARY_DISTANCE) / (_sizes(sums, mean, precision) + 1e-9)
        sums = sums * np.minimum(shrunk, 1).astype(np.float32)
        covered = 1
        for span in (span for span in MARGINS if 1 < span <= len(known)):
            while covered < span:
                sums, counts = (x[..., covered:] + x[..., :-covered] for x in (sums, counts))
                covered *= 2
            margins = (span // 2, (span - 1) // 2)
            means = np.pad(sums / np.maximum(counts, np.float32(1)), ((0, 0), margins))
            yield span, means, np.pad(counts > 0.75 * span, margins)

    def _standardised(self, table: Floats) -> Float32s:
        values = np.empty((len(self.columns), table.shape[1]), np.float32)
        for row, column, centre, scale in zip(
            values, self.columns, self.centres, self.scales, strict=True
        ):
            own = (table[column] - centre) / scale
            row[:] = np.where(np.abs(own) > CLIP, np.nan, own)
        return values


def fit_relations(table: Floats, skipped: Bools, moving: Bools, trained: bool) -> Relations | None:
    """From a table of shape (channels, rows). None if it is too short to show any."""
    sample = table[:, sampled(table.shape[1])]
    low, centres, high = row_quantile(sample, [0.05, 0.5, 0.95])
    columns = np.flatnonzero((high > low) & (np.isnan(sample).mean(axis=1) < 0.2))
    if len(columns) > 1 and moving[columns].any():
        # A channel with no level of its own counts only if another moves with it.
        clipped = np.clip(
            sample - centres[:, None], 2 * (low - centres)[:, None], 2 * (high - centres)[:, None]
        )
        ties = np.abs(
            np.corrcoef(np.nan_to_num(clipped[columns] / (high - low)[columns, None]))
        ) - np.eye(len(columns))
        columns = columns[~moving[columns] | (ties.max(axis=1) > TIED)]
    relations = Relations(columns.tolist(), centres[columns], (high - low)[columns] / 3.3, {})
    if len(columns) < 2:
        return None
    share = FEW_ROWS_SHARE if table.shape[1] < FEW_ROWS else 1.0
    for span, means, known in relations._window_means(table, skipped):
        means = means[:, known]
        if means.shape[1] < max(ROWS_PER_CHANNEL * len(columns), 16 * max(span, FOLDS)):
            break
        folds = np.array_split(means, FOLDS, axis=1)
        samples = [fold[:, :: fold.shape[1] // 2048 | 1].astype(np.float64) for fold in folds]
        others = [np.hstack(samples[:fold] + samples[fold + 1 :]) for fold in range(FOLDS)]
        sizes = np.concatenate(
            [_sizes(a, *_moments(b, span)) for a, b in zip(folds, others, strict=True)]
        )
        centre = median(sizes)
        middling, peak = (block_peak(sizes, share) - centre for share in (0.6, 0.9))
        usual = max(peak if trained else min(peak, PEAK_RATIO * middling), 1)
        limit = share * MARGINS[span] * usual
        ordinary = means[:, sizes < centre + limit / 2]
        sample = ordinary[:, sampled(ordinary.shape[1])].astype(np.float64)
        relations.distances[span] = Distance(*_moments(sample, span), centre, limit)
    return relations if relations.distances else None


def _moments(sample: Floats, span: int) -> tuple[Floats, Floats]:
    covariance = np.cov(sample)
    ridge = RIDGE / span * np.diag(np.diag(covariance) + 0.05)
    return sample.mean(axis=1), np.linalg.inv(covariance + ridge).astype(np.float64)


def _sizes(means: Float32s, mean: Floats, precision: Floats) -> Floats:
    offsets = means - mean[:, None].astype(np.float32)
    squares = np.einsum("ij,ij->j", precision.astype(np.float32) @ offsets, offsets)
    return np.sqrt(np.maximum(squares, 0), dtype=np.float64)
