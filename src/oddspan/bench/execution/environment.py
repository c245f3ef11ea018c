"""The versions and hardware that a run records."""

import platform
import re
from importlib import metadata
from pathlib import Path
from typing import Any

import psutil

from oddspan.core.version import __version__
from oddspan.workers.resources import usable_cores
from oddspan.workers.sources import package_digest

_LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn", "numba", "torch", "distributed")


def describe_machine() -> dict[str, Any]:
    """This machine's ``hardware`` and ``versions``. Nothing here names the host or the user."""
    libraries = {
        name: found.version for name in _LIBRARIES for found in metadata.distributions(name=name)
    }
    return {
        "hardware": {
            "processor": _processor(),
            "cores": usable_cores(),
            "memory_gb": round(psutil.virtual_memory().total / 2**30),
            "system": platform.system(),
        },
        "versions": {
            "oddspan": __version__,
            "code": package_digest(),
            "python": platform.python_version(),
            **libraries,
        },
    }


def _processor() -> str:
    table = Path("/proc/cpuinfo")
    model = table.exists() and re.search(r"model name\s*: (.*)", table.read_text())
    return model[1] if model else platform.processor() or platform.machine()
