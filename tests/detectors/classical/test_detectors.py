import numpy as np
import pytest
from numpy.testing import assert_allclose

import oddspan
from oddspan.detectors.classical.arima import forecasts
from oddspan.detectors.classical.isolation_forest import IsolationForest
from oddspan.detectors.classical.matrix_profile import matrix_profile
from oddspan.detectors.classical.pca import Pca
from oddspan.prepare.windows import sliding_windows

NAMES = ["arima", "matrixprofile", "spectral_residual", "pca", "isolation_forest"]


def cycle(rows, channels=1, seed=0):
    wave = np.sin(np.arange(rows)[:, None] / 4 + np.arange(channels))
    return wave + np.random.default_rng(seed).normal(0, 0.05, wave.shape)


@pytest.mark.parametrize("name", NAMES)
def test_passes_the_conformance_suite(name):
    assert "ranks a spike high" in oddspan.check_detector(name)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("rows", "place"), [(80, 40), (1500, 20), (1500, 900)])
@pytest.mark.parametrize("channels", [1, 3])
def test_the_highest_score_is_at_a_spike(name, rows, place, channels):
    values = cycle(rows, channels)
    values[place : place + 3] += 6 * np.array([1, -1, 1])[:channels]
    scores = oddspan.detect(values, cycle(rows, channels, seed=1), name, explainer=None).scores
    assert abs(scores.argmax() - place) <= min(rows // 4, 100)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_constant_series_has_no_event(name):
    assert oddspan.detect(np.full(600, 0.1), detector=name).events.empty


@pytest.mark.parametrize("name", ["pca", "isolation_forest"])
def test_on_many_channels_the_own_rule_flags_a_fault_and_little_else(name):
    train, values = np.random.default_rng(0).normal(size=(2, 4000, 5))
    assert oddspan.detect(values, train, name, explainer=None).flags.mean() < 0.002
    values[2000:2010] += np.random.default_rng(1).normal(0, 20, (10, 5))
    flags = oddspan.detect(values, train, name, explainer=None).flags
    assert flags[2000:2010].sum() >= 5
    assert flags.sum() <= 20


@pytest.mark.parametrize("name", NAMES)
def test_units_change_nothing(name):
    values = (cycle(600) * 64).round() / 64
    plain, *others = (
        oddspan.detect(scaled, detector=name, explainer=None).scores
        for scaled in (values, values + 1e12, values * 1e-12)
    )
    for scores in others:
        assert_allclose(scores, plain, atol=0.02 * plain.max())


def naive_forecast(window):
    from scipy.optimize import minimize

    steps = np.arange(1, len(window) + 1)

    def negative_likelihood(parameters):
        phi, rest = np.tanh(parameters[0]), window - parameters[1] * steps
        noise = np.append(np.sqrt(1 - phi**2) * rest[0], rest[1:] - phi * rest[:-1])
        return len(window) * np.log(noise @ noise) - np.log(1 - phi**2)

    options = {"xatol": 1e-8, "fatol": 1e-12}
    raw, slope = minimize(negative_likelihood, [0.5, 0], method="Nelder-Mead", options=options).x
    return slope * (len(window) + 1) + np.tanh(raw) * (window[-1] - slope * len(window))


@pytest.mark.parametrize("shape", [np.asarray, np.cumsum, np.diff])
def test_arima_maximises_the_exact_likelihood(shape):
    values = shape(np.random.default_rng(0).normal(size=8400)) + 0.5
    places = [0, 1, 8191, 8192, -1]
    expected = [naive_forecast(window) for window in sliding_windows(values, 60)[places]]
    assert_allclose(forecasts(values, 60)[places], expected, atol=1e-5)


def naive_profile(values, window, reach):
    windows = sliding_windows(values, window)
    flat = np.ptp(windows, axis=1, keepdims=True) == 0
    shapes = (windows - windows.mean(1, keepdims=True)) / (windows.std(1, keepdims=True) + flat)
    profile = []
    for place, shape in enumerate(shapes):
        apart = np.abs(np.arange(len(shapes)) - place)
        allowed = (apart > np.ceil(window / 4)) & (apart <= reach)
        profile.append(np.linalg.norm(shapes[allowed] - shape, axis=1).min())
    return profile


@pytest.mark.parametrize(("reach", "flat_rows"), [(9999, 0), (9999, 12), (9999, 40), (550, 0)])
def test_matrix_profile_is_the_naive_one(reach, flat_rows):
    values = np.random.default_rng(0).normal(size=700).cumsum()
    values[100 : 100 + flat_rows] = 3
    values[400] = 1000
    assert_allclose(matrix_profile(values, 10, reach), naive_profile(values, 10, reach), atol=1e-3)


@pytest.mark.parametrize("rows", [1200, 6000])
def test_matrix_profile_flags_a_discord_and_nothing_else(rows):
    values = cycle(rows)[:, 0]
    for clean in values, np.random.default_rng(0).normal(size=rows).cumsum():
        assert oddspan.detect(clean, detector="matrixprofile").events.empty
    values[700:750] = values[700:800:2]
    [event] = oddspan.detect(values, detector="matrixprofile").events.itertuples()
    assert 600 <= event.start <= 700
    assert 749 <= event.end <= 850


def test_exact_repeats_leave_no_rounding_noise_to_flag():
    values = np.tile(np.random.default_rng(0).normal(size=20), 80)
    for name in "matrixprofile", "pca":
        settings = {"variance": 1} if name == "pca" else {}
        assert not oddspan.detect(values, detector=name, **settings).scores.any()


def test_spectral_residual_has_no_seams_or_edges():
    values = cycle(13_000)[:, 0] + np.linspace(0, 20, 13_000)
    values[7000] += 1
    assert oddspan.detect(values, detector="spectral_residual").scores.argmax() == 7000


@pytest.mark.parametrize("rows", [1000, 1777, 3100])
def test_spectral_residual_flags_an_end_only_if_it_is_odd(rows):
    values = np.sin(np.arange(rows) / 2 + 1) + np.random.default_rng(0).normal(0, 0.02, rows)
    assert oddspan.detect(values, detector="spectral_residual").events.empty
    values[-1] += 1
    assert oddspan.detect(values, detector="spectral_residual").flags[-1]


def standardised(train, test):
    return ((part - train.mean(axis=0)) / train.std(axis=0) for part in (train, test))


def test_pca_scores_are_those_of_scikit_learn():
    from sklearn.decomposition import PCA

    train, test, detector = cycle(500, 8), cycle(300, 8, seed=1), Pca()
    detector.fit([train[:200], train[200:]])
    fitting, points = standardised(train, test)
    model = PCA(0.95).fit(fitting)
    expected = ((points - model.inverse_transform(model.transform(points))) ** 2).mean(axis=1)
    assert_allclose(detector.score(test), expected)


@pytest.mark.parametrize("rows", [30, 500])
def test_a_large_isolation_forest_scores_as_that_of_scikit_learn(rows):
    from sklearn import ensemble

    train, test = cycle(rows, 5), 2 * cycle(300, 5, seed=1)
    train[:, 3], train[:, 4] = 0, train[:, 4] > 0.9
    detector = IsolationForest(trees=2000)
    detector.fit([train])
    expected = (
        -ensemble.IsolationForest(n_estimators=600, random_state=0).fit(train).score_samples(test)
    )
    assert_allclose(detector.score(test), expected, atol=0.03)
    assert abs(np.mean(detector.score(test) - expected)) < 0.005


def test_a_damaged_forest_is_refused():
    detector = IsolationForest(trees=2)
    detector.fit([cycle(100, 2)])
    with pytest.raises(oddspan.InputError, match="damaged"):
        detector.restore(detector.state() | {"features_": detector.features_ + 2})
