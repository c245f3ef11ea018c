import psutil
import pytest

from oddspan.workers.local import limits_within
from oddspan.workers.resources import MEGABYTE, usable_cores, usable_megabytes

VERSION_2 = {
    "proc/self/cgroup": "0::/jobs/mine",
    "sys/fs/cgroup/jobs/memory.max": 300 * MEGABYTE,
    "sys/fs/cgroup/jobs/mine/memory.max": "max",
    "sys/fs/cgroup/jobs/cpu.max": "max 100000",
    "sys/fs/cgroup/jobs/mine/cpu.max": "50000 100000",
}
# In a container, the group's own folder is mounted as the top.
VERSION_1 = {
    "proc/self/cgroup": "4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/",
    "sys/fs/cgroup/memory/memory.limit_in_bytes": 300 * MEGABYTE,
    "sys/fs/cgroup/cpu/cpu.cfs_quota_us": 100000,
    "sys/fs/cgroup/cpu/cpu.cfs_period_us": 100000,
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2], ids=["v1", "v2"])
def test_control_groups_limit_memory_and_cores(tmp_path, files):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    assert (usable_megabytes(tmp_path), usable_cores(tmp_path)) == (300, 1)


def test_without_control_groups_the_machine_is_the_limit(tmp_path):
    assert usable_megabytes(tmp_path) * MEGABYTE == psutil.virtual_memory().total


@pytest.mark.parametrize(("asked", "given"), [(None, 200), (500, 500), (5000, 1000)])
def test_a_call_gets_its_share_or_what_was_asked_but_never_more_than_there_is(asked, given):
    assert limits_within(60, asked, megabytes=1000, slots=4).megabytes == given
