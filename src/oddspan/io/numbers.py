"""Numbers as people and spreadsheets write them."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from oddspan.core.errors import InputError, counted, listed
from oddspan.core.types import Floats, Ints
from oddspan.io.units import unit_factor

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
    r"(?P<before>[-+(]?)\s?(?P<currency>[$€£¥₹]?)\s?(?P<sign>-?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?(?P<after>[-)]?)"
    r"\s?(?P<unit>[%$€£¥₹]|°?[^\W\d_]{1,5}(?:/[^\W\d_]{1,3})?)?"
)
_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,' ]\d{3}|,\d\d)*[,' ]\d{3})(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?"),
}
_IP_ADDRESS = re.compile(r"((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.|$)){4}")
_SAMPLE = 200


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
    return -size if negative else size, parts["currency"] or parts["unit"] or ""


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


def to_numbers(column: pd.Series, decimal: str | None, notes: list[str]) -> pd.Series | None:
    """A text column's values, or None if it does not hold numbers. Stray cells become NaN."""
    sample = sample_of(column)
    if sample and not any(any_number(cell) and not _IP_ADDRESS.fullmatch(cell) for cell in sample):
        return None
    if sample and all(map(str.isdecimal, sample)):
        # Nanoseconds since 1970 do not fit in a float.
        text = as_text(column)
        with suppress(pa.ArrowInvalid):
            whole = pc.if_else(pc.equal(text, ""), None, text).cast(pa.int64())
            return pd.Series(pd.Int64Dtype().__from_arrow__(whole), column.index, name=column.name)
    # A workbook's true numbers do not follow the decimal mark of its text cells.
    typed = np.zeros(len(column), dtype=bool)
    if column.dtype == object:
        typed[:] = [isinstance(cell, float | int | Decimal) for cell in column]
    values = np.empty(len(column))
    values[typed] = column[typed].astype(float)
    values[~typed], strays = _parse(column[~typed], decimal, notes)
    if len(strays):
        numbers = values[~np.isnan(values)]
        words = strays.filter(pc.invert(pc.starts_with(strays, "#")))
        # A sensor may say "offline" most of the time, but in few words beside its many readings.
        if len(numbers) <= len(words) and len(pd.unique(numbers)) < 5 * len(words.unique()):
            return None
        notes.append(
            f"Column {column.name!r} has {counted(len(strays), 'cell')} with no number, such as "
            f"{strays[0].as_py()[:30]!r}, counted as missing."
        )
    return pd.Series(values, column.index, name=column.name, copy=False)


def _parse(column: pd.Series, decimal: str | None, notes: list[str]) -> tuple[Floats, pa.Array]:
    """The values of text cells, and the cells that are not numbers."""
    text = as_text(column)
    mark = decimal_mark(sample_of(column)) or decimal
    bare = pc.match_substring_regex(text, rf"^-?\d+([{mark or '.'}]\d+)?([eE][-+]?\d+)?$")
    values = np.full(len(text), np.nan)
    rows = bare.to_numpy(zero_copy_only=False)
    values[rows] = pc.replace_substring(text.filter(bare), ",", ".").cast(pa.float64())

    rest = text.filter(pc.invert(bare)).dictionary_encode()
    spellings = rest.dictionary.to_pylist()
    if mark is None and (mark := decimal_mark(spellings)) is None:
        for cell in spellings:
            if "," in cell and parse_number(cell, ","):
                raise ambiguous_number(cell)
    parsed = [parse_number(cell, mark or ".") for cell in spellings]
    which = rest.indices.to_numpy()
    values[~rows] = np.array([number[0] if number else np.nan for number in parsed])[which]
    stray = np.array([number is None for number in parsed], dtype=bool)[which]

    cell_units = np.array([number[1] if number else "" for number in parsed], dtype=object)[which]
    if _to_one_unit(values, np.flatnonzero(~rows), cell_units, column.name, notes):
        return values, rest.dictionary.take(which[stray])
    # 20 kg and 30 lb, or 950 and 1st, are not on one scale.
    units = sorted({number[1] for number in parsed if number} - {""})
    lettered = np.array([bool(number and number[1].isalpha()) for number in parsed], bool)[which]
    unlettered = np.count_nonzero(np.abs(values) > 0) - np.count_nonzero(values[~rows][lettered])
    if unlettered > lettered.sum():
        stray |= lettered
        values[np.flatnonzero(~rows)[lettered]] = np.nan
    elif len(units) > 1 or (unlettered and lettered.any()):
        if 4 * stray.sum() < len(text):
            mixed = listed(units if len(units) > 1 else [*units, "none"])
            notes.append(f"Column {column.name!r} mixes units ({mixed}).")
        return np.full(len(text), np.nan), text
    return values, rest.dictionary.take(which[stray])


def _to_one_unit(
    values: Floats, rows: Ints, units: np.ndarray, name: str, notes: list[str]
) -> bool:
    """Convert ``values``, whose ``rows`` have ``units``, to the commonest unit, if all can be."""
    counts = Counter(units[np.abs(values[rows]) > 0])
    counts[""] += int(np.count_nonzero(np.abs(values) > 0)) - counts.total()
    target = max(counts, key=counts.__getitem__)
    factors = {unit: unit_factor(unit, target) for unit in +counts}
    if len(factors) < 2 or None in factors.values():
        return False
    values[rows] *= [factors.get(unit) or 1 for unit in units]
    notes.append(f"Column {name!r} was converted to {target or 'plain numbers'} throughout.")
    return True
