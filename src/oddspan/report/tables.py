"""A run's leaderboards, with the columns and the caveats that every format shows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from oddspan.bench.planning.suites import BESIDE_HEADLINE, SUITES
from oddspan.bench.run import Run
from oddspan.core.errors import listed
from oddspan.core.text import clipped
from oddspan.metrics.root_cause import OF_RANKINGS
from oddspan.report import labels

BASELINES = ("zscore", "random", "always")

_SCORE = ("score", "score_low", "score_high")
OF_EXPLAINERS = (
    *OF_RANKINGS,
    *("ed1_f1", "ed2_f1", "conciseness", "ed1_stability", "ed2_concordance", "explained"),
)


@dataclass(frozen=True, eq=False)
class Table:
    title: str
    frame: pd.DataFrame
    notes: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, title: str, frame: pd.DataFrame, keys: Iterable[str], notes: Sequence[str] = ()
    ) -> "Table":
        """The named columns, but those that are undefined throughout."""
        chosen = frame.reindex(columns=list(dict.fromkeys(keys)))
        return cls(title, chosen.dropna(axis=1, how="all"), tuple(notes))

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def keys(self) -> list[str]:
        """The columns as people read them, where the two ends of an interval are one."""
        return [key.replace("score_low", "interval") for key in self.frame if key != "score_high"]

    def is_text(self, key: str) -> bool:
        return key != "interval" and self.frame[key].dtype.kind not in "iuf"

    def cells(self) -> list[list[str]]:
        """The text of each row."""
        return [list(row) for row in zip(*map(self._texts, self.keys), strict=True)]

    def head(self, most: int) -> "Table":
        """The first rows and the baselines, with a note if others are left out."""
        kept = self.frame.reindex(columns=["baseline"])["baseline"].eq("yes").to_numpy().copy()
        kept[kept.cumsum() > most] = False
        kept[:most] = True
        if kept.all():
            return self
        note = f"These are {kept.sum():,} of {len(self):,} rows. The run's CSV files hold them all."
        return replace(self, frame=self.frame[kept], notes=(*self.notes, note))

    def _texts(self, key: str) -> list[str]:
        if key == "interval":
            return [text or labels.UNDEFINED for text in intervals(self.frame)]
        if self.is_text(key):
            return [clipped(str(name), 120) for name in self.frame[key].fillna("")]
        return [labels.written(key, value) for value in self.frame[key]]


def intervals(board: pd.DataFrame) -> list[str | None]:
    """Each score's interval as text, where it has one."""
    ends = zip(board["score_low"], board["score_high"], strict=True)
    return [None if pd.isna(low) else f"{low:.3f} to {high:.3f}" for low, high in ends]


def caveats(run: Run) -> list[str]:
    """What a reader of any of the run's tables must know."""
    present = {name.partition("[")[0] for name in run.coverage["dataset"]}
    absent = [name for name in SUITES[run.suite].datasets if name not in present]
    if not absent:
        return run.notes
    return [f"Datasets of the suite not in this run: {listed(absent, 20)}.", *run.notes]


def figure_keys(run: Run) -> list[str]:
    """The figures that the suite's tables show, the headline first."""
    return list(dict.fromkeys([run.headline, *BESIDE_HEADLINE, *SUITES[run.suite].columns]))


def baselines(run: Run) -> set[str]:
    """The pipelines that any real detector should beat."""
    names = run.detection_results[["pipeline", "detector"]].drop_duplicates().to_numpy()
    return {pipeline for pipeline, detector in names if detector.partition("[")[0] in BASELINES}


def detectors(run: Run) -> Table:
    board = _of_detectors(run, run.detector_leaderboard)
    keys = ["rank", "detector", "baseline", *_SCORE, *figure_keys(run), "wins"]
    keys += ["p_vs_best", "seed_std", "signals", "failure_rate", "seconds"]
    notes = [
        f"{labels.score_meaning(run.headline)}. Figures are means over datasets.",
        *caveats(run),
    ]
    return Table.of("Detectors", board, keys, notes)


def datasets(run: Run) -> Table:
    table = _of_detectors(run, run.by_dataset)
    if len(table):
        table = table.sort_values(["dataset", "score"], ascending=[True, False])
    keys = ["dataset", "detector", "baseline", *_SCORE, *figure_keys(run)]
    keys += ["signals", "failure_rate", "seconds"]
    notes = [f"{labels.score_meaning(run.headline)}.", *caveats(run)]
    return Table.of("Detectors by dataset", table, keys, notes)


def explainers(run: Run) -> Table:
    board = run.explainer_leaderboard.rename(columns={"pipeline": "explainer"})
    keys = ["dataset", "explainer", *_SCORE, *OF_EXPLAINERS]
    keys += ["p_vs_best", "anomalies", "failure_rate", "seconds"]
    notes = ["The score is HitRate@100% where the causes are known, and ED1 F1 elsewhere."]
    return Table.of("Explainers", board, keys, notes + caveats(run))


def explainers_by_type(run: Run) -> Table:
    table = run.explanations_by_type.rename(columns={"pipeline": "explainer"})
    if len(table):
        table = table[table["type"] != "all"].sort_values(["dataset", "type"], kind="stable")
    keys = ["dataset", "type", "explainer", "anomalies", *OF_EXPLAINERS]
    return Table.of("Explainers by anomaly type", table, keys)


def thresholds(run: Run) -> Table:
    table = run.over_thresholds
    if len(table):
        table = table.join(run.detector_leaderboard.set_index("pipeline"), on="oracle_pipeline")
    keys = ["detector", "rules", "median", "oracle_best", "oracle_pipeline", *BESIDE_HEADLINE]
    return Table.of(f"{labels.label(run.headline)} over threshold rules", table, keys)


EXPORTED = {"detectors": detectors, "datasets": datasets, "explainers": explainers}


def _of_detectors(run: Run, table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        return table
    marks = table["pipeline"].isin(baselines(run)).map({True: "yes", False: None})
    return table.rename(columns={"pipeline": "detector"}).assign(baseline=marks)
