import os
import subprocess
import sys

import pytest

SCRIPT = """
from oddspan.core.jit import compiled

@compiled(nogil=True)
def double(x):
    return 2 * x

print(double(21))
"""


@pytest.mark.parametrize("writable", [True, False])
def test_a_kernel_runs_whether_or_not_it_can_be_cached(tmp_path, writable):
    (tmp_path / "script.py").write_text(SCRIPT)
    # A file in a folder's place stops even the superuser from writing there.
    blocked = tmp_path / ("elsewhere" if writable else "__pycache__")
    blocked.touch()
    homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked))
    ran = subprocess.run(
        [sys.executable, tmp_path / "script.py"], env=os.environ | homes, capture_output=True
    )
    assert ran.stdout.split() == [b"42"], ran.stderr
    assert any(tmp_path.rglob("*.nbi")) == writable
