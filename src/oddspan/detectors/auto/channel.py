"""One channel from readings to scores and a band: what is learned, and what is found."""

from typing import NamedTuple

import numpy as np

from oddspan.core.events import flags_of, span_peaks, spans_of
from oddspan.core.types import Float32s, Floats
from oddspan.detectors.auto.expecting.calendar import Calendar
from oddspan.detectors.auto.expecting.expectation import Expectation, Forecast, fit_expectation
from oddspan.detectors.auto.expecting.extremes import fit_extremes
from oddspan.detectors.auto.robust import bridged
from oddspan.detectors.auto.scoring.departures import departures_of
from oddspan.detectors.auto.scoring.pooling import UsualPeaks, usual_peaks
from oddspan.detectors.auto.scoring.residuals import Calibration, Scan
from oddspan.detectors.auto.scoring.statistics import JUMP, LONGEST_BRIEF, SINGLE, SPIKE, STATISTICS
from oddspan.detectors.auto.tails import PEAK_MARGIN
from oddspan.thresholds.peaks import SHOULDER

REFIT_ROWS = 4
REFIT_SHARE = 0.02
"""Limits are fitted again without events longer than that, if they hold this share of the rows."""

REPEATS = 8
MOST_WIDENING = 4.0
"""Events that come this often are the tail of a channel that came close to them in training."""

_WIDEST = 1e6


class Rows(NamedTuple):
    """One channel's values, their place in the calendar, and the mode of their table."""

    values: Floats
    calendar: Calendar | None
    guide: Floats | None


class Channel(NamedTuple):
    """What was learned of one channel."""

    expectation: Expectation
    calibration: Calibration
    peaks: UsualPeaks


class ChannelBand(NamedTuple):
    expected: Floats
    widths: Float32s
    """Shape (2, rows): the distances to the lower and the upper limit, in units of ``scale``."""
    scale: float


class Reading(NamedTuple):
    """What was found in some rows of one channel."""

    channel: Channel
    values: Floats
    forecast: Forecast
    scan: Scan

    def band(self) -> ChannelBand:
        """The limits of a single row, or in a brief event those of the statistic that found it.

        They follow a row's surroundings if that halves their width.
        """
        limits, scan = self.channel.calibration.limits, self.scan
        (centre, below, above), (_, expected, spread) = limits[SINGLE], self.forecast
        centres = np.full(len(spread), centre)
        widths = np.full((2, len(spread)), [[below], [above]])
        if (baseline := scan.baselines.get(STATISTICS[SPIKE].surround)) is not None:
            high = scan.scores() >= SHOULDER
            local = high & (scan.sources == SPIKE)
            if sum(limits[SPIKE][1:]) < (below + above) / 2:
                baseline, local = np.where(high & ~local, np.nan, baseline), local | True
            if local.any():
                centres[local] = bridged(baseline)[local] + limits[SPIKE].centre
                widths[:, local] = np.array(limits[SPIKE][1:])[:, None]
        flagged = np.flatnonzero(scan.brief >= 1)
        for place in set(scan.sources[flagged].tolist()) - {SINGLE, SPIKE}:
            rows, (span, surround, _) = flagged[scan.sources[flagged] == place], STATISTICS[place]
            if place == JUMP:
                centres[rows], widths[:, rows] = scan.residuals[rows - 1], limits[JUMP].above
            elif span <= LONGEST_BRIEF:
                around = bridged(scan.baselines[surround])[rows] if surround else 0
                centres[rows] = around + limits[place].centre
                widths[:, rows] = np.array(limits[place][1:])[:, None]
        if (reach := scan.departures.reach) is not None:
            widths = np.minimum(widths, np.maximum(reach + np.array([centres, -centres]), 0))
        expected = expected + centres * spread
        if self.channel.expectation.counter:
            expected += bridged(np.append(self.values[0] - expected[0], self.values[:-1]))
        scale = self.channel.expectation.spread.unit
        widths = np.minimum(widths / scan.weight, _WIDEST) * np.minimum(spread / scale, 1e30)
        return ChannelBand(expected, widths.astype(np.float32), scale)


def learn(rows: Rows, searched: bool, trained: bool) -> Reading:
    """Learn from rows that may hold incidents, and score those very rows.

    If the channel may be ``searched`` for patterns, that has charge of a waveform's subtleties.
    """
    expectation, forecast, held = fit_expectation(*rows)
    noise, departures = expectation.noise, departures_of(forecast, expectation)
    scan = Scan(departures)
    if not searched or not (noise.rhythm or trained):
        noise = noise._replace(waveform=0.0)
    calibration = scan.fit(noise, held)
    runs = spans_of(scan.scores() >= 1)
    incidents = flags_of(runs[runs[:, 1] - runs[:, 0] > REFIT_ROWS], len(held))
    if np.mean(incidents & ~held) > REFIT_SHARE:
        scan = Scan(departures)
        calibration = scan.fit(noise, held | incidents)
    # New rows may slip against a found period, which no clock holds in place.
    slips = trained and any(not season.name for season in expectation.seasons)
    peaks = usual_peaks(scan, forecast.readings, held, noise.plain and not slips, trained)
    return Reading(Channel(expectation, calibration, peaks), rows.values, forecast, scan)


def read(channel: Channel, rows: Rows, adapts: bool) -> Reading:
    """Score new rows. If the channel ``adapts``, events that keep coming can widen its limits."""
    expectation = channel.expectation
    forecast = expectation.forecast(*rows)
    if adapts and expectation.extremes:
        extremes = expectation.extremes.joined(fit_extremes(forecast.readings, 0))
        expectation = expectation._replace(extremes=extremes)
    scan = Scan(departures_of(forecast, expectation))
    scan.apply(channel.calibration)
    reading = Reading(channel, rows.values, forecast, scan)
    return widened(reading) if adapts else reading


def widened(reading: Reading) -> Reading:
    """With limits beyond the events that keep coming, if the channel came close to them before."""
    (expectation, _, usual), scores = reading.channel, reading.scan.scores()
    peaks = np.sort(span_peaks(scores, spans_of(scores >= SHOULDER)))
    if len(peaks) >= REPEATS:
        most = MOST_WIDENING if expectation.noise.waveform else 2.5 * usual.brief
        reading.scan.weigh(1 / max(min(PEAK_MARGIN * peaks[-REPEATS], most, MOST_WIDENING), 1))
    return reading
