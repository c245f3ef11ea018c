"""Dates and times as people and programs write them.

Anything but ISO 8601 is cut into a date, a clock time and a zone. Each has few distinct
spellings, which are parsed once, so a column may mix formats and still be read quickly.
"""

import re
from collections.abc import Callable, Iterable
from datetime import date, datetime, timedelta, timezone
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from dateutil import parser

from oddspan.core.durations import DAY, HOUR, MINUTE
from oddspan.core.errors import InputError
from oddspan.core.ticks import ticks_of
from oddspan.core.types import Floats
from oddspan.io.errors import AmbiguousDateError, TableError

_OFFSET = r"[+-]\d\d(?::?\d\d)?"
_PARTS = (
    r"^(?P<before>.*?)(?:(?:^|T|[ ,_:@]+)(?P<clock>\d\d?:\d\d)"
    r"(?:(?P<second>:\d\d)(?P<fraction>[.,]\d+)?)?"
    r"[ \x{202f}]?(?P<half>[AaPp]\.?[Mm]\.?)?"
    rf" ?(?P<zone>(?:UTC|GMT)?{_OFFSET}|Z|[A-Z]{{2,4}}T|[A-Z]ST|UTC)?(?P<after> .*)?)?$"
)
_PARTS_OF_ONE = re.compile(_PARTS.replace(r"\x{202f}", "\u202f"))
_RESPELLINGS = (
    (r"""^(?:="|['\[])(.*)["'\]]$""", r"\1"),
    (r"(\d)(?:\[[\w/+-]+\]| \([\w ]+\))$", r"\1"),  # The zone's name in Java and JavaScript.
    (r"( [+-]\d{4}) [A-Z]+$", r"\1"),  # And in Go.
    (r"(\d)[T_](\d\d)-?(\d\d)-?(\d\d)", r"\1 \2:\3:\4"),
    (r"^(\d{8}) (\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4"),
    (r"([-./]\d+) (\d\d?)\.(\d\d)\.(\d\d)", r"\1 \2:\3:\4"),
    (r"( \d\d?)h(\d\d)$", r"\1:\2"),
    (r"(\d:\d\d:\d\d):(\d{3})$", r"\1.\2"),
    (r"( [ap])\. m\.", r"\1m"),
)
"""Rarer spellings, as the usual ones. Python and Arrow must both understand each pattern."""
_YEAR_LAST = re.compile(r"(?:[A-Za-z]{3,9},? )?(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_YEAR_FIRST = re.compile(r"(\d{4}) ?[-/.年] ?(\d\d?) ?[-/.月] ?(\d\d?)日?")
_QUARTER = re.compile(r"(\d{4})[- ]?Q([1-4])|Q([1-4])[- ](\d{4})")
_WEEK = re.compile(r"\d{4}-W\d\d(-\d)?")
_MONTH = re.compile(r"\d{4}[-/]\d\d|\d\d?/\d{4}|(19|20)\d{6}|.*[A-Za-z]{3}.*")
_ZONE_HOURS = {"Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "BST": 1, "WEST": 1, "CET": 1, "CEST": 2}
_ZONE_HOURS |= {"EET": 2, "EEST": 3, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13, "EDT": -4}
_ZONE_HOURS |= {"EST": -5, "CDT": -5, "CST": -6, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
_EPOCH = date(1970, 1, 1)


@lru_cache(maxsize=1024)
def _parts(cell: str) -> re.Match[str] | None:
    if len(cell) >= 80:
        return None
    for pattern, usual in _RESPELLINGS:
        cell = re.sub(pattern, usual, cell)
    return _PARTS_OF_ONE.match(cell)


def _all_parts(text: pa.Array) -> pa.StructArray:
    for pattern, usual in _RESPELLINGS:
        if any(re.search(pattern, cell) for cell in text[:20].to_pylist()):
            text = pc.replace_substring_regex(text, pattern, usual)
    return pc.extract_regex(text, _PARTS)


def is_date(cell: str) -> bool:
    """Whether a cell holds a date, with or without a time of day."""
    parts = _parts(cell)
    if not parts or cell.isdigit():
        return False
    day = parts["before"] + (parts["after"] or "")
    return not (np.isnan(_midnight(day, True)) and np.isnan(_midnight(day, False)))


def is_clock(cell: str) -> bool:
    """Whether a cell holds a time of day and no date."""
    parts = _parts(cell)
    return bool(parts and parts["clock"] and not parts["before"] and not parts["after"])


def is_half_day(cell: str) -> bool:
    """Whether a cell holds the AM or PM of a clock time."""
    return cell.replace(".", "").upper() in ("AM", "PM")


def day_order(cells: Iterable[str]) -> bool | None:
    """Whether dates such as 31/01/2026 put the day first. None if they leave it open."""
    dates = [found for cell in cells if (found := _YEAR_LAST.match(cell.strip()))]
    by_day = next((found[0] for found in dates if int(found[1]) > 12), None)
    by_month = next((found[0] for found in dates if int(found[3]) > 12), None)
    if by_day and by_month:
        raise InputError(f"The dates mix day-first ({by_day}) and month-first ({by_month}) order.")
    if by_month:
        return False
    if by_day:
        firsts, lasts = ({found[part] for found in dates} for part in (1, 4))
        if len(dates[0][4]) == 2 and len(lasts) > 2 * len(firsts) and len(firsts) < 4:
            raise _year_may_lead(by_day)
        return True
    # No country that writes dates with points puts the month first.
    return True if any(found[2] == "." for found in dates) else None


def refuse_leaping_years(times: pd.DatetimeIndex, cell: str) -> None:
    """Raise if dates such as ``cell`` have two digits for a year, and only those change."""
    if (found := _YEAR_LAST.match(cell.strip())) and len(found[4]) == 2:
        days, months, years = (np.diff(part) for part in (times.day, times.month, times.year))
        if ((days == 0) & (months == 0) & (years > 0)).any():
            raise _year_may_lead(found[0])


def _year_may_lead(date: str) -> TableError:
    return TableError(
        f"Dates such as {date} may begin with the year. Write years with four digits, "
        "or pass --day-first if they begin with the day."
    )


def shows_whole_days(times: pd.DatetimeIndex) -> bool:
    """Whether some hour is not on a 12-hour clock."""
    hours = times.hour.to_numpy()
    return bool(((hours < 1) | (hours > 12)).any())


def refuse_half_days(times: pd.DatetimeIndex) -> None:
    """Raise if written times go from 12:59 back to 01:00, and never reach 13:00."""
    hours, steps = times.hour.to_numpy(), np.diff(ticks_of(times)) / 1e9
    wraps = (hours[:-1] == 12) & (hours[1:] == 1) & (steps < 0) & (steps > -DAY / 2)
    is_in_order = np.mean((steps < 0) & ~wraps) < 0.1 if wraps.any() else False
    if is_in_order and not shows_whole_days(times):
        raise TableError(
            f"The times go back from {times[wraps.argmax()]} to 1 o'clock, as on a 12-hour clock "
            "with no AM and PM. Save them with those, or pass --time-column none."
        )


def to_times(
    text: pa.Array, day_first: bool | None, notes: list[str], usual: bool | None = None
) -> tuple[pd.DatetimeIndex, bool | None]:
    """The times in a column of text, NaT where there is none, and whether the day comes first.

    The ``usual`` order holds where neither ``day_first`` nor the dates settle it.
    """
    if (times := _from_iso(text)) is not None:
        return times, day_first
    parts = _all_parts(text)
    days = _joined(parts, "before", "after")
    _refuse_half_converted(spellings := days.unique().to_pylist())
    if day_first is None:
        day_first = usual if (shown := day_order(spellings)) is None else shown
        for cell in spellings if day_first is None else ():
            if (found := _YEAR_LAST.match(cell)) and int(found[1]) != int(found[3]):
                raise AmbiguousDateError(
                    f"Dates such as {found[0]} are ambiguous: the day or the month may come first. "
                    "Pass --day-first or --month-first (in Python, day_first=True or False)."
                )
    seconds = _each(days, lambda day: _midnight(day, bool(day_first)))
    seconds += _each(_joined(parts, "clock", "second", "half"), _clock)
    offsets = _each(_joined(parts, "zone"), _offset)
    known = ~np.isnan(seconds)
    zones = np.unique(offsets[known])
    zoned = not np.isnan(zones).all()
    if zoned and np.isnan(zones).any():
        raise InputError(
            f"Some times have a UTC offset and others, such as "
            f"{text[int(np.argmax(known & np.isnan(offsets)))].as_py()!r}, have none."
        )
    if zoned:
        seconds -= offsets
    nanoseconds = _fractions(parts)
    is_fine = (nanoseconds % 1000).any() and np.abs(seconds[known]).max(initial=0) < 2**63 / 1e9
    unit, scale = ("ns", 1) if is_fine else ("us", 1000)
    ticks = np.where(known, seconds, 0).astype(np.int64) * (10**9 // scale) + nanoseconds // scale
    times = pd.DatetimeIndex(ticks.view(f"M8[{unit}]")).where(known)
    if len(zones) > 1:
        notes.append("The times have several UTC offsets, so they are given in UTC.")
    return in_zone(times, zones[0] if len(zones) == 1 else 0) if zoned else times, day_first


def _refuse_half_converted(dates: list[str]) -> None:
    """A spreadsheet of the other day order converts dates to the 12th, wrongly, and no others."""
    days = {int(found[3]) for date in dates if (found := _YEAR_FIRST.fullmatch(date))}
    left = [sorted(map(int, f.group(1, 3))) for date in dates if (f := _YEAR_LAST.fullmatch(date))]
    if days & {month for month, _ in left} and max(days) <= 12 < min(day for _, day in left):
        raise InputError(
            "Only the dates up to the 12th of a month are true dates, so a spreadsheet has swapped "
            "their days and months. Read the file that it was made from."
        )


def to_seconds(text: pa.Array) -> Floats:
    """Times of day as seconds since midnight, NaN where there is none."""
    parts = _all_parts(text)
    seconds = _each(_joined(parts, "clock", "second", "half"), lambda c: _clock(c) if c else np.nan)
    return seconds + _fractions(parts) / 1e9


def _from_iso(text: pa.Array) -> pd.DatetimeIndex | None:
    """The quick way, for ISO 8601 with no offset or the same one throughout."""
    first = text[0].as_py() if len(text) else ""
    zone = re.search(rf"(?<=:\d\d)(?:\.\d+)?(Z|{_OFFSET})$", first)
    if zone and not pc.all(pc.ends_with(text, zone[1])).as_py():
        return None
    for unit in ("us", "ns"):
        kind = pa.timestamp(unit, "UTC" if zone else None)
        try:
            text[:1].cast(kind)  # A failing cast takes long to get through a whole column.
            times = pd.DatetimeIndex(text.cast(kind).to_numpy(zero_copy_only=False))
        except pa.ArrowInvalid:
            continue
        return in_zone(times, _offset(zone[1])) if zone else times
    return None


def in_zone(utc: pd.DatetimeIndex, offset: float) -> pd.DatetimeIndex:
    """Times of UTC with no zone, as those of a zone ``offset`` seconds east."""
    return utc.tz_localize("UTC").tz_convert(timezone(timedelta(seconds=offset)))


def _joined(parts: pa.StructArray, *fields: str) -> pa.Array:
    cells = [pc.fill_null(pc.struct_field(parts, field), "") for field in fields]
    return pc.binary_join_element_wise(*cells, pa.scalar("", cells[0].type))


def _each(text: pa.Array, parse: Callable[[str], float]) -> Floats:
    coded = text.dictionary_encode()
    parsed = np.array([parse(cell) for cell in coded.dictionary.to_pylist()], dtype=float)
    return parsed[coded.indices.to_numpy()]


def _fractions(parts: pa.StructArray) -> np.ndarray:
    digits = pc.utf8_slice_codeunits(_joined(parts, "fraction"), 1, 10)
    return pc.utf8_rpad(digits, 9, "0").cast(pa.int64()).to_numpy()


@lru_cache(maxsize=1024)
def _midnight(text: str, day_first: bool) -> float:
    """Seconds from 1970 to the start of a date; NaN if the text is no date."""
    try:
        return float((_date(text.strip(), day_first) - _EPOCH).days * DAY)
    except (ValueError, ArithmeticError):
        return np.nan


def _date(text: str, day_first: bool) -> date:
    if found := _YEAR_FIRST.fullmatch(text):
        return date(*map(int, found.groups()))
    if found := _YEAR_LAST.fullmatch(text):
        first, second, year = int(found[1]), int(found[3]), int(found[4])
        if len(found[4]) == 2:
            year += 2000 if year < 69 else 1900
        return date(year, second, first) if day_first else date(year, first, second)
    if found := _QUARTER.fullmatch(text):
        return date(int(found[1] or found[4]), 3 * int(found[2] or found[3]) - 2, 1)
    if _WEEK.fullmatch(text):
        return date.fromisoformat(text)
    if not _MONTH.fullmatch(text):
        raise ValueError(text)
    # dateutil takes what the text lacks from a default: two defaults show whether it had to.
    one, other = (
        parser.parse(text, default=datetime(year, month, 1), ignoretz=True)
        for year, month in ((2000, 1), (2004, 3))
    )
    if one != other or one.time() != datetime.min.time():
        raise ValueError(text)
    return one.date()


def _clock(text: str) -> float:
    """Seconds since midnight for 13:05, 13:05:09 or 1:05PM."""
    if not text:
        return 0.0
    digits = text.rstrip("AaPpMm.")
    hours, minutes, seconds = map(int, [*digits.split(":"), "0"][:3])
    if half := text[len(digits) :]:
        hours = hours % 12 + (12 if half[0] in "Pp" else 0)
    valid = hours <= 24 and minutes < 60 and seconds <= 60
    return float(hours * HOUR + minutes * MINUTE + seconds) if valid else np.nan


@lru_cache(maxsize=64)
def _offset(zone: str) -> float:
    """Seconds east of UTC. NaN for no zone or an unknown one, whose times stay as written."""
    if found := re.search(r"([+-])(\d\d):?(\d\d)?", zone):
        seconds = int(found[2]) * HOUR + int(found[3] or 0) * MINUTE
        return float(f"{found[1]}{seconds}") if seconds < DAY else np.nan
    return _ZONE_HOURS.get(zone, np.nan) * HOUR
