"""Every detection metric, by name."""

from collections.abc import Iterable

from oddspan.core.errors import InputError, unknown_name
from oddspan.metrics import own
from oddspan.metrics.affiliation import affiliation_f1, best_affiliation_f1
from oddspan.metrics.areas import curve_areas, volumes
from oddspan.metrics.case import Case
from oddspan.metrics.ranges import LEVELS
from oddspan.metrics.tally import COUNTED, family_of, read_metric, tally

POOLABLE = (
    *(
        f"{family}_{part}"
        for family in (*COUNTED, *LEVELS)
        for part in ("precision", "recall", "f1")
    ),
    "point_accuracy",
    "weighted_accuracy",
    "normal_flagged",
    "delay",
    "nab_score",
    "point_adjusted_f1",
    "point_adjusted_f1_chance",
)
"""The metrics that ``read_metric`` gives from a tally."""

OF_FLAGS = (*POOLABLE, "affiliation_f1")
OF_SCORES = (
    *(f"{level}_auprc" for level in LEVELS),
    "auc_pr",
    "auc_roc",
    "vus_pr",
    "vus_roc",
    "affiliation_f1_oracle",
)
NAMES = (*OF_FLAGS, *OF_SCORES)
LOWER_IS_BETTER = ("normal_flagged", "delay")
BY_TYPE = (*(f"{level}_{part}" for level in LEVELS for part in ("recall", "f1", "auprc")), "delay")
"""The metrics that differ by anomaly type."""

_BESIDE = {"point_adjusted_f1": ("point_adjusted_f1_chance",)}

LARGEST_BUFFER = 10_000


def check_metric_names(names: Iterable[str]) -> None:
    """Raise for the first name that is neither a built-in metric nor a user's own."""
    for name in names:
        if name not in NAMES and not own.own_metric(name):
            raise unknown_name("metric", name, [*NAMES, *own.installed()])


def with_companions(names: Iterable[str]) -> list[str]:
    """The names, and after point-adjusted F1 its chance level, without which it misleads."""
    return list(dict.fromkeys(each for name in names for each in (name, *_BESIDE.get(name, ()))))


def compute(
    names: Iterable[str], case: Case, buffer: int = 100, kind: int | None = None
) -> dict[str, float]:
    """The named metrics of one signal. ``buffer`` is VUS's, and ``kind`` picks one anomaly type."""
    names = with_companions(names)
    check_metric_names(names)
    for name in names:
        if name in OF_FLAGS and case.detected is None:
            raise InputError(f"The metric {name} needs flags or detected events.")
        if name in OF_SCORES and case.scores is None:
            raise InputError(f"The metric {name} needs a score for each row.")
    if buffer not in range(LARGEST_BUFFER + 1):
        raise InputError(f"The buffer is a number of rows up to {LARGEST_BUFFER:,}, not {buffer}.")

    sums = tally(case, {family_of(name) for name in names if name in POOLABLE})
    values: dict[str, float] = {}
    for name in names:
        if name in POOLABLE:
            values[name] = read_metric(name, sums, kind)
        elif name == "affiliation_f1":
            values[name] = affiliation_f1(case.anomalies, case.predicted, case.rows)
        elif name not in NAMES and (function := own.own_metric(name)):
            values[name] = own.call(function, name, case)
        elif name not in values:
            values |= _of_scores(name, case, int(buffer), kind)
    return {name: values[name] for name in names}


def _of_scores(name: str, case: Case, buffer: int, kind: int | None) -> dict[str, float]:
    assert case.scores is not None
    family = family_of(name)
    if family in LEVELS:
        return {name: case.curve.area(LEVELS[family], kind)}
    if name == "affiliation_f1_oracle":
        return {name: best_affiliation_f1(case.anomalies, case.scores)}
    given = case.labels != 0, case.scores
    precision_recall, roc = curve_areas(*given) if family == "auc" else volumes(*given, buffer)
    return {f"{family}_pr": precision_recall, f"{family}_roc": roc}
