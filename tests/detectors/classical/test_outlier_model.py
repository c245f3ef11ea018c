import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import oddspan
from oddspan.detectors.classical.outlier_model import ESTIMATORS, NETWORKS, OutlierModel
from oddspan.pipeline.archive import read_archive, write_archive

pytest.importorskip("pyod")

TRAIN, TEST = np.random.default_rng(0).normal(size=(2, 150, 3))
TEST[70] = 9, -9, 9


def reloaded(model, folder, *own_classes):
    model.save(folder / "model")
    return oddspan.load(folder / "model", *own_classes)


@pytest.mark.parametrize("estimator", ["sklearn.LocalOutlierFactor", "pyod.KNN"])
def test_passes_the_conformance_suite(estimator):
    assert oddspan.check_detector("outlier_model", estimator=estimator)


# On this data, PyOD's own QMCD and RGraph do not rank the outlier high, nor HDBSCAN highest.
# The rest are slow, take one channel or need other packages.
APART = {"HDBSCAN", "QMCD", "RGraph", "LOCI", "ROD", "SOD", "MAD", "FeatureBagging", "SUOD"}
QUICK = [name for name in ESTIMATORS if name.partition(".")[2] not in {*APART, *NETWORKS}]


@pytest.mark.parametrize("estimator", sorted({*ESTIMATORS} - {"pyod.FeatureBagging", "pyod.SUOD"}))
def test_each_listed_name_is_the_librarys_class(estimator):
    if estimator.partition(".")[2] in NETWORKS:
        pytest.importorskip("torch")
    assert type(OutlierModel(estimator=estimator).build()).__name__ == estimator.partition(".")[2]


@pytest.mark.parametrize("estimator", ["pyod.DeepSVDD", "pyod.AE1SVM"])
def test_a_network_repeats_reloads_and_prints_nothing(estimator, tmp_path, capsys):
    pytest.importorskip("torch")
    model = oddspan.fit(TRAIN, "outlier_model", estimator=estimator, params={"epochs": 2})
    scores = model.scorer(TEST)
    assert scores.argmax() == 70
    assert_array_equal(reloaded(model, tmp_path).scorer(TEST), scores)
    assert capsys.readouterr().out == ""


def test_a_transductive_estimator_compares_equal_parts_of_the_scored_points():
    from pyod.models.cof import COF

    model = oddspan.fit(
        TRAIN, "outlier_model", estimator="pyod.COF", threshold="level", max_points=149
    )
    points = (TEST - TRAIN.mean(axis=0)) / TRAIN.std(axis=0)
    expected = [COF().fit(half).decision_scores_ for half in np.split(points, 2)]
    assert_allclose(model.scorer(TEST), np.concatenate(expected))


@pytest.mark.parametrize("estimator", QUICK)
def test_each_listed_estimator_ranks_an_outlier_high_and_reloads(estimator, tmp_path):
    model = oddspan.fit(TRAIN, "outlier_model", estimator=estimator, explainer=None)
    scores = model.detect(TEST).scores
    assert scores[70] >= np.quantile(scores, 0.9)
    assert_array_equal(reloaded(model, tmp_path).detect(TEST).scores, scores)


def test_an_object_a_dict_and_json_give_the_scores_of_the_library(tmp_path):
    from pyod.models.knn import KNN

    train, test = ((part - TRAIN.mean(axis=0)) / TRAIN.std(axis=0) for part in (TRAIN, TEST))
    expected = KNN(n_neighbors=9).fit(train).decision_function(test)
    for settings in (
        {"estimator": KNN(n_neighbors=9)},
        {"estimator": "pyod.KNN", "params": {"n_neighbors": 9}},
        {"estimator": "pyod.KNN", "params": '{"n_neighbors": 9}'},
    ):
        model = oddspan.fit(TRAIN, "outlier_model", threshold="level", **settings)
        assert_allclose(reloaded(model, tmp_path).scorer(TEST), expected)


class Whitened(OutlierModel):
    def build(self):
        from sklearn import decomposition, ensemble, pipeline

        forest = ensemble.IsolationForest(n_estimators=20)
        return pipeline.make_pipeline(decomposition.PCA(whiten=True), forest)


def test_any_estimator_runs_and_a_subclass_makes_it_savable(tmp_path):
    loose = oddspan.fit(TRAIN, "outlier_model", estimator=Whitened().build())
    with pytest.raises(oddspan.InputError, match="Subclass OutlierModel"):
        loose.save(tmp_path / "model")
    own = reloaded(oddspan.fit(TRAIN, Whitened), tmp_path, Whitened)
    assert_array_equal(own.scorer(TEST), loose.scorer(TEST))


def edited(folder, **settings):
    oddspan.fit(TRAIN, "outlier_model").save(folder / "model")
    state = read_archive(folder / "model")["model"]
    state["detector"]["settings"] |= settings
    write_archive({"model": state}, folder / "model")
    return folder / "model"


@pytest.mark.parametrize("name", ["planted:Thing", "planted.Thing", "pyod.models.planted", ["x"]])
def test_a_file_cannot_name_code(name, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("class Thing: pass")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(oddspan.InputError, match="estimator"):
        oddspan.load(edited(tmp_path, estimator=name))
    assert "planted" not in sys.modules


def test_a_fit_that_no_longer_gives_the_saved_scores_is_refused(tmp_path):
    with pytest.raises(oddspan.InputError, match="no longer gives its scores"):
        oddspan.load(edited(tmp_path, params={"n_neighbors": 3}))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"estimator": "pyod.knn"}, "Did you mean 'pyod.KNN'"),
        ({"params": "n_neighbors=3"}, "takes JSON"),
        ({"params": {"neighbours": 3}}, "Invalid parameter 'neighbours'"),
        ({"params": {"n_neighbors": -1}}, "cannot be fitted"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(oddspan.InputError, match=message):
        oddspan.fit(TRAIN, "outlier_model", **settings)
