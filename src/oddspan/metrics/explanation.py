"""Exathlon's scores for explanations: conciseness, consistency, accuracy, coverage and time."""

import math
import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from oddspan.core.events import spans_of
from oddspan.core.types import Floats, Ints
from oddspan.explainers.base import Anomaly, Explainer, Explanation, Scorer
from oddspan.explainers.rules import Rule

_REPEATS = 5
_ACCURACY = ("precision", "recall", "f1")
_ED1 = ["ed1_entropy", "ed1_stability", *(f"ed1_{name}" for name in _ACCURACY)]
_ED2 = ["ed2_entropy", "ed2_concordance", *(f"ed2_{name}" for name in _ACCURACY)]

_OF_RULES = [f"{level}_{name}" for level in ("ed1", "ed2") for name in _ACCURACY]

FIGURES = ("conciseness", *_ED1, *_ED2, "chance", "seconds")
"""The columns that are averaged over usable anomalies."""

FALSE_ALARM = 99
"""The type of a detected range that holds no labelled row."""


@dataclass(frozen=True, eq=False)
class Instance:
    """One range of a trace, with its normal reference: the rows since the previous range."""

    trace: str
    type: int
    start: int
    stop: int
    anomaly: Anomaly

    @property
    def usable(self) -> bool:
        """Whether both parts have the two rows that explaining needs."""
        return min(len(self.anomaly.rows), len(self.anomaly.before)) >= 2


def instances_of(
    trace: str,
    values: Floats,
    labels: Ints,
    channels: Sequence[str],
    scorer: Scorer | None = None,
    training: Floats | None = None,
) -> list[Instance]:
    """Cut a trace at its true or detected ranges. Adjacent ranges merge, with the first's type.

    ``scorer`` and ``training`` reach only the explainers that explain a detector's score.
    """
    spans = spans_of(labels > 0).tolist()
    edges = [0, *(edge for span in spans for edge in span), len(values)]
    normal = [values[start:stop] for start, stop in zip(edges[::2], edges[1::2], strict=True)]
    known = values[:0] if training is None else training
    return [
        Instance(
            trace,
            int(labels[start]),
            start,
            stop,
            Anomaly(tuple(channels), values[start:stop], before, after, known, scorer),
        )
        for (start, stop), before, after in zip(spans, normal, normal[1:], strict=False)
    ]


def score_instances(
    explainer: Explainer | None, instances: Sequence[Instance], seed: int = 0
) -> pd.DataFrame:
    """A row for each instance: its explanation and its ``FIGURES``, NaN where undefined.

    ED2 compares instances of one type, so pass those of all traces together. One that is left
    unexplained, as all are with no explainer, gets the worst value of each figure. ``chance`` is
    the F1 of a rule that flags every row.
    """
    rows = []
    explained: dict[int, Explanation] = {}
    for number, instance in enumerate(instances):
        row = {name: getattr(instance, name) for name in ("trace", "type", "start", "stop")}
        row |= {"usable": instance.usable, "explained": False, "channels": "", "explanation": ""}
        if explainer is not None and instance.usable:
            anomaly = _visible(instance.anomaly, explainer)
            began = time.perf_counter()
            why = explainer.explain(anomaly)
            seconds = time.perf_counter() - began
            if why.columns:
                explained[number] = why
                row |= {"explained": True, "channels": ", ".join(why.channels)}
                row |= {"explanation": str(why), "conciseness": len(why.columns)}
                row |= _ed1(explainer, anomaly, why, np.random.default_rng([seed, number]))
                row["seconds"] = seconds
        rows.append(row)
    for number in explained:
        rows[number] |= _ed2(number, instances, explained)
    sizes = Counter(instance.type for instance in instances if instance.usable)
    for row, instance in zip(rows, instances, strict=True):
        if instance.usable:
            odd, normal = len(instance.anomaly.rows), len(instance.anomaly.before)
            row["chance"] = 2 * odd / (2 * odd + normal)
            worst = _worst(len(instance.anomaly.channels), alone=sizes[instance.type] == 1)
            row |= {name: worst[name] for name in worst if math.isnan(row.get(name, math.nan))}
    head = ["trace", "type", "start", "stop", "usable", "explained", "channels", "explanation"]
    return with_missing_rules(pd.DataFrame(rows, columns=[*head, *FIGURES]))


def with_missing_rules(scores: pd.DataFrame) -> pd.DataFrame:
    """One explainer's table, with accuracy 0 for each usable instance that got no rule.

    An explainer that explains, but never with a rule, has no accuracy.
    """
    usable = scores["usable"].eq(True)
    if scores["explained"].eq(True).any() and scores["ed1_f1"].isna().all():
        return scores
    has_kin = usable & (usable.groupby(scores["type"]).transform("sum") > 1)
    due = {name: has_kin if name in _ED2 else usable for name in _OF_RULES}
    return scores.assign(
        **{name: scores[name].mask(rows & scores[name].isna(), 0.0) for name, rows in due.items()}
    )


def summarise_instances(scores: pd.DataFrame, false_alarm: Any = FALSE_ALARM) -> pd.DataFrame:
    """A row for each type of ``score_instances``' table, then one of type "all".

    In that last row, ED2 figures are means over types, and the rest are over anomalies. Ranges of
    the type ``false_alarm`` have no right explanation, so they stay out of it.
    """

    def summary(kind: int | str, part: pd.DataFrame) -> dict[str, object]:
        shares = {
            "covered": part["usable"].mean(),
            "explained": part["explained"][part["usable"].astype(bool)].mean(),
        }
        means = part.reindex(columns=FIGURES).astype(float).mean()
        return {"type": kind, "anomalies": len(part), **shares, **means.to_dict()}

    real = scores[scores["type"] != false_alarm]
    table = pd.DataFrame([summary(*group) for group in [*scores.groupby("type"), ("all", real)]])
    table.loc[len(table) - 1, _ED2] = table.loc[table["type"].isin(real["type"]), _ED2].mean()
    return table


def entropy(feature_sets: Iterable[Collection[int]]) -> float:
    """The entropy, in bits, of how often each feature is used. NaN if none is."""
    counts = Counter(feature for features in feature_sets for feature in features)
    total = counts.total()
    return sum(n / total * math.log2(total / n) for n in counts.values()) if total else math.nan


def stability(original: Collection[int], variants: Iterable[Collection[int]]) -> float:
    """How many times more features, or fewer, the variants use than the original: 1 is best."""
    ratio = 2 ** entropy(variants) / len(original)
    return max(ratio, 1 / ratio)


def concordance(feature_sets: Sequence[Collection[int]]) -> float:
    """How many times more features the explanations use together than each alone: 1 is best."""
    if len(feature_sets) < 2:
        return math.nan
    return 2 ** entropy(feature_sets) * len(feature_sets) / sum(map(len, feature_sets))


def _worst(channels: int, alone: bool) -> dict[str, float]:
    """Naming no channel narrows the search as little as naming them all."""
    bits = math.log2(channels)
    worst = {"conciseness": channels, "ed1_entropy": bits, "ed1_stability": channels}
    return worst | {"ed2_entropy": bits} | ({} if alone else {"ed2_concordance": channels})


def _visible(anomaly: Anomaly, explainer: Explainer) -> Anomaly:
    """The protocol gives a rule learner the normal reference and nothing more."""
    if explainer.needs_scorer:
        return anomaly
    return replace(anomaly, after=anomaly.after[:0], training=anomaly.training[:0], scorer=None)


def _ed1(
    explainer: Explainer, anomaly: Anomaly, why: Explanation, rng: np.random.Generator
) -> dict[str, float]:
    # Separate streams give every explainer the same splits, whatever its variants draw.
    for_variants, for_splits = rng.spawn(2)
    variants = [other.columns for other in explainer.variants(anomaly, _REPEATS, for_variants)]
    figures = [entropy(variants), stability(why.columns, variants)]
    if why.rule is not None:
        splits = [_held_out_accuracy(explainer, anomaly, for_splits) for _ in range(_REPEATS)]
        figures += np.mean(splits, axis=0).tolist()
    return dict(zip(_ED1, figures, strict=False))


def _held_out_accuracy(
    explainer: Explainer, anomaly: Anomaly, rng: np.random.Generator
) -> tuple[float, float, float]:
    normal, odd = anomaly.before, anomaly.rows
    held_normal, held_odd = (
        rng.permutation(len(part)) < math.ceil(len(part) / 5) for part in (normal, odd)
    )
    rule = explainer.explain(
        replace(anomaly, before=normal[~held_normal], rows=odd[~held_odd])
    ).rule
    return (rule or Rule()).accuracy(normal[held_normal], odd[held_odd])


def _ed2(
    number: int, instances: Sequence[Instance], explained: dict[int, Explanation]
) -> dict[str, float]:
    kin = [
        other
        for other, instance in enumerate(instances)
        if instance.usable and instance.type == instances[number].type
    ]
    feature_sets = [explained[other].columns for other in kin if other in explained]
    figures = [entropy(feature_sets), concordance(feature_sets)]
    rule = explained[number].rule
    others = [instances[other].anomaly for other in kin if other != number]
    if rule is not None and others:
        pairs = [rule.accuracy(other.before, other.rows) for other in others]
        figures += np.mean(pairs, axis=0).tolist()
    return dict(zip(_ED2, figures, strict=False))
