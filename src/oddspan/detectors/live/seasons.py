"""Seasonal profiles that learn as rows arrive, and take up what keeps a timetable."""

import numpy as np
from numba import njit

from oddspan.core.durations import DAY, WEEK, YEAR
from oddspan.detectors.live.memory import EXCURSIONS, FIRST_BIN, FOUND, LONG, SHORT, SLOW
from oddspan.detectors.live.records import Record, Records

MONTH = 31 * DAY
"""Stands for the day of the month, whatever its length."""

PROFILE_CYCLES = 6.0
"""A profile averages about this many cycles."""

CLEAR_DEVIATIONS = 3.0
"""A difference of this many standard errors is no chance."""

PROFILE_CLIP = 2.0
"""From its third visit, a bin learns at most this many deviations of a difference."""

FIRST_GAIN_SHARE = 0.02
"""The gain guessed from a season's first cycle weighs as this share of a cycle."""

OUTDATING = 4.0
"""Over a season's second cycle, the residuals of its first fade by this power of e."""

GAIN_CYCLES = 4.0
"""A season's gain is measured over about this many cycles of the level."""

SHORT_STREAK, LONG_STREAK, TRIAL_CYCLES = 3, 2, 2
"""What is flagged at the same time on three days, or in two weeks, enters the profile on trial."""

JITTER_SECONDS = 1800.0
"""A brief job keeps its timetable if it starts within this of the time at which it did."""

FINE_BINS = 48
"""In a profile with this many bins, a job may run a bin early or late."""

MEAN_TO_DEVIATION = 1.25
"""The standard deviation of normal errors, over their mean size."""

_TOTAL, _ROWS, _FLAGGED = range(3)


@njit
def choose_seasons(channel: Record, step: float, clocked: bool) -> None:
    """The calendar's two seasons that suit the step."""
    # Rows usually fall on the edges of bins, where a little jitter must not move them.
    periods, channel.jitter = channel.periods, step / 4
    periods[SHORT] = periods[LONG] = 0.0
    if clocked and step < 0.75 * DAY:
        periods[SHORT], periods[LONG] = DAY, WEEK
    elif clocked and step < 1.5 * DAY:
        periods[SHORT], periods[LONG] = WEEK, MONTH
    elif clocked and step < YEAR / 3:
        periods[SHORT] = YEAR
    for season in range(3):
        room = FIRST_BIN[season + 1] - FIRST_BIN[season]
        channel.bins[season] = round(min(periods[season] / step, room))
        channel.bin[season] = -1


@njit
def place_in(period: float, bins: int, time: float) -> int:
    """The bin of a season that a time falls in."""
    if period == MONTH:
        # Years counted from 1 March 2000 end in their leap day, as all do until 2100.
        in_four_years = (int(np.floor(time / DAY)) - 11_017) % 1461
        in_year = in_four_years - 365 * min(in_four_years // 365, 3)
        return (5 * in_year + 2) % 153 // 5 * bins // 31
    cycles = time / period
    return int((cycles - np.floor(cycles)) * bins) % bins


@njit
def seasonal_part(channel: Record, profiles: Records, time: float, noise: float) -> float:
    """How far from its level the channel is expected at this time.

    The found period adds to the calendar. Each calendar season offers a correction of the simpler
    expectation before it, which counts as far as its offers have proved right or this one is clear.
    """
    for season in range(3):
        if not channel.bins[season]:
            continue
        own_time = time + channel.jitter + (channel.phase if season == FOUND else 0.0)
        place = place_in(channel.periods[season], channel.bins[season], own_time)
        if FIRST_BIN[season] + place != channel.bin[season]:
            _commit(channel, profiles, season, noise)
            channel.bin[season] = FIRST_BIN[season] + place
            if season == LONG:
                channel.coarse = _short_season_over(channel, profiles, place)
        entry = profiles[channel.bin[season]]
        simpler = 0.0
        if _replaces_short(channel, season):
            simpler = channel.parts[SHORT] if np.isnan(channel.coarse) else channel.coarse
        offer = entry.mean - simpler if (entry.visits or entry.mean) and channel.centred else 0.0
        agreement, total = channel.gain_sums[season, 0], channel.gain_sums[season, 1]
        gain = min(max(agreement / total, 0.0), 1.0) if total > 0 else 0.0
        if entry.visits > 1 and offer:
            error = max(noise, MEAN_TO_DEVIATION * channel.errors[SLOW])
            error = error if entry.streak else max(error, abs(entry.last - entry.mean))
            doubt = (CLEAR_DEVIATIONS * error / offer) ** 2 / min(entry.visits, PROFILE_CYCLES)
            gain += (1 - gain) / (1 + doubt * doubt)
        channel.offers[season], channel.parts[season] = offer, gain * offer
    return channel.parts[FOUND] + channel.parts[SHORT] + channel.parts[LONG]


@njit(inline="always")
def _replaces_short(channel: Record, season: int) -> bool:
    """A week holds whole days, so it stands in for them. The day of the month adds to the week."""
    return season == LONG and channel.periods[LONG] == WEEK


@njit
def _short_season_over(channel: Record, profiles: Records, place: int) -> float:
    """The daily profile's mean over a coarser weekly bin. NaN where the bins are alike."""
    fine = channel.bins[SHORT] * 7
    if channel.periods[LONG] != WEEK or fine <= channel.bins[LONG]:
        return np.nan
    first = int(np.ceil(place * fine / channel.bins[LONG]))
    stop = int(np.ceil((place + 1) * fine / channel.bins[LONG]))
    total = 0.0
    for each in range(first, stop):
        total += profiles[FIRST_BIN[SHORT] + each % channel.bins[SHORT]].mean
    offer = channel.offers[SHORT]
    return total / (stop - first) * (channel.parts[SHORT] / offer if offer else 1.0)


@njit
def allowed_shift(channel: Record, profiles: Records, residual: float) -> float:
    """A change of the expectation that the profiles also allow, if it suits the reading better.

    A job may run a bin early or late, a bin seen once may hold an incident, and a mean on trial
    may have been chance.
    """
    best, source = 0.0, SHORT
    for season in range(3):
        bins = channel.bins[season]
        if not (bins and channel.offers[season]):
            continue
        first, entry = FIRST_BIN[season], profiles[channel.bin[season]]
        gain = channel.parts[season] / channel.offers[season]
        for side in (-1, 0, 1):
            shift = 0.0
            beside = profiles[first + (channel.bin[season] - first + side) % bins]
            if side and beside.visits and beside.streak > -TRIAL_CYCLES and bins >= FINE_BINS:
                shift = gain * (beside.mean - entry.mean)
            elif not side and entry.streak < 0:
                shift = gain * (entry.last - entry.mean)
            elif not side and entry.visits == 1:
                shift = -channel.parts[season]
            if abs(residual - shift) < abs(residual - best):
                best, source = shift, season
    if source == FOUND:
        # A cycle that has slipped is nothing for the calendar to learn.
        channel.parts[FOUND] += best
    return best


@njit
def learn_seasons(
    channel: Record, deviation: float, flagged: bool, noise: float, first: int
) -> None:
    """Add a reading, as its deviation from the level, to its bins from one season on."""
    calendar = channel.parts[SHORT] + channel.parts[LONG]
    for season in range(first, 3):
        if not channel.bins[season]:
            continue
        own = deviation - (calendar if season == FOUND else channel.parts[FOUND])
        if season == LONG and not _replaces_short(channel, season):
            own -= channel.parts[SHORT]
        channel.bin_sums[season, _TOTAL] += min(max(own, -1e37), 1e37)
        channel.bin_sums[season, _ROWS] += 1
        channel.bin_sums[season, _FLAGGED] += flagged
        offer = channel.offers[season]
        if offer and not flagged:
            needed = own - (channel.parts[SHORT] if _replaces_short(channel, season) else 0.0)
            reach = CLEAR_DEVIATIONS * noise + abs(offer)
            needed = min(max(needed, offer - reach), offer + reach)
            kept = 1 - 1 / (GAIN_CYCLES * max(channel.level_rows, channel.bins[season] / 2))
            channel.gain_sums[season, 0] = kept * channel.gain_sums[season, 0] + needed * offer
            channel.gain_sums[season, 1] = kept * channel.gain_sums[season, 1] + offer * offer


@njit
def _commit(channel: Record, profiles: Records, season: int, noise: float) -> None:
    """Enter the visit to a bin that time has just left."""
    rows, flagged = channel.bin_sums[season, _ROWS], channel.bin_sums[season, _FLAGGED]
    if not rows:
        return
    entry, seen = profiles[channel.bin[season]], channel.bin_sums[season, _TOTAL] / rows
    channel.bin_sums[season] = 0.0
    is_as_last = abs(seen - entry.last) < max(abs(seen - entry.mean) / 2, CLEAR_DEVIATIONS * noise)
    if entry.streak < 0 and abs(seen - entry.last) < abs(seen - entry.mean):
        entry.mean, entry.streak = entry.last, 0
    elif 2 * flagged < rows:
        entry.visits = min(entry.visits + 1, 255)
        reach = PROFILE_CLIP * noise if entry.visits > 2 else np.inf
        entry.mean += min(max(seen - entry.mean, -reach), reach) / min(entry.visits, PROFILE_CYCLES)
        entry.streak = min(entry.streak + 1, 0)
        entry.last = entry.last if entry.streak else seen
    else:
        entry.streak = entry.streak + 1 if entry.streak > 0 and is_as_last else 1
        entry.last = seen
        if entry.streak >= (LONG_STREAK if season == LONG else SHORT_STREAK):
            unvisited = channel.parts[SHORT] if _replaces_short(channel, season) else entry.mean
            entry.last = entry.mean if entry.visits else unvisited
            entry.mean, entry.visits, entry.streak = seen, 2, -TRIAL_CYCLES


@njit
def end_first_cycle(channel: Record, profiles: Records, season: int) -> float:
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
    if season == FOUND or not _replaces_short(channel, LONG):
        # The seasons that add to this one have so far been given its deviations too.
        for place in range(FIRST_BIN[season + 1], len(profiles)):
            profiles[place].mean = profiles[place].visits = profiles[place].streak = 0
    for place in range(len(profiles)):
        if profiles[place].visits or profiles[place].streak:
            profiles[place].mean -= mean * (profiles[place].visits > 0)
            profiles[place].last -= mean
    last = -1
    for place in range(2 * bins):
        if profiles[first + place % bins].visits:
            for between in range(last + 1, place if last >= 0 else 0):
                before, after = profiles[first + last % bins], profiles[first + place % bins]
                rise = (after.mean - before.mean) * (between - last) / (place - last)
                profiles[first + between % bins].mean = before.mean + rise
            last = place
    return mean


@njit(error_model="numpy")
def first_gain(channel: Record, profiles: Records, season: int) -> float:
    """Start a season's gain at the share of its first cycle that neighbouring bins agree on."""
    first, bins = FIRST_BIN[season], channel.bins[season]
    products = squares = 0.0
    for place in range(bins):
        mean = np.float64(profiles[first + place].mean)
        products += mean * profiles[first + (place + 1) % bins].mean
        squares += mean * mean
    # A cycle that does not end where it began is that much of a trend.
    products -= bins * np.float64(profiles[first].mean - profiles[first + bins - 1].mean) ** 2 / 12
    channel.gain_sums[season, 0] = FIRST_GAIN_SHARE * max(products, 0.0)
    channel.gain_sums[season, 1] = FIRST_GAIN_SHARE * squares
    return max(products, 0.0) / squares if squares else 0.0


@njit(error_model="numpy")
def newly_explained(channel: Record) -> float:
    """The rate at which residuals fade because a new season explains them."""
    share = 0.0
    for season in (FOUND, SHORT):
        period, total = channel.periods[season], channel.gain_sums[season, 1]
        if total > 0 and channel.last_time - channel.first_time < 2 * period:
            gain = min(max(channel.gain_sums[season, 0] / total, 0.0), 1.0)
            share += OUTDATING * gain * gain * 4 * channel.jitter / period
    return share


@njit
def scale_profiles(profiles: Records, scale: float) -> None:
    """Make every season so many times as large."""
    for place in range(len(profiles)):
        profiles[place].mean *= scale
        profiles[place].last, profiles[place].streak = profiles[place].mean, 0


@njit(error_model="numpy")
def keeps_timetable(channel: Record, time: float, size: float) -> bool:
    """Note an excursion. Whether one like it came at about this time in the last two cycles."""
    kept = False
    for period in (DAY, WEEK):
        matches = 0
        for back in (1, 2):
            for each in range(EXCURSIONS):
                at, other = channel.excursions[each, 0], channel.excursions[each, 1]
                if abs(time - back * period - at) <= JITTER_SECONDS and 0.5 < other / size < 2:
                    matches += 1
                    break
        kept |= matches == 2 and channel.periods[SHORT] == DAY
    channel.excursions[channel.excursion_count % EXCURSIONS] = time, size
    channel.excursion_count += 1
    return kept
