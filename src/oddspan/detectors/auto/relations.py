"""What the other channels do not explain about each channel."""

import numpy as np

from oddspan.core.types import Bools, Singles
from oddspan.detectors.auto.arrays import Mapper, median
from oddspan.detectors.auto.channels import LINEAR_LIMIT
from oddspan.prepare.windows import batches

MOST_FACTORS = 64
SAMPLED_ROWS = 4096
RIDGE = 0.016


class Relations:
    """A ridge regression of each channel on the others, through their leading common factors."""

    def __init__(self, values: Singles, mapper: Mapper = map) -> None:
        """Takes ``values`` over, and sets the missing ones to 0."""

        def clear(rows: slice) -> Bools:
            missing = np.isnan(values[:, rows])
            values[:, rows][missing] = 0
            return np.asarray(missing.any(axis=0))

        parts = list(batches(values.shape[1], SAMPLED_ROWS))
        # A residual is unknown wherever a reading that it may rest on is missing.
        self._values, self._unknown = values, np.concatenate(list(mapper(clear, parts)))
        known = np.flatnonzero(~self._unknown) if not self._unknown.all() else np.arange(2)
        sample = values[:, known[:: len(known) // SAMPLED_ROWS | 1]]
        sample = np.clip(sample, -LINEAR_LIMIT, LINEAR_LIMIT).astype(np.float64)
        sample = (sample - sample.mean(axis=1, keepdims=True)) / np.sqrt(sample.shape[1])
        variances, directions = _factors(sample)
        # The inverse covariance, times the ridge, is the identity less this low-rank part.
        self._loadings = (directions * np.sqrt(variances / (variances + RIDGE))).astype(np.float32)
        self._factors = np.hstack(
            list(mapper(lambda rows: self._loadings.T @ values[:, rows], parts))
        )

    def unexplained(self, channels: slice) -> Singles:
        """The residuals of some channels."""
        loadings = self._loadings[channels]
        own = 1 - np.square(loadings).sum(axis=1, keepdims=True)
        residuals = (self._values[channels] - loadings @ self._factors) / own
        residuals[:, self._unknown] = np.nan
        return residuals - median(residuals)


def _factors(sample: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The leading variances and directions, at a cost linear in the channels."""
    if len(sample) <= MOST_FACTORS:
        variances, directions = np.linalg.eigh(sample @ sample.T)
        return np.maximum(variances, 0), directions
    basis = sample @ np.random.default_rng(0).normal(size=(sample.shape[1], MOST_FACTORS))
    basis = np.linalg.qr(sample @ (sample.T @ np.linalg.qr(basis)[0]))[0]
    variances, directions = _factors(basis.T @ sample)
    return variances, basis @ directions
