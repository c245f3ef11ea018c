import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from recorded import each_case

from oddspan.detectors import errors


@each_case("orion_thresholds", "regression_errors", lambda case: not case["params"]["mask"])
def test_regression_error_matches_orion(case):
    smoothing = case["params"]["smoothing_window"] * case["params"]["smooth"]
    found = errors.regression_error(np.array(case["y"]), np.array(case["y_hat"]), smoothing)
    assert_allclose(found, case["errors"], atol=1e-12)


@each_case("orion_thresholds", "reconstruction_errors", lambda case: None not in case["errors"])
def test_reconstruction_errors_match_orion(case):
    params, windows = case["params"], np.array(case["y_hat_windows"])
    estimate = errors.median_reconstruction([windows])
    assert_allclose(estimate, case["median_reconstruction"], atol=1e-12)

    kind, width = params["rec_error_type"], params["smoothing_window"]
    if isinstance(width, float):
        width = errors.smoothing_width(len(windows), width)
    extra = [] if kind == "point" else [params["score_window"]]
    raw = getattr(errors, f"{kind}_error")(np.array(case["signal"]), estimate, *extra)
    assert_allclose(errors.centred_mean(raw, width * params["smooth"]), case["errors"], atol=1e-12)


@each_case("orion_thresholds", "aer_scores")
def test_aer_error_matches_orion(case):
    windows = np.array(case["y_hat_windows"])
    found = errors.aer_error(
        np.array(case["signal"]),
        windows[:, 0],
        errors.median_reconstruction([windows[:, 1:-1]]),
        windows[:, -1],
        case["params"]["comb"],
        smoothing=case["params"]["smoothing_window"],
    )
    assert_allclose(found, case["errors"], atol=1e-12)


def test_too_few_windows_to_smooth_leave_the_error_as_it_is():
    values = np.arange(30.0)
    found = errors.reconstruction_error(values, 0 * values, "point", errors.smoothing_width(25))
    assert_allclose(found, values)


@pytest.mark.parametrize(("count", "window"), [(1, 5), (3, 8), (40, 1), (40, 7)])
@pytest.mark.parametrize("batch", [1, 6, 100])
def test_median_is_the_naive_one_however_windows_are_batched(count, window, batch):
    windows = np.random.default_rng(0).normal(size=(count, window, 3))
    expected = [
        np.median([windows[i, row - i] for i in range(count) if 0 <= row - i < window], axis=0)
        for row in range(count + window - 1)
    ]
    batches = (windows[start : start + batch] for start in range(0, count, batch))
    assert_allclose(errors.median_reconstruction(batches), expected)


def test_median_never_holds_all_the_windows():
    tracemalloc.start()
    errors.median_reconstruction(np.ones((256, 100)) for _ in range(100))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 256 * 100 * 100 * 8 / 10


def naive_dtw(first, second):
    table = np.full((len(first) + 1, len(second) + 1), np.inf)
    table[0, 0] = 0
    for i, j in np.ndindex(len(first), len(second)):
        cheapest = min(table[i, j], table[i + 1, j], table[i, j + 1])
        table[i + 1, j + 1] = (first[i] - second[j]) ** 2 + cheapest
    return np.sqrt(table[-1, -1])


def test_dtw_is_the_naive_one_across_blocks_and_channels():
    values, estimate = np.random.default_rng(1).normal(size=(2, 4200, 2))
    found = errors.dtw_error(values, estimate)
    for row in range(4090, 4110):
        rows = slice(row - 10, row + 1)
        assert found[row, 1] == pytest.approx(naive_dtw(values[rows, 1], estimate[rows, 1]))


@pytest.mark.parametrize("kind", ["point", "area", "dtw"])
def test_channels_are_treated_alone(kind):
    values, estimate = np.random.default_rng(2).normal(size=(2, 300, 3))

    def score(column):
        parts = estimate[:-9, column], estimate[1:-1, column], estimate[9:, column]
        return errors.aer_error(values[:, column], *parts, kind=kind)

    assert_allclose(score(slice(None))[:, 2], score(2))
