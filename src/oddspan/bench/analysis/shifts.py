"""Judging how one pipeline changed. A ``pair`` holds its rows with ``side`` "old" and "new"."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from oddspan.bench.analysis import statistics as stats
from oddspan.metrics.catalog import LOWER_IS_BETTER

SIDES = ["old", "new"]
REGRESSION = "REGRESSION"

TOLERANCE = 0.01
"""A loss of quality up to this size is no regression, however sure it is."""

SLOWDOWN = 2.0
LEAST_LOST_SECONDS = 1.0
"""A slowdown counts if it surely exceeds ``SLOWDOWN`` and adds this much to the total."""

_ROW = ["dataset", "signal", "side"]


class Shift(NamedTuple):
    """``low`` and ``high`` are the ends of the change's paired 95% interval over signals."""

    figure: str
    old: float
    new: float
    change: float
    low: float = np.nan
    high: float = np.nan
    verdict: str = ""


def quality(pair: pd.DataFrame, names: Sequence[str]) -> Iterator[Shift]:
    """The shift of each figure that both sides have, as a mean over datasets."""
    for name in dict.fromkeys(names):
        points, draws = [], []
        for _, rows in pair.groupby("dataset"):
            points.append(stats.figures_by(rows, ["side"], [name])[name][SIDES].to_numpy())
            draws.append(stats.pooled(name, stats.resampled_sums(rows, SIDES, [name], "side")))
        old, new = stats.mean_of_defined(points)
        if np.isfinite(change := new - old):
            [low], [high] = stats.interval(np.diff(stats.mean_of_defined(draws)))
            sure = (low > 0 or high < 0) and abs(change) > TOLERANCE
            gain = -change if name in LOWER_IS_BETTER else change
            yield Shift(name, old, new, change, low, high, _verdict(gain if sure else 0))


def runtime(pair: pd.DataFrame, judged: bool) -> Iterator[Shift]:
    """The change is a factor: the geometric mean over the signals that both sides finished."""
    finished = pair[pair["status"] == "OK"].groupby(_ROW)["elapsed"].mean()
    seconds = finished.unstack("side").reindex(columns=SIDES).dropna().clip(lower=1e-6)
    if seconds.empty:
        return
    logs = np.log(seconds["new"] / seconds["old"]).to_numpy()
    # The bootstrap takes results, so the factors stand as one contestant's on one dataset.
    rows = pd.DataFrame({"dataset": "", "signal": range(len(logs)), "side": "", "log": logs})
    draws = stats.pooled("log", stats.resampled_sums(rows, [""], ["log"], "side"))
    [low], [high] = np.exp(stats.interval(draws))
    old, new = seconds.sum()
    sure = (low > SLOWDOWN or high < 1 / SLOWDOWN) and abs(new - old) > LEAST_LOST_SECONDS
    verdict = _verdict(-logs.mean() if judged and sure else 0)
    yield Shift("seconds (factor)", old, new, np.exp(logs.mean()), low, high, verdict)


def failures(pair: pd.DataFrame) -> Iterator[Shift]:
    """A failure is no noise: one signal that newly fails is a regression."""
    failed = pair["status"].ne("OK").groupby([pair[key] for key in _ROW]).any()
    old, new = (failed.xs(side, level="side") for side in SIDES)
    change = new.sum() - old.sum()
    verdict = _verdict(-1 if (new & ~old).any() else -change)
    yield Shift("failed signals", old.sum(), new.sum(), change, verdict=verdict)


def _verdict(gain: float) -> str:
    return "better" if gain > 0 else REGRESSION if gain < 0 else ""
