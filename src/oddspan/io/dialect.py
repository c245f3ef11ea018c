"""The separator and the decimal mark of delimited text, told from some of its lines."""

import csv

from oddspan.io.layout import is_value
from oddspan.io.numbers import ambiguous_number, decimal_mark, parse_number


def find_separator(lines: list[str]) -> str:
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
    if shares:
        return max(shares, key=shares.__getitem__)
    spaced = sum(len(line.split()) > 1 and any(map(is_value, line.split())) for line in whole)
    return " " if 2 * spaced >= len(whole) > 2 * values else ","


def find_decimal(rows: list[list[str]], separator: str) -> str | None:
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


def split_line(line: str, separator: str) -> list[str]:
    """One line's trimmed cells. A line that is no CSV at all is one cell."""
    try:
        return split_lines([line], separator)[0][0]
    except csv.Error:
        return [line[:80]]
