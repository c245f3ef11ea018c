"""JSON and JSON Lines."""

import json
import re
from itertools import islice
from typing import Any

import pandas as pd

from oddspan.core.errors import InputError, listed
from oddspan.io import limits
from oddspan.io.files.layout import is_value
from oddspan.io.files.monitoring import Answer, parse_answer
from oddspan.io.files.ragged import CUT_SHORT

_COMMENT_OR_FENCE = re.compile(r"\n(#|//|```).*")
_MOST_CELLS_OF_A_RECORD = 100
"""A list of more in one record is the table itself, and the record only its wrapper."""


def read_json(text: str, notes: list[str]) -> pd.DataFrame | Answer:
    """The table in a JSON text, however it is wrapped."""
    text = _COMMENT_OR_FENCE.sub("\n", f"\n{text}")[1:]
    if not text.strip():
        raise InputError("The file is empty.")
    try:
        content = json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg != "Extra data":
            raise InputError(f"This is not valid JSON: {error}") from None
        content = _json_lines(text.split("\n"), notes)
    if answer := parse_answer(content):
        return answer
    if not isinstance(content := _unwrapped(content), list):
        return content
    if any(isinstance(row, dict) for row in content):
        if not all(isinstance(row, dict) for row in content):
            raise InputError("The JSON mixes records with other values.")
        if text.count("{") > len(content):
            content = list(map(flattened, content))
        limits.check_shape(len(content), len(set().union(*content)))
    return pd.DataFrame(content)


def flattened(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """A record whose nested keys are joined by points."""
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= flattened(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def _json_lines(lines: list[str], notes: list[str]) -> list[Any]:
    content = []
    for number, line in enumerate(lines, 1):
        try:
            content += [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            if number < len(lines):
                raise InputError(f"Line {number:,} is not valid JSON: {error.msg}.") from None
            notes.append(CUT_SHORT)
    return content


def _unwrapped(content: Any) -> pd.DataFrame | list[Any]:
    """The rows inside some JSON or, if it holds columns or has times for keys, their frame."""
    if isinstance(content, list):
        first = flattened(content[0]) if content and isinstance(content[0], dict) else {}
        long = [key for key, value in first.items() if _cells(value) > _MOST_CELLS_OF_A_RECORD]
        if long and _cells(first[long[0]]) > len(content) > 1:
            raise InputError(
                f"The JSON holds several series, each in a list under {long[0]!r}. "
                "Give one list of records, each with its time and series."
            )
        return _unwrapped(content[0]) if long and len(content) == 1 else content
    if not isinstance(content, dict):
        raise InputError("The JSON holds no table. Give a list of records.")
    rows = content.get("data", content.get("values"))
    if isinstance(content.get("columns"), list) and isinstance(rows, list):
        return pd.DataFrame(rows, content.get("index"), content["columns"])
    if _is_by_time(content) and len(content) > _cells(next(iter(content.values()))):
        return pd.DataFrame(list(content.values()), list(content))
    parts = {k: part for k, part in content.items() if isinstance(part, list) or _cells(part) > 1}
    most = max(map(_cells, parts.values()), default=0)
    parts = {key: part for key, part in parts.items() if 2 * _cells(part) >= most}
    if all(isinstance(part, dict) and _is_record(part) for part in parts.values()):
        return [content]
    if all(_cells(part) == len(part) and not _holds_records(part) for part in parts.values()):
        return pd.DataFrame(parts)
    if len(parts) > 1 and "data" not in parts:
        raise InputError(f"The JSON holds several tables, under {listed(parts)}. Give one.")
    return _unwrapped(parts.get("data") or parts.popitem()[1])


def _cells(content: Any) -> int:
    """About how many values some JSON holds."""
    if isinstance(content, dict):
        return sum(map(_cells, content.values()))
    return len(content) and len(content) * _cells(content[0]) if isinstance(content, list) else 1


def _is_by_time(content: dict[str, Any]) -> bool:
    return bool(content) and all(map(is_value, islice(content, 20)))


def _is_record(content: dict[str, Any]) -> bool:
    """Whether an object holds only single values, under names."""
    parts = (part for part in content.values() if isinstance(part, list | dict))
    return not _is_by_time(content) and all(isinstance(p, dict) and _is_record(p) for p in parts)


def _holds_records(content: list[Any] | dict[str, Any]) -> bool:
    cells = content.values() if isinstance(content, dict) else content
    return any(isinstance(cell, list | dict) for cell in islice(cells, 1))
