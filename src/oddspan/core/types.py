"""Array aliases. Time is always the first axis."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Float32s: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]

Spans: TypeAlias = NDArray[np.int64]
"""Shape (count, 2): half-open row ranges ``[start, stop)``, in order."""
