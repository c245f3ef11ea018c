"""What only many rows together can show: that a channel counts, and its period."""

import numpy as np

from oddspan.core.types import Floats


def is_counter(values: Floats) -> bool:
    """Whether the readings mostly rise, and hardly ever fall but to start again."""
    values = values[~np.isnan(values)]
    changes = np.diff(values)
    falls = (changes < 0) & (values[1:] > values[:-1] / 2)
    return bool(
        len(changes)
        and (changes > 0).mean() > 0.5
        and (changes < 0).mean() < 0.02
        and falls.mean() < 0.002
    )


def find_period(x: Floats, step: float | None) -> float:
    """In rows, or 0."""
    x = x[~np.isnan(x)]
    n = len(x)
    if n < 16:
        return 0.0
    ordered = np.sort(x)
    x = np.clip(x, ordered[n // 200 + 1], ordered[-2 - n // 200])
    place = np.arange(n) - (n - 1) / 2
    x = x - x.mean()
    x = x - place * (place @ x) / (place @ place)
    ac = np.fft.irfft(np.abs(np.fft.rfft(x, 2 * n)) ** 2)[:n] / np.arange(n, 0, -1)
    if not ac[0] > 0:
        return 0.0
    ac /= ac[0]
    lags = np.arange(2, n // 3)
    low = np.minimum.accumulate(ac)
    own = ac[lags]
    peaks = lags[
        (own > ac[lags - 1]) & (own >= ac[lags + 1]) & (own > 0.5) & (own - low[lags] > 0.5)
    ]
    if not len(peaks):
        return 0.0
    p, k = float(peaks[ac[peaks] >= 0.9 * ac[peaks].max()][0]), 2
    while k * p + p < 0.8 * n:
        a, b = int(k * p - p / 4), int(k * p + p / 4) + 2
        p, k = float(a + np.argmax(ac[a:b])) / k, 2 * k
    if step and any(abs(p * step / known - 1) < 0.1 for known in (86400, 7 * 86400)):
        return 0.0
    return p
