import numpy as np
import pandas as pd
import pytest
from loopback import matrix

from oddspan.core.errors import InputError
from oddspan.io.files.monitoring import Naming, parse_answer


def answer_of(*labels):
    values = [[[60, str(n)], [120, str(10 + n)]] for n in range(len(labels))]
    return parse_answer(
        matrix([{"metric": m, "values": v} for m, v in zip(labels, values, strict=True)])
    )


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        ([{"job": "a", "host": "x"}, {"job": "a", "host": "y"}], ["x", "y"]),
        ([{"job": "a", "host": "x"}, {"job": "b", "host": "y"}], ["host=x job=a", "host=y job=b"]),
        ([{"__name__": "cpu"}, {"__name__": "mem"}], ["cpu", "mem"]),
        ([{"host": "x"}, {}], ["x", "value"]),
        ([{"a": "1 b=2"}, {"a": "1", "b": "2"}], ["a=1 b=2", "a=1 b=2'"]),
        ([{"__name__": "up", "job": "a"}], ["job=a"]),
    ],
)
def test_series_are_named_by_the_labels_that_differ(labels, names):
    assert answer_of(*labels).table(["series"])["series"].tolist() == 2 * names


def test_a_name_is_kept_when_other_series_appear():
    naming = Naming(["series"])
    first = [(("host", "x"), ("job", "a")), (("host", "y"), ("job", "a"))]
    naming.of(first)
    later = naming.of([(("host", "x"), ("job", "b")), *first])
    assert [group for group, _ in later] == [("host=x job=b",), ("x",), ("y",)]


def test_labels_left_over_by_the_keys_become_channels():
    labels = [{"__name__": m, "host": h, "ip": h * 2} for h in "xy" for m in ("cpu", "mem")]
    answer = answer_of(*labels)
    assert answer.table(["host"]).iloc[:2, 1:].to_dict("list") == {
        "host": ["x", "y"],
        "cpu": [0, 2],
        "mem": [1, 3],
    }
    assert answer.table().shape == (2, 5)
    assert answer.group_for(["value"]) == "series"
    assert answer.group_for(answer.table().columns[1:]) is None
    with pytest.raises(InputError, match="Did you mean 'host'"):
        answer.table(["hosts"])


def test_pages_join_and_special_values_are_read():
    pages = [
        matrix([{"metric": {"h": "x"}, "values": [[60.5, "NaN"], [120, "+Inf"]]}]),
        matrix([{"metric": {"h": h}, "values": [[120, "+Inf"], [180, "1e3"]]} for h in "yx"]),
    ]
    table = parse_answer(pages).table()
    assert table["time"][0] == pd.Timestamp(60_500, unit="ms", tz="UTC")
    np.testing.assert_array_equal(table[["x", "y"]].T, [[np.nan, np.inf, 1000]] * 2)


def test_cloudwatch_metric_data_comes_newest_first_and_may_be_partial():
    times = ["2026-03-03T01:05:00+01:00", "2026-03-03T00:00:00Z"]
    results = [
        {"Id": "m1", "Label": "cpu", "Timestamps": times, "Values": [2, 1]},
        {
            "Id": "m2",
            "Label": "cpu",
            "Timestamps": times[:1],
            "Values": [3],
            "StatusCode": "PartialData",
        },
        {"Id": "m3", "Label": "idle", "Timestamps": [], "Values": []},
    ]
    answer = parse_answer({"MetricDataResults": results, "Messages": []})
    assert answer.table(["series"]).iloc[:, 1:].values.tolist() == [
        ["cpu m1", 1],
        ["cpu m1", 2],
        ["cpu m2", 3],
    ]
    assert "PartialData" in answer.notes[0]
    assert "idle" in answer.notes[1]


def test_cloudwatch_statistics():
    points = [{"Timestamp": 1772409600 + s, "Average": s, "Unit": "Percent"} for s in (300, 0)]
    answer = parse_answer({"Label": "CPUUtilization", "Datapoints": points})
    assert answer.group_for(()) is None
    assert answer.table()["CPUUtilization"].tolist() == [0, 300]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"status": "error", "errorType": "bad_data", "error": "unclosed"}, "error: unclosed"),
        (matrix([]), "no samples"),
        (matrix([{"metric": {}, "histograms": [[1, {}]]}]), "histogram_quantile"),
        ({"status": "success", "data": {"resultType": "vector", "result": []}}, "query_range"),
        ({"MetricDataResults": []}, "no samples"),
        ({"MetricDataResults": [{"Id": "m", "Timestamps": [1], "Values": []}]}, "damaged"),
    ],
)
def test_an_answer_without_samples_says_why(content, message):
    with pytest.raises(InputError, match=message):
        parse_answer(content)


@pytest.mark.parametrize(
    "content", [[], [1], {"status": "success", "data": []}, [{"status": "error"}]]
)
def test_other_json_is_no_answer(content):
    assert parse_answer(content) is None
