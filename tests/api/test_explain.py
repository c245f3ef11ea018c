import numpy as np
import pandas as pd
import polars as pl
import pytest
from expecting import ByHour, hourly_steps

import oddspan
from oddspan.explainers import EXPLAINERS
from oddspan.explainers.tree import Tree

START, END = "2026-03-01 10:00", "2026-03-01 10:29"
ODD = list(range(600, 630))


def metrics(seed, shift):
    values = np.random.default_rng(seed).normal(size=(900, 3))
    values[ODD, 1] += shift
    frame = pd.DataFrame(values, columns=["cpu", "memory", "disk"])
    frame.insert(0, "time", pd.date_range("2026-03-01", periods=900, freq="min"))
    return frame


@pytest.fixture
def frame():
    return metrics(0, 12)


@pytest.mark.parametrize("method", EXPLAINERS.builtin)
def test_every_method_puts_the_shifted_channel_first(frame, method):
    settings = {"samples": 300} if method == "lime" else {}
    why = oddspan.explain(frame, START, END, method=method, **settings)
    assert why.ranking[0] == why.channels[0] == why.importance.idxmax() == "memory"
    assert why.importance.index.tolist() == ["cpu", "memory", "disk"]


def test_both_ends_are_included():
    values = np.zeros(50)
    values[[10, 12]] = 5, 9
    assert "in 2 of 3 rows, reaching 9" in str(oddspan.explain(values, 10, 12))


def test_predict_takes_any_input_and_matches_channels_by_name(frame, tmp_path):
    why = oddspan.explain(frame, START, END)
    frame.to_csv(tmp_path / "metrics.csv", index=False)
    reordered = frame[["disk", "memory", "time"]]
    bare = frame.drop(columns="time").to_numpy()
    for data in (tmp_path / "metrics.csv", reordered, frame["memory"], pl.from_pandas(frame), bare):
        assert np.flatnonzero(why.predict(data)).tolist() == ODD
    assert not why.predict(frame.assign(memory=np.nan)).any()
    with pytest.raises(oddspan.InputError, match="memory"):
        why.predict(frame.drop(columns="memory"))


def test_unordered_rows_give_the_same_answer_and_keep_their_order():
    frame = metrics(0, 0)
    frame["memory"] += np.arange(900) + 30 * (frame.index == 610)
    shuffled = frame.sample(frac=1, random_state=0)
    why = oddspan.explain(shuffled, START, END)
    assert str(why) == str(oddspan.explain(frame, START, END))
    assert sorted(shuffled.index[why.predict(shuffled)]) == [610, 611]


def test_training_data_or_a_saved_model_is_the_reference(frame, tmp_path):
    train = metrics(1, 0)[["time", "disk", "memory", "cpu"]]
    oddspan.fit(train, detector="zscore").save(tmp_path / "model")
    for reference in ({"train": train}, {"model": tmp_path / "model"}):
        why = oddspan.explain(frame.iloc[ODD], START, END, **reference)
        assert str(why).startswith("memory above")


def test_lime_explains_the_given_model(frame):
    model = oddspan.fit(metrics(1, 0), detector="zscore")
    assert oddspan.explain(frame, START, END, method="lime", model=model).channels == ["memory"]


def test_a_method_may_be_a_class_or_an_instance(frame):
    answers = {str(oddspan.explain(frame, START, END, method=m)) for m in ("tree", Tree, Tree())}
    assert len(answers) == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"start": END, "end": START}, "before it starts"),
        ({"start": "2027-01-01", "end": "2027-01-02"}, "runs from 2026-03-01"),
        ({"start": "soon"}, "soon"),
        ({"method": "exstrem"}, "Did you mean 'exstream'"),
        ({"most_channels": 0}, "most_channels"),
        ({"model": 3}, "oddspan.fit"),
    ],
)
def test_bad_arguments_get_a_message(frame, arguments, message):
    with pytest.raises(oddspan.InputError, match=message):
        oddspan.explain(frame, **{"start": START, "end": END} | arguments)


def test_a_range_that_is_odd_only_for_its_time_is_explained_by_the_expectation():
    frame = hourly_steps()
    frame.loc["2026-03-11 12:00":"2026-03-11 12:00"] -= 3
    model = oddspan.fit(frame, ByHour, width=2)
    why = oddspan.explain(frame, "2026-03-11 12:00", "2026-03-11 12:00", model=model)
    assert "at 12:00 on Wednesday 11 March" in str(why)
    assert str(why).endswith("below the expected 62")
