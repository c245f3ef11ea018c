"""A situation, the mistakes of some flags in it, and the register of recipes."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import oddspan

RECIPES = {}


@dataclass
class Situation:
    values: np.ndarray
    step: str
    faults: list = field(default_factory=list)
    """Half-open rows that events must cover."""
    allowed: list = field(default_factory=list)
    trained: int = 0
    cover: float = 0.6

    def frame(self):
        start = "2026-03-01" if self.step == "MS" else "2026-03-02"
        times = pd.date_range(start, periods=len(self.values), freq=self.step)
        return pd.DataFrame(self.values, times).add_prefix("c")

    def detect(self):
        frame = self.frame()
        train = frame[: self.trained] if self.trained else None
        return oddspan.detect(frame[self.trained :], train=train)

    def mistakes(self, flags):
        flags = np.concatenate([np.zeros(self.trained, bool), flags])
        right = np.zeros(len(flags), bool)
        for start, stop in self.faults + self.allowed:
            right[start:stop] = True
        events = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
        true = [right[start:stop] for start, stop in events if right[start:stop].any()]
        missed = sum(flags[start:stop].mean() < self.cover for start, stop in self.faults)
        spill = sum((~rows).sum() for rows in true)
        most = max(2 * len(self.faults), sum(stop - start for start, stop in self.faults) / 2)
        counts = {
            "missed": missed,
            "false": len(events) - len(true),
            "spill": spill * (spill > most),
        }
        return {name: int(count) for name, count in counts.items() if count}


def recipe(make):
    RECIPES[make.__name__] = lambda seed: make(
        np.random.default_rng([seed, *make.__name__.encode()])
    )
    return make
