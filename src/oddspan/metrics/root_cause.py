"""How well a ranking of channels finds an incident's labelled causes."""

import time
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from oddspan.core.types import Floats, Spans
from oddspan.explainers.base import Explainer, Scorer
from oddspan.explainers.events import explain_events

OF_RANKINGS = ("hit_rate_100", "hit_rate_150", "ndcg_100", "ndcg_150")
FIGURES = (*OF_RANKINGS, "chance", "seconds")
"""The columns of ``score_incidents`` that are averaged over incidents."""


def hit_rate(
    ranking: Sequence[str],
    causes: Collection[str],
    share: float = 1.0,
    weights: Floats | None = None,
) -> float:
    """The share of the causes among the first ``share * len(causes)`` channels, rounded down.

    Given the channels' ``weights``, in the same order, it is the mean over all orders of ties.
    """
    return float(_hits(ranking, causes, share, weights).sum()) / len(set(causes))


def ndcg(
    ranking: Sequence[str],
    causes: Collection[str],
    share: float = 1.0,
    weights: Floats | None = None,
) -> float:
    """The discounted gain of the same channels, over that of a perfect ranking."""
    hits = _hits(ranking, causes, share, weights)
    discounts = 1 / np.log2(np.arange(len(hits)) + 2)
    return float((hits * discounts).sum() / discounts[: len(set(causes))].sum())


def score_incidents(
    explainer: Explainer | None,
    values: Floats,
    spans: Spans,
    causes: Sequence[Collection[str]],
    channels: Sequence[str],
    training: Floats | None = None,
    scorer: Scorer | None = None,
) -> pd.DataFrame:
    """A row for each incident: its explanation and its ``FIGURES``. With no explainer, all miss.

    Each incident is explained alone, so the explainer learns nothing of where the others lie.
    ``chance`` is the expected ``hit_rate_100`` of a random ranking.
    """
    rows = []
    for span, labelled in zip(spans, causes, strict=True):
        words, scores, seconds = ["", ""], [0.0] * len(OF_RANKINGS), np.nan
        if explainer is not None:
            began = time.perf_counter()
            [why] = explain_events(explainer, values, span[None], channels, training, scorer)
            seconds = time.perf_counter() - began
            words, falling = [", ".join(why.channels), str(why)], np.sort(why.weights)[::-1]
            scores = [
                score(why.ranking, labelled, share, falling)
                for score in (hit_rate, ndcg)
                for share in (1, 1.5)
            ]
        chance = hit_rate(channels, labelled, weights=np.zeros(len(channels)))
        rows.append([*span.tolist(), *words, *scores, chance, seconds])
    return pd.DataFrame(rows, columns=["start", "stop", "channels", "explanation", *FIGURES])


def _hits(
    ranking: Sequence[str], causes: Collection[str], share: float, weights: Floats | None
) -> Floats:
    """For each of the leading places, the chance that it holds a cause."""
    hits = np.array([name in causes for name in ranking], dtype=np.float64)
    if weights is not None:
        _, ties, sizes = np.unique(weights, return_inverse=True, return_counts=True)
        hits = (np.bincount(ties, hits) / sizes)[ties]
    return hits[: max(1, int(share * len(set(causes))))]
