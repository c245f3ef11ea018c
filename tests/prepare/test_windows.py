import numpy as np
import pytest

from oddspan.prepare.windows import batches, mean_over_windows, sliding_windows, window_starts


@pytest.mark.parametrize("shape", [(9,), (9, 2)])
def test_windows_are_views_with_time_before_channels(shape):
    values = np.random.default_rng(0).normal(size=shape)
    windows = sliding_windows(values, 4)
    assert np.shares_memory(windows, values)
    np.testing.assert_array_equal(windows, [values[start : start + 4] for start in range(6)])


def test_windows_stay_inside_their_segment():
    segments = [np.zeros(5), np.zeros(2), np.zeros(7)]
    assert window_starts(segments, 3, stride=2).tolist() == [0, 2, 7, 9, 11]


def test_batches_cover_every_item_once():
    assert list(batches(5, 2)) == [slice(0, 2), slice(2, 4), slice(4, 5)]


@pytest.mark.parametrize("count", [1, 2, 10])
def test_a_row_takes_the_mean_of_the_windows_that_hold_it(count):
    scores = np.random.default_rng(0).random(count)
    expected = [scores[max(0, row - 3) : row + 1].mean() for row in range(count + 3)]
    np.testing.assert_allclose(mean_over_windows(scores, 4), expected)
