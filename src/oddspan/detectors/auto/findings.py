"""What a block of channels shows, in a form that adds up over blocks."""

from dataclasses import dataclass

import numpy as np

from oddspan.core.types import Ints, Singles
from oddspan.detectors.auto import views
from oddspan.detectors.auto.calibration import Surprise, calibrate, loudness, pooled
from oddspan.detectors.auto.channels import Channels, Layout
from oddspan.detectors.auto.departures import STEADY_LENGTHS, departure_scores, swing, watched
from oddspan.detectors.auto.steps import mark_steps
from oddspan.detectors.auto.windows import (
    LENGTHS,
    lengths_for,
    logarithm,
    running_total,
    summarise,
    window_means,
)

Key = tuple[str, int]
"""A view and a window length. Length 1 stands for single rows."""


@dataclass(frozen=True, eq=False)
class Findings:
    """The views of some channels, and for each row what the rules for clear cases say."""

    by_view: dict[Key, Singles]
    """The sizes of a lone channel, or else the loudness of these channels."""
    faults: Singles
    departures: Singles
    departed_channels: Ints

    @classmethod
    def of(
        cls, sizes: dict[Key, Singles], faults: Singles, departures: Singles, layout: Layout
    ) -> "Findings":
        if layout.channels > 1:
            sizes = {key: loudness(size, key[1], layout.crowded) for key, size in sizes.items()}
        return cls(sizes, faults, departures.max(axis=0), np.count_nonzero(departures, axis=0))

    def join(self, other: "Findings") -> "Findings":
        return Findings(
            {key: total + other.by_view[key] for key, total in self.by_view.items()},
            np.maximum(self.faults, other.faults),
            np.maximum(self.departures, other.departures),
            self.departed_channels + other.departed_channels,
        )

    def surprises(self, layout: Layout) -> dict[Key, Surprise]:
        """One calibrated row for each view and length, once all channels are in."""
        if layout.channels > 1:
            return {
                key: pooled(total, key[1], layout.crowded) for key, total in self.by_view.items()
            }
        return {
            (view, length): calibrate(sizes, length, repeats=view in ("shape", "form"))
            for (view, length), sizes in self.by_view.items()
        }

    def lasting(self, layout: Layout) -> Singles:
        """Departures and steps. Among many channels one is always shifting, so several must."""
        return self.departures * (self.departed_channels >= layout.channels / 8)


def own_findings(channels: Channels, layout: Layout, references: int) -> Findings:
    """How each channel compares with itself at other times."""
    totals = running_total(channels.values)
    departures = np.zeros_like(channels.values)
    swings = running_total(swing(channels.values))
    sizes = {("spike", 1): np.where(channels.known, channels.spikiness, np.float32("nan"))}
    anchored, steady = views.anchored(channels.values, layout.crowded), []
    for windows in summarise(channels, totals, layout):
        length = windows.length
        sizes["level", length] = anchored * views.level(windows)
        sizes["error", length] = views.error(windows)
        sizes["calm", length] = views.calm(windows)
        if length == LENGTHS[0]:
            sizes["extreme", length] = anchored * views.extreme(windows)
        elif references:
            sizes["profile", length] = views.profile(windows, references // 2)
            sizes["character", length] = views.character(windows, references // 4)
            sizes["shape", length] = views.shape(windows, totals, references, rescaled=False)
            sizes["form", length] = views.shape(windows, totals, references, rescaled=True)
        if length in STEADY_LENGTHS:
            steady.append(windows)
        if watched(length, len(layout.pieces)):
            pace = logarithm(window_means(swings, length).astype(np.float32))
            for summary in map(windows.masked, (windows.mean, pace, *windows.spreads)):
                np.maximum(departures, departure_scores(summary, length, layout), out=departures)
    for windows in steady:
        mark_steps(departures, windows, layout)
    return Findings.of(sizes, channels.faults, departures, layout)


def relation_findings(residuals: Singles, layout: Layout) -> Findings:
    """How each channel compares with what the others predict for it."""
    rows, unknown = len(layout.pieces), np.isnan(residuals)
    filled = np.where(unknown, 0, residuals)
    totals, counts = running_total(filled), running_total(~unknown[:1])
    anchored = views.anchored(filled, layout.crowded)
    departures = np.zeros_like(residuals)
    sizes = {("relation", 1): np.abs(residuals)}
    for length in lengths_for(rows):
        share = window_means(counts, length)
        means = (window_means(totals, length) / np.where(share > 0.5, share, np.nan)).astype(
            np.float32
        )
        sizes["relation", length] = anchored * np.abs(means)
        if watched(length, rows):
            np.maximum(departures, departure_scores(means, length, layout), out=departures)
    return Findings.of(sizes, np.zeros(rows, dtype=np.float32), departures, layout)
