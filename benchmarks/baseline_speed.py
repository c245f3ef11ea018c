"""Time ``pca`` and ``isolation_forest`` beside scikit-learn, in CPU seconds on one thread.

    python benchmarks/baseline_speed.py

Each side standardises 38 correlated channels, fits on them and scores them.
"""

import sys
from functools import partial

import numpy as np
from side_by_side import run_in, serve, timed
from sklearn import decomposition, ensemble, preprocessing

from oddspan.detectors import DETECTORS


def ours(name, values):
    detector = DETECTORS.make(name)
    detector.fit([values])
    return detector.score(values)


def theirs(name, values):
    points = preprocessing.scale(values)
    if name == "isolation_forest":
        return -ensemble.IsolationForest().fit(points).score_samples(points)
    model = decomposition.PCA(0.95).fit(points)
    return ((points - model.inverse_transform(model.transform(points))) ** 2).mean(axis=1)


def seconds(name, rows):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, 38)) @ rng.normal(size=(38, 38))
    ours(name, values[:100])
    return [timed(partial(side, name, values))[0] for side in (theirs, ours)]


def main():
    print("| Detector | Rows | scikit-learn (s) | oddspan (s) | Ratio |\n|---|---|---|---|---|")
    for name in "pca", "isolation_forest":
        for rows in 2000, 100_000:
            slow, fast = run_in(sys.executable, seconds, name, rows)
            print(f"| `{name}` | {rows:,} | {slow:.2g} | {fast:.2g} | {slow / fast:.1f}x |")


if __name__ == "__main__":
    serve(globals())
