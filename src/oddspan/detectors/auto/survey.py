"""Scoring a stretch of rows together with the training rows that were kept."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from oddspan.core.types import Floats
from oddspan.detectors.auto import departures, merging, views
from oddspan.detectors.auto.arrays import Singles
from oddspan.detectors.auto.calibration import Surprise, calibrate, loudness, pooled
from oddspan.detectors.auto.channels import Channels, Layout, prepare, scaled
from oddspan.detectors.auto.relations import Relations
from oddspan.detectors.auto.windows import lengths_for, running_total, summarise, window_means
from oddspan.prepare.windows import batches

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""``map``, or the like of it from a pool of threads."""

BLOCK_VALUES = 2**19
RELATION_WEIGHT = 0.5


@dataclass(frozen=True, eq=False)
class _Findings:
    """What some channels show: a summary of each view, and a score a row for the clear cases."""

    by_view: dict[tuple[str, int], Any]
    clear: Singles

    def __add__(self, other: "_Findings") -> "_Findings":
        summed = {key: total + other.by_view[key] for key, total in self.by_view.items()}
        return _Findings(summed, np.maximum(self.clear, other.clear))


def survey(pieces: list[Floats], trained: int, references: int, mapper: Mapper) -> Singles:
    """Scores for the rows of unbroken ``pieces``, after the first ``trained`` rows.

    Each window is compared with up to ``references`` others, or with none if that is 0.
    """
    rows = sum(map(len, pieces))
    width = max(1, BLOCK_VALUES // rows)
    columns = list(batches(pieces[0].shape[1], width))
    blocks = mapper(
        lambda some: scaled(np.concatenate([piece[:, some] for piece in pieces])), columns
    )
    blocks = [block for block in blocks if len(block)]
    if not blocks:
        return np.zeros(rows - trained, dtype=np.float32)
    numbers = np.arange(len(pieces)).repeat([len(piece) for piece in pieces])
    layout = Layout(numbers, trained, sum(map(len, blocks)))

    def examine(block: Singles) -> tuple[_Findings, Singles]:
        channels = prepare(block, layout)
        return _own_findings(channels, layout, references), np.where(
            channels.known, channels.values, block
        )

    findings, repaired = None, []
    for found, values in mapper(examine, blocks):
        findings = found if findings is None else findings + found
        repaired.append(values)
    assert findings is not None
    del blocks
    surprises = _surprises(findings, layout)
    strength, blame, clear = (
        merging.evidence(surprises, rows),
        merging.focus(surprises, rows),
        findings.clear,
    )
    if layout.channels > 1:
        relations = Relations(np.concatenate(repaired))
        some = batches(layout.channels, width)
        broken = reduce(
            _Findings.__add__,
            mapper(
                lambda channels: _relation_findings(relations.unexplained(channels), layout), some
            ),
        )
        surprises = _surprises(broken, layout)
        strength = np.maximum(strength, RELATION_WEIGHT * merging.evidence(surprises, rows))
        blame = np.maximum(blame, RELATION_WEIGHT * merging.focus(surprises, rows))
        clear = np.maximum(clear, broken.clear)
    return np.maximum(merging.merge(strength[trained:], blame[trained:]), clear[trained:])


def _own_findings(channels: Channels, layout: Layout, references: int) -> _Findings:
    rows = len(layout.pieces)
    totals = running_total(channels.values)
    clear = channels.spikes.max(axis=0)
    sizes = {("spike", 1): np.where(channels.known, channels.spikiness, np.float32("nan"))}
    for windows in summarise(channels, layout.pieces):
        length = windows.length
        sizes["level", length] = views.level(windows)
        sizes["error", length] = views.error(windows)
        sizes["texture", length] = views.texture(windows)
        if references:
            sizes["profile", length] = views.profile(windows, references // 2)
        if references and length > 4:
            sizes["shape", length], sizes["form", length] = views.shape_and_form(
                windows, totals, references
            )
        if length in departures.LENGTHS and rows >= 20 * length:
            spreads = map(windows.logarithm, (windows.deviation, windows.movement, windows.error))
            summaries = np.concatenate([windows.masked(windows.mean), *spreads])
            clear = np.maximum(
                clear, departures.departure_scores(summaries, length, layout.trained, rows)
            )
    return _Findings(_summaries(sizes, layout), clear)


def _relation_findings(residuals: Singles, layout: Layout) -> _Findings:
    rows = len(layout.pieces)
    totals, unknown = running_total(np.nan_to_num(residuals)), running_total(np.isnan(residuals))
    sizes = {("relation", 1): np.abs(residuals)}
    clear = np.zeros(rows, dtype=np.float32)
    for length in lengths_for(rows):
        share = 1 - window_means(unknown, length)
        means = (window_means(totals, length) / np.where(share > 0.5, share, np.nan)).astype(
            np.float32
        )
        sizes["relation", length] = np.abs(means)
        if length in departures.LENGTHS and rows >= 20 * length:
            clear = np.maximum(
                clear, departures.departure_scores(means, length, layout.trained, rows)
            )
    return _Findings(_summaries(sizes, layout), clear)


def _summaries(sizes: dict[tuple[str, int], Singles], layout: Layout) -> dict[tuple[str, int], Any]:
    surprises = {key: calibrate(size, key[1]) for key, size in sizes.items()}
    if layout.channels == 1:
        return surprises
    return {key: loudness(surprise, layout.channels) for key, surprise in surprises.items()}


def _surprises(findings: _Findings, layout: Layout) -> dict[tuple[str, int], Surprise]:
    if layout.channels == 1:
        return findings.by_view
    return {key: pooled(total, key[1]) for key, total in findings.by_view.items()}
