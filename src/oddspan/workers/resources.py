"""The cores and memory that this process may use."""

import os
from collections.abc import Iterator
from pathlib import Path

import psutil

MEGABYTE = 2**20


def usable_cores(root: Path = Path("/")) -> int:
    """The cores of this process's affinity, or its control groups' quota if that is lower."""
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()]
    for quota, period in (
        *_limits(root, "", "cpu.max"),
        *_limits(root, "cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us"),
    ):
        counts.append(-(-quota // period))
    return min(count or 1 for count in counts)


def usable_megabytes(root: Path = Path("/")) -> float:
    """The machine's memory, or the lowest limit of this process's control groups."""
    limits = [*_limits(root, "", "memory.max"), *_limits(root, "memory", "memory.limit_in_bytes")]
    return min([psutil.virtual_memory().total, *(limit for [limit] in limits)]) / MEGABYTE


def _limits(root: Path, controller: str, *names: str) -> Iterator[list[int]]:
    """The numbers in some files of our control group and its ancestors. Version 2's is ""."""
    membership = root / "proc/self/cgroup"
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, path = line.split(":", 2)
        if controller not in controllers.split(","):
            continue
        group = Path(path.lstrip("/"))
        for level in (group, *group.parents):
            files = [root / "sys/fs/cgroup" / controller / level / name for name in names]
            words = [word for file in files if os.access(file, os.R_OK) for word in _words(file)]
            # "max" and "-1" stand for no limit.
            if words and all(map(str.isdigit, words)):
                yield list(map(int, words))


def _words(file: Path) -> list[str]:
    return file.read_text().split()
