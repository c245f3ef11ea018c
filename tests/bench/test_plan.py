import pytest
from bench_support import Traces

import oddspan
from oddspan.bench.planning.orion import published_settings
from oddspan.bench.planning.plan import Plan
from oddspan.bench.planning.planner import Planner
from oddspan.bench.planning.suites import SUITES
from oddspan.core.errors import InputError
from oddspan.detectors.classical.matrix_profile import MatrixProfile


def pipelines(plan):
    return sorted({entry.pipeline for job in Planner(plan).jobs() for entry in job.entries})


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"detectors": ["zscore", "zscor"]}, "Did you mean 'zscore'"),
        ({"detectors": ["zscore", "zscore"]}, "named 2 times"),
        ({"detectors": ["nowhere:Thing"]}, "Cannot import nowhere:Thing"),
        ({"detector": "zscore"}, r"Did you mean 'detectors'\?$"),
        ({"thresholds": ["mud"]}, "Did you mean 'mad'"),
        ({"explainers": ["peek"]}, "Did you mean 'peak'"),
        ({"metrics": ["vus_p"]}, "Did you mean 'vus_pr'"),
        ({"datasets": ["demo-singel"]}, "Did you mean 'demo-single'"),
        ({"signals": ["nothing"]}, "Unknown signal"),
        ({"settings": {"sensitivty": 2}}, "Did you mean 'sensitivity'"),
        ({"settings": {"seed": 2}}, "--seeds"),
        ({"seeds": 0}, "at seeds"),
        ({"time_limit": -1}, "at time_limit"),
        ({"tuning": 1.5}, "between 0 and 1"),
        ({"tuning": "nothing*"}, "Unknown tuning signal"),
        ({"tuning": "*"}, "no signal to report on"),
        ({"tuning": "published"}, "nothing to tune on"),
        ({"detectors": "pyod.KN"}, "Did you mean 'pyod.KNN'"),
        ({"detectors": "no/folder"}, "no folder of scores"),
        ({"workers": 0}, "at least 1"),
        ({"detectors": [{"name": "random", "grid": {"share": [0.1, 7]}}]}, "share cannot be 7"),
        ({"detectors": [{"name": "random", "grid": {"share": 1}}]}, "detectors.1.grid.share"),
    ],
)
def test_a_fault_is_named_before_any_work(out, keywords, message):
    with pytest.raises(InputError, match=message):
        oddspan.benchmark("demo", out=out, **keywords)
    assert not out.exists()


def test_unknown_suites_and_absent_data_are_named(tmp_path, out, command):
    assert "Did you mean 'orionbench'" in command("bench", "orionbnch", "--out", out).err
    absent = command("bench", "orionbench", "--data", tmp_path, "--out", out)
    assert absent.status == 2
    assert "oddspan data fetch" in absent.err


def test_a_plan_from_windows_with_grids_finds_its_files(tmp_path, data):
    text = """
        suite = "data"
        seeds = [4, 7]
        thresholds = ["default", {name = "mad", grid = {factor = [2, 3]}}]
        [[detectors]]
        name = "random"
        grid.share = [0.1, 0.2]
        [[detectors]]
        name = "zscore"
        label = "flat"
        settings.preparation.detrend = true
    """
    (tmp_path / "plan.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    plan = Plan.of(tmp_path / "plan.toml")
    assert pipelines(plan) == [
        f"{detector}+{rule}"
        for detector in ("flat", "random[share=0.1]", "random[share=0.2]")
        for rule in ("default", "mad[factor=2]", "mad[factor=3]")
    ]
    # The two calibrated rules share a fit, which holds rows out as the default rule's does not.
    assert len(list(Planner(plan).jobs())) == 3 * 2 * 3 * 2
    assert Plan.of(tmp_path / "plan.toml", seeds=1).seeds == [0]


@pytest.mark.parametrize(
    ("keywords", "label"),
    [
        ({"detectors": "matrixprofile", "settings": {"window": "5"}}, "matrixprofile[window=5]"),
        ({"detectors": "matrixprofile", "settings": {"window": "100"}}, "matrixprofile"),
        ({"detectors": [MatrixProfile(window=5, seed=3)]}, "matrixprofile[window=5]"),
        ({"detectors": [{"name": "pca", "settings": {"detrend": True}}]}, "pca[detrend=True]"),
        ({"detectors": "zscore", "settings": {"level": 5}}, "zscore[level=5]"),
        ({"detectors": "zscore", "settings": {"min_duration": 3}}, "zscore[min_duration=3]"),
        ({"detectors": "random", "settings": {"share": 0.5}}, "random[share=0.5]"),
        ({"detectors": "zscore", "settings": {"threshold": "mad"}}, "zscore[threshold=mad]"),
        (
            {"detectors": "zscore", "thresholds": "mad", "settings": {"factor": 2}},
            "zscore+mad[factor=2]",
        ),
        (
            {
                "detectors": [{"name": "pca", "grid": {"window": [3]}}],
                "settings": {"variance": 0.5},
            },
            "pca[window=3 variance=0.5]",
        ),
        (
            {"detectors": [{"name": "pca", "label": "pca", "settings": {"window": 3}}]},
            "pca[window=3]",
        ),
        ({"detectors": [{"name": "pca", "label": "small", "settings": {"window": 3}}]}, "small"),
        (
            {"detectors": "pca", "settings": {"orion_preprocessing": True}},
            "pca[orion_preprocessing=True]",
        ),
        ({"detectors": "sklearn.OneClassSVM"}, "sklearn.OneClassSVM"),
        (
            {"detectors": "sklearn.OneClassSVM", "settings": {"sklearn.OneClassSVM.window": 2}},
            "sklearn.OneClassSVM[window=2]",
        ),
        ({"explainers": "lime", "settings": {"samples": 200}}, "lime[samples=200] of auto"),
    ],
)
def test_a_name_means_the_published_method(data, keywords, label):
    assert pipelines(Plan.of(data, **keywords)) == [label]


def test_a_default_is_a_change_where_the_suite_publishes_another_value():
    chosen = {"datasets": [Traces], "detectors": "arima", "settings": {"fill": "linear"}}
    assert pipelines(Plan.of("orionbench", **chosen)) == ["arima[fill=linear]"]
    assert pipelines(Plan.of("demo", **chosen)) == ["arima"]


def test_broken_toml_is_named(tmp_path):
    (tmp_path / "plan.toml").write_text("suite = demo")
    with pytest.raises(InputError, match=r"not valid TOML.*line 1"):
        Plan.of(tmp_path / "plan.toml")


def test_a_shared_setting_goes_to_those_that_have_it(data):
    settings = {"share": "0.2", "zscore.level": "5"}
    plan = Plan.of(data, detectors="zscore, random", signals="s0", settings=settings)
    zscore, random = (job.model.parts for job in Planner(plan).jobs())
    assert (zscore.threshold.level, random.threshold.level) == (5, 0.8)


def test_the_longest_jobs_come_first(data):
    jobs = Planner(Plan.of(data, detectors="zscore")).jobs()
    assert [job.entries[0].signal for job in jobs] == ["s2", "s1", "s0"]


def test_only_orions_pipelines_get_its_settings():
    assert published_settings("auto", "MSL") == published_settings("aer", "SMD") == {}
    assert SUITES["demo"].published_settings("aer", "MSL") == {}
    assert published_settings("aer", "YAHOOA2") == {
        "preparation.step": 1,
        "preparation.fill": "mean",
        "preparation.detrend": True,
        "combination": "rec",
    }


def test_published_settings_reach_the_job_unless_overridden(real_data):
    def steps(**settings):
        chosen = {"datasets": "realTweets", "detectors": ["arima", "auto"], "settings": settings}
        jobs = Planner(Plan.of("orionbench", data=real_data, **chosen)).jobs()
        return {job.model.name: job.model.parts.preparation.step for job in jobs}

    assert steps() == {"arima": 600, "auto": None}
    assert steps(**{"arima.step": 1200}) == {"arima": 1200, "auto": None}
    assert steps(**{"auto.orion_preprocessing": "true"}) == {"arima": 600, "auto": 600}
