"""The separator, names and decimal mark of delimited text, told from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from oddspan.io.cells.names import distinct_names
from oddspan.io.cells.numbers import ambiguous_number, decimal_mark, parse_number
from oddspan.io.cells.times import is_clock, is_date
from oddspan.io.files.layout import find_layout, is_value
from oddspan.io.options import ReadOptions

_SAR_BANNER = re.compile(r"Linux \S+ \(.*?\)\s+(\S+)\s")


@dataclass
class Dialect:
    """How the lines of a table are written."""

    separator: str
    names: list[str]
    decimal: str | None
    first_day: str = ""
    """The date in the banner of sar, whose rows have only times of day."""


def find_dialect(
    lines: list[str], options: ReadOptions, notes: list[str]
) -> tuple[Dialect, int, list[list[str]]]:
    """The dialect, how many lines lie above the data, and the rows of data among the lines."""
    separator = options.separator
    if hint := re.fullmatch(r'"?sep=(.)"?', lines[0].rstrip("\n"), re.IGNORECASE):
        separator, lines = separator or hint[1], ["\n", *lines[1:]]
    separator = separator or _find_separator(lines)
    rows, first_lines = split_lines(lines, separator)
    if separator == " " and (commented := next((r for r in rows if r[:1] == ["#"]), None)):
        del commented[0]
    layout = find_layout(rows, options.header_row)
    notes += layout.notes
    start, data = first_lines[layout.start], [row for row in rows[layout.start :] if any(row)]
    width = Counter(map(len, data)).most_common(1)[0][0] if data else 0
    names = layout.names or distinct_names(range(width))
    if not any(any(row[len(names) :]) for row in data):
        names = distinct_names(names + [""] * (width - len(names)))
    elif width == len(names) + 1 and separator == " " and (at := _clock_after_date(data[0])):
        names = distinct_names([*names[:at], "", *names[at:]])
    elif width == len(names) + 1 and _has_row_names(data, lines[start], separator):
        names = distinct_names(["", *names])
    decimal, banner = options.decimal or _find_decimal(data, separator), _SAR_BANNER.match(lines[0])
    return Dialect(separator, names, decimal, banner[1] if banner else ""), start, data


def _clock_after_date(row: list[str]) -> int:
    """Where a space has cut a time in two, or 0."""
    return next((at for at in range(1, len(row)) if is_clock(row[at]) and is_date(row[at - 1])), 0)


def _has_row_names(data: list[list[str]], first_line: str, separator: str) -> bool:
    """R writes no header above row names. A decimal comma can add a field too."""
    labels = [row[0] for row in data]
    if len(set(labels)) < len(labels):
        return False
    is_counted = all(map(str.isdigit, labels)) and (separator != "," or is_date(data[0][1]))
    return is_counted or bool(re.match(r'"[^"]*"[^"]', first_line))


def _find_separator(lines: list[str]) -> str:
    """The separator that cuts the lines into the largest share of numbers and times."""
    filled = [line for line in lines if line.strip()]
    late = [line[:2000] for line in filled[-20:]]
    shares = {}
    for separator in "\t;|,":
        rows = split_lines(late, separator)[0]
        cut = [row for row in rows if len(row) > 1]
        if cut and (2 * len(cut) >= len(rows) or len(cut) > 1):
            cells = [cell for row in rows for cell in row if cell]
            shares[separator] = sum(map(is_value, cells)) / max(1, len(cells))
    whole = [line.strip().strip('"') for line in late]
    values = sum(map(is_value, whole))
    with_commas = [line.strip().strip('"') for line in filled if "," in line][:50]
    if set(shares) <= {","} and with_commas and all(map(is_value, with_commas)):
        bare = [line.strip() for line in filled[:20] if "," not in line]
        if "," not in filled[0] or any(map(is_value, bare)):
            return "\t"  # One column, of numbers with commas in them.
    if set(shares) == {","} and not re.search(r"\D,|,\D", "".join(late)):
        cells = "".join(late).split()
        shares[" "] = sum(map(is_value, cells)) / len(cells)  # The commas may be decimal marks.
    if shares:
        return max(shares, key=shares.__getitem__)
    spaced = sum(len(line.split()) > 1 and any(map(is_value, line.split())) for line in whole)
    return " " if 2 * spaced >= len(whole) > 2 * values else ","


def _find_decimal(rows: list[list[str]], separator: str) -> str | None:
    """The decimal mark of the rows. Semicolons between fields speak for decimal commas."""
    cells = [cell for row in rows for cell in row][:3000]
    if (mark := decimal_mark(cells)) or separator in ", ":
        return mark
    for column in zip(*rows, strict=False):
        marked = [
            cell for cell in column if ("." in cell or "," in cell) and parse_number(cell, ",")
        ]
        if marked and any(cell.isdigit() and cell != "0" for cell in column):
            raise ambiguous_number(marked[0])
    has_commas = any("," in cell and parse_number(cell, ",") for cell in cells)
    return "," if has_commas and separator == ";" else None


def split_lines(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows' trimmed cells, and the line on which each row starts."""
    if separator == " ":
        lines = [line.strip() for line in lines]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows, first_lines = [], [0]
    for row in reader:
        rows.append([cell.strip() for cell in row])
        first_lines.append(reader.line_num)
    return rows, first_lines
