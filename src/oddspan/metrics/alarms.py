"""Metrics that ask whether and when an alarm was raised, not how well it covers an anomaly."""

import numpy as np

from oddspan.core.types import Floats, Spans
from oddspan.metrics.counts import Counts, duration_counts, overlap_counts, union
from oddspan.metrics.ranges import delays

INCIDENT_SLACK = 5
"""Ranges at most this many rows apart are one incident, and a flag this near finds it."""

_NAB_FALSE_ALARM_COST = 0.11
_NAB_PROBATION_PERCENT, _NAB_LONGEST_PROBATION = 15, 750


def incident_counts(anomalies: Spans, predicted: Spans) -> Counts:
    """Incidents found and missed, and false alarms. It forgives operators' ragged labels."""
    truth, detected = (
        union(spans + np.array([0, INCIDENT_SLACK])) - np.array([0, 1])
        for spans in (anomalies, predicted)
    )
    return overlap_counts(truth, detected)


def nab_sums(windows: Spans, predicted: Spans, rows: int) -> tuple[float, int]:
    """NAB's raw score on its standard profile (Lavin and Ahmad, 2015), and the windows it counts.

    Each predicted range is one detection, at its first row. The probation period is not scored.
    """
    probation = min(rows * _NAB_PROBATION_PERCENT // 100, _NAB_LONGEST_PROBATION)
    alarms = predicted[predicted[:, 0] >= probation, 0]
    counted = int((windows[:, 1] > probation).sum())
    latest = windows[:, 0].searchsorted(alarms, side="right") - 1
    early = latest < 0
    alarms, latest = alarms[~early], latest[~early]
    start, stop = windows[latest].T

    hit = alarms < stop
    _, firsts = np.unique(latest[hit], return_index=True)
    rewards = _nab_sigmoid(((alarms - stop) / (stop - start))[hit][firsts]) / _nab_sigmoid(-1.0)
    # A false alarm soon after a window costs less. A window of one row gives no such grace.
    with np.errstate(divide="ignore"):
        lateness = (alarms - stop + 1)[~hit] / (stop - start - 1)[~hit]
    false_alarms = early.sum() - _nab_sigmoid(lateness).sum()
    missed = counted - len(firsts)
    return float(rewards.sum() - missed - _NAB_FALSE_ALARM_COST * false_alarms), counted


def _nab_sigmoid(position: Floats | float) -> Floats:
    """Near 1 at a window's start (-1), 0 at its end, and -1 from three widths after it."""
    return np.where(position > 3, -1.0, -np.tanh(2.5 * position))


def point_adjusted_counts(anomalies: Spans, predicted: Spans, rows: int) -> tuple[Counts, Counts]:
    """Counts of rows when one flag finds a whole anomaly, and those expected by chance.

    Chance flags each row independently, as often as the detector did.
    """
    plain = duration_counts(anomalies, predicted, rows)
    lengths = anomalies[:, 1] - anomalies[:, 0]
    anomalous, rate = int(lengths.sum()), (plain.tp + plain.fp) / rows
    found = int(lengths[np.isfinite(delays(anomalies, predicted))].sum())
    lucky = float(lengths @ (1 - (1 - rate) ** lengths))
    return (
        Counts(found, plain.fp, anomalous - found),
        Counts(lucky, rate * (rows - anomalous), anomalous - lucky),
    )
