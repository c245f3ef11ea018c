"""Setting runs, or result files such as Orion's, beside each other on the signals they share."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from oddspan.bench.analysis import groups, leaderboard, shifts
from oddspan.bench.analysis.explainer_tables import as_signals
from oddspan.bench.planning.suites import BESIDE_HEADLINE
from oddspan.bench.run import Run
from oddspan.core.errors import InputError, counted, listed

_SIGNAL = ["dataset", "signal"]
_NUMBERS = ["tp", "fp", "fn", "elapsed"]
_OF_EXPLAINERS = ("hit_rate_100", "ed1_f1", "explained")


@dataclass(frozen=True)
class Side:
    """One side of a comparison. A result file has no ``run``, so no suite and no hardware."""

    name: str
    results: pd.DataFrame
    run: Run | None = None

    @classmethod
    def of(cls, source: str | os.PathLike[str] | Run) -> Self:
        """From a run, its folder, or a CSV file with Orion's columns."""
        if not isinstance(source, Run) and not Path(source).is_dir():
            return cls(os.fspath(source), _read_results(Path(source)))
        run = source if isinstance(source, Run) else Run(source)
        return cls(str(run.folder), run.detection_results, run)

    @property
    def ranked(self) -> pd.DataFrame:
        """The results that a leaderboard counts."""
        if self.run is None:
            return self.results
        return self.results[self.results["dataset"].isin(self.run.ranked_datasets)]


@dataclass(frozen=True)
class Comparison:
    standings: pd.DataFrame
    """Every detector of both sides, on the signals that the sides share."""
    shifts: pd.DataFrame
    """For each pipeline on both sides and each figure: old, new, the change and a verdict."""
    notes: list[str]
    unjudged: str = ""
    """Why the lack of a regression would prove nothing, if it would not."""

    @property
    def regressions(self) -> pd.DataFrame:
        return self.shifts[self.shifts["verdict"] == shifts.REGRESSION]


def compare(old: Side, new: Side, judge_runtime: bool = True) -> Comparison:
    """Shifts in quality, runtime and failures, with paired tests over signals."""
    notes = []
    jobs = [(old.results, new.results)]
    measured = [(old.results, new.results, [_headline([old, new]), *BESIDE_HEADLINE])]
    if old.run and new.run:
        jobs.append((old.run.explanation_results, new.run.explanation_results))
        anomalies = as_signals(old.run.explanations), as_signals(new.run.explanations)
        measured.append((*anomalies, list(_OF_EXPLAINERS)))
        if judge_runtime and _hardware(old.run) != _hardware(new.run):
            judge_runtime = False
            notes.append("The runs used different hardware, so runtime is not judged.")

    rows, any_worked, variants = [], False, _variants([old, new])
    for (before, after, names), timed in zip(measured, jobs, strict=True):
        qualities = {
            name: list(shifts.quality(_with_lost_rules(pair), names))
            for name, pair in _pairs(before, after, variants)
        }
        for name, pair in _pairs(*timed, variants):
            found = (
                qualities.get(name, []),
                shifts.runtime(pair, judge_runtime),
                shifts.failures(pair),
            )
            rows += [(name, *shift) for some in found for shift in some]
            any_worked |= bool(found[0]) and (pair["status"] == "OK").any()
        notes += _left_out(*timed, old.name)
    standings = history([old, new])
    if standings.empty and not rows:
        raise InputError(f"{old.name} and {new.name} have no signal in common.")
    table = shifts.judged(pd.DataFrame(rows, columns=["pipeline", *shifts.Shift._fields]))
    return Comparison(standings, table, notes, _unjudged(table, any_worked, new))


def history(sides: Sequence[Side]) -> pd.DataFrame:
    """A row for each run and detector, in the order given, on the signals that all runs share."""
    if any(side.results.empty for side in sides):
        return pd.DataFrame()
    headline, tables, variants = _headline(sides), [], _variants(sides)
    for place, rows in _shared([side.ranked for side in sides], range(len(sides))).groupby("side"):
        cells = leaderboard.by_dataset(_named_by_variant(rows, variants), headline)
        each = cells.groupby("pipeline")
        table = each[["score", headline, *BESIDE_HEADLINE, "failure_rate"]].mean()
        table[["signals", "seconds"]] = each[["signals", "seconds"]].sum(min_count=1)
        table = table.sort_values(["score", headline], ascending=False).reset_index()
        table.insert(0, "run", sides[place].name)
        tables.append(table)
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _headline(sides: Sequence[Side]) -> str:
    """That of the latest run, if every side has it."""
    headline = next((side.run.headline for side in reversed(sides) if side.run), "f1")
    return headline if all(headline in side.results for side in sides) else "f1"


def _hardware(run: Run) -> list[Any]:
    return [machine["hardware"] for machine in run.sessions[-1]["machines"]]


def _unjudged(table: pd.DataFrame, any_worked: bool, new: Side) -> str:
    if table.empty:
        return "Nothing was judged: no pipeline is on both sides under one name."
    if not any_worked:
        return "Nothing was judged: no pipeline has a figure of quality on both sides."
    if new.run and new.run.unfinished:
        return f"{new.name} is unfinished, so it cannot pass. Run its command again."
    untested = table[table["verdict"] == shifts.UNTESTED]
    if losses := listed(untested["figure"] + " of " + untested["pipeline"]):
        return f"Worse, but on too few signals to judge: {losses}. Compare on more signals."
    return ""


def _variants(sides: Sequence[Side]) -> dict[str, str]:
    facts: dict[str, Any] = {
        label: {} for side in sides for label in side.results.get("dataset", [])
    }
    for side in sides:
        facts |= side.run.datasets if side.run else {}
    return groups.of_datasets(facts)


def _named_by_variant(results: pd.DataFrame, variants: Mapping[str, str]) -> pd.DataFrame:
    """Variants of a dataset are never averaged, so a pipeline enters once for each."""
    endings = {label: f" ({name})" if name else "" for label, name in variants.items()}
    return results.assign(pipeline=results["pipeline"] + results["dataset"].map(endings))


def _with_lost_rules(pair: pd.DataFrame) -> pd.DataFrame:
    """An explainer that stops giving rules has lost all its accuracy."""
    if "ed1_f1" not in pair:
        return pair
    due = pair["ed1_f1"].notna().groupby([pair[key] for key in _SIGNAL]).transform("any")
    return pair.assign(ed1_f1=pair["ed1_f1"].mask(due & pair["ed1_f1"].isna(), 0.0))


def _pairs(
    old: pd.DataFrame, new: pd.DataFrame, variants: Mapping[str, str]
) -> Iterator[tuple[str, pd.DataFrame]]:
    if len(old) and len(new):
        shared = _shared([old, new], shifts.SIDES, ["pipeline", *_SIGNAL])
        if len(shared):
            yield from _named_by_variant(shared, variants).groupby("pipeline")


def _shared(
    tables: Sequence[pd.DataFrame], sides: Sequence[Any], keys: Sequence[str] = tuple(_SIGNAL)
) -> pd.DataFrame:
    """The tables' rows whose keys all have, told apart by the column ``side``."""
    marked = [table.assign(side=side) for table, side in zip(tables, sides, strict=True)]
    stacked = pd.concat(marked, ignore_index=True)
    return stacked[stacked.groupby(list(keys))["side"].transform("nunique") == len(tables)]


def _left_out(old: pd.DataFrame, new: pd.DataFrame, old_name: str) -> list[str]:
    before, after = (
        set(table.reindex(columns=["pipeline", *_SIGNAL]).itertuples(index=False, name=None))
        for table in (old, new)
    )
    present = {pipeline for pipeline, *_ in after}
    gone = sorted({pipeline for pipeline, *_ in before} - present)
    lost = {(*signal,) for pipeline, *signal in before - after if pipeline in present}
    parts = [listed(gone), counted(len(lost), "signal") if lost else ""]
    what = "; ".join(filter(None, parts))
    return [f"Only in {old_name}, so not judged: {what}."] if what else []


def _read_results(path: Path) -> pd.DataFrame:
    if not path.is_file():
        raise InputError(f"There is no run or result file {path}.")
    names = ["pipeline", *_SIGNAL]
    try:
        table = pd.read_csv(path, converters=dict.fromkeys(names, _unguarded))
        if absent := [name for name in (*names, "status", *_NUMBERS) if name not in table]:
            raise ValueError(f"it lacks the columns {listed(absent)}")
        table[_NUMBERS] = table[_NUMBERS].astype(float)
    except ValueError as error:
        raise InputError(f"{path} is not a file of results by signal: {error}.") from None
    return table if "iteration" in table else table.assign(iteration=0)


def _unguarded(name: str) -> str:
    """Undo the apostrophe that keeps a name from being a formula."""
    return name[1:] if name.startswith(("'=", "'+", "'-", "'@")) else name
