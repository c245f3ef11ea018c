"""What can be wrong with one channel, each as a condition and a phrase in the user's units."""

import math
from dataclasses import dataclass

import numpy as np

from oddspan.core.events import spans_of
from oddspan.core.types import Floats, Ints
from oddspan.explainers.auto.departure import SOME_SUPPORT, Departure, departures
from oddspan.explainers.auto.scene import FLOOR, Scene
from oddspan.explainers.readings import present, usual_range
from oddspan.explainers.rules import Condition
from oddspan.explainers.wording import exact, extent, numbers, placed

WEAK_SUPPORT = 0.3
"""Below this support, a cut that is not clear says nothing."""

_SHIFTED = 6.0
_SHORTEST_STILL = 5
_STILL_DISTANCE = 10.0


@dataclass(frozen=True)
class Finding:
    """One true statement. It is ``clear`` when chance and drift are unlikely to explain it.

    ``support`` says how well it fits the anomaly's rows and no others, from 0 to 1, and
    ``distance`` how many normal spreads away they lie.
    """

    condition: Condition
    phrase: str
    support: float
    distance: float
    clear: bool
    usual: tuple[float, float] | None = None
    yardsticks: tuple[int, ...] = ()


def level(scene: Scene, column: int) -> Finding | None:
    """The channel above its normal values, below them, or both. None if either part is missing."""
    found = departures(scene.normal[column], scene.rows[column])
    if not found:
        return None
    best, other = found
    name, intervals, support = scene.names[column], best.intervals, best.support
    down, up = sorted(found, key=lambda side: side.sign)
    if other.clear and down.cut < up.cut:
        caught = up.caught + down.caught
        support = max(support, 2 * caught / (caught + up.false + down.false + up.rows))
        intervals = down.intervals + up.intervals
        low, high, *usual = numbers(down.extreme, up.extreme, *best.usual)
        verb = "noisier than usual," if _noisier(scene, column) else "swings"
        phrase = f"{name} {verb} from {low} to {high} (normally {extent(*usual)})"
    else:
        phrase = f"{name} {_beyond(best, scene.rows[column])}"
    distance = distance_of(best, scene, column)
    clear = best.clear or (support >= WEAK_SUPPORT and best.sign * _shift(scene, column) > _SHIFTED)
    return Finding(Condition(column, intervals), phrase, support, distance, clear, best.usual)


def change(scene: Scene, column: int) -> Finding | None:
    """The channel moving further from row to row than usual: noise, or a jump on a trend."""
    odd, usual = (np.abs(steps) * scene.units[column] for steps in scene.changes(1, column))
    found = next((side for side in departures(usual, odd) if side.sign > 0), None)
    if found is None:
        return None
    name = scene.names[column]
    if _noisier(scene, column):
        now, before = numbers(odd.mean(), usual.mean())
        phrase = f"{name} noisier than usual, moving {now} a row (normally {before})"
        clear = True
    else:
        step, most = numbers(found.extreme, found.usual[1])
        phrase = f"{name} jumps by {step} in one row (normally by up to {most})"
        clear = found.clear and not found.repeated
    condition = Condition(column, ((-math.inf, -found.cut), (found.cut, math.inf)), change=True)
    return Finding(condition, phrase, found.support, distance_of(found, scene, column), clear)


def stillness(scene: Scene, column: int) -> Finding | None:
    """The channel stuck at one value, or barely moving, for far longer than it ever is."""
    rows, normal = present(scene.rows[column]), present(scene.normal[column])
    if len(rows) < _SHORTEST_STILL or len(normal) < 2 * _SHORTEST_STILL:
        return None
    name, usual = scene.names[column], usual_range(normal)
    first, length = _longest_run(rows)
    if length >= max(_SHORTEST_STILL, 2 * _longest_run(normal)[1]) and np.ptp(normal) > 0:
        value = float(rows[first])
        at, *edges = numbers(value, *usual)
        phrase = f"{name} stuck at {at} for {length:,} rows (normally {extent(*edges)})"
        condition = Condition(column, ((value, value),))
        return Finding(
            condition, phrase, max(length / len(rows), SOME_SUPPORT), _STILL_DISTANCE, True
        )
    now, steps = float(np.median(np.abs(np.diff(rows)))), np.abs(np.diff(normal))
    quietest = float(np.quantile(steps, 0.1))
    if len(rows) < 2 * _SHORTEST_STILL or now >= quietest:
        return None
    moving, before = numbers(now, float(np.median(steps)))
    phrase = f"{name} quieter than usual, moving {moving} a row (normally {before})"
    condition = Condition(column, ((-quietest, quietest),), change=True)
    return Finding(condition, phrase, SOME_SUPPORT, _STILL_DISTANCE, True)


def absence(scene: Scene, column: int) -> Finding | None:
    """The channel without any reading, for far longer than it ever is."""
    gaps = spans_of(np.isnan(scene.normal[column]))
    longest = np.diff(gaps).max(initial=0)
    rows = scene.rows[column]
    if not np.isnan(rows).all() or len(rows) <= 2 * longest or longest == scene.normal.shape[1]:
        return None
    phrase = f"{scene.names[column]} has no readings"
    return Finding(Condition(column, ()), phrase, 1, _STILL_DISTANCE, True)


def plain(scene: Scene, order: Ints) -> Finding:
    """Where the first channel with a reading lies, when nothing about any stands out."""
    column = int(order[np.isnan(scene.rows).all(axis=1)[order].argmin()])
    rows = present(scene.rows[column])
    if not len(rows):
        return Finding(Condition(column, ()), f"{scene.names[column]} has no readings", 0, 0, False)
    phrase = placed(scene.names[column], rows, scene.usual_range(column))
    return Finding(
        Condition(column, ((float(rows.min()), float(rows.max())),)), phrase, 0, 0, False
    )


def distance_of(found: Departure, scene: Scene, column: int) -> float:
    """A departure's distance in normal spreads, with the floor that keeps tiny blips tiny."""
    return found.distance / (found.spread + FLOOR * float(scene.units[column]))


def _beyond(found: Departure, rows: Floats) -> str:
    extreme, *usual, _ = numbers(found.extreme, *found.usual, found.cut)
    side = "above" if found.sign > 0 else "below"
    part = "" if found.caught == found.rows else f" in {found.caught:,} of {found.rows:,} rows"
    normally = f"normally {extent(*usual)}"
    if found.false_share > 0.01:
        normally += f", but {side} {exact(found.cut)} in {found.false_share:.0%} of rows"
    if found.caught == np.count_nonzero(rows == found.extreme):
        return f"at {extreme}{part} ({normally})"
    verb = "reaching" if found.sign > 0 else "falling to"
    return f"{side} {exact(found.cut)}{part}, {verb} {extreme} ({normally})"


def _shift(scene: Scene, column: int) -> float:
    """The anomaly's mean as a z-score among the means of earlier stretches of its length."""
    length, line = scene.stop - scene.start, scene.line[column]
    if scene.start < 2 * length + _SHORTEST_STILL:
        return 0.0
    sums = np.cumsum(line[: scene.start])
    means = (sums[length:] - sums[:-length]) / length
    return float((line[scene.start : scene.stop].mean() - means.mean()) / (means.std() + 1e-12))


def _noisier(scene: Scene, column: int) -> bool:
    """Whether most steps are larger than nine in ten normal ones."""
    odd, usual = (np.abs(steps) for steps in scene.changes(1, column))
    if min(len(odd), len(usual)) < 2 * _SHORTEST_STILL:
        return False
    return bool((usual < np.median(odd)).mean() > 0.9 and odd.mean() > 2 * usual.mean())


def _longest_run(readings: Floats) -> tuple[int, int]:
    """The first row and the length of the longest run of one value."""
    repeats = spans_of(readings[1:] == readings[:-1])
    if not len(repeats):
        return 0, 1
    start, stop = repeats[np.argmax(repeats[:, 1] - repeats[:, 0])]
    return int(start), int(stop - start) + 1
