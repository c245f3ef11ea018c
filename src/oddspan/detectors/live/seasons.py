"""Seasonal profiles that learn as rows arrive, and take up what keeps a timetable."""

import numpy as np
from numba import njit

from oddspan.detectors.live.memory import FIRST_BIN, FOUND, LONG, SHORT

DAY = 86_400.0
WEEK, MONTH, YEAR = 7 * DAY, 31 * DAY, 365.2425 * DAY

PROFILE_CYCLES = 6.0
"""A profile averages about this many cycles."""

CLEAR_DEVIATIONS = 3.0
"""A bin that differs from the simpler expectation by this many standard errors counts in full."""

SHORT_STREAK, LONG_STREAK = 3, 2
"""What is flagged at the same time on three days, or in two weeks, keeps a timetable."""

GAIN_MEMORY = 4.0
MISS_NOISE = 1.0
PROFILE_CLIP = 6.0

_TOTAL, _ROWS, _FLAGGED = range(3)


@njit
def choose_seasons(channel: np.record, step: float, clocked: bool) -> None:
    """The calendar's two seasons that suit the step."""
    periods = channel.periods
    periods[SHORT] = periods[LONG] = 0.0
    if clocked and step < 0.75 * DAY:
        periods[SHORT], periods[LONG] = DAY, WEEK
    elif clocked and step < 1.5 * DAY:
        periods[SHORT], periods[LONG] = WEEK, MONTH
    elif clocked and step < YEAR / 3:
        periods[SHORT] = YEAR
    for season in range(3):
        room = FIRST_BIN[season + 1] - FIRST_BIN[season]
        channel.bins[season] = min(round(periods[season] / step), room)
        channel.bin[season] = -1


@njit(inline="always")
def _phase(period: float, time: float) -> float:
    if period == MONTH:
        return _day_of_month(int(np.floor(time / DAY))) / 31
    cycles = time / period
    return cycles - np.floor(cycles)


@njit(inline="always")
def _day_of_month(days: int) -> int:
    """From 0. Years counted from 1 March 2000 end in their leap day, as all do until 2100."""
    in_four_years = (days - 11_017) % 1461
    in_year = in_four_years - 365 * min(in_four_years // 365, 3)
    return (5 * in_year + 2) % 153 // 5


@njit
def seasonal_part(channel: np.record, profiles: np.ndarray, time: float, noise: float) -> float:
    """How far from its level the channel is expected at this time.

    The found period adds to the calendar. Each calendar season corrects the simpler expectation
    before it, as far as its corrections have proved right or this one is clear.
    """
    for season in range(3):
        bins = channel.bins[season]
        if not bins:
            continue
        phase = _phase(channel.periods[season], time + channel.phase * (season == FOUND))
        # Rows usually fall on the edges of bins, where a little jitter must not move them.
        place = int(phase * bins + 0.25) % bins
        if FIRST_BIN[season] + place != channel.bin[season]:
            _commit(channel, profiles, season, noise)
            channel.bin[season] = FIRST_BIN[season] + place
            if season == LONG:
                channel.coarse = _short_season_over(channel, profiles, place)
        entry = profiles[channel.bin[season]]
        simpler = 0.0
        if season == LONG:
            simpler = channel.parts[SHORT] if np.isnan(channel.coarse) else channel.coarse
        offer = entry.mean - simpler if (entry.visits or entry.mean) and channel.centred else 0.0
        channel.offers[season] = offer
        channel.parts[season] = offer * _weight(
            channel,
            season,
            offer,
            entry.visits,
            max(noise, MISS_NOISE * abs(entry.odd - entry.mean) * (entry.streak == 0)),
        )
    return channel.parts[FOUND] + channel.parts[SHORT] + channel.parts[LONG]


@njit(inline="always")
def _weight(channel: np.record, season: int, offer: float, visits: int, noise: float) -> float:
    agreement, total = channel.gain_sums[season, 0], channel.gain_sums[season, 1]
    gain = min(max(agreement / total, 0.0), 1.0) if total > 0 else 0.0
    if visits < 2 or offer == 0:
        return gain
    doubt = (CLEAR_DEVIATIONS * noise / offer) ** 2 / min(visits, PROFILE_CYCLES)
    return gain + (1 - gain) / (1 + doubt * doubt)


@njit(inline="always")
def _short_season_over(channel: np.record, profiles: np.ndarray, place: int) -> float:
    """The daily profile's mean over a coarser weekly bin. NaN where the bins are alike."""
    fine = channel.bins[SHORT] * 7
    if channel.periods[LONG] != WEEK or fine <= channel.bins[LONG]:
        return np.nan
    first = int(np.ceil((place - 0.25) * fine / channel.bins[LONG]))
    stop = int(np.ceil((place + 0.75) * fine / channel.bins[LONG]))
    total = 0.0
    for each in range(first, stop):
        total += profiles[FIRST_BIN[SHORT] + each % channel.bins[SHORT]].mean
    return total / (stop - first)


@njit
def other_reading(channel: np.record, profiles: np.ndarray, residual: float) -> float:
    """A shift of the expectation that the profiles also allow, if it suits the reading better.

    A job may run a bin early or late, a bin seen once may hold an incident, and a timetable
    that was just taken up may have been chance.
    """
    best = 0.0
    for season in range(3):
        bins = channel.bins[season]
        if not bins:
            continue
        first, entry = FIRST_BIN[season], profiles[channel.bin[season]]
        for choice in range(3):
            shift = 0.0
            if choice < 2:
                beside = profiles[first + (channel.bin[season] - first + 2 * choice - 1) % bins]
                if beside.visits and channel.offers[season] and channel.periods[season] != MONTH:
                    weight = channel.parts[season] / channel.offers[season]
                    shift = weight * (beside.mean - entry.mean) * (bins >= 48)
            elif entry.visits == 1:
                shift = -channel.parts[season]
            elif entry.streak == 127:
                shift = entry.odd - entry.mean
            if abs(residual - shift) < abs(residual - best):
                best = shift
    return best


@njit
def learn_seasons(channel: np.record, deviation: float, flagged: bool, clip: float) -> None:
    """Add a reading, as its deviation from the level, to the bins that it falls in."""
    calendar = channel.parts[SHORT] + channel.parts[LONG]
    for season in range(3):
        if not channel.bins[season]:
            continue
        own = deviation - (calendar if season == FOUND else channel.parts[FOUND])
        sums = channel.bin_sums[season]
        sums[_TOTAL] += min(max(own, -1e37), 1e37)
        sums[_ROWS] += 1
        sums[_FLAGGED] += flagged
        offer = channel.offers[season]
        if offer and not flagged:
            miss = own - (channel.parts[SHORT] if season == LONG else 0.0)
            miss = offer + min(max(miss - offer, -clip - abs(offer)), clip + abs(offer))
            kept = 1 - 1 / (GAIN_MEMORY * max(channel.level_rows, channel.bins[season] / 2))
            channel.gain_sums[season, 0] = kept * channel.gain_sums[season, 0] + miss * offer
            channel.gain_sums[season, 1] = kept * channel.gain_sums[season, 1] + offer * offer


@njit(inline="always")
def _commit(channel: np.record, profiles: np.ndarray, season: int, noise: float) -> None:
    """Enter the visit to a bin that time has just left."""
    sums = channel.bin_sums[season]
    if not sums[_ROWS]:
        return
    entry, seen = profiles[channel.bin[season]], sums[_TOTAL] / sums[_ROWS]
    change = seen - entry.mean
    if 2 * sums[_FLAGGED] < sums[_ROWS]:
        entry.visits = min(entry.visits + 1, 255)
        if entry.visits > 2:
            change = min(max(change, -PROFILE_CLIP * noise), PROFILE_CLIP * noise)
        entry.mean += change / min(entry.visits, PROFILE_CYCLES)
        entry.streak, entry.odd = 0, seen
    else:
        again = 0 < entry.streak < 127 and abs(seen - entry.odd) < max(0.5 * abs(change), 3 * noise)
        entry.streak, entry.odd = entry.streak + 1 if again else 1, seen
        if entry.streak >= (LONG_STREAK if season == LONG else SHORT_STREAK):
            usual = channel.parts[SHORT] if season == LONG else 0.0
            entry.odd = entry.mean if entry.visits else usual
            entry.mean, entry.visits, entry.streak = seen, 2, 127
    sums[:] = 0.0


@njit
def end_first_cycle(channel: np.record, profiles: np.ndarray, season: int) -> float:
    """Take the mean of a season's first cycle out of every profile, and return it.

    Bins that had no normal reading are bridged.
    """
    for each in range(3):
        _commit(channel, profiles, each, 0.0)
    first, bins = FIRST_BIN[season], channel.bins[season]
    total = count = 0.0
    for place in range(first, first + bins):
        if profiles[place].visits:
            total, count = total + profiles[place].mean, count + 1
    mean = total / max(count, 1.0)
    for place in range(len(profiles)):
        if profiles[place].visits:
            profiles[place].mean -= mean
            profiles[place].odd -= mean
    last = -1
    for place in range(2 * bins):
        if profiles[first + place % bins].visits:
            for between in range(last + 1, place if last >= 0 else 0):
                before, after = profiles[first + last % bins], profiles[first + place % bins]
                rise = (after.mean - before.mean) * (between - last) / (place - last)
                profiles[first + between % bins].mean = before.mean + rise
            last = place
    return mean
