"""Statuses, queues, memory, latency, shops and prices."""

import numpy as np
from scipy.signal import lfilter

from made_up_situations.ingredients import (
    apart,
    bursts,
    clock,
    cpu,
    heap,
    rides,
    somewhere,
    traffic,
    wander,
    wave,
)
from made_up_situations.judge import Situation, recipe


@recipe
def healthy_heap(rng):
    return Situation(heap(rng, rng.integers(2000, 8000)), "min")


@recipe
def heap_overflows(rng):
    values, (start, stop) = heap(rng, 4000), somewhere(rng, 4000, 60)
    values[start:stop] = np.linspace(900, 1500, 60)
    return Situation(values, "min", [(start, stop)], [(start - 10, stop + 10)])


@recipe
def memory_leaks(rng):
    rows = int(rng.integers(2000, 8000))
    start = int(rows * rng.uniform(0.5, 0.8))
    rise = np.interp(np.arange(rows), [start, rows], [0, rng.uniform(400, 1500)])
    fault = (start + (rows - start) // 3, rows)
    return Situation(2000 + 8 * wander(rng, rows, 0.9) + rise, "min", [fault], [(start - 20, rows)])


@recipe
def healthy_bursts(rng):
    return Situation(bursts(rng, rng.choice([1000, 4032])), "5min")


@recipe
def spike_among_bursts(rng):
    values, fault = bursts(rng, 4032), somewhere(rng, 4032, rng.integers(1, 4))
    values[slice(*fault)] = 4 * values.max()
    return Situation(values, "5min", [fault])


@recipe
def zero_among_bursts(rng):
    values, fault = bursts(rng, 4032), somewhere(rng, 4032, rng.integers(12, 36))
    values[slice(*fault)] = 0
    return Situation(values, "5min", [fault])


@recipe
def status_flips(rng):
    faults = apart(rng, 0, 5000, rng.integers(1, 12), int(rng.integers(3, 40)))
    values = np.full(5000, rng.choice([0.0, 1.0]))
    for start, stop in faults:
        values[start:stop] = 1 - values[start:stop]
    return Situation(values, "min", faults)


@recipe
def availability_dips(rng):
    values = 100 - 0.05 * rng.poisson(0.2, 4032)
    start, stop = somewhere(rng, 4032, rng.integers(1, 12))
    values[start:stop] = rng.uniform(90, 98, stop - start)
    return Situation(values, "5min", [(start, stop)])


@recipe
def queue_backs_up(rng):
    (start, stop), served = somewhere(rng, 3500, 80), rng.poisson(7, 4000)
    served[start:stop] = 0
    owed = np.cumsum(rng.poisson(5, 4000) - served)
    values = owed - np.minimum(np.minimum.accumulate(owed), 0)
    cleared = stop + int(np.argmax(values[stop:] == 0))
    return Situation(values, "min", [(start + 20, stop + 60)], [(start, cleared)])


@recipe
def latency_plateau(rng):
    values, fault = 200 * (1 + rng.pareto(3, 4032)), somewhere(rng, 4032, 12)
    values[slice(*fault)] = rng.normal(1200, 100, 12)
    slowest = [(row, row + 1) for row in np.flatnonzero(values > 2000)]
    return Situation(values, "5min", [fault], slowest)


@recipe
def quiet_site_goes_down(rng):
    step, day, days = clock(rng, 21, (5, 15))
    values = rng.poisson(8 + 7.5 * np.sin(2 * np.pi * (days - 0.3)))
    start = int((rng.integers(21) + 0.5) * day)
    values[start : start + day // 12] = 0
    return Situation(values, step, [(start, start + day // 12)])


@recipe
def counter_stalls(rng):
    step, day, days = clock(rng, 14)
    rates, fault = traffic(rng, days).round(), somewhere(rng, len(days), day // 8)
    rates[slice(*fault)] = 0
    return Situation(np.cumsum(rates), step, [fault])


@recipe
def replicas_run_away(rng):
    step, day, days = clock(rng, 15)
    values = np.ceil(lfilter([0.1], [1, -0.9], traffic(rng, days) - 600)[day:] / 150 + 4.5)
    fault = somewhere(rng, len(values), day // 8)
    values[slice(*fault)] = 30
    return Situation(values, step, [fault])


@recipe
def batch_job_hangs(rng):
    values, start = rng.normal(5, 1, 6000), 0
    while (start := start + int(rng.integers(60, 300))) < 6000:
        length = int(rng.integers(15, 40))
        values[start : start + length] += rng.normal(75, 4, length)[: 6000 - start]
        start += length
    start, stop = somewhere(rng, 6000, 400)
    values[start:stop] = rng.normal(80, 4, 400)
    return Situation(values, "min", [(start, stop)], [(start - 40, stop + 40)])


@recipe
def spike_after_a_step(rng):
    step, day, days = clock(rng, 28)
    values, start, row = (
        cpu(rng, days),
        int(rng.uniform(8, 14) * day),
        int(rng.uniform(22, 27) * day),
    )
    values[start:] += 15
    values[row : row + 2] += 14
    faults = [(start, start + day // 2), (row, row + 2)]
    return Situation(values, step, faults, [(start, start + 9 * day)])


@recipe
def outage_in_a_few_days(rng):
    step, day, days = clock(rng, rng.uniform(1, 3.5), (1, 5))
    values, fault = traffic(rng, days), somewhere(rng, len(days), day // 24)
    values[slice(*fault)] *= 0.4
    return Situation(values, step, [fault])


@recipe
def summer_time_in_utc(rng):
    step, _, days = clock(rng, 42, (15, 30, 60))
    return Situation(traffic(rng, days + (days > rng.uniform(12, 35)) / 24), step)


@recipe
def one_metric_of_a_service(rng):
    step, day, days = clock(rng, 14)
    rows, requests = len(days), traffic(rng, days)
    latency, load = 40 * np.exp(0.2 * wander(rng, rows, 0.8)), 2 * wander(rng, rows, 0.8)
    disk = 60 + 0.002 * np.arange(rows) + rng.normal(0, 0.02, rows)
    metrics = [requests, rng.poisson(requests / 500), latency, 10 + requests / 25 + load]
    values = np.column_stack([*metrics, heap(rng, rows), disk, bursts(rng, rows)])
    fault, column = somewhere(rng, rows, day // 24, 0.55), rng.integers(4)
    values[slice(*fault), column] = [0, 40, 250, 100][column]
    return Situation(values, step, [fault], trained=rng.choice([0, rows // 2]))


@recipe
def shop_keeps_other_hours(rng):
    days, hours = np.divmod(np.arange(24 * 7 * 8), 24)
    is_open = (hours >= 9) & (hours < 19) & (days % 7 < 6)
    values = rng.poisson(is_open * (30 + 15 * np.sin((hours - 9) / 10 * np.pi)))
    start = 24 * int(7 * rng.integers(8) + rng.integers(5))
    fault, sales = [((start + 9, start + 19), 0), ((start + 2, start + 3), 40)][rng.integers(2)]
    values[slice(*fault)] = sales
    return Situation(values, "h", [fault])


@recipe
def weak_week(rng):
    weeks = np.arange(52 * rng.integers(3, 7))
    year = 1 + 0.25 * np.sin(2 * np.pi * weeks / 52.18)
    values = (1000 + 3 * weeks) * year * rng.normal(1, 0.03, len(weeks))
    fault = somewhere(rng, len(weeks), 1)
    values[fault[0]] *= 0.55
    return Situation(values, "7D", [fault])


@recipe
def wrong_price(rng):
    values = 100 * np.exp(np.cumsum(rng.normal(0, 0.01, rng.choice([500, 2500]))))
    fault = somewhere(rng, len(values), 1)
    values[fault[0]] *= rng.choice([0.8, 1.25])
    return Situation(values, "D", [fault])


@recipe
def price_crashes(rng):
    values = 100 * np.exp(np.cumsum(rng.normal(0, 0.01, rng.choice([500, 2500]))))
    start, stop = somewhere(rng, len(values), 1)
    values[start:] *= 0.65
    return Situation(values, "D", [(start, stop)], [(start - 2, len(values))])


@recipe
def hosts_share_one_load(rng):
    load, hosts = wander(rng, 2000, 0.8), rng.choice([20, 60])
    values = 50 + np.outer(load, rng.uniform(1, 3, hosts)) + rng.normal(0, 0.3, (2000, hosts))
    return Situation(values, "min", trained=rng.choice([0, 1000]))


@recipe
def job_starts_later_each_day(rng):
    step, day, days = clock(rng, 14, (1, 5))
    values, due = rng.normal(10, 1, len(days)), int(rng.integers(day // 8, day // 2))
    for start in np.arange(due, len(days), day) + np.arange(14) * day // 288:
        values[start : start + day // 144] += 70 * rng.normal(1, 0.1)
    stray = int(rng.integers(14) * day + due + day // 3)
    values[stray : stray + 2] += 70
    return Situation(values, step, [(stray, stray + 2)])


@recipe
def error_rate_rises(rng):
    step, day, days = clock(rng, 14)
    requests = rng.poisson(traffic(rng, days))
    shares, fault = np.full(len(days), 0.004), somewhere(rng, len(days), day // 12)
    shares[slice(*fault)] = 0.05
    return Situation(rng.binomial(requests, shares) / requests, step, [fault])


@recipe
def cpu_is_pinned(rng):
    step, day, days = clock(rng, 14)
    values = np.clip(55 + 25 * wave(rng, days) + 6 * wander(rng, len(days), 0.7), 0, 100)
    fault = somewhere(rng, len(days), day // 4)
    values[slice(*fault)] = 100
    return Situation(values, step, [fault])


@recipe
def sale_day(rng):
    values = rng.poisson(rides(rng, rng.choice([120, 400])) / 40)
    fault = somewhere(rng, len(values), 1)
    values[fault[0]] = 140
    return Situation(values, "D", [fault])


@recipe
def disk_starts_to_fill(rng):
    rows = int(rng.integers(2000, 6000))
    start = int(rows * rng.uniform(0.7, 0.9))
    rates = rng.exponential(0.001, rows) * np.where(np.arange(rows) < start, 1, 20)
    values = 40 + rates.cumsum() + rng.normal(0, 0.02, rows)
    return Situation(values, "5min", [(start + 40, start + 140)], [(start - 10, rows)])


@recipe
def new_product_takes_off(rng):
    days = np.arange(rng.integers(200, 700))
    share = 1 / (1 + np.exp(-(days / len(days) - rng.uniform(0.3, 0.7)) * 10))
    return Situation(rng.poisson(rides(rng, len(days)) * (share + 0.01)), "D")
