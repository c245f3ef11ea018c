"""Times as people read them."""

import pandas as pd

from oddspan.core.ticks import is_timed, ticks_per_second

_EPOCH_UNITS = {1: "s", 10**3: "ms", 10**6: "us", 10**9: "ns"}
_LENGTHS = {"D": 10, "min": 16, "s": 19, "ms": 23, "us": 26, "ns": 29}


def as_dates(times: pd.Index | pd.Series, like: pd.Index | None = None) -> pd.Index:
    """Times that count from 1970 as dates in UTC, and others as they are.

    ``like`` holds the times of the whole series, which tell more surely what the numbers are.
    """
    times = pd.Index(times)
    per_second = None if is_timed(times) else ticks_per_second(times if like is None else like)
    if per_second is None:
        return times
    dates = pd.to_datetime(times, unit=_EPOCH_UNITS[per_second], utc=True, errors="coerce")
    # A float holds the seconds since 1970 to a quarter of a microsecond.
    return dates.round("us") if times.dtype.kind == "f" else dates


def zone_of(times: pd.Index) -> str:
    """The name of the time zone, if the times have one."""
    return str(getattr(as_dates(times[:1], times), "tz", None) or "")


def written(times: pd.Index | pd.Series, like: pd.Index) -> list[str]:
    """Times as text, without their zone, down to the finest unit that they or ``like`` use."""
    dates = as_dates(times, like)
    if not isinstance(dates, pd.DatetimeIndex):
        return [str(time) for time in dates]
    sample = as_dates(like[:1000], like).append(dates).tz_localize(None).dropna()
    length = next(n for unit, n in _LENGTHS.items() if (sample.floor(unit) == sample).all())
    return [time.isoformat(" ", "nanoseconds")[:length] for time in dates.tz_localize(None)]
