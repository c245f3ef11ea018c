"""The columns of results.csv: Orion's, in its order, then ours."""

import numpy as np
import pandas as pd

from oddspan.bench.analysis import statistics as stats
from oddspan.metrics.catalog import NAMES
from oddspan.metrics.tally import read_metric

ORION = (
    *("dataset", "pipeline", "signal", "iteration", "f1", "recall", "precision"),
    *("tn", "fp", "fn", "tp", "status", "elapsed", "split", "run_id"),
)
_OURS = (
    *("job", "normal_flagged", "point_accuracy", "point_precision", "point_recall", "point_f1"),
    *("weighted_f1", "delay", "top1", "fit_seconds", "detect_seconds", "cpu_seconds", "peak_mb"),
    *("stage", "stage_seconds", "error", "detector", "threshold", "settings"),
    *("application", "scaling", "rows", "fit"),
)


def detection_table(stored: pd.DataFrame) -> pd.DataFrame:
    """Add the metrics that follow from each job's stored sums. Those sums come last."""
    if stored.empty:
        return stored
    stored = stored.rename(columns=stats.ORION_NAMES)
    sums = stats.arrays(stats.terms(stored, stats.POOLED))
    derived = {name: stats.pooled(name, sums) for name in stats.POOLED}
    derived["normal_flagged"] = read_metric("normal_flagged", sums)
    table = pd.concat([stored.assign(tn=np.nan), pd.DataFrame(derived)], axis=1)
    metrics = [name for name in NAMES if name in table]
    return table.reindex(columns=list(dict.fromkeys([*ORION, *_OURS, *metrics, *table])))
