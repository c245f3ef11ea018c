"""Spectral residual (Ren et al., 2019): a local stand-in for Azure's retired anomaly service."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from oddspan.core.component import PositiveInt
from oddspan.core.types import Floats
from oddspan.detectors.base import Detector
from oddspan.detectors.errors import centred_mean
from oddspan.thresholds import Threshold
from oddspan.thresholds.orion import OrionFixed

_CHUNK, _CONTEXT = 6000, 1320
_SILENT = 1e-8


class SpectralResidual(Detector):
    """What remains of a series once the smooth part of its log spectrum is taken out.

    ``frequencies`` is the number of neighbouring frequencies that the smooth part averages.
    """

    frequencies: PositiveInt = 3

    @property
    def min_rows(self) -> int:
        return 8

    def fit(self, segments: Sequence[Floats]) -> None:
        """There is nothing to learn."""

    def score(self, values: Floats) -> Floats:
        scores = []
        cuts = np.linspace(0, len(values), -(-len(values) // _CHUNK) + 1).astype(int)
        for start, stop in pairwise(cuts):
            lead = min(start, _CONTEXT)
            chunk = saliency(values[start - lead : stop + _CONTEXT], self.frequencies)
            scores.append(chunk[lead : lead + stop - start].mean(axis=1))
        return np.concatenate(scores)

    def default_threshold(self) -> Threshold:
        # Saliency is sharp and heavy-tailed: padded peaks would cover much of a series.
        return OrionFixed(scope=1, deviations=6, padding=0)


def saliency(values: Floats, frequencies: int) -> Floats:
    """The saliency of each row and channel. Its typical size is 1, whatever the units."""
    extent = np.ptp(values, axis=0)
    scaled = (values - values[0]) / np.where(extent > 0, extent, 1.0)
    # The transform joins both ends, and a step between them would look like an anomaly.
    spectrum = np.fft.rfft(scaled - np.linspace(0, scaled[-1], len(scaled)), axis=0)
    amplitude = np.abs(spectrum)
    smooth = np.exp(centred_mean(np.log(np.maximum(amplitude, _SILENT)), frequencies))
    residual = np.where(amplitude > _SILENT, spectrum / smooth, 0)
    return np.abs(np.fft.irfft(residual, len(values), axis=0, norm="ortho"))
