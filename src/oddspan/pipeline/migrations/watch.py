"""What a watch of format 1 kept beside its state."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any


def unsent_lines(path: Path, rows_seen: int, say: Callable[[str], None]) -> list[dict[str, Any]]:
    """The lines that it was about to print, if the state that raised them was saved."""
    if not path.exists():
        return []
    try:
        waiting = json.loads(path.read_bytes())
        if waiting["rows_seen"] != rows_seen:
            return []
        return [dict(json.loads(line)) for line in waiting["lines"].splitlines()]
    except (ValueError, KeyError, TypeError, AttributeError):
        say(f"{path} is damaged, so the last events before the stop may not have been printed.")
        return []
