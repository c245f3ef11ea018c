"""What a detection job keeps, so that a new metric or rule needs no new fit."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from safetensors.numpy import load, save

from oddspan.core.types import Bools, Floats, Ints
from oddspan.prepare.grid import Grid


@dataclass
class StoredFit:
    """Seconds come in pairs: wall, then processor."""

    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    """For each signal, arrays named ``<what> <signal>``."""
    fit_seconds: Floats = field(default_factory=lambda: np.zeros(2))
    held_out: Floats | None = None
    self_calibrating: bool = False

    @classmethod
    def load(cls, blob: bytes | None) -> Self:
        if blob is None:
            return cls()
        arrays = load(blob)
        calibrates = bool(arrays.pop("self calibrating", False))
        return cls(arrays, arrays.pop("fit"), arrays.pop("held out", None), calibrates)

    def save(self) -> bytes:
        own = {
            "fit": self.fit_seconds,
            "held out": self.held_out,
            "self calibrating": np.array(self.self_calibrating),
        }
        named = (self.arrays | own).items()
        return save({name: np.ascontiguousarray(one) for name, one in named if one is not None})

    def add(
        self,
        signal: str,
        grid: Grid,
        scores: Floats,
        labels: Ints,
        seconds: Sequence[float],
        note: str,
    ) -> None:
        """Keep a signal's scores by slot, and its labels by row."""
        small = np.result_type(*map(np.min_scalar_type, (labels.min(), labels.max())))
        arrays = {"scores": scores, "segments": grid.segments, "labels": labels.astype(small)}
        arrays["detect"] = np.array(seconds)
        if note:
            arrays["note"] = np.frombuffer(note.encode(), np.uint8)
        for name, rows in (("order", grid.order), ("slots", grid.slots)):
            if not np.array_equal(rows, np.arange(len(rows))):
                arrays[name] = rows
        self.arrays |= {f"{name} {signal}": array for name, array in arrays.items()}

    def add_flags(self, signal: str, rule: str, flags: Bools) -> None:
        """Keep flags by row that do not follow from the scores."""
        self.arrays[f"flags {rule} {signal}"] = np.packbits(flags)

    def flags(self, signal: str, rule: str) -> Bools | None:
        bits = self.arrays.get(f"flags {rule} {signal}")
        if bits is None:
            return None
        return np.unpackbits(bits, count=len(self.labels(signal))).astype(bool)

    def grid_and_scores(self, signal: str) -> tuple[Grid, Floats]:
        """A signal's grid and its scores by slot."""
        in_turn = np.arange(len(self.labels(signal)))
        order, slots = (self.arrays.get(f"{name} {signal}", in_turn) for name in ("order", "slots"))
        grid = Grid(order, slots, self.arrays[f"segments {signal}"])
        return grid, self.arrays[f"scores {signal}"]

    def labels(self, signal: str) -> np.ndarray:
        return self.arrays[f"labels {signal}"]

    def detect_seconds(self, signal: str) -> Floats:
        return self.arrays[f"detect {signal}"]

    def note(self, signal: str) -> str:
        return bytes(self.arrays.get(f"note {signal}", b"")).decode()
