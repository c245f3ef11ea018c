import numpy as np
import pandas as pd
import pytest

import oddspan

FILTERS = [{}, {}, {"direction": "down"}, {"min_duration": 2}, {"min_change": "10%"}]


def awkward(rng):
    rows = rng.choice([20, 60, 400])
    channels = [
        lambda: rng.normal(size=rows),
        lambda: np.full(rows, 0.1),
        lambda: np.where(rng.random(rows) < 0.7, np.nan, rng.normal(size=rows)),
        lambda: (rng.random(rows) < 0.05).astype(float),
        lambda: np.arange(rows) + 1e15,
        lambda: rng.standard_cauchy(rows) * 1e30,
    ]
    frame = pd.DataFrame({f"c{n}": rng.choice(channels)() for n in range(rng.choice([1, 3]))})
    start = rng.choice([0, rng.integers(rows), rows - 3])
    frame.iloc[start : start + rng.choice([1, 12]), 0] = rng.choice([0, 50, 3.4e38])
    start = rng.integers(1, rows)
    frame.iloc[start : start + rng.choice([0, 9]), : rng.choice([1, 3])] = np.nan
    steps = np.cumsum(rng.choice([0, 1, 8, 3000], rows, p=[0.02, 0.97, 0.007, 0.003]))
    times = [
        steps,
        steps / 10,
        1_700_000_000 + 60 * steps,
        pd.to_timedelta(steps, unit="s"),
        pd.Timestamp("2026-03-28", tz="Europe/Berlin") + pd.to_timedelta(steps, unit="h"),
        pd.Timestamp("2026-03-02") + pd.to_timedelta(steps, unit="D"),
    ]
    return frame.assign(time=times[rng.integers(len(times))]).sample(frac=1, random_state=rng)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("detector", ["auto", "zscore"])
def test_events_flags_and_explanations_agree_on_awkward_input(detector):
    for seed in range(150):
        rng = np.random.default_rng(seed)
        frame = awkward(rng)
        result = oddspan.detect(frame, detector=detector, **rng.choice(FILTERS))
        events, times = result.events, result.series.times
        assert events["id"].is_unique
        assert events["start"].is_monotonic_increasing
        assert [str(why) for why in result.explanations] == events["explanation"].tolist()
        assert not events["explanation"].str.contains(r"\b(?:nan|inf)\b").any()
        assert (
            np.isfinite(events[events["kind"] != "missing"][["observed", "expected"]]).all().all()
        )
        inside = np.zeros(len(times), dtype=bool)
        for event in events.itertuples():
            inside |= (times >= event.start) & (times <= event.end)
        assert inside.tolist() == result.flags.tolist(), seed
