import numpy as np
import pandas as pd
import polars as pl
import pytest
from examples import Jump, server

import oddspan
from oddspan import InputError


@pytest.fixture(params=[Jump, "auto_causal"])
def detector(request):
    return request.param


def untidy():
    """The example with missing rows, missing readings and a repeated row."""
    frame = server().drop([700, 701, 1200])
    frame.loc[[50, 900], "cpu"] = np.nan
    return pd.concat([frame.loc[:1000], frame.loc[1000:]], ignore_index=True)


def followed(live, frame, size):
    updates = [live.update(frame[start : start + size]) for start in range(0, len(frame), size)]
    log = pd.concat([update.log for update in updates if update.changes], ignore_index=True)
    return (
        np.concatenate([u.scores for u in updates]),
        np.concatenate([u.flags for u in updates]),
        log,
    )


@pytest.mark.parametrize("train", [None, server(seed=1, spike=False)], ids=["warm-up", "trained"])
def test_chunks_give_what_detect_gives(detector, train):
    frame = untidy()
    whole = oddspan.detect(frame, train, detector)
    logs = []
    for size in (7, 200, len(frame)):
        scores, flags, log = followed(oddspan.stream(train, detector=detector), frame, size)
        assert np.array_equal(scores, whole.scores)
        assert np.array_equal(flags, whole.flags)
        logs.append(log)
    assert logs[0].equals(logs[1])
    assert logs[0].equals(logs[2])
    closed = logs[0][logs[0]["status"] == "closed"]
    for column in ("start", "end", "score"):
        assert closed[column].tolist() == whole.events[column].tolist()
    assert closed["channels"].iloc[0] == ["memory_mb"]


@pytest.mark.parametrize("cut", [0, 10, 800, 1499])
def test_a_saved_stream_resumes_exactly(detector, cut, tmp_path):
    frame, live = untidy(), oddspan.stream(detector=detector)
    if cut:
        live.update(frame[:cut])
    live.save(tmp_path / "stream")
    resumed = oddspan.stream(model=oddspan.load(tmp_path / "stream", Jump))
    expected, actual = live.update(frame[cut:]), resumed.update(frame[cut:])
    assert np.array_equal(actual.scores, expected.scores)
    assert len(actual.log)
    assert actual.log.equals(expected.log)


def test_single_rows_come_in_any_form():
    frame = server()[:6]
    live = oddspan.stream(detector=Jump)
    forms = [frame[:1], frame.iloc[1], frame.iloc[2].to_dict(), frame[3:3], frame[3:]]
    scores = np.concatenate([live.update(rows).scores for rows in forms])
    assert np.array_equal(scores, oddspan.detect(frame, detector=Jump).scores)


def test_arrays_are_numbered_on():
    live = oddspan.stream(detector=Jump)
    live.update(np.zeros((10, 2)))
    live.update([0, 0])
    assert live.update(np.array([900, 0])).events[["start", "status"]].values.tolist() == [
        [11, "open"]
    ]
    assert live.update(np.array([[900, 0]])).events["status"].tolist() == ["closed"]


def test_a_stream_leaves_its_model_alone():
    model = oddspan.fit(server(), detector=Jump)
    oddspan.stream(model=model).update(server())
    assert model.fitted.last_ is None


def test_what_looks_ahead_cannot_stream():
    with pytest.raises(InputError, match="auto looks ahead"):
        oddspan.stream(detector="auto")
    with pytest.raises(InputError, match="OrionFixed looks ahead"):
        oddspan.stream(detector=Jump, threshold="orion_fixed")


ROW_FORMS = {
    "frame": lambda frame, row: frame[row : row + 1],
    "indexed frame": lambda frame, row: frame.set_index("time")[row : row + 1],
    "series": lambda frame, row: frame.iloc[row],
    "indexed series": lambda frame, row: frame.set_index("time").iloc[row],
    "mapping": lambda frame, row: frame.iloc[row].to_dict(),
    "text": lambda frame, row: frame.iloc[row].to_dict() | {"time": str(frame["time"][row])},
    "records": lambda frame, row: frame[row : row + 1].to_dict("records"),
    "named tuple": lambda frame, row: next(frame[row:].itertuples(index=False)),
    "polars": lambda frame, row: pl.from_pandas(frame)[row],
}


@pytest.mark.parametrize("form", ROW_FORMS)
def test_a_stream_may_keep_to_one_form_of_row(form):
    frame = server()[:8].drop(index=5).reset_index(drop=True)
    frame.loc[[2, 3], "cpu"] = [np.nan, np.inf]
    live = oddspan.stream(detector=Jump)
    updates = [live.update(ROW_FORMS[form](frame, row)) for row in range(len(frame))]
    assert [update.times[0] for update in updates] == frame["time"].tolist()
    expected = oddspan.detect(frame, detector=Jump).scores
    assert [update.scores[0] for update in updates] == expected.tolist()


def test_an_update_with_no_change_has_the_usual_columns():
    live = oddspan.stream(detector=Jump)
    assert live.update([]).events.empty
    quiet, eventful = live.update(server()[:10]).events, live.update(server()[10:]).events
    assert quiet.empty
    assert quiet.dtypes.equals(eventful.dtypes)


def test_a_saved_stream_keeps_its_reading_options(tmp_path):
    oddspan.stream(detector=Jump, day_first=True).save(tmp_path / "stream")
    update = oddspan.load(tmp_path / "stream", Jump).update({"date": "03/04/2026", "a": 1})
    assert update.times[0].month == 4


def test_a_model_of_the_default_detector_starts_a_stream():
    train = server(seed=1, spike=False)
    scores = oddspan.stream(model=oddspan.fit(train)).update(server()).scores
    assert np.array_equal(scores, oddspan.stream(train).update(server()).scores)


def test_frames_that_each_start_their_index_again_are_numbered_on():
    live, chunk = oddspan.stream(detector=Jump), pd.DataFrame({"a": [np.nan, 1, np.nan, 2, 3]})
    assert [list(live.update(chunk.dropna()).times) for _ in range(2)] == [[1, 3, 4], [5, 7, 8]]
