"""The baseline for root causes."""

import numpy as np

from oddspan.core.component import PositiveFloat, PositiveInt
from oddspan.explainers.base import Anomaly, Explainer, Explanation
from oddspan.explainers.wording import placed


class Peak(Explainer):
    """Ranks channels by their largest distance from the mean of the ``window`` rows before.

    The distance is divided by those rows' deviation plus ``floor`` times the channel's range.
    """

    window: PositiveInt = 300
    floor: PositiveFloat = 0.01

    def explain(self, anomaly: Anomaly) -> Explanation:
        rows = anomaly.filled(anomaly.rows)
        normal = anomaly.filled(anomaly.normal[-self.window :]) if len(anomaly.normal) else rows
        distances = np.abs(rows - normal.mean(axis=0))
        span = anomaly.extents
        scale = np.where(span > 0, normal.std(axis=0) + self.floor * span, np.inf)
        weights = distances.max(axis=0) / scale
        column = int(weights.argmax())
        name = anomaly.channels[column]
        ranges = anomaly.normal_ranges([column])
        sentence = placed(name, rows[:, column], ranges.get(name))
        return Explanation(anomaly.channels, weights, (column,), sentence, None, ranges)
