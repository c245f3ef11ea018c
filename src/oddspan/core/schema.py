"""How a table was read, so that later rows can be read the same way."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, Self, TypeAlias

TimeKind: TypeAlias = Literal["date", "clock", "number", "serial", "digits"]
"""``clock`` is a time of day, ``serial`` a spreadsheet's date number, ``digits`` is 20260131."""


@dataclass(frozen=True)
class Schema:
    """The columns' roles and spellings. What is None or absent has not shown itself yet."""

    channels: tuple[str, ...] = ()
    time_columns: tuple[str, ...] = ()
    time_kind: TimeKind | None = None
    day_first: bool | None = None
    utc_offset: float | None = None
    """In seconds, of dates that were written with one."""
    decimals: dict[str, str] = field(default_factory=dict)
    """The decimal mark of each channel."""
    units: dict[str, str] = field(default_factory=dict)
    """The unit of each channel's values, such as ``ms``; empty for plain numbers."""

    def state(self) -> dict[str, Any]:
        """The schema as JSON values."""
        return asdict(self)

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> Self:
        """The schema that ``state`` described."""
        names = {name: tuple(state[name]) for name in ("channels", "time_columns")}
        return cls(**{**state, **names})
