"""A shallow decision tree as an explanation."""

import math
from typing import Any

import numpy as np

from oddspan.core.component import PositiveInt, Share
from oddspan.core.types import Floats
from oddspan.explainers.contrast import ContrastExplainer
from oddspan.explainers.rules import Condition, Rule
from oddspan.prepare.scaling import standard_scaling

_Box = dict[int, tuple[float, float]]


class Tree(ContrastExplainer):
    """Fits a decision tree, with both parts weighing the same. Its anomalous leaves are the rule.

    A split must lower the Gini impurity of all rows by ``min_gain``.
    """

    depth: PositiveInt = 3
    min_gain: Share = 0.02

    def contrast(self, normal: Floats, anomalous: Floats) -> tuple[Floats, Rule]:
        from sklearn.tree import DecisionTreeClassifier

        # scikit-learn splits float32 values, which cannot tell large counters apart.
        offset, scale = standard_scaling([normal, anomalous])
        rows = (np.concatenate([normal, anomalous]) - offset) / scale
        model = DecisionTreeClassifier(
            max_depth=self.depth,
            min_impurity_decrease=self.min_gain,
            class_weight="balanced",
            random_state=self.seed,
        ).fit(rows, np.arange(len(rows)) >= len(normal))
        cuts = model.tree_.threshold * scale[:, None] + offset[:, None]
        boxes = _anomalous_boxes(model.tree_, cuts, 0, {})
        clauses = tuple(
            tuple(Condition(column, (edges,)) for column, edges in box.items())
            for box in boxes
            if box
        )
        return model.feature_importances_, Rule(clauses)


def _anomalous_boxes(tree: Any, cuts: Floats, node: int, box: _Box) -> list[_Box]:
    if tree.children_left[node] < 0:
        return [box] if tree.value[node, 0].argmax() == 1 else []
    column = int(tree.feature[node])
    cut = float(cuts[column, node])
    low, high = box.get(column, (-math.inf, math.inf))
    halves = box | {column: (low, cut)}, box | {column: (math.nextafter(cut, high), high)}
    left = _anomalous_boxes(tree, cuts, tree.children_left[node], halves[0])
    right = _anomalous_boxes(tree, cuts, tree.children_right[node], halves[1])
    return [box] if left + right == list(halves) else left + right
