"""The baseline that every explainer should beat."""

import zlib

import numpy as np

from oddspan.explainers.base import Anomaly, Explainer, Explanation
from oddspan.explainers.rules import Condition, Rule


class Chance(Explainer):
    """Ranks the channels at random. Its rule is the first one's range during the anomaly."""

    def explain(self, anomaly: Anomaly) -> Explanation:
        rows = anomaly.filled(anomaly.rows)
        # Each range gets its own draw. One lucky order would otherwise serve a whole dataset.
        rng = np.random.default_rng([self.seed, zlib.crc32(rows.tobytes())])
        weights = rng.random(len(anomaly.channels))
        column = int(weights.argmax())
        rule = Rule(((Condition.spanning(column, rows[:, column]),),))
        sentence = f"{anomaly.channels[column]} was picked at random"
        return Explanation(anomaly.channels, weights, (column,), sentence, rule)
