"""The default explainer."""

import numpy as np

from oddspan.explainers.base import Anomaly, Explainer, Explanation
from oddspan.explainers.rules import Condition, Rule
from oddspan.explainers.wording import numbers


class Auto(Explainer):
    """Names the channels that depart most from their normal rows."""

    def explain(self, anomaly: Anomaly) -> Explanation:
        rows = np.nan_to_num(anomaly.rows)
        normal = np.nan_to_num(anomaly.normal) if len(anomaly.normal) else rows
        shifts = (rows - normal.mean(axis=0)) / (normal.std(axis=0) + 1e-12)
        weights = np.abs(shifts).max(axis=0)
        column = int(weights.argmax())
        peak = float(rows[np.abs(shifts[:, column]).argmax(), column])
        low, high = (float(edge) for edge in np.quantile(normal[:, column], [0.01, 0.99]))
        name = anomaly.channels[column]
        sentence = "{} at {} (normally {} to {})".format(name, *numbers(peak, low, high))
        rule = Rule(((Condition(column, ((-np.inf, low), (high, np.inf))),),))
        return Explanation(
            anomaly.channels, weights, (column,), sentence, rule, {name: (low, high)}
        )
