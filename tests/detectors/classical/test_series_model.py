import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator

import oddspan
from oddspan.detectors.classical.series_model import ESTIMATORS, SeriesModel

TRAIN, TEST = np.random.default_rng(0).normal(size=(2, 200, 2))
TEST[70, 1] = 12


class LikeAeons(BaseEstimator):
    """Takes one channel, with time along the second axis unless told otherwise."""

    def __init__(self, output="anomaly_scores"):
        self.output = output

    def get_tag(self, name):
        return self.get_tags()[name]

    def get_tags(self):
        tags = {"capability:multivariate": False, "fit_is_empty": False}
        return tags | {"anomaly_output_type": self.output}

    def fit(self, X, y=None, axis=1):
        self.mean_ = X.mean(axis=axis).item()

    def predict(self, X, axis=1):
        distances = np.abs(X - self.mean_).squeeze(axis=1 - axis)
        return distances > 8 if self.output == "binary" else distances


def test_a_single_channel_estimator_gets_each_channel_and_binary_output_is_the_flag():
    result = oddspan.detect(TEST, TRAIN, "series_model", estimator=LikeAeons())
    assert_allclose(result.scores, np.abs(TEST - TRAIN.mean(axis=0)).max(axis=1))
    binary = oddspan.detect(TEST, TRAIN, "series_model", estimator=LikeAeons("binary"))
    assert np.flatnonzero(binary.flags).tolist() == [70]


@pytest.mark.parametrize("name", ["aeon.KMeansAD", "pyod.SpectralResidual", "pyod.MatrixProfile"])
def test_scores_are_the_librarys_own_and_reload(name, tmp_path):
    pytest.importorskip(ESTIMATORS[name])
    own = SeriesModel(estimator=name).build()
    if name == "aeon.KMeansAD":
        expected = own.set_params(random_state=0).fit(TRAIN.T).predict(TEST.T)
    elif name == "pyod.MatrixProfile":
        expected = own.fit(TEST).decision_scores_
    else:
        expected = own.fit(TRAIN).decision_function(TEST)
    model = oddspan.fit(TRAIN, "series_model", estimator=name)
    assert_allclose(model.detect(TEST).scores, expected)
    model.save(tmp_path / "model")
    assert_array_equal(oddspan.load(tmp_path / "model").scorer(TEST), model.scorer(TEST))


@pytest.mark.parametrize("name", ["aeon.COPOD", "pyod.SpectralResidual"])
def test_passes_the_conformance_suite(name):
    pytest.importorskip(ESTIMATORS[name])
    assert oddspan.check_detector("series_model", estimator=name)


def test_an_absent_library_is_named(monkeypatch):
    monkeypatch.setitem(ESTIMATORS, "aeon.STOMP", "absent_library.series")
    with pytest.raises(oddspan.OddspanError, match="pip install --upgrade absent_library"):
        SeriesModel(estimator="aeon.STOMP")
