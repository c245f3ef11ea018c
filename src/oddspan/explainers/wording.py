"""Numbers as people write them."""

import math

from oddspan.core.types import Floats

_DIGITS = 3
_MOST_DIGITS = 15


def numbers(*values: float) -> list[str]:
    """Each value to three significant digits, or to as many more as tell them apart."""
    for digits in range(_DIGITS, _MOST_DIGITS + 1):
        texts = [_written(value, digits) for value in values]
        if len(set(texts)) >= len(set(values)):
            break
    return texts


def exact(value: float) -> str:
    """A value with all its digits."""
    return _written(value, _MOST_DIGITS)


def extent(low: str, high: str) -> str:
    """A range of written numbers, which may be a single one."""
    return low if low == high else f"{low} to {high}"


def placed(name: str, readings: Floats, usual: tuple[float, float] | None) -> str:
    """Where a channel's readings lie, and where they normally do."""
    low, high, *edges = numbers(readings.min(), readings.max(), *(usual or ()))
    normally = f"normally {extent(*edges)}" if usual else "no normal rows to compare with"
    return f"{name} at {extent(low, high)} ({normally})"


def joined(phrases: list[str], word: str, most: int = 5) -> str:
    """Phrases joined by "and" or "or", cut short when there are many."""
    rest = [f"{len(phrases) - most:,} more"] if len(phrases) > most else []
    return f" {word} ".join(phrases[:most] + rest)


def roundest(low: float, high: float) -> float:
    """The number with fewest digits strictly between two others, and nearest to their middle."""
    middle = low / 2 + high / 2
    if low < 0 < high:
        return 0.0
    for digits in range(1, _MOST_DIGITS + 1):
        rounded = float(f"{middle:.{digits}g}")
        if low < rounded < high:
            return rounded
    return middle


def _written(value: float, digits: int) -> str:
    if value == 0:
        return "0"
    if not 1e-5 <= abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = digits - 1 - math.floor(math.log10(abs(value)))
    text = f"{round(value, decimals):,.{max(decimals, 0)}f}"
    return text.rstrip("0").rstrip(".") if decimals > 0 else text
