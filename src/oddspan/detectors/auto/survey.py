"""Scoring a stretch of rows together with the training rows that were kept."""

from collections.abc import Callable
from functools import reduce

import numpy as np

from oddspan.core.types import Floats, Singles
from oddspan.detectors.auto.arrays import Mapper
from oddspan.detectors.auto.channels import Layout, prepare, scaled
from oddspan.detectors.auto.findings import Findings, own_findings, relation_findings
from oddspan.detectors.auto.merging import joined, merge
from oddspan.detectors.auto.relations import Relations
from oddspan.detectors.auto.weighing import blame, evidence
from oddspan.prepare.windows import batches

BLOCK_VALUES = 2**21
FEWEST_BLOCKS = 8
"""Channels are taken in blocks. Threads wait on each other in small ones, and idle among few."""

MOST_REFERENCES = 2048
FEWEST_REFERENCES = 256
COMPARISONS = 2**30

RELATION_WEIGHT = 0.35
"""Relations are one view, which speaks alone, where the others speak as a mean of eight."""


def survey(
    pieces: list[Floats], trained: int, whole: int, caution: float, mapper: Mapper
) -> Singles:
    """Scores for the rows of unbroken ``pieces``, after the first ``trained`` rows.

    They are part of a series of ``whole`` new rows. Evidence is divided by ``caution``.
    """
    rows = sum(map(len, pieces))
    fair_share = max(pieces[0].shape[1] // FEWEST_BLOCKS, BLOCK_VALUES // 8 // rows)
    width = max(1, min(BLOCK_VALUES // rows, fair_share))

    def scale(columns: slice) -> Singles:
        return scaled(np.concatenate([piece[:, columns].T for piece in pieces], axis=1))

    values = np.concatenate(list(mapper(scale, batches(pieces[0].shape[1], max(width, 8)))))
    if not len(values):
        return np.zeros(rows - trained, dtype=np.float32)
    numbers = np.arange(len(pieces)).repeat([len(piece) for piece in pieces])
    layout, blocks = Layout(numbers, trained, len(values)), list(batches(len(values), width))
    references = 0 if layout.crowded else _references(trained + whole, len(values))

    def examine(block: slice) -> Findings:
        channels = prepare(values[block], layout)
        # A fault that is already found must not show again as a broken relation.
        values[block][~channels.known] = np.nan
        return own_findings(channels, layout, references)

    def weigh(each: Callable[[slice], Findings], weight: float) -> Singles:
        findings = reduce(Findings.join, mapper(each, blocks))
        surprises = findings.surprises(layout)
        strength, fault = weight * evidence(surprises, layout), weight * blame(surprises, layout)
        return np.stack(
            [strength, fault, findings.faults[trained:], findings.lasting(layout)[trained:]]
        )

    verdict = weigh(examine, 1.0)
    if len(values) > 1:
        unexplained = Relations(values, mapper).unexplained
        related = weigh(
            lambda block: relation_findings(unexplained(block), layout), RELATION_WEIGHT
        )
        verdict = np.maximum(verdict, related)
    strength, fault, clear, lasting = verdict
    return joined(np.maximum(merge(strength / caution, fault, layout), clear), lasting)


def _references(rows: int, channels: int) -> int:
    """How many windows each window is compared with: fewer as the input grows."""
    affordable = min(MOST_REFERENCES // channels, COMPARISONS // (rows * channels))
    return max(affordable, FEWEST_REFERENCES)
