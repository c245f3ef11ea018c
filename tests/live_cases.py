"""Seeded series for the tests of streams."""

import numpy as np
import pandas as pd

DAY = 288
"""Rows, at five minutes each."""

MONDAY = "2026-03-02"


def noise(rows, seed=0):
    return np.random.default_rng(seed).normal(size=rows)


def hours(days):
    return np.arange(days * DAY) % DAY / 12


def traffic(days, seed=0):
    """A daily cycle between 40 and 160, with 3% noise."""
    return (100 - 60 * np.cos(hours(days) * np.pi / 12)) * (1 + 0.03 * noise(days * DAY, seed))


def timed(values, freq="5min", start=MONDAY):
    columns = values if isinstance(values, dict) else {"load": values}
    rows = len(next(iter(columns.values())))
    return pd.DataFrame({"time": pd.date_range(start, periods=rows, freq=freq), **columns})


def row_of(times):
    return ((pd.Series(times) - pd.Timestamp(MONDAY)) // pd.Timedelta("5min")).tolist()


def spans(events):
    """The first and last row of each event."""
    return list(zip(row_of(events["start"]), row_of(events["end"]), strict=True))


def fleet(hosts):
    """A long table in time order, from each host's values. A host has no row where it has NaN."""
    parts = [timed(values).assign(host=host).dropna() for host, values in hosts.items()]
    return pd.concat(parts).sort_values("time", kind="stable").reset_index(drop=True)


def log_of(live, frame, size):
    updates = [live.update(frame[start : start + size]) for start in range(0, len(frame), size)]
    return pd.concat([update.log for update in updates if update.changes], ignore_index=True)
