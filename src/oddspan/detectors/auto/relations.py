"""What the other channels do not explain about each channel."""

import numpy as np

from oddspan.core.types import Singles
from oddspan.detectors.auto.arrays import median
from oddspan.detectors.auto.channels import LINEAR_LIMIT

MOST_FACTORS = 64
SAMPLED_ROWS = 4096
RIDGE = 0.016


class Relations:
    """A ridge regression of each channel on the others, through their leading common factors."""

    def __init__(self, values: Singles) -> None:
        missing = np.isnan(values)
        # A residual is unknown wherever a reading that it may rest on is missing.
        self._unknown = missing.any(axis=0)
        self._values = values = np.where(missing, 0, values) if self._unknown.any() else values
        known = np.flatnonzero(~self._unknown) if not self._unknown.all() else np.arange(2)
        sample = values[:, known[:: len(known) // SAMPLED_ROWS | 1]]
        sample = np.clip(sample, -LINEAR_LIMIT, LINEAR_LIMIT).astype(np.float64)
        sample = (sample - sample.mean(axis=1, keepdims=True)) / np.sqrt(sample.shape[1])
        variances, directions = _factors(sample)
        # The inverse covariance, times the ridge, is the identity less this low-rank part.
        self._loadings = (directions * np.sqrt(variances / (variances + RIDGE))).astype(np.float32)
        self._factors = self._loadings.T @ values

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
