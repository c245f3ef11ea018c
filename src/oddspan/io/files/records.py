"""JSON and JSON Lines."""

import json
from typing import Any

import pandas as pd

from oddspan.core.errors import InputError
from oddspan.io import limits
from oddspan.io.files.monitoring import Answer, parse_answer
from oddspan.io.files.ragged import CUT_SHORT


def read_json(text: str, notes: list[str]) -> pd.DataFrame | Answer:
    """The table in a JSON text: records, columns, or an object that wraps a list of records."""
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
    if isinstance(content, dict):
        content = _unwrapped(content)
    if not isinstance(content, list | dict):
        raise InputError("The JSON holds no table. Give a list of records.")
    if isinstance(content, list) and any(isinstance(row, dict) for row in content):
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


def _unwrapped(content: dict[str, Any]) -> Any:
    if isinstance(content.get("columns"), list) and isinstance(content.get("data"), list):
        frame = pd.DataFrame(content["data"], content.get("index"), content["columns"])
        return frame.to_dict("series")
    lists = [value for value in content.values() if isinstance(value, list)]
    records = [rows for rows in lists if all(isinstance(row, dict) for row in rows)]
    if len(records) == 1:
        return records[0]
    nested = [value for value in content.values() if isinstance(value, dict)]
    is_row = any(not isinstance(value, list | dict) for value in content.values()) and not lists
    return [content] if is_row or (nested and lists) else content
