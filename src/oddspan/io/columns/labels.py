"""Columns that mark known anomalies."""

import numpy as np
import pandas as pd

from oddspan.core.errors import InputError
from oddspan.core.types import Ints
from oddspan.io.cells.names import find_name, is_label, plain
from oddspan.io.cells.numbers import MISSING, any_number, as_text
from oddspan.io.columns.table import Table

_NORMAL = {"normal", "no", "n", "ok", "good", "benign", "nominal", "falsch", "faux"}
_MOST_TYPES = 100


def label_columns(table: Table) -> list[str]:
    """The columns that hold labels, the likeliest first. Only a name can make one a label."""
    chosen, channels = table.options.label_column, table.options.columns or ()
    named = [name for name in table.kinds if is_label(name) and name not in channels]
    named.sort(key=lambda name: plain(name) in ("class", "changepoint"))
    found = [name for name in named if _has_few_kinds(table.frame[name])]
    return found if chosen is None else [find_name(chosen, table.kinds), *found]


def to_labels(column: pd.Series) -> Ints:
    """0 for a normal row, else its anomaly type. Named types are numbered alphabetically."""
    codes, kinds = pd.factorize(column)
    written = as_text(kinds).to_pylist()
    cells = list(map(plain, written))
    parsed = [
        (0.0, "") if cell in _NORMAL or text.lower() in MISSING else any_number(text)
        for cell, text in zip(cells, written, strict=True)
    ]
    numbers = [number[0] for number in parsed if number]
    if odd := [number for number in numbers if not 0 <= number < 2**53 or number % 1]:
        raise InputError(
            f"Column {column.name!r} holds {odd[0]:g}. "
            "A label is 0 for a normal row, and a positive whole number or a name for an anomaly."
        )
    words = sorted({cell for cell, number in zip(cells, parsed, strict=True) if not number})
    types = {word: at for at, word in enumerate(words, int(max(numbers, default=0)) + 1)}
    labels = [n[0] if n else types[cell] for cell, n in zip(cells, parsed, strict=True)]
    return np.array([*labels, 0], dtype=np.int64)[codes]


def _has_few_kinds(column: pd.Series) -> bool:
    """Tells labels from a measurement such as a temperature anomaly."""
    kinds = as_text(column.dropna().drop_duplicates().iloc[: _MOST_TYPES + 1]).to_pylist()
    numbers = map(any_number, kinds)
    return len(kinds) <= _MOST_TYPES and not any(n[0] % 1 > 0 for n in numbers if n)
