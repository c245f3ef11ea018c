"""Faults at the ends of a series, little training, jobs and shifts."""

import numpy as np

from made_up_situations.ingredients import clock, cpu, somewhere, traffic, wave
from made_up_situations.judge import Situation, recipe


@recipe
def hourly_job_is_missed(rng):
    values, length = rng.normal(10, 1, 1440 * rng.integers(1, 5)), int(rng.integers(1, 6))
    starts = np.arange(rng.integers(50), len(values), 60)
    missed = int(rng.choice(starts))
    for start in starts[starts != missed]:
        values[start : start + length] += rng.normal(40, 3)
    return Situation(values, "min", [(missed, missed + length)])


@recipe
def weekday_backup(rng):
    step, _, days = clock(rng, 7 * rng.integers(3, 6))
    values = cpu(rng, days)
    values[(days % 7 < 5) & (days % 1 >= 0.0833) & (days % 1 < 0.125)] += 30
    return Situation(values, step)


@recipe
def sunday_report(rng):
    step, _, days = clock(rng, 7 * rng.integers(4, 9), (15, 30, 60))
    values = traffic(rng, days)
    values[(days % 7 >= 6.1) & (days % 7 < 6.2)] += 900
    return Situation(values, step)


@recipe
def three_shifts(rng):
    step, day, days = clock(rng, 7 * rng.integers(2, 5))
    levels = np.array([30, 80, 60])[(days % 1 * 3 + 1e-6).astype(int)] * (days % 7 < 6)
    values = levels * rng.normal(1, 0.04, len(days))
    start = int((7 * rng.integers(2) + rng.integers(6) + 0.4) * day)
    values[start : start + day // 12] = 0
    return Situation(values, step, [(start, start + day // 12)])


@recipe
def fault_began_before_the_series(rng):
    step, day, days = clock(rng, 7)
    values, stop = traffic(rng, days), int(rng.integers(3, day // 4))
    values[:stop] *= 0.3
    return Situation(values, step, [(0, stop)])


@recipe
def fault_is_still_going_on(rng):
    step, day, days = clock(rng, rng.choice([2, 8, 12]) + 3 * rng.random())
    values, start = traffic(rng, days), len(days) - int(rng.integers(2, day // 6))
    values[start:] *= 0.4
    return Situation(values, step, [(start, len(days))])


@recipe
def last_hour_after_training(rng):
    step, day, days = clock(rng, rng.uniform(15, 22))
    values, trained = traffic(rng, days), len(days) - day // 24
    faults = [(len(days) - 2, len(days))][: rng.integers(2)]
    for start, _ in faults:
        values[start:] *= 0.5
    return Situation(values, step, faults, trained=trained)


@recipe
def trained_on_a_day(rng):
    step, day, days = clock(rng, 4, (1, 5))
    values, fault = traffic(rng, days), somewhere(rng, len(days), day // 24, 0.6)
    values[slice(*fault)] *= 0.1
    return Situation(values, step, [fault], trained=int(rng.choice([1, 2])) * day)


@recipe
def rows_go_missing_at_random(rng):
    step, day, days = clock(rng, 14)
    values, fault = cpu(rng, days), somewhere(rng, len(days), day // 8)
    values[slice(*fault)] += 15
    values[rng.random(len(days)) < rng.choice([0.02, 0.2])] = np.nan
    return Situation(values, step, [fault])


@recipe
def slow_dip(rng):
    step, day, days = clock(rng, 21)
    values, (start, stop) = traffic(rng, days), somewhere(rng, len(days), day // 2)
    values[start:stop] *= 1 - 0.5 * np.hanning(stop - start)
    return Situation(values, step, [(start + day // 8, stop - day // 8)], [(start, stop)])


@recipe
def double_counted_day(rng):
    step, day, days = clock(rng, 28, (60,))
    values, start = rng.poisson(traffic(rng, days) / 10), int(rng.integers(28)) * day
    values[start : start + day] *= 2
    return Situation(values, step, [(start, start + day)], cover=0.5)


@recipe
def quarterly_revenue(rng):
    count = int(rng.integers(24, 60))
    values = (
        100
        * 1.02 ** np.arange(count)
        * np.resize([0.9, 1, 0.95, 1.3], count)
        * rng.normal(1, 0.02, count)
    )
    fault = somewhere(rng, count, 1)
    values[fault[0]] *= 0.6
    return Situation(values, "QS", [fault])


@recipe
def step_in_a_few_days(rng):
    step, day, days = clock(rng, rng.uniform(1.5, 4.9))
    values = 80 * (1 + rng.choice([0.15, 0.5]) * wave(rng, days))
    values *= rng.lognormal(0, 0.03, len(days))
    start = int(len(days) * rng.uniform(0.4, 0.9))
    values[start:] *= rng.choice([1.6, 0.5])
    return Situation(values, step, [(start, start + day // 8)], [(start - 2, len(days))])


@recipe
def light_stays_off(rng):
    step, day, days = clock(rng, rng.integers(7, 22))
    values = 1.0 * ((days % 1 > 0.249) & (days % 1 < 0.749))
    start = int(rng.integers(len(days) // day)) * day + day // 4
    values[start : start + day // 2] = 0
    return Situation(values, step, [(start, start + day // 2)])


@recipe
def nightly_flag_is_missed_or_stray(rng):
    step, day, days = clock(rng, rng.integers(10, 30), (15, 60))
    values, due = np.zeros(len(days)), int(rng.integers(day // 2))
    values[due::day] = 1
    row = int(rng.integers(len(days) // day)) * day + due + rng.choice([0, day // 3])
    values[row] = 1 - values[row]
    return Situation(values, step, [(row, row + 1)])
