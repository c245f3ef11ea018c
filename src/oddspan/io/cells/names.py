"""What a column's name says about it."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from oddspan.core.errors import unknown_name
from oddspan.io.limits import MAX_CHANNELS

_UNIT = r"(_(time|utc|gmt|local|unix|epoch|iso|s|secs?|seconds|ms|millis|us|ns))*"
_STAMP = re.compile(
    r"(time_?stamp|date_?time|zeitstempel|ts|ds|date|datum|fecha|epoch|unix|unixtime)" + _UNIT
)
_MAYBE_TIME = re.compile(
    r"(t|(elapsed_|utc_|local_|event_)?time|\w+_(time_?stamp|date_?time|date)|zeit|uhrzeit|tiempo"
    r"|hora|temps|heure|elapsed|seconds|millis|(time_?)?step|tick|sample|frame|cycle|period"
    r"|year|yr|month|week|day|hour|minute)(_(index|idx|min|minutes|h|hours|days))?" + _UNIT
)
_IDENTIFIER = re.compile(r"(\w+_)?(id|uuid)|serial_(no|number)|table")
_SERIES_KEY = re.compile(
    r"(series|signal|sensor|device|machine|host|hostname|node|station|site|store|item|unit|group"
    r"|server|instance|pod|container|service|metric|field|tag|symbol|ticker)(_(no|name))?"
)
_ROW_COUNTER = re.compile(r"index|idx|row_?(no|number|names?)?|no|nr|obs|instant|unnamed_0|")
# What R calls the row names of a file that it saved and read again.
_R_ROW_NAMES = re.compile(r"X(\.\d+)?|\.\.\.\d+")
_CALENDAR = {
    "year": ("year|yr|yyyy|yy", 2999),
    "month": ("month|mnth|mth|mon|mo", 12),
    "day": ("day|dy|dd|dom|mday|day_?of_?month", 31),
    "hour": ("hour|hr|hh|hour_?of_?day", 24),
    "minute": ("minute|min|mn", 59),
    "second": ("second|sec|ss", 60),
    "weekday": ("week_?day|wday|dow|day_?of_?week|quarter|qtr|season", 7),
    "ordinal": ("doy|yday|day_?of_?year|week|wk|week_?of_?year", 366),
    "holiday": ("(is_)?(holiday|weekend|work(ing)?_?day)", 1),
}
_CALENDAR_NAME = re.compile("|".join(f"(?P<{part}>{own[0]})" for part, own in _CALENDAR.items()))
_LABEL = re.compile(
    r"(\w+_)?labels?|(is_?)?(anomaly|anomalous|outlier|attack)(_(flag|type|class))?"
    r"|normal_attack|(ground_?)?truth|y_true|class|changepoint"
)
_SUBSECOND = re.compile(r"([mun]|milli|micro|nano|sub_?)?s(ec(ond)?s?)?|seq(uence)?|n|counter")
_UNNAMED = re.compile(r"Unnamed: \d+")


@lru_cache(maxsize=MAX_CHANNELS)
def plain(name: str) -> str:
    """A name in lower case with words joined by underscores: "Time (ms)" gives "time_ms"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return "_".join(re.findall(r"[^\W_]+", spaced.casefold()))


def is_stamp(name: str) -> bool:
    """Whether the name can only mean a point in time."""
    return bool(_STAMP.fullmatch(plain(name)))


def may_be_time(name: str) -> bool:
    """Whether the name can mean time. "time" and "t" also name latencies and temperatures."""
    return is_stamp(name) or bool(_MAYBE_TIME.fullmatch(plain(name)))


def counts_within_a_time(name: str) -> bool:
    """Whether the name can mean the place of a row among those with one stamp."""
    return may_be_time(name) or may_count_rows(name) or bool(_SUBSECOND.fullmatch(plain(name)))


def is_unnamed(name: str) -> bool:
    """Whether the header left this column's name blank."""
    return bool(_UNNAMED.fullmatch(name))


def is_identifier(name: str) -> bool:
    """Whether the name is that of an ID."""
    return bool(_IDENTIFIER.fullmatch(plain(name)))


def may_name_series(name: str) -> bool:
    """Whether the name is one that tells the series of a long table apart."""
    return bool(_SERIES_KEY.fullmatch(plain(name)))


def may_count_rows(name: str) -> bool:
    """Whether the name can mean a row counter. An "index" may also measure air quality."""
    return bool(_ROW_COUNTER.fullmatch(plain(name)) or _R_ROW_NAMES.fullmatch(name))


def calendar_part(name: str) -> tuple[str, int] | None:
    """The part of a date that the name can mean, and the highest value that this part has."""
    found = _CALENDAR_NAME.fullmatch(plain(name))
    return (found.lastgroup, _CALENDAR[found.lastgroup][1]) if found and found.lastgroup else None


def is_label(name: str) -> bool:
    """Whether the name is that of a column of known anomalies."""
    return bool(_LABEL.fullmatch(plain(name)))


def distinct_names(header: Iterable[object]) -> list[str]:
    """Trimmed names, with blanks and repeats told apart as pandas does."""
    names: dict[str, None] = {}
    repeats: Counter[str] = Counter()
    for position, cell in enumerate(header):
        parts = cell if isinstance(cell, tuple) else (cell,)
        name = base = ".".join(map(str, parts)).strip() or f"Unnamed: {position}"
        while name in names:
            repeats[base] += 1
            name = f"{base}.{repeats[base]}"
        names[name] = None
    return list(names)


def find_name(wanted: str, names: Iterable[str], kind: str = "column") -> str:
    """The name that the user means, in any letter case."""
    known = list(names)
    if wanted in known:
        return wanted
    alike = [name for name in known if name.casefold() == wanted.strip().casefold()]
    if len(alike) != 1:
        raise unknown_name(kind, wanted, known)
    return alike[0]


def rejoined(pieces: Sequence[str], names: Iterable[str]) -> tuple[str, ...]:
    """A list that was cut at its commas, with the names that hold commas put together again."""

    def cut(name: str) -> tuple[str, ...]:
        return tuple(piece.replace('"', "").strip().casefold() for piece in name.split(","))

    whole = {cut(name): name for name in names if "," in name}
    lengths, found, at = sorted({len(key) for key in whole}, reverse=True), [], 0
    while at < len(pieces):
        runs = ((whole.get(cut(",".join(pieces[at : at + n]))), n) for n in lengths)
        name, length = next((run for run in runs if run[0] and "," not in pieces[at]), (None, 1))
        found.append(name or pieces[at])
        at += length
    return tuple(found)
