import pandas as pd
import pytest

from oddspan import datasets
from oddspan.core.events import times_to_spans
from oddspan.explainers import EXPLAINERS
from oddspan.metrics.explanation import instances_of, score_instances, summarise_instances
from oddspan.metrics.root_cause import score_incidents


def signals(name, folder, **settings):
    sources = datasets.find(name, folder, **settings).sources()
    if not sources:
        pytest.skip(f"{name} is not in the data folder")
    return [source.load() for source in sources]


def test_auto_is_short_accurate_and_no_worse_than_exathlons_methods(real_data):
    instances = [
        instance
        for trace in signals("features8", real_data, task="explanation", scaling="trace")
        for instance in instances_of(
            trace.name, trace.test.values, trace.labels, trace.test.channels
        )
    ]
    auto, *rivals = (
        summarise_instances(score_instances(EXPLAINERS.get(name)(), instances)).set_index("type")
        for name in ("auto", "exstream", "macrobase")
    )
    assert auto["conciseness"]["all"] <= 3
    assert auto["ed1_f1"][[1, 3]].min() >= 0.95
    for rival in rivals:
        assert (auto[["ed1_f1", "ed2_f1"]] >= rival[["ed1_f1", "ed2_f1"]]).all(axis=None)
        consistency = ["ed1_stability", "ed2_concordance"]
        assert (auto.loc["all", consistency] <= rival.loc["all", consistency]).all()


@pytest.mark.parametrize("name", ["SMD", "ASD"])
def test_auto_finds_more_labelled_causes_than_peak(real_data, name):
    machines = signals(name, real_data)

    def mean_hit_rate(method):
        tables = [
            score_incidents(
                EXPLAINERS.get(method)(),
                machine.test.values,
                times_to_spans(machine.test.times, machine.truth),
                machine.truth["channels"],
                machine.test.channels,
            )
            for machine in machines
        ]
        return pd.concat(tables)["hit_rate_100"].mean()

    assert mean_hit_rate("auto") >= mean_hit_rate("peak") + 0.04
