"""Outages, jobs, holidays, growth, counts and modes."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from made_up_situations.ingredients import (
    apart,
    clock,
    cpu,
    pump,
    rides,
    traffic,
    wave,
)
from made_up_situations.judge import Situation, recipe


@recipe
def short_series(rng):
    values = rng.normal(60, rng.uniform(1, 2.5), rng.integers(12, 40))
    row = int(rng.choice([0, len(values) - 1, rng.integers(len(values))]))
    values[row] *= rng.choice([2, 20])
    return Situation(values, rng.choice(["MS", "7D", "D"]), [(row, row + 1)])


@recipe
def weak_month(rng):
    months = np.arange(12 * rng.integers(8, 14))
    trend = rng.choice([100 * 1.009**months, 100 + 2.0 * months])
    values = trend * (1 + 0.2 * np.sin(months * np.pi / 6)) * rng.normal(1, 0.02, len(months))
    row = int(rng.integers(6, len(months)))
    values[row] *= 0.7
    return Situation(values, "MS", [(row, row + 1)])


@recipe
def many_outages(rng):
    step, day, days = clock(rng, rng.choice([14, 21]), (5, 10))
    values = cpu(rng, days)
    faults = apart(rng, 0, len(days), rng.integers(20, 41), day // 24)
    for start, stop in faults:
        values[start:stop] = 0
    return Situation(values, step, faults)


@recipe
def outages_after_training(rng):
    step, day, days = clock(rng, 21)
    values, faults = cpu(rng, days), apart(rng, 7 * day, len(days), 20, day // 24)
    for start, stop in faults:
        values[start:stop] -= rng.uniform(12, 40)
    return Situation(values, step, faults, trained=7 * day)


@recipe
def offsets(rng):
    step, day, days = clock(rng, rng.uniform(8, 14))
    values, faults = cpu(rng, days), apart(rng, 0, len(days), 5, day // 6)
    for start, stop in faults:
        values[start:stop] += rng.choice([-1, 1]) * rng.uniform(10, 25)
    return Situation(values, step, faults)


@recipe
def glitch_beside_incident(rng):
    step, day, days = clock(rng, 7)
    values, faults = cpu(rng, days), apart(rng, 0, len(days), 2, day // 12)
    faults[0] = (faults[0][0], faults[0][0] + int(rng.integers(1, 6)))
    values[slice(*faults[0])] = rng.choice([-9999, 1e9, 3.4e38])
    values[slice(*faults[1])] += 12
    return Situation(values, step, faults)


@recipe
def glitch_in_training(rng):
    step, day, days = clock(rng, 14)
    values, row = cpu(rng, days), int(rng.integers(7 * day, 14 * day))
    values[rng.integers(7 * day)] = rng.choice([-9999, 1e9])
    values[row] += 14
    return Situation(values, step, [(row, row + 1)], trained=7 * day)


@recipe
def lockdown(rng):
    count = int(rng.integers(700, 1500))
    start = int(count * rng.uniform(0.55, 0.8))
    days = start + np.array([0, 7, 70, 110, 180, 260])
    share = np.interp(np.arange(count), days, [1, 0.12, 0.13, 0.35, 0.15, 0.6])
    values = rides(rng, count) * share * rng.lognormal(0, rng.uniform(0.03, 0.12), count)
    return Situation(values, "D", [(start + 7, start + 60)], [(start, count)])


@recipe
def traffic_halves(rng):
    step, day, days = clock(rng, 28, (10, 15, 30))
    values, start = traffic(rng, days), int(rng.integers(15, 25) * day)
    values[start:] /= 2
    return Situation(values, step, [(start, start + day)], [(start, len(days))])


@recipe
def bearing_warms(rng):
    rows = int(rng.integers(2000, 6000))
    start = int(rows * rng.uniform(0.62, 0.85))
    rise = np.interp(np.arange(rows), [start, rows], [0, rng.uniform(20, 60)])
    fault = (start + (rows - start) // 3, rows)
    return Situation(120 + rise + rng.normal(size=rows), "min", [fault], [(start, rows)], cover=0.9)


@recipe
def long_fault_after_training(rng):
    values, column = rng.normal(20, 1, (1500, rng.integers(1, 7))), 0
    start, stop = int(rng.integers(450, 700)), int(rng.choice([1200, 1500]))
    if rng.random() < 0.5:
        values[start:stop, column] += rng.uniform(4, 30)
    else:
        values[start:stop, column] += rng.normal(0, rng.uniform(3, 6), stop - start)
    return Situation(values, "s", [(start, stop)], trained=400, cover=0.9)


@recipe
def newest_row_is_zero(rng):
    values = rides(rng, 7 * rng.integers(8, 60) + rng.integers(1, 6))
    values[-1] = 0
    return Situation(values, "D", [(len(values) - 1, len(values))])


@recipe
def weekday_holidays(rng):
    values = rides(rng, rng.choice([365, 730, 1095]))
    weeks = rng.choice(len(values) // 7, len(values) // 60, replace=False)
    days = np.sort(7 * weeks + rng.integers(0, 5, len(weeks)))
    values[days] *= 0.5
    return Situation(values, "D", [(day, day + 1) for day in days])


@recipe
def weekday_like_a_sunday(rng):
    step, day, days = clock(rng, 7 * rng.integers(3, 7), (15, 30, 60))
    values = traffic(rng, days)
    start = int(7 * rng.integers(len(days) // day // 7) + rng.integers(1, 4)) * day
    values[start : start + day] *= 0.55
    return Situation(values, step, [(start, start + day)], cover=0.5)


@recipe
def job_did_not_run(rng):
    step, day, days = clock(rng, rng.integers(10, 22))
    values, length = rng.normal(10, 1, len(days)), int(rng.integers(1, 7))
    starts = np.arange(rng.integers(day - length), len(days), day)
    skipped = int(rng.choice(starts))
    for start in starts[starts != skipped]:
        values[start : start + length] += 70 * rng.normal(1, 0.05)
    return Situation(values, step, [(skipped, skipped + length)])


@recipe
def job_that_is_not_punctual(rng):
    step, day, days = clock(rng, 14, (1, 5))
    values, due = rng.normal(10, 1, len(days)), rng.integers(day // 8, day // 2)
    for start in np.arange(due, len(days), day) + rng.integers(0, day // 72, 14):
        values[start : start + rng.integers(1, day // 96)] += 70 * rng.normal(1, 0.1)
    stray = int(rng.integers(14) * day + due + day // 3)
    values[stray : stray + 2] += 70
    return Situation(values, step, [(stray, stray + 2)])


@recipe
def steady_weekdays(rng):
    days = np.arange(rng.integers(180, 400))
    erratic = rng.lognormal(7.7, 0.3, len(days))
    values = np.where(days % 7 >= 5, erratic, rng.normal(1000, 20, len(days)))
    row = 7 * int(rng.integers(20)) + 2
    values[row] += 500
    return Situation(values, "D", [(row, row + 1)], [(d, d + 2) for d in days[5::7]])


@recipe
def day_without_its_cycle(rng):
    step, day, days = clock(rng, 8)
    values = 50 + rng.uniform(8, 20) * wave(rng, days) * (days < 7) + rng.normal(size=len(days))
    return Situation(values, step, [(7 * day, 8 * day)], trained=7 * day, cover=0.4)


@recipe
def office_hours(rng):
    step, _, days = clock(rng, rng.choice([7, 10, 14, 21]))
    opens = rng.integers(7, 10)
    busy = (days % 7 < 5) & (days % 1 * 24 >= opens - 1e-6) & (days % 1 * 24 < opens + 9 - 1e-6)
    return Situation(np.where(busy, 1000, 100) * rng.normal(1, 0.03, len(days)), step)


@recipe
def steady_growth(rng):
    values = rides(rng, 730) * rng.uniform(1.003, 1.008) ** np.arange(730)
    row = int(rng.integers(30, 250))
    values[row] = 0
    return Situation(values, "D", [(row, row + 1)])


@recipe
def rare_errors(rng):
    return Situation(rng.poisson(rng.choice([0.01, 0.05, 0.3, 1.5]), 4032), "5min")


@recipe
def burst_of_rare_errors(rng):
    values, start = rng.poisson(rng.choice([0.02, 0.2, 1]), 4032), int(rng.integers(4000))
    values[start : start + 24] = rng.poisson(8, 24)
    return Situation(values, "5min", [(start, start + 24)])


@recipe
def skewed_latency(rng):
    values, start = 100 * rng.lognormal(0, rng.uniform(0.25, 0.42), 4032), int(rng.integers(4000))
    values[start : start + 24] *= 2.5
    return Situation(values, "5min", [(start, start + 24)])


@recipe
def counter_with_resets(rng):
    step, day, days = clock(rng, 21)
    rates, start = traffic(rng, days), int(rng.integers(1, 20) * day + day // 2)
    rates[start : start + day // 12] *= 0.3
    totals = np.cumsum(rates.round())
    for reset in np.sort(rng.choice(len(days), rng.integers(0, 7))):
        totals[reset:] -= totals[reset] - rates[reset].round()
    return Situation(totals, step, [(start, start + day // 12)])


@recipe
def disk_fills_between_weekly_cleanups(rng):
    step, day, days = clock(rng, 28)
    values, start = 40 + 6 * (days % 7) + rng.normal(0, 0.1, len(days)), int(rng.integers(25) * day)
    values[start : start + day // 3] += np.linspace(2, 25, day // 3)
    return Situation(values, step, [(start, start + day // 3)])


@recipe
def thermostat_fails(rng):
    values, start, cools = np.full(7000, 4.0), int(rng.integers(1000, 6000)), False
    for row in range(1, len(values)):
        cools = values[row - 1] > (2 if cools else 6)
        change = -0.25 if cools and not start <= row < start + 150 else 0.1
        values[row] = values[row - 1] + change + rng.normal(0, 0.03)
    return Situation(values, "1min", [(start + 120, start + 150)], [(start - 60, start + 280)])


@recipe
def healthy_pump(rng):
    return Situation(pump(rng)[1][:, : rng.choice([1, 4])], "5min", trained=rng.choice([0, 1500]))


@recipe
def pump_vibrates(rng):
    on, values = pump(rng)
    start = int(rng.choice(np.flatnonzero(np.convolve(on, np.ones(80), "valid") == 80))) + 10
    values[start : start + 60, 3] *= 1.5
    return Situation(values, "5min", [(start, start + 60)])


@recipe
def lone_spike(rng):
    values, row = np.full(5000, rng.choice([0.0, 0.0, 100.0])), int(rng.integers(5000))
    values[row] += rng.choice([10, 250])
    return Situation(values, "min", [(row, row + 1)])


@recipe
def block_edges(rng):
    values, start = rng.normal(45, 2, rng.integers(400, 3000)), int(rng.integers(350))
    stop = start + int(rng.integers(4, 45))
    values[start:stop] += rng.choice([-40, 40])
    return Situation(values, "5min", [(start, stop)], cover=1)


@recipe
def extra_billing_peak(rng):
    dates = pd.date_range("2026-03-02", periods=rng.integers(360, 800))
    billed = dates.is_month_end if rng.random() < 0.3 else dates.day == rng.choice([1, 25])
    row = int(rng.choice(np.flatnonzero(dates.day == 15)))
    billed[row] = True
    values = np.where(billed, 4000, 1000) * rng.normal(1, 0.04, len(dates))
    return Situation(values, "D", [(row, row + 1)])


@recipe
def off_the_set_point(rng):
    count = int(rng.integers(3, 8))
    lengths = rng.integers(500, 1200, count)
    points = (150 + 15.0 * rng.permutation(8)[:count]).repeat(lengths)
    lag = rng.choice([0, 0.8])
    measured = lfilter([1 - lag], [1, -lag], points - points[0]) + points[0]
    measured += rng.normal(0, 0.5, len(points))
    start = int(lengths[: rng.integers(count)].sum()) + 150
    measured[start : start + 200] += 5
    return Situation(np.column_stack([points, measured]), "min", [(start, start + 200)])


@recipe
def one_host_steps_up(rng):
    step, day, days = clock(rng, rng.choice([4.9, 14]))
    load = 1 + 0.5 * wave(rng, days)
    values = load[:, None] * rng.uniform(20, 50, 30) * rng.normal(1, 0.04, (len(days), 30))
    start = int(len(days) * rng.uniform(0.6, 0.8))
    values[start:, 17] *= 1.4
    return Situation(values, step, [(start, start + day // 3)], [(start, len(days))])


@recipe
def broken_relation(rng):
    drive = lfilter([1], [1, -rng.choice([0.9, 0.98])], rng.normal(size=4032))
    values = 100 + np.outer(drive, [1, 2, -1, 3]) + rng.normal(0, 0.1, (4032, 4))
    start = int(rng.integers(2000, 3900))
    values[start : start + 50, 1] += 3
    return Situation(values, "5min", [(start, start + 50)], trained=rng.choice([0, 2000]))


@recipe
def noisy_for_a_while(rng):
    step, _, days = clock(rng, 14)
    values, start = cpu(rng, days), int(rng.integers(len(days) - 80))
    values[start : start + 80] += rng.normal(0, 5, 80)
    return Situation(values, step, [(start, start + 80)], cover=0.85)


@recipe
def stuck_sensor(rng):
    step, _, days = clock(rng, 14)
    values, start = cpu(rng, days), int(rng.integers(len(days) - 80))
    stop = start + int(rng.integers(30, 80))
    values[start:stop] = values[start]
    return Situation(values, step, [(start, stop)], cover=0.9)


@recipe
def spikes_on_a_trend(rng):
    rows = np.arange(1500)
    waves = sum(rng.uniform(3, 30) * np.sin(2 * np.pi * rows / period) for period in (12, 24, 168))
    values = waves + rng.uniform(-200, 200) * rows / 1500 + rng.normal(size=1500)
    faults = apart(rng, 0, 1500, rng.integers(1, 11), 1)
    for row, _ in faults:
        values[row] += rng.choice([-1, 1]) * rng.uniform(12, 30)
    return Situation(values, rng.choice(["h", "s"]), faults)


@recipe
def clean_after_training(rng):
    step, day, days = clock(rng, 28, (10, 15, 60))
    values = rng.choice([cpu, traffic])(rng, days) * (1 + rng.choice([0, 0.004]) * days)
    return Situation(values, step, trained=int(rng.choice([7, 14, 21])) * day)


@recipe
def clean_daily_after_training(rng):
    values = rides(rng, 1000) * rng.choice([1, 1.001]) ** np.arange(1000)
    return Situation(values, "D", trained=int(rng.choice([400, 730, 990])))


@recipe
def clean_wide(rng):
    step, day, days = clock(rng, 14)
    kinds = [cpu, traffic, lambda rng, days: rng.poisson(0.3, len(days))]
    kinds += [lambda rng, days: rng.lognormal(4, 0.5, len(days))]
    kinds += [lambda rng, days: rng.normal(size=len(days)).cumsum()]
    values = np.column_stack([rng.choice(kinds)(rng, days) for _ in range(rng.choice([2, 5, 12]))])
    return Situation(values, step, trained=int(rng.choice([0, 8])) * day)
