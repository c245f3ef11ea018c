"""Spectral residual (Ren et al., 2019): a local stand-in for Azure's retired anomaly service."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from oddspan.core.component import PositiveInt
from oddspan.core.types import Floats
from oddspan.detectors.base import Detector
from oddspan.detectors.errors import centred_mean
from oddspan.prepare.windows import sliding_windows
from oddspan.thresholds import Threshold
from oddspan.thresholds.orion import OrionFixed

_CHUNK, _CONTEXT = 6000, 1320
_SEQUEL, _COMPARED = 256, 8
_NOISE_FLOOR = 1e-3
"""Detail under this share of the range is not amplified."""


class SpectralResidual(Detector):
    """What remains of a series once the smooth part of its log spectrum is taken out.

    ``frequencies`` is the number of neighbouring frequencies that the smooth part averages.
    """

    unsupervised = True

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
            chunk = values[start - lead : stop + _CONTEXT]
            total = np.sum([saliency(channel, self.frequencies) for channel in chunk.T], axis=0)
            scores.append(total[lead : lead + stop - start] / values.shape[1])
        return np.concatenate(scores)

    def default_threshold(self) -> Threshold:
        # Saliency is sharp and heavy-tailed: padded peaks would cover much of a series.
        return OrionFixed(scope=1, deviations=6, padding=0)


def saliency(values: Floats, frequencies: int) -> Floats:
    """The saliency of each row of one channel. For noise it is near 1, whatever the units."""
    scaled = (values - np.median(values)) / (np.ptp(values) or 1.0)
    # The transform joins both ends, and a break between them would look like an anomaly.
    lead = _fading_sequel(scaled[::-1])[::-1]
    extended = np.concatenate([lead, scaled, _fading_sequel(scaled)])
    spectrum = np.fft.rfft(extended, norm="ortho")
    log_amplitude = np.log(np.maximum(np.abs(spectrum), _NOISE_FLOOR))
    residual = spectrum / np.exp(centred_mean(log_amplitude, frequencies))
    return np.abs(np.fft.irfft(residual, len(extended), norm="ortho"))[len(lead) : -len(lead)]


def _fading_sequel(values: Floats) -> Floats:
    """What followed the earlier stretch that is most like the last rows, fading to 0."""
    length, compared = min(_SEQUEL, len(values) // 4), min(_COMPARED, len(values) // 4)
    gaps = sliding_windows(values[:-length], compared) - values[-compared:]
    best = gaps.var(axis=1).argmin()
    sequel = values[best + compared :][:length] - gaps[best].mean()
    return sequel * np.cos(np.linspace(0, np.pi / 2, length)) ** 2
