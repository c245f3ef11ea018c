"""The evidence that ``auto`` returns."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from oddspan.core.types import Floats, Ints
from oddspan.detectors.auto.bands import Bands
from oddspan.detectors.auto.scoring.patterns import nearest_pattern
from oddspan.detectors.auto.scoring.relations import Relations
from oddspan.detectors.auto.scoring.statistics import STATISTICS
from oddspan.detectors.evidence import Band, Evidence, Scorer

STUCK_ROWS = 12

_OF_VARIANCE = np.array(
    [statistic.of != "residuals" and statistic.span > 1 for statistic in STATISTICS]
)


@dataclass(eq=False)
class Findings(Evidence):
    """Arrays by channel have the shape (channels, rows)."""

    values: Floats
    scores: Floats
    parts: NDArray[np.float16]
    """Each channel's part in the score of the residuals."""
    sources: NDArray[np.int8]
    bands: Bands
    readings: Floats | None
    """Of the channels whose relations are scored."""
    patterns: dict[int, Floats] = field(default_factory=dict)
    relations: Relations | None = None
    relation_scores: Floats | None = None

    def band(self, rows: slice, channels: Ints) -> Band:
        limits = [self.bands.of(channel, rows) for channel in channels.tolist()]
        return Band(*np.stack(limits, axis=-1))

    def channel_scores(self, rows: slice) -> dict[Scorer, Floats]:
        parts, of_variance = (
            self.parts[:, rows].astype(np.float32),
            _OF_VARIANCE[self.sources[:, rows]],
        )
        found: dict[Scorer, Floats] = {
            "residual": np.where(of_variance, 0, parts).max(axis=1).astype(np.float64),
            "variance": np.where(of_variance, parts, 0).max(axis=1).astype(np.float64),
        }
        readings = self.values[rows]
        if len(readings) >= STUCK_ROWS:
            stuck = np.mean(readings[1:] == readings[:-1], axis=0) > 0.8
            found["stuck"] = np.maximum(found["residual"], found["variance"]) * stuck
            found["variance"] *= ~stuck
        if self.patterns:
            found["pattern"] = np.zeros(len(parts))
            for channel, scores in self.patterns.items():
                found["pattern"][channel] = scores[rows].max()
        if self.relations and self.readings is not None and self.relation_scores is not None:
            sizes = np.sqrt(
                np.mean(self.relations.unexplained(self.readings[:, rows])[1] ** 2, axis=1)
            )
            found["relation"] = np.zeros(len(parts))
            shares = sizes / max(sizes.max(), 1e-9)
            found["relation"][self.relations.columns] = shares * self.relation_scores[rows].max()
        # Channels that raised a score only together share it by their parts.
        pooled = self.scores[rows].max() / max(max(part.max() for part in found.values()), 1e-9)
        for name in ("residual", "variance", "stuck") if pooled > 1.01 else ():
            if name in found:
                found[name] *= pooled
        return found

    def expected_by(self, scorer: Scorer, rows: slice, channel: int) -> Floats:
        if scorer == "pattern":
            return nearest_pattern(self.values[:, channel], rows)
        relations = self.relations
        if scorer == "relation" and relations and self.readings is not None:
            left = relations.unexplained(self.readings[:, rows])[0]
            return self.values[rows, channel] - left[relations.columns.index(channel)]
        return super().expected_by(scorer, rows, channel)
