"""From a series and its events to one explanation each."""

from collections.abc import Iterator, Sequence

import numpy as np

from oddspan.core.events import flags_of
from oddspan.core.types import Floats, Ints, Spans
from oddspan.explainers.base import Anomaly, Explainer, Explanation, Scorer
from oddspan.explainers.readings import extents_of

CONTEXT_ROWS = 4096
"""The normal rows that an explainer gets on either side of an event, unless that is long."""


def explain_events(
    explainer: Explainer,
    values: Floats,
    spans: Spans,
    channels: Sequence[str],
    reference: Floats | None = None,
    scorer: Scorer | None = None,
) -> list[Explanation]:
    """Explain each non-empty span of time-ordered rows. ``reference`` holds training rows."""
    found = anomalies_of(values, spans, channels, reference, scorer)
    return [explainer.explain(anomaly) for anomaly in found]


def anomalies_of(
    values: Floats,
    spans: Spans,
    channels: Sequence[str],
    reference: Floats | None = None,
    scorer: Scorer | None = None,
) -> Iterator[Anomaly]:
    """Each span with its context: the nearest rows on either side that lie in no span."""
    if not len(spans):
        return
    names = tuple(channels)
    training = values[:0] if reference is None else reference
    extents = extents_of(values, training)
    normal = np.flatnonzero(~flags_of(spans, len(values)))
    for (start, stop), place in zip(spans, np.searchsorted(normal, spans[:, 0]), strict=True):
        reach = max(CONTEXT_ROWS, 4 * (stop - start))
        before = _take(values, normal[max(place - reach, 0) : place])
        after = _take(values, normal[place : place + reach])
        yield Anomaly(names, values[start:stop], before, after, training, scorer, extents)


def _take(values: Floats, rows: Ints) -> Floats:
    """The given rising rows, without a copy when they are consecutive."""
    if len(rows) and rows[-1] - rows[0] + 1 == len(rows):
        return values[rows[0] : rows[-1] + 1]
    return values[rows]
