import numpy as np
import pytest

from oddspan.prepare.feed import Feed


def fed(ticks, values, cuts, keep_missing):
    feed = Feed()
    chunks = zip(np.split(ticks, cuts), np.split(values, cuts), strict=True)
    placed, _, used = zip(*(feed.place(*chunk, keep_missing) for chunk in chunks), strict=True)
    return np.concatenate(placed), np.concatenate(used)


@pytest.mark.parametrize("keep_missing", [True, False])
@pytest.mark.parametrize("seed", range(10))
def test_chunks_change_nothing(seed, keep_missing):
    rng = np.random.default_rng(seed)
    ticks = np.cumsum(rng.choice([10, 0, 30, -20], 300, p=[0.85, 0.05, 0.05, 0.05]))
    ticks[rng.integers(5, 295)] += 10**9
    values = np.where(rng.random((300, 2)) < 0.1, np.nan, rng.normal(size=(300, 2)))
    whole = fed(ticks, values, [], keep_missing)
    for cuts in (np.arange(1, 300), np.unique(rng.integers(1, 300, 9))):
        np.testing.assert_equal(fed(ticks, values, cuts, keep_missing), whole)


def test_late_and_repeated_rows_are_not_used():
    _, used = fed(np.array([1, 2, 2, 5, 3, 4, 6]), np.zeros((7, 1)), [], True)
    assert used.tolist() == [True, True, False, True, False, False, True]


def test_one_time_far_in_the_future_does_not_end_the_stream():
    ticks = np.arange(100)
    ticks[50] = 10**12
    assert fed(ticks, np.zeros((100, 1)), [], True)[1].all()


def test_a_gap_becomes_missing_slots():
    ticks = np.delete(np.arange(100), [70, 71])
    placed, _ = fed(ticks, ticks[:, None].astype(float), [], True)
    assert np.flatnonzero(np.isnan(placed)).tolist() == [70, 71]
