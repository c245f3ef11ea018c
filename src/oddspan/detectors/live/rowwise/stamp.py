"""Numba's cache watches only a kernel's own file and its types, and not the code that it calls.

So each kernel takes an argument whose type is named after all that code.
"""

import zlib
from pathlib import Path

import numpy as np

_LIVE = Path(__file__).parents[1]
_SOURCES = [*_LIVE.glob("rowwise/*.py"), _LIVE / "memory.py", *_LIVE.parent.glob("auto/**/*.py")]
_CHECKSUM = zlib.crc32(b"".join(map(Path.read_bytes, sorted(_SOURCES))))

STAMP = np.zeros(1, [(f"source_{_CHECKSUM}", "u1")])
