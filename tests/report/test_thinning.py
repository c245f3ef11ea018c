import numpy as np
import pytest

from oddspan.prepare.thinning import extremes
from oddspan.report.curves import fewer_spans
from oddspan.report.detection.detail import close_ups


@pytest.mark.parametrize("seed", range(30))
def test_every_reading_lies_between_two_kept_ones_close_by(seed):
    rng = np.random.default_rng(seed)
    rows, points = rng.integers(1, 600), rng.integers(4, 80)
    values = np.where(rng.random(rows) < rng.random(), np.nan, rng.standard_cauchy(rows))
    before = values.copy()
    kept = extremes(values, points)
    assert len(kept) <= points
    assert (kept[0], kept[-1]) == (0, rows - 1)
    assert (np.diff(kept) > 0).all()
    np.testing.assert_array_equal(values, before)
    for row in np.flatnonzero(~np.isnan(values)):
        near = values[kept[abs(kept - row) <= rows / (points // 2 - 1)]]
        assert np.nanmin(near) <= values[row] <= np.nanmax(near)


def test_a_long_gap_keeps_a_missing_row():
    values = np.ones(1000)
    values[400:600] = np.nan
    assert np.isnan(values[extremes(values, 40)]).any()


def test_the_closest_spans_are_joined_first():
    spans = fewer_spans(np.array([0, 3, 50, 90]), np.array([1, 5, 60, 91]), 3)
    assert spans.tolist() == [[0, 5], [50, 60], [90, 91]]


def test_close_ups_keep_to_their_budget_and_favour_strong_events():
    spans = np.arange(1000, 201_000, 200)[:, None] + [0, 50]
    ups = close_ups(spans, [2] * len(spans), 300_000, 60_000)
    assert 2 * sum(up.size for up in ups) <= 60_000
    assert ups[0].size > 5 * ups[-1].size
