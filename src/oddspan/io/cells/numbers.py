"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from oddspan.core.errors import InputError, counted, listed
from oddspan.core.types import Bools, Floats, Ints
from oddspan.io.cells.units import COUNTS, unit_factor

MISSING = frozenset(
    {"", "-", "--", "\u2013", "\u2014", "?", ".", "na", "n/a", "#n/a", "<na>", "nan", "nat"}
    | {"null", "none", "nil", "\\n", "undefined"}
)
_WORDS = {"true": 1.0, "false": 0.0} | {
    sign + word: float(f"{sign}inf")
    for sign in ("", "+", "-")
    for word in ("inf", "infinity", "\u221e")
}
_DRESSED = re.compile(
    r"(?:(?i:about|approx|circa|ca)\.? |[~≈] ?)?"
    r"(?P<before>[-+(]?)\s?(?P<currency>[$€£¥₹]?)\s?(?P<sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?(?P<after>[-)]?)"
    r"(?:\s?(?P<count>[kKM]|Mil|Bil|Tri|(?<=\d)[BT])\s(?=\S))?\s?(?!(?:st|nd|rd|th)$)"
    r"(?P<unit>[%$€£¥₹]|°?[^\W\d_]{1,5}|[^\W\d_]{0,9}[23]?/[^\W\d_]{1,6}[23]?)?"
)
_LIKE_A_NUMBER = r"^[-+\x{2212}(<>=≤≥~≈$€£¥₹ ]*[.,]?\d"
# 1.#INF and its like are how old Windows programs write no value.
_NOT_A_READING = r"#|^\d+(st|nd|rd|th)$"
_MULTIPLIERS = COUNTS | {"B": 1e9, "T": 1e12}
_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,' ]\d{3}|,\d\d)*[,' ]\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?"),
}
_IP_ADDRESS = re.compile(r"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.|$)){4}")
_SAMPLE = 200

DECIDING_ROWS = 5
"""A stream waits for this many rows, so they choose a column's unit, in a file too."""


@dataclass
class NumberFormat:
    """How a column is written. Reading it fills in what was None."""

    decimal: str | None = None
    unit: str | None = None
    unread: Ints | None = None
    """The rows, if any, whose cells look like numbers and could not be read."""


def parse_number(text: str, decimal: str) -> tuple[float, str] | None:
    """A cell's value and unit; NaN if it says that there is no value; None if it is no number."""
    text = unicodedata.normalize("NFKC", text).strip()
    if text.lower() in MISSING:
        return math.nan, ""
    text = text.replace("\u2212", "-").replace("\u2013", "-").replace("\u2019", "'")
    if text.lower() in _WORDS:
        return _WORDS[text.lower()], ""
    parts = _DRESSED.fullmatch(text)
    if not parts or not _DIGITS[decimal].fullmatch(parts["digits"]):
        return None
    if (parts["before"] == "(") != (parts["after"] == ")"):
        return None
    digits = re.sub(rf"[^\d{decimal}]", "", parts["digits"]).replace(",", ".")
    size = float(digits + (parts["exponent"] or ""))
    negative = parts["before"] == "-" or parts["sign"] or parts["after"]
    count, unit = parts["count"], parts["unit"] or ""
    if parts["currency"]:
        count, unit = count or unit, parts["currency"]
    if count and count not in _MULTIPLIERS:
        return None
    return (-size if negative else size) * _MULTIPLIERS[count or ""], unit


def any_number(text: str) -> tuple[float, str] | None:
    """Like `parse_number`, with whichever decimal mark fits."""
    return parse_number(text, ".") or parse_number(text, ",")


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark that most of the telling cells show, or None if none tells."""
    lead = 0
    for cell in cells:
        if ("," in cell or "." in cell) and not _IP_ADDRESS.fullmatch(cell):
            lead += (parse_number(cell, ".") is None) - (parse_number(cell, ",") is None)
        if abs(lead) == 20:
            break
    return None if lead == 0 else "," if lead > 0 else "."


def ambiguous_number(cell: str) -> InputError:
    """The error for a number such as 1,234 where nothing else tells the decimal mark."""
    return InputError(
        f"{cell!r} is ambiguous: its mark may set off thousands or decimals. "
        "Name the decimal mark with --decimal . or --decimal ,"
    )


def as_text(column: pd.Series | pd.Index) -> pa.Array:
    """A column's cells as trimmed text, with "" where one is missing."""
    text = pa.array(pd.Series(column, copy=False).astype("string[pyarrow]"))
    if isinstance(text, pa.ChunkedArray):
        text = text.combine_chunks()
    return pc.utf8_trim_whitespace(pc.fill_null(text, ""))


def sample_of(column: pd.Series) -> list[str]:
    """Some filled cells as text, from all along a column."""
    if len(column) > _SAMPLE:
        filled = np.flatnonzero(column.notna())
        column = column.iloc[filled[:: len(filled) // _SAMPLE | 1]]
    cells = (str(cell).strip() for cell in column.tolist())
    return [cell for cell in cells if cell.lower() not in MISSING]


def to_numbers(
    column: pd.Series, form: NumberFormat, notes: list[str], is_channel: bool = False
) -> pd.Series | None:
    """A text column's values, with NaN for stray cells.

    None if it holds something else, unless it is sure that it ``is_channel``.
    """
    sample = sample_of(column)
    readings = (any_number(cell) and not _IP_ADDRESS.fullmatch(cell) for cell in sample)
    if sample and not is_channel and not any(readings):
        return None
    if sample and all(map(str.isdecimal, sample)) and not form.unit:
        # Nanoseconds since 1970 do not fit in a float.
        text = as_text(column)
        with suppress(pa.ArrowInvalid):
            whole = pc.if_else(pc.equal(text, ""), None, text).cast(pa.int64())
            return pd.Series(pd.Int64Dtype().__from_arrow__(whole), column.index, name=column.name)
    # A workbook's true numbers do not follow the decimal mark of its text cells.
    typed = np.zeros(len(column), dtype=bool)
    if column.dtype == object:
        typed[:] = [isinstance(cell, float | int | Decimal) for cell in column]
    text = as_text(column.mask(typed) if typed.any() else column)
    form.decimal = (
        decimal_mark(sample_of(column[~typed]) if typed.any() else sample) or form.decimal
    )
    values, stray, units = _parse(text, form)
    values[typed] = column[typed].astype(float)

    odd, is_converted = _to_one_unit(values, units, form, is_channel)
    if is_converted and not is_channel:
        notes.append(
            f"Column {column.name!r} was converted to {form.unit or 'plain numbers'} throughout."
        )
    if odd.any() and not is_channel and 5 * odd.sum() >= np.count_nonzero(np.abs(values) > 0):
        if 4 * stray.sum() < len(text):
            mixed = listed(sorted({unit or "none" for unit in units[np.abs(values) > 0]}))
            notes.append(f"Column {column.name!r} mixes units ({mixed}).")
        return None
    values[odd] = np.nan
    if len(rows := np.flatnonzero(stray | odd)):
        strays, numbers = text.take(rows), values[~np.isnan(values)]
        words = strays.filter(pc.invert(pc.starts_with(strays, "#")))
        # A sensor may say "offline" most of the time, but in few words beside its many readings.
        is_wordy = len(numbers) <= len(words) and len(pd.unique(numbers)) < 5 * len(words.unique())
        if is_wordy and not is_channel:
            return None
        unread = odd[rows] | _matches(strays, _LIKE_A_NUMBER) & ~_matches(strays, _NOT_A_READING)
        form.unread = rows[unread] if unread.any() else None
        notes.append(
            f"Column {column.name!r} has {counted(len(strays), 'cell')} with no number, such as "
            f"{strays[0].as_py()[:30]!r}, counted as missing."
        )
    return pd.Series(values, column.index, name=column.name, copy=False)


def _matches(text: pa.Array, pattern: str) -> Bools:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


def _parse(text: pa.Array, form: NumberFormat) -> tuple[Floats, Bools, pd.Categorical]:
    """The values of text cells, which of them are not numbers, and their units."""
    bare = _matches(text, rf"^-?\d+([{form.decimal or '.'}]\d+)?([eE][-+]?\d+)?$")
    values, stray = np.empty(len(text)), np.zeros(len(text), bool)
    values[bare] = pc.replace_substring(text.filter(pa.array(bare)), ",", ".").cast(pa.float64())

    rest = text.filter(pa.array(~bare)).dictionary_encode()
    spellings, which = rest.dictionary.to_pylist(), rest.indices.to_numpy()
    form.decimal = form.decimal or decimal_mark(spellings)
    for cell in () if form.decimal else spellings:
        if "," in cell and parse_number(cell, ","):
            raise ambiguous_number(cell)
    parsed = [parse_number(cell, form.decimal or ".") for cell in spellings]
    values[~bare] = np.array([number[0] if number else np.nan for number in parsed])[which]
    stray[~bare] = np.array([number is None for number in parsed], dtype=bool)[which]
    numbered = {"": 0}
    codes = [numbered.setdefault(number[1] if number else "", len(numbered)) for number in parsed]
    units = np.zeros(len(text), np.int32)
    units[~bare] = np.array(codes, np.int32)[which]
    return values, stray, pd.Categorical.from_codes(units, list(numbered))


def _to_one_unit(
    values: Floats, units: pd.Categorical, form: NumberFormat, is_settled: bool
) -> tuple[Bools, bool]:
    """Convert values to the column's unit. Which cannot be, as lb among kg, and whether any was."""
    readings = np.isfinite(values) & (values != 0)
    present = list(units[readings].unique())
    if not present:
        return readings, False
    # A model that learned "45 ms" takes a file of plain numbers, and the other way round.
    is_other = "" in (form.unit, *present) and not any(
        unit_factor(u, form.unit or "") for u in present
    )
    if form.unit is None or (is_other and not is_settled):
        first = Counter(units[:DECIDING_ROWS][readings[:DECIDING_ROWS]]) or Counter(present[:1])
        form.unit = max(first, key=lambda u: (first[u], unit_factor(present[0], u) or 0))
    factors = np.array([_factor(unit, form.unit) for unit in units.categories])
    if is_settled and np.isnan(factors[0]):
        factors[0] = 1  # A stream whose writer drops the unit must not lose its rows.
    factors = factors[units.codes]
    odd = readings & np.isnan(factors)
    converted = readings & ~odd & (factors != 1)
    values[converted] *= factors[converted]
    return odd, bool(converted.any())


def _factor(unit: str, target: str) -> float:
    """A sign such as % or $ may be left off some cells. A unit in letters may not."""
    is_sign = not (unit and target) and not (unit or target)[:1].isalpha()
    return unit_factor(unit, target) or (1 if is_sign else math.nan)
