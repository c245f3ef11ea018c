"""One channel from readings to scores and a band: what is learned, and what is found."""

from typing import NamedTuple

import numpy as np

from oddspan.core.events import span_peaks, spans_of
from oddspan.core.types import Float32s, Floats
from oddspan.detectors.auto.calendar import Calendar
from oddspan.detectors.auto.expectation import Expectation, Forecast, fit_expectation
from oddspan.detectors.auto.pooling import Peaks, usual_peaks
from oddspan.detectors.auto.residuals import SINGLE, SPIKE, STATISTICS, Calibration, Scan
from oddspan.detectors.auto.robust import bridged
from oddspan.thresholds.peaks import SHOULDER

LARGEST_READING = 1e100
"""Larger ones are clipped, so that their squares are finite."""

REPEATS = 8
MOST_WIDENING = 4.0
"""Events that come this often are the tail of a channel that came close to them in training."""

_WIDEST = 1e6


class Channel(NamedTuple):
    """What was learned of one channel."""

    expectation: Expectation
    calibration: Calibration
    peaks: Peaks

    @property
    def plain(self) -> bool:
        return self.expectation.noise.plain


class ChannelBand(NamedTuple):
    expected: Floats
    below: Float32s
    above: Float32s
    """The distances to the limits, in units of ``scale``."""
    scale: float


class Reading(NamedTuple):
    """What was found in some rows of one channel."""

    channel: Channel
    scan: Scan
    forecast: Forecast
    widening: float = 1.0

    def band(self, values: Floats) -> ChannelBand:
        """The limits of a single row. They follow its surroundings if that halves their width."""
        limits, scan = self.channel.calibration.limits, self.scan
        (centre, below, above), (_, expected, spread) = limits[SINGLE], self.forecast
        centres, widths = (
            np.full(len(spread), centre),
            np.full((2, len(spread)), [[below], [above]]),
        )
        if (baseline := scan.baselines.get(STATISTICS[SPIKE].surround)) is not None:
            high = np.maximum(scan.brief, scan.lasting) >= SHOULDER
            local = high & (scan.sources == SPIKE)
            if sum(limits[SPIKE][1:]) < (below + above) / 2:
                baseline = np.where(high & ~local, np.nan, baseline)
                local = slice(None)
            centres[local] = bridged(baseline)[local] + limits[SPIKE].centre
            widths[:, local] = np.array(limits[SPIKE][1:])[:, None]
        expected = expected + centres * spread
        if self.channel.expectation.counter:
            expected += bridged(np.append(values[0] - expected[0], values[:-1]))
        scale = self.channel.expectation.spread.unit
        widths = np.minimum(widths * self.widening, _WIDEST) * np.minimum(spread / scale, 1e30)
        return ChannelBand(expected, *widths.astype(np.float32), scale)


def learn_channel(
    values: Floats, calendar: Calendar | None, narrow: bool, trained: bool
) -> Reading:
    """Learn from rows that may hold incidents, and score those very rows.

    In a ``narrow`` table the pattern scorer has charge of what is subtle in a waveform.
    """
    values = np.clip(values, -LARGEST_READING, LARGEST_READING)
    expectation, forecast, held = fit_expectation(values, calendar)
    noise, scan = expectation.noise, _scan(forecast)
    if not narrow or not (noise.rhythm or trained):
        noise = noise._replace(waveform=0.0)
    calibration = scan.fit(noise, held)
    peaks = usual_peaks(scan, forecast.readings, noise.plain, trained)
    return Reading(Channel(expectation, calibration, peaks), scan, forecast)


def read_channel(
    channel: Channel, values: Floats, calendar: Calendar | None, adapts: bool
) -> Reading:
    """Score new rows. If the channel ``adapts``, events that keep coming can widen its limits."""
    values = np.clip(values, -LARGEST_READING, LARGEST_READING)
    forecast = channel.expectation.forecast(values, calendar)
    scan = _scan(forecast)
    scan.apply(channel.calibration)
    widening = 1.0
    if adapts:
        scores = np.maximum(scan.brief, scan.lasting)
        peaks = np.sort(span_peaks(scores, spans_of(scores >= SHOULDER)))
        if len(peaks) >= REPEATS:
            most = (
                MOST_WIDENING if channel.expectation.noise.waveform else 2.5 * channel.peaks.brief
            )
            widening = max(min(1.25 * peaks[-REPEATS], most, MOST_WIDENING), 1)
            scan.brief /= widening
            scan.lasting /= widening
    return Reading(channel, scan, forecast, widening)


def _scan(forecast: Forecast) -> Scan:
    return Scan(forecast.residuals(), forecast.readings[1:] == forecast.readings[:-1])
