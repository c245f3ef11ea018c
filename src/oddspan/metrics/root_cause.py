"""How well a ranking of channels finds an incident's labelled causes."""

import math
import time
from collections.abc import Collection, Sequence

import pandas as pd

from oddspan.core.types import Floats, Spans
from oddspan.explainers.base import Explainer, Scorer
from oddspan.explainers.events import explain_events

OF_RANKINGS = ("hit_rate_100", "hit_rate_150", "ndcg_100", "ndcg_150")
FIGURES = (*OF_RANKINGS, "seconds")
"""The columns of ``score_incidents`` that are averaged over incidents."""


def hit_rate(ranking: Sequence[str], causes: Collection[str], share: float = 1.0) -> float:
    """The share of the causes among the first ``share * len(causes)`` channels, rounded down."""
    return sum(_hits(ranking, causes, share)) / len(set(causes))


def ndcg(ranking: Sequence[str], causes: Collection[str], share: float = 1.0) -> float:
    """The discounted gain of the same channels, over that of a perfect ranking."""
    hits = _hits(ranking, causes, share)
    return _gain(hits) / _gain([True] * min(len(hits), len(set(causes))))


def score_incidents(
    explainer: Explainer,
    values: Floats,
    spans: Spans,
    causes: Sequence[Collection[str]],
    channels: Sequence[str],
    training: Floats | None = None,
    scorer: Scorer | None = None,
) -> pd.DataFrame:
    """A row for each incident: its explanation and its ``FIGURES``.

    Each incident is explained alone, so the explainer learns nothing of where the others lie.
    """
    rows = []
    for span, labelled in zip(spans, causes, strict=True):
        began = time.perf_counter()
        [why] = explain_events(explainer, values, span[None], channels, training, scorer)
        seconds = time.perf_counter() - began
        scores = [
            score(why.ranking, labelled, share) for score in (hit_rate, ndcg) for share in (1, 1.5)
        ]
        rows.append([*span.tolist(), ", ".join(why.channels), str(why), *scores, seconds])
    return pd.DataFrame(rows, columns=["start", "stop", "channels", "explanation", *FIGURES])


def _hits(ranking: Sequence[str], causes: Collection[str], share: float) -> list[bool]:
    return [name in causes for name in ranking[: max(1, int(share * len(set(causes))))]]


def _gain(hits: Sequence[bool]) -> float:
    return sum(hit / math.log2(place + 2) for place, hit in enumerate(hits))
