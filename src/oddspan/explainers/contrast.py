"""The base of explainers that learn a rule from normal rows against anomalous ones."""

import math
from abc import abstractmethod

import numpy as np

from oddspan.core.types import Floats
from oddspan.explainers.base import Anomaly, Explainer, Explanation
from oddspan.explainers.rules import Condition, Rule
from oddspan.explainers.wording import channel_name, extent, joined, numbers


class ContrastExplainer(Explainer):
    """Fills missing readings before its subclass learns the rule, and words the rule after."""

    @abstractmethod
    def contrast(self, normal: Floats, anomalous: Floats) -> tuple[Floats, Rule]:
        """A weight for each channel, and the rule. Neither part is empty or holds NaN."""

    def explain(self, anomaly: Anomaly) -> Explanation:
        weights, rule = np.zeros(len(anomaly.channels)), Rule()
        if len(anomaly.normal):
            parts = anomaly.filled(anomaly.normal), anomaly.filled(anomaly.rows)
            weights, rule = self.contrast(*parts)
        ranges = anomaly.normal_ranges(rule.columns)
        named = [(channel_name(name), ranges.get(name)) for name in anomaly.channels]
        clauses = [
            joined([_worded(part, *named[part.column]) for part in clause], "and")
            for clause in rule.clauses
        ]
        sentence = "; or ".join(clauses) or "no rule tells these rows from normal ones"
        return Explanation(anomaly.channels, weights, rule.columns, sentence, rule, ranges)


def _worded(condition: Condition, name: str, usual: tuple[float, float] | None) -> str:
    edges = [edge for interval in condition.intervals for edge in interval if math.isfinite(edge)]
    edges += usual or ()
    text = dict(zip(edges, numbers(*edges), strict=True))

    def interval(low: float, high: float) -> str:
        if low in text and high in text:
            return f"at {extent(text[low], text[high])}"
        if low in text:
            return f"at least {text[low]}"
        return f"at most {text[high]}" if high in text else "at any value"

    where = joined([interval(*edges) for edges in condition.intervals], "or")
    normally = f" (normally {extent(text[usual[0]], text[usual[1]])})" if usual else ""
    return f"{name} {where}{normally}"
