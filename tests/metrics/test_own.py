import numpy as np
import pandas as pd
import pytest

import oddspan
from oddspan.core.errors import InputError
from oddspan.metrics import own

LABELS, FLAGS, SCORES = [0, 2, 2, 0], [0, 1, 0, 1], [0.1, 0.9, 0.3, 0.5]


def wrong_rows(labels, flags):
    return np.sum(labels != flags)


def test_a_metric_is_a_function_its_address_or_an_entry_point(tmp_path, monkeypatch):
    (file := tmp_path / "peak_metric.py").write_text("def peak(labels, scores): return max(scores)")
    monkeypatch.setattr(own, "installed", lambda: {"roc": "sklearn.metrics:roc_auc_score"})
    metrics = ["roc", "sklearn.metrics:recall_score", f"{file}:peak", wrong_rows]
    figures = oddspan.evaluate(LABELS, FLAGS, SCORES, metrics)
    assert figures == dict(zip([*metrics[:3], "wrong_rows"], [0.75, 0.5, 0.9, 2], strict=True))
    assert own.column_of(f"{file}:peak") == "peak_metric:peak"


def test_a_metric_gets_copies_in_time_order():
    def first(labels, scores):
        value, scores[:] = scores[0], 0
        return value

    scores = np.array(SCORES)
    assert oddspan.evaluate(LABELS, None, scores, [first], times=pd.Index([4, 3, 2, 1])) == {
        "first": 0.5
    }
    oddspan.evaluate(LABELS, None, scores, [first])
    assert scores.tolist() == SCORES


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("math:pi", "not a function"),
        ("math:nothing", "Cannot import"),
        (3, "a name or a function"),
        (lambda a, b: 0, "parameter named flags"),
        (lambda labels, scores: 0, "needs scores"),
        (lambda labels, flags: "high", "gave no number"),
        (lambda labels, flags: 1 / 0, "ZeroDivisionError"),
    ],
)
def test_a_faulty_metric_gives_one_message(metric, message):
    with pytest.raises(InputError, match=message):
        oddspan.evaluate(LABELS, FLAGS, metrics=[metric])
