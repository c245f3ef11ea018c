import itertools

import numpy as np
import pandas as pd
import pytest

from oddspan.core.events import flags_of, labels_of, span_peaks, spans_of, spans_to_times


@pytest.mark.parametrize("seed", range(20))
def test_spans_agree_with_a_naive_scan(seed):
    rng = np.random.default_rng(seed)
    flags, scores = rng.random(40) < seed / 19, rng.normal(size=40)
    runs = [list(rows) for flag, rows in itertools.groupby(range(40), flags.__getitem__) if flag]
    spans = spans_of(flags)
    assert spans.tolist() == [[run[0], run[-1] + 1] for run in runs]
    assert span_peaks(scores, spans).tolist() == [scores[run].max() for run in runs]
    assert np.array_equal(flags_of(spans, 40), flags)


def test_times_include_both_ends_and_come_back_as_rows():
    times = pd.date_range("2026-01-01", periods=10, freq="h", unit="s")
    events = spans_to_times(times, np.array([[2, 5]]))
    assert events.iloc[0].tolist() == [times[2], times[4]]
    assert np.flatnonzero(labels_of(times[::-1], events)).tolist() == [5, 6, 7]
    finer = events + pd.Timedelta("1ns")
    assert np.flatnonzero(labels_of(times, finer)).tolist() == [3, 4]
