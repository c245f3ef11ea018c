"""Exathlon's scores for explanations: conciseness, consistency, accuracy, coverage and time."""

import math
import time
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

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

FIGURES = ("conciseness", *_ED1, *_ED2, "seconds")
"""The columns that are averaged over explained anomalies."""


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
    explainer: Explainer, instances: Sequence[Instance], seed: int = 0
) -> pd.DataFrame:
    """A row for each instance: its explanation and its ``FIGURES``, NaN where undefined.

    ED2 compares instances of one type, so pass those of all traces together.
    """
    rows = []
    explained: dict[int, Explanation] = {}
    for number, instance in enumerate(instances):
        row = {name: getattr(instance, name) for name in ("trace", "type", "start", "stop")}
        row |= {"usable": instance.usable, "explained": False, "channels": "", "explanation": ""}
        if instance.usable:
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
    head = ["trace", "type", "start", "stop", "usable", "explained", "channels", "explanation"]
    return pd.DataFrame(rows, columns=[*head, *FIGURES])


def summarise_instances(scores: pd.DataFrame) -> pd.DataFrame:
    """A row for each type of ``score_instances``' table, then one of type "all".

    In that last row, ED2 figures are means over types, and the rest are over anomalies.
    """

    def summary(kind: int | str, part: pd.DataFrame) -> dict[str, object]:
        shares = {
            "covered": part["usable"].mean(),
            "explained": part["explained"][part["usable"].astype(bool)].mean(),
        }
        means = part[list(FIGURES)].astype(float).mean()
        return {"type": kind, "anomalies": len(part), **shares, **means.to_dict()}

    table = pd.DataFrame([summary(*group) for group in [*scores.groupby("type"), ("all", scores)]])
    table.loc[len(table) - 1, _ED2] = table[_ED2][:-1].mean()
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
