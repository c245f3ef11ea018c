"""Fleets made to order."""

import numpy as np
import pandas as pd

ROWS = 864
TIMES = pd.date_range("2026-03-02", periods=ROWS, freq="5min")


def loads(hosts=40, sizes=None, seed=0, noise=1.0):
    """Three days of a shared daily load: (hosts, rows). By default, sizes differ by about 3%."""
    rng = np.random.default_rng(seed)
    sizes = rng.normal(1, 0.03, hosts) if sizes is None else np.asarray(sizes, dtype=float)
    load = 40 + 8 * np.sin(2 * np.pi * np.arange(ROWS) / 288)
    return sizes[:, None] * (load + rng.normal(0, noise, (len(sizes), ROWS)))


def table_of(cpu, times=TIMES, **others):
    """A long table. ``others`` are further channels."""
    hosts = pd.Index([f"web-{number}" for number in range(len(cpu))])
    columns = {name: values.ravel() for name, values in {"cpu": cpu, **others}.items()}
    rows = times.take(np.tile(np.arange(len(times)), len(cpu)))
    return pd.DataFrame({"time": rows, "host": hosts.repeat(len(times)), **columns})


def troubled(hosts=40):
    """A wide incident that spares three hosts, a drop on web-5, and web-7 above its peers."""
    cpu = loads(hosts)
    cpu[3:, 600:624] *= 1.4
    cpu[5, 200:203] -= 25
    cpu[7] *= 1.7
    return table_of(cpu)
