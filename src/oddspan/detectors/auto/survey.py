"""Scoring a whole table: each channel, then their pool, their patterns and their relations."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from oddspan.core.types import Floats
from oddspan.detectors.auto.calendar import Calendar
from oddspan.detectors.auto.channel import (
    Channel,
    ChannelBand,
    Reading,
    learn_channel,
    read_channel,
)
from oddspan.detectors.auto.findings import KEPT_VALUES, Findings
from oddspan.detectors.auto.level import HELD_SHARE
from oddspan.detectors.auto.patterns import STRETCH_ROWS, pattern_scores
from oddspan.detectors.auto.pooling import FEW_UNRULY, Pool, PoolLimits
from oddspan.detectors.auto.relations import MOST_CHANNELS, Relations, fit_relations
from oddspan.prepare.calendar import Clock
from oddspan.thresholds.peaks import SHOULDER

Mapper: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""``map``, or the like of it from a pool of threads."""

LONGEST_STRETCH = 2**20
"""More rows are taken in stretches, which bounds the memory. A week of seconds fits in one."""

HIGHEST_SCORE = 1000.0


class Learned(NamedTuple):
    """What ``auto`` keeps of a training part."""

    channels: list[Channel]
    pool: PoolLimits | None
    """None for a single channel."""
    relations: Relations | None
    neighbours: dict[int, Floats]
    """The last training rows of each channel that the pattern scorer searches."""


class Survey:
    """One table, to learn from or to examine. With nothing ``learned``, it is its own training."""

    def __init__(self, values: Floats, clock: Clock | None, learned: Learned | None) -> None:
        self._values, self._clock, self._learned = values, clock, learned
        self._training = False
        edges = np.linspace(0, len(values), -(-len(values) // LONGEST_STRETCH) + 1).astype(int)
        self._stretches = [slice(*pair) for pair in pairwise(edges.tolist())]

    def learn(self, mapper: Mapper) -> Learned:
        self._training, self._stretches = True, [slice(0, len(self._values))]
        findings, channels, pool = self._residuals(mapper)
        relations = None
        if findings.related is not None:
            relations = fit_relations(findings.related, findings.scores >= 1)
        latest = self._values[-STRETCH_ROWS // 2 :]
        searched = {column: latest[:, column].copy() for column in self._searched(channels)}
        return Learned(channels, pool, relations, searched)

    def examine(self, mapper: Mapper) -> Findings:
        findings, channels, _ = self._residuals(mapper)
        learned, scores = self._learned, findings.scores
        searched = self._searched(channels)

        def search(column: int) -> Floats:
            training = learned.neighbours[column] if learned else np.empty(0)
            by_residual = findings.parts[column].astype(np.float32)
            work = len(searched) * len(scores)
            return pattern_scores(self._values[:, column], by_residual, training, work)

        findings.patterns = dict(zip(searched, mapper(search, searched), strict=True))
        if findings.related is not None:
            # A fault that is already found must not show again, and wider, as a broken relation.
            flagged = scores >= 1
            findings.relations = (
                learned.relations if learned else fit_relations(findings.related, flagged)
            )
            if findings.relations:
                findings.relation_scores = findings.relations.scores(findings.related, flagged)
                np.maximum(scores, findings.relation_scores, out=scores)
        for found in findings.patterns.values():
            np.maximum(scores, found, out=scores)
        return findings

    def band(self, column: int) -> ChannelBand:
        parts = [self._read(rows, self._calendar(rows), column)[1] for rows in self._stretches]
        return _joined([part() for part in parts])

    def _searched(self, channels: list[Channel]) -> list[int]:
        unruly = [column for column, channel in enumerate(channels) if not channel.plain]
        if len(channels) <= FEW_UNRULY:
            return unruly
        waves = [column for column in unruly if channels[column].expectation.noise.waveform]
        return waves if len(unruly) <= FEW_UNRULY else []

    def _calendar(self, rows: slice) -> Calendar | None:
        return Calendar(self._clock[rows]) if self._clock else None

    def _read(
        self, rows: slice, calendar: Calendar | None, column: int
    ) -> tuple[Reading, Callable[[], ChannelBand]]:
        values = np.ascontiguousarray(self._values[rows, column])
        if self._learned is None:
            reading = learn_channel(
                values, calendar, self._values.shape[1] <= FEW_UNRULY, self._training
            )
        else:
            channel = self._learned.channels[column]
            reading = read_channel(channel, values, calendar, column in self._learned.neighbours)
            if self._learned.pool and not self._learned.pool.narrow and _arrived_changed(reading):
                first = slice(int(HELD_SHARE * len(values)))
                changed, reading = reading.scan, learn_channel(values, calendar, False, True)
                reading.scan.brief[first] = changed.brief[first]
                reading.scan.lasting[first] = changed.lasting[first]
        return reading, partial(reading.band, values)

    def _residuals(self, mapper: Mapper) -> tuple[Findings, list[Channel], PoolLimits | None]:
        rows, width = self._values.shape
        parts, sources = np.empty((width, rows), np.float16), np.empty((width, rows), np.int8)
        related = np.empty((width, rows)) if 1 < width <= MOST_CHANNELS else None
        keeps_bands = not self._training and self._values.size <= KEPT_VALUES
        scores, bands, limits = np.empty(rows), [[] for _ in range(width)], None
        for stretch in self._stretches:
            pool, channels = Pool(stretch.stop - stretch.start), []
            read = partial(self._read, stretch, self._calendar(stretch))
            for column, (reading, band) in enumerate(mapper(read, range(width))):
                channels.append(reading.channel)
                part = pool.add(reading.scan, reading.channel.peaks)
                parts[column, stretch], sources[column, stretch] = (
                    _tempered(part),
                    reading.scan.sources,
                )
                if related is not None:
                    related[column, stretch] = _related(reading)
                if keeps_bands:
                    bands[column].append(band())
            if self._learned:
                limits = self._learned.pool
            elif width > 1:
                limits = pool.limits(sum(not channel.plain for channel in channels) <= FEW_UNRULY)
            scores[stretch] = _tempered(pool.scores(limits))
        kept = {column: _joined(some) for column, some in enumerate(bands) if some}
        wide = limits and not limits.narrow
        weights = np.array([channel.peaks.weight if wide else 1 for channel in channels])
        findings = Findings(
            self._values, scores, parts, weights, sources, kept, self.band, related=related
        )
        return findings, channels, limits


def _arrived_changed(reading: Reading) -> bool:
    """Whether a channel is off from its first row on, for longer than its training lasted.

    Its training then says nothing of it, and its one event would drown those of all others.
    """
    off = np.maximum(reading.scan.brief, reading.scan.lasting) >= SHOULDER
    trained = reading.channel.expectation.level.rows
    return bool(len(off) > trained and off[:20].any() and off.mean() > 0.8)


def _related(reading: Reading) -> Floats:
    """A channel's readings, or its residuals if it has no one level for relations to be about."""
    expectation, (readings, expected, _) = reading.channel.expectation, reading.forecast
    moves = expectation.level.wander or expectation.level.drift or expectation.modes
    return readings - expected if moves else readings


def _tempered(scores: Floats) -> Floats:
    """Scores above 10 grow only by their logarithm, so that a plot can show them all."""
    high = scores > 10
    scores[high] = 10 + np.log(scores[high] / 10) * 10 / np.log(HIGHEST_SCORE)
    return scores


def _joined(bands: list[ChannelBand]) -> ChannelBand:
    if len(bands) == 1:
        return bands[0]
    scale = max(band.scale for band in bands)
    below, above = (np.concatenate([b[side] * (b.scale / scale) for b in bands]) for side in (1, 2))
    return ChannelBand(np.concatenate([band.expected for band in bands]), below, above, scale)
