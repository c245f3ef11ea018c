"""The state of ``auto_causal`` in version 1, as today's."""

import numpy as np

from oddspan.core.component import State
from oddspan.core.types import Floats


def relearned(model: State) -> State:
    """Version 1 kept its last 2,048 rows, without their times. Those before an event train."""
    # Imported here, since it brings Numba, which most models never need.
    from oddspan.detectors.live.detector import AutoCausal

    old, detector = model["detector_state"], AutoCausal(**model["detector"]["settings"])
    normal, _ = recent_rows(old)
    if old["rows_"] >= old["ready_at_"] and not np.isnan(normal).all():
        detector.fit([normal])
    elif len(normal):
        detector.update(normal)
    return detector.state()


def recent_rows(old: State) -> tuple[Floats, Floats]:
    """The kept rows in order: those before the open event, and the event's own."""
    if not old["rows_"]:
        return np.empty((0, 0)), np.empty((0, 0))
    rows = np.roll(old["recent_"], -old["rows_"], axis=0)[-old["rows_"] :]
    start = len(rows) - int(old["channels"]["event_rows"].max())
    return rows[:start], rows[start:]
