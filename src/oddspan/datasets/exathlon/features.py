"""From a raw trace to the paper's 19 features, all metrics, or principal components."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from oddspan.core.series import Series
from oddspan.core.types import Floats
from oddspan.datasets.exathlon.cleaning import NO_READING, bin_means, bins_of, clean
from oddspan.datasets.exathlon.raw import RawTrace
from oddspan.datasets.tables import finite_series
from oddspan.prepare.scaling import standard_scaling

_STREAMING = "driver_StreamingMetrics_streaming_"
_AS_READ = [
    f"{_STREAMING}lastCompletedBatch_{delay}Delay_value"
    for delay in ("processing", "scheduling", "total")
]
_DIFFERENCED = [
    f"{_STREAMING}totalCompletedBatches_value",
    f"{_STREAMING}totalProcessedRecords_value",
    f"{_STREAMING}totalReceivedRecords_value",
    f"{_STREAMING}lastReceivedBatch_records_value",
    "driver_BlockManager_memory_memUsed_MB_value",
    "driver_jvm_heap_used_value",
    *(f"node{host}_CPU_ALL_Idle%" for host in range(5, 9)),
]
_AVERAGED = [
    "executor_filesystem_hdfs_write_ops_value",
    "executor_cpuTime_count",
    "executor_runTime_count",
    "executor_shuffleRecordsRead_count",
    "executor_shuffleRecordsWritten_count",
    "jvm_heap_used_value",
]
_PER_SLOT = [f"{slot}_{metric}" for metric in _AVERAGED for slot in range(1, 6)]
CUSTOM_METRICS = (*_AS_READ, *_DIFFERENCED, *_PER_SLOT)
"""The metrics that the 19 features are made from."""
CUSTOM_FEATURES = (
    *_AS_READ,
    *(f"1_diff_{name}" for name in _DIFFERENCED),
    *(f"1_diff_avg_{name}" for name in _AVERAGED),
)

Change: TypeAlias = Callable[[list[str], Floats], Floats]
"""From the metric names and clean readings of one part of the cluster, to other readings."""


def unchanged(names: list[str], readings: Floats) -> Floats:
    return readings


def read_trace(files: Sequence[Path], *, step: int = 15, all_metrics: bool = False) -> Series:
    """A raw trace in bins of ``step`` seconds: the 19 features, or all metrics."""
    return features_of(open_trace(files, all_metrics), step, all_metrics)


def open_trace(files: Sequence[Path], all_metrics: bool) -> RawTrace:
    """The raw readings that ``features_of`` needs."""
    return RawTrace(files, None if all_metrics else CUSTOM_METRICS)


def features_of(
    trace: RawTrace, step: int, all_metrics: bool, change: Change = unchanged
) -> Series:
    """Clean, change, resample and, unless ``all_metrics``, build the 19 features."""
    times, first_rows = bins_of(trace.seconds, step)
    channels: list[str] = []
    blocks = []
    for names, readings in trace.parts():
        channels += names
        cleaned = clean(trace.times, trace.seconds, names, readings)
        blocks.append(bin_means(change(names, cleaned), first_rows))
    metrics = finite_series(np.hstack(blocks), times, channels)
    return metrics if all_metrics else _custom_features(metrics)


def _custom_features(metrics: Series) -> Series:
    if len(metrics) < 2:
        raise ValueError("it is shorter than two bins")
    levels, counters, slots = np.hsplit(
        metrics.select(CUSTOM_METRICS).values, [len(_AS_READ), -len(_PER_SLOT)]
    )
    slots = slots.reshape(len(metrics), len(_AVERAGED), -1)
    active = slots != NO_READING
    counts = active.sum(axis=2)
    means = np.where(counts, slots.sum(axis=2, where=active) / np.maximum(counts, 1), NO_READING)
    changes = np.diff(np.hstack([counters, means]), axis=0)
    values = np.hstack([levels, np.vstack([changes[:1], changes])])
    return replace(metrics, values=values, channels=CUSTOM_FEATURES)


def standardised(trace: Series) -> Series:
    """The paper's scaling: by the trace's own statistics, its future and anomalies included."""
    mean, deviation = standard_scaling([trace.values])
    return replace(trace, values=(trace.values - mean) / deviation)


class Projection:
    """The principal components of the standardised, pooled rows of some traces."""

    def __init__(self, train: Sequence[Series], components: float) -> None:
        """``components`` is a count or, below 1, the share of the variance to keep."""
        lowest = np.min([trace.values.min(axis=0) for trace in train], axis=0)
        highest = np.max([trace.values.max(axis=0) for trace in train], axis=0)
        self._varies = highest > lowest
        total = sum(trace.values[:, self._varies].sum(axis=0) for trace in train)
        self._mean = total / sum(map(len, train))
        scatter = np.zeros((self._varies.sum(),) * 2)
        for trace in train:
            centred = self._centred(trace)
            scatter += centred.T @ centred
        norms = np.sqrt(np.diag(scatter))
        variances, axes = np.linalg.eigh(scatter / np.outer(norms, norms))
        if components < 1:
            components = np.sum(np.cumsum(variances[::-1]) < components * variances.sum()) + 1
        axes = axes[:, ::-1][:, : int(components)]
        # An axis may point either way; fixing that makes runs agree across machines.
        axes = axes * np.sign(np.take_along_axis(axes, np.abs(axes).argmax(axis=0)[None], axis=0))
        self._weights = axes * np.sqrt(sum(map(len, train))) / norms[:, None]

    def __call__(self, trace: Series) -> Series:
        channels = tuple(f"component_{number + 1}" for number in range(self._weights.shape[1]))
        return replace(trace, values=self._centred(trace) @ self._weights, channels=channels)

    def _centred(self, trace: Series) -> Floats:
        return trace.values[:, self._varies] - self._mean
