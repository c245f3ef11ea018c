"""Delimited text whose lines are not all rows of the table."""

import csv
from collections.abc import Iterator
from itertools import chain
from typing import TextIO

from oddspan.core.errors import InputError, counted
from oddspan.io.layout import is_value


def open_quote(where: str) -> InputError:
    """The error for a quote that swallows the rows after it."""
    return InputError(f"{where}, a quote opens that is not closed. Remove or close it.")


def even_out(
    lines: Iterator[tuple[int, str]], copy: TextIO, separator: str, width: int, notes: list[str]
) -> None:
    """Copy the rows of data among numbered lines, each with ``width`` fields."""
    remarks, short = [], []
    writer = csv.writer(copy, delimiter=separator, lineterminator="\n")
    for number, line in lines:
        is_whole = line.endswith("\n")
        if line.isspace():
            continue
        if separator == " ":
            line = " ".join(line.split()) + "\n"
        if line.count(separator) == width - 1 and '"' not in line:
            copy.write(line)
            continue
        rest = chain([line], (following for _, following in lines))
        try:
            row = next(csv.reader(rest, delimiter=separator, skipinitialspace=True))
        except csv.Error:
            raise open_quote(f"On line {number:,}") from None
        if len(row) >= width and not "".join(row[width:]).strip():
            writer.writerow(row[:width])
        elif line.startswith("#") or not any(is_value(cell.strip()) for cell in row):
            remarks += [number] if line.strip(f"{separator} \t\n\x1a") else []
        elif len(row) > width:
            raise InputError(
                f"Line {number:,} has {len(row)} fields, and the table has {width} columns. "
                "Quote cells that hold the separator, or pass --separator or --header-row."
            )
        elif "\n" in row[-1]:
            raise open_quote(f"On line {number:,}")
        elif is_whole:
            short.append(number)
            writer.writerow(row + [""] * (width - len(row)))
        else:
            notes.append("Skipped the last line, which is cut short.")
    if remarks:
        notes.append(f"Skipped {counted(len(remarks), 'line')} of text, from line {remarks[0]:,}.")
    if short:
        notes.append(
            f"The last columns count as missing in {counted(len(short), 'row')} with too few "
            f"fields, from line {short[0]:,}."
        )
