"""Setting runs, or result files such as Orion's, beside each other on the signals they share."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from oddspan.bench import leaderboard
from oddspan.bench import statistics as stats
from oddspan.bench.run import Run
from oddspan.core.errors import InputError, counted, listed
from oddspan.metrics.catalog import LOWER_IS_BETTER

TOLERANCE = 0.01
"""A loss of quality up to this size is no regression, however sure it is."""

SLOWDOWN = 2.0
LEAST_LOST_SECONDS = 1.0
"""A slowdown counts if it surely exceeds ``SLOWDOWN`` and adds this much to the total."""

_SIGNAL = ["dataset", "signal"]
_NEEDED = (*_SIGNAL, "pipeline", "status", "elapsed")
_GUARDED = ("weighted_f1", "normal_flagged", "hit_rate_100", "ed1_f1")
_SHOWN = ("normal_flagged", "weighted_f1")


@dataclass(frozen=True)
class Side:
    """One side of a comparison. A result file tells nothing of its suite or its hardware."""

    name: str
    results: pd.DataFrame
    explanations: pd.DataFrame = field(default_factory=pd.DataFrame)
    headline: str | None = None
    hardware: list[Any] | None = None

    @classmethod
    def of(cls, source: str | os.PathLike[str] | Run) -> "Side":
        """From a run, its folder, or a CSV file with Orion's columns."""
        if not isinstance(source, Run) and not Path(source).is_dir():
            return cls(os.fspath(source), _read_results(Path(source)))
        run = source if isinstance(source, Run) else Run(source)
        hardware = [machine["hardware"] for machine in run.sessions[-1]["machines"]]
        tables = run.detection_results, run.explanation_results
        return cls(str(run.folder), *tables, run.headline, hardware)


@dataclass(frozen=True)
class Comparison:
    standings: pd.DataFrame
    """Every detector of both sides, on the signals that the sides share."""
    shifts: pd.DataFrame
    """For each pipeline on both sides and each figure: old, new, the change and a verdict."""
    notes: list[str]

    @property
    def regressions(self) -> pd.DataFrame:
        return self.shifts[self.shifts["verdict"] == "REGRESSION"]


def compare(old: Side, new: Side, judge_runtime: bool = True) -> Comparison:
    """Shifts in quality, runtime and failures, with paired bootstrap intervals over signals."""
    headline = new.headline or old.headline or "f1"
    notes, shifts = [], []
    if judge_runtime and old.hardware and new.hardware and old.hardware != new.hardware:
        judge_runtime = False
        notes.append("The runs used different hardware, so runtime is not judged.")
    for before, after in ((old.results, new.results), (old.explanations, new.explanations)):
        if before.empty or after.empty:
            continue
        for pipeline in sorted(set(before["pipeline"]) & set(after["pipeline"])):
            own = [table[table["pipeline"] == pipeline] for table in (before, after)]
            if len(pair := _shared(own, ["old", "new"])):
                shifts += [(pipeline, *shift) for shift in _shifts(pair, headline, judge_runtime)]
            if lost := _count_signals(own[0]) - _count_signals(pair):
                notes.append(
                    f"Left out {counted(lost, 'signal')} that {pipeline} ran only in {old.name}."
                )
        if gone := sorted(set(before["pipeline"]) - set(after["pipeline"])):
            notes.append(f"Only in {old.name}: {listed(gone)}.")
    standings = history([old, new])
    if standings.empty and not shifts:
        raise InputError(f"{old.name} and {new.name} have no signal in common.")
    columns = ["pipeline", "figure", "old", "new", "change", "low", "high", "verdict"]
    return Comparison(standings, pd.DataFrame(shifts, columns=columns), notes)


def history(sides: Sequence[Side]) -> pd.DataFrame:
    """A row for each run and detector, in the order given, on the signals that all runs share."""
    if any(side.results.empty for side in sides):
        return pd.DataFrame()
    headline = next((side.headline for side in reversed(sides) if side.headline), "f1")
    shared = _shared([side.results for side in sides], range(len(sides)))
    tables = []
    for place, rows in shared.groupby("side"):
        groups = leaderboard.by_dataset(rows, headline).groupby("pipeline")
        table = groups[["score", headline, *_SHOWN, "failure_rate"]].mean()
        table[["signals", "seconds"]] = groups[["signals", "seconds"]].sum()
        table = table.sort_values(["score", headline], ascending=False).reset_index()
        table.insert(0, "run", sides[place].name)
        tables.append(table)
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _shifts(pair: pd.DataFrame, headline: str, judge_runtime: bool) -> list[tuple[Any, ...]]:
    rows = []
    for name in dict.fromkeys([headline, *_GUARDED]):
        points, draws = [], []
        for _, signals in pair.groupby("dataset"):
            points += [stats.figures_by(signals, ["side"], [name])[name][["old", "new"]].to_numpy()]
            draws += [
                stats.pooled(name, stats.resampled_sums(signals, ["old", "new"], [name], "side"))
            ]
        before, after = stats.mean_of_defined(points)
        if np.isfinite(after - before):
            [low], [high] = stats.interval(np.diff(stats.mean_of_defined(draws)))
            sign = -1 if name in LOWER_IS_BETTER else 1
            sure = (low > 0 or high < 0) and abs(after - before) > TOLERANCE
            verdict = _verdict(sure and sign * (after - before))
            rows.append((name, before, after, after - before, low, high, verdict))
    return [*rows, _runtime_shift(pair, judge_runtime), _failure_shift(pair)]


def _runtime_shift(pair: pd.DataFrame, judged: bool) -> tuple[Any, ...]:
    """The change is a factor: the geometric mean over the signals that both sides finished."""
    finished = pair[pair["status"] == "OK"].groupby([*_SIGNAL, "side"])["elapsed"].mean()
    seconds = finished.unstack("side").reindex(columns=["old", "new"]).dropna().clip(lower=1e-6)
    if seconds.empty:
        return "seconds (factor)", *[np.nan] * 5, ""
    logs = np.log(seconds["new"] / seconds["old"]).rename("log").reset_index().assign(side="both")
    logs["signal"] = logs["dataset"] + "/" + logs["signal"]
    draws = stats.pooled("log", stats.resampled_sums(logs, ["both"], ["log"], "side"))
    [low], [high] = np.exp(stats.interval(draws))
    before, after = seconds.sum()
    sure = (low > SLOWDOWN or high < 1 / SLOWDOWN) and abs(after - before) > LEAST_LOST_SECONDS
    verdict = _verdict(judged and sure and -np.log(low))
    return "seconds (factor)", before, after, np.exp(logs["log"].mean()), low, high, verdict


def _failure_shift(pair: pd.DataFrame) -> tuple[Any, ...]:
    """A failure is no noise: one signal that newly fails is a regression."""
    failed = pair["status"].ne("OK").groupby([pair[key] for key in (*_SIGNAL, "side")]).any()
    before, after = (failed.xs(side, level="side") for side in ("old", "new"))
    gain = -1 if (after & ~before).any() else before.sum() - after.sum()
    return (
        "failed signals",
        before.sum(),
        after.sum(),
        after.sum() - before.sum(),
        np.nan,
        np.nan,
        _verdict(gain),
    )


def _verdict(gain: float) -> str:
    return "better" if gain > 0 else "REGRESSION" if gain < 0 else ""


def _shared(tables: Sequence[pd.DataFrame], sides: Sequence[Any]) -> pd.DataFrame:
    """The tables' rows on the signals that all have, told apart by the column ``side``."""
    stacked = pd.concat(
        [table.assign(side=side) for table, side in zip(tables, sides, strict=True)],
        ignore_index=True,
    )
    return stacked[stacked.groupby(_SIGNAL)["side"].transform("nunique") == len(tables)]


def _count_signals(table: pd.DataFrame) -> int:
    return len(table.drop_duplicates(_SIGNAL))


def _read_results(path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise InputError(f"There is no run or result file {path}.")
    names = ("dataset", "pipeline", "signal")
    try:
        table = pd.read_csv(path, converters=dict.fromkeys(names, _unguarded))
        if absent := [name for name in (*_NEEDED, "tp", "fp", "fn") if name not in table]:
            raise ValueError(f"it lacks the columns {listed(absent)}")
        numbers = [name for name in ("tp", "fp", "fn", "elapsed") if name in table]
        table[numbers] = table[numbers].astype(float)
    except ValueError as error:
        raise InputError(f"{path} is not a file of results by signal: {error}.") from None
    return table if "iteration" in table else table.assign(iteration=0)


def _unguarded(name: str) -> str:
    """Undo the apostrophe that keeps a name from being a formula."""
    return name[1:] if name.startswith(("'=", "'+", "'-", "'@")) else name
