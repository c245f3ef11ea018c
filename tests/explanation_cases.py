"""Recorded answers of Exathlon's reference explainers, and a short way to build an anomaly."""

import json
from pathlib import Path

import numpy as np

from oddspan.explainers import Anomaly

GOLDEN = json.loads((Path(__file__).parent / "golden/exathlon_explanations.json").read_text())


def anomaly_of(normal, anomalous, channels=None, scorer=None):
    before, rows = (np.array(part, dtype=float) for part in (normal, anomalous))
    if rows.ndim == 1:
        before, rows = before[:, None], rows[:, None]
    names = tuple(channels or map(str, range(rows.shape[1])))
    return Anomaly(names, rows, before, rows[:0], rows[:0], scorer)


each_golden_case = {
    "argnames": "case",
    "argvalues": GOLDEN["explainer_cases"],
    "ids": lambda case: case["name"],
}
