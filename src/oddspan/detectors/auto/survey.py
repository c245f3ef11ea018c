"""Scoring a whole table: each channel, then their pool, their patterns and their relations."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from oddspan.core.types import Bools, Floats
from oddspan.detectors.auto.arrival import unless_outdated
from oddspan.detectors.auto.bands import KEPT_VALUES, Bands
from oddspan.detectors.auto.channel import Channel, ChannelBand, Reading, Rows, learn, read
from oddspan.detectors.auto.expecting.calendar import Calendar
from oddspan.detectors.auto.expecting.modes import Leader, find_leader
from oddspan.detectors.auto.findings import Findings
from oddspan.detectors.auto.scoring.patterns import STRETCH_ROWS, pattern_scores
from oddspan.detectors.auto.scoring.pooling import FEW_UNRULY, Pool, PoolLimits
from oddspan.detectors.auto.scoring.relations import MOST_CHANNELS, Relations, fit_relations
from oddspan.prepare.calendar import Clock

Mapper: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""``map``, or the like of it from a pool of threads."""

LONGEST_STRETCH = 2**20
"""More rows are taken in stretches, which bounds the memory. A week of seconds fits in one."""

LARGEST_READING = 1e60
"""Larger ones are clipped, so that squares of their ratios are finite."""

WANDERING_WEIGHT = 0.5
"""Among many channels, one that wandered in training is sure to wander further."""


class Learned(NamedTuple):
    """What ``auto`` keeps of a training part."""

    channels: list[Channel]
    pool: PoolLimits | None
    """None for a single channel."""
    leader: Leader | None
    relations: Relations | None
    neighbours: dict[int, Floats]
    """The last training rows of each channel that the pattern scorer searches."""


class Survey:
    """One table, to learn from or to examine. With nothing ``learned``, it is its own training."""

    def __init__(self, values: Floats, clock: Clock | None, learned: Learned | None) -> None:
        if max(np.fmax.reduce(values, None), -np.fmin.reduce(values, None)) > LARGEST_READING:
            values = np.clip(values, -LARGEST_READING, LARGEST_READING)
        self._values, self._clock, self._learned, self._training = values, clock, learned, False
        self._few = values.shape[1] <= FEW_UNRULY
        self._relates = 1 < values.shape[1] <= MOST_CHANNELS
        self._leader = learned.leader if learned else find_leader(values) if self._relates else None
        self._guide = self._leader.guide(values) if self._leader else None
        edges = np.linspace(0, len(values), -(-len(values) // LONGEST_STRETCH) + 1).astype(int)
        self._stretches = [slice(*pair) for pair in pairwise(edges.tolist())]

    def learn(self, mapper: Mapper) -> Learned:
        self._training, self._stretches = True, [slice(0, len(self._values))]
        findings, channels, pool = self._residuals(mapper)
        latest = self._values[-STRETCH_ROWS // 2 :]
        searched = {column: latest[:, column].copy() for column in self._searched(channels)}
        return Learned(channels, pool, self._leader, _relations(findings, channels, True), searched)

    def examine(self, mapper: Mapper) -> Findings:
        findings, channels, _ = self._residuals(mapper)
        learned, scores = self._learned, findings.scores
        findings.relations = learned.relations if learned else _relations(findings, channels, False)
        if findings.relations and findings.readings is not None:
            # A fault that is already found must not show again, and wider, as a broken relation.
            findings.relation_scores = findings.relations.scores(findings.readings, scores >= 1)
            np.maximum(scores, _tempered(findings.relation_scores), out=scores)
        searched = list(learned.neighbours) if learned else self._searched(channels)
        flagged = scores >= 1

        def search(column: int) -> Floats:
            training = learned.neighbours[column] if learned else np.empty(0)
            values, noise = self._values[:, column], channels[column].expectation.noise
            return pattern_scores(values, flagged, training, len(searched), noise)

        findings.patterns = dict(zip(searched, mapper(search, searched), strict=True))
        for found in findings.patterns.values():
            np.maximum(scores, found, out=scores)
        return findings

    def _band(self, column: int, stretch: slice) -> ChannelBand:
        return self._read(stretch, self._calendar(stretch), column).band()

    def _searched(self, channels: list[Channel]) -> list[int]:
        noises = [channel.expectation.noise for channel in channels]
        if sum(not noise.plain for noise in noises) > FEW_UNRULY:
            return []
        wanted = (noise.patterned and (self._few or noise.waveform) for noise in noises)
        return [column for column, searched in enumerate(wanted) if searched]

    def _calendar(self, rows: slice) -> Calendar | None:
        return Calendar(self._clock[rows]) if self._clock else None

    def _read(self, stretch: slice, calendar: Calendar | None, column: int) -> Reading:
        guide = None if self._guide is None else self._guide[stretch]
        rows = Rows(np.ascontiguousarray(self._values[stretch, column]), calendar, guide)
        learned = self._learned
        if learned is None:
            return learn(rows, self._few, self._training)
        channel = learned.channels[column]
        reading = read(channel, rows, adapts=column in learned.neighbours)
        if not self._few and channel.expectation.level.wander:
            reading.scan.weigh(WANDERING_WEIGHT)
        return unless_outdated(reading, rows, wide=bool(learned.pool and not learned.pool.narrow))

    def _residuals(self, mapper: Mapper) -> tuple[Findings, list[Channel], PoolLimits | None]:
        rows, width = self._values.shape
        own, sources = np.empty((width, rows), np.float16), np.empty((width, rows), np.int8)
        shares = own if self._few else np.empty_like(own)
        readings = np.full((width, rows), np.nan) if self._relates else None
        keeps_bands = not self._training and self._values.size <= KEPT_VALUES
        bands = Bands(self._stretches, self._band)
        scores, limits = np.empty(rows), self._learned and self._learned.pool
        for stretch in self._stretches:
            pool, channels = Pool(stretch.stop - stretch.start, width), []
            read_one = partial(self._read, stretch, self._calendar(stretch))
            found = iter(mapper(read_one, range(width)))
            for column in range(width):
                reading = next(found)
                channels.append(reading.channel)
                if width > 1:
                    shares[column, stretch] = _tempered(
                        pool.add(reading.scan, reading.channel.peaks)
                    )
                scores[stretch] = own[column, stretch] = _tempered(reading.scan.scores())
                sources[column, stretch] = reading.scan.sources
                if readings is not None and not reading.channel.expectation.modes:
                    readings[column, stretch] = reading.forecast.readings
                if keeps_bands:
                    bands.keep(column, stretch, reading.band())
                del reading  # It is large, and the next one is made before it is replaced.
            if width > 1:
                narrow = sum(not one.expectation.noise.plain for one in channels) <= FEW_UNRULY
                limits = limits if self._learned and limits else pool.limits(narrow)
                scores[stretch] = _tempered(pool.scores(limits))
        parts = shares if limits and not limits.narrow else own
        findings = Findings(self._values, scores, parts, sources, bands, readings)
        return findings, channels, limits


def _relations(findings: Findings, channels: list[Channel], trained: bool) -> Relations | None:
    if findings.readings is None:
        return None
    moving: Bools = np.array([channel.expectation.level.wander > 0 for channel in channels])
    return fit_relations(findings.readings, findings.scores >= 1, moving, trained)


def _tempered(scores: Floats) -> Floats:
    """Scores above 10 grow only by their logarithm, so that a plot can show them all."""
    high = scores > 10
    scores[high] = 10 + np.log(scores[high] / 10)
    return scores
