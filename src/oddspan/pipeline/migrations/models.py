"""A saved model of any released format, as today's."""

from collections.abc import Callable

import numpy as np

from oddspan.core.component import DamagedStateError, State
from oddspan.core.errors import listed
from oddspan.core.schema import Schema
from oddspan.detectors import DETECTORS
from oddspan.pipeline.migrations.causal import relearned
from oddspan.pipeline.scoring import Segment, learn
from oddspan.thresholds import THRESHOLDS


def migrated(model: State) -> State:
    """A model's state in today's layout, with its detector's state in today's version."""
    if "version" not in model["detector"]:
        model = _from_format_1(model)
    detector = model["detector"]
    while step := DETECTOR_STEPS.get((detector["name"], detector["version"])):
        if detector["version"] >= DETECTORS.get(detector["name"]).state_version:
            break
        state = model["detector_state"] and step(model)
        detector = detector | {"version": detector["version"] + 1, "unset": None}
        model = model | {"detector": detector, "detector_state": state}
    return model


def _from_format_1(model: State) -> State:
    _check_format_1(model)
    fitted = model["detector_state"] is not None

    def described(part: State, known: bool) -> State:
        """Format 1 does not say which fields a fit set. That is known of built-in parts only."""
        return part | {"version": 1, "unset": [] if known and fitted else None}

    detector, threshold = model["detector"], model["threshold"]
    return model | {
        "detector": described(detector, detector["name"] in DETECTORS.builtin),
        "threshold": described(threshold, threshold["name"] in THRESHOLDS.builtin),
        "preparation": described({"name": None, "settings": model["preparation"]}, False),
        "filters": described({"name": None, "settings": {}}, False),
        "filters_state": {},
        "schema": Schema(tuple(model["channels"])).state(),
        "reference_seconds": None,
        "routine_gaps": None,
        "timetable": None,
    }


def _check_format_1(model: State) -> None:
    """Format 1 has no checksum, so look for values that no fit leaves."""
    channels, state = len(model["channels"]), model["detector_state"]
    if state is None:
        return
    per_channel = [model["reference"], model["preparation_state"].get("means_")]
    if not channels or any(one is not None and one.shape[-1] != channels for one in per_channel):
        raise DamagedStateError("its arrays do not match its channels")
    name = model["detector"]["name"]
    if name not in DETECTORS.builtin:
        return
    if name != "auto_causal" and "means_" not in model["preparation_state"]:
        raise DamagedStateError("its preparation lacks means_")
    if name == "auto":
        _check_auto(model)
    for own in state.get("copies", [state]):
        if any(not np.all(own[field] > 0) for field in ("scale_", "deviation_") if field in own):
            raise DamagedStateError("it scales a channel by zero")
        if "weights" in own and not any(map(np.any, own["weights"].values())):
            raise DamagedStateError("its weights are all zero")


def _check_auto(model: State) -> None:
    old = model["detector_state"]
    if lacking := sorted({"memory_", "low_", "high_"} - old.keys()):
        raise DamagedStateError(f"its detector auto lacks {listed(lacking)}")
    rows = np.concatenate(old["memory_"])
    outside = (rows < old["low_"]).any() or (rows > old["high_"]).any()
    # Only detrending, or a sample of a long series, makes zeros of readings that are not.
    whole = rows.size < 2**16 and not model["preparation"]["detrend"]
    summaries = (model["preparation_state"]["means_"], old["low_"], old["high_"])
    if outside or (whole and not rows.any() and np.any(summaries)):
        raise DamagedStateError("its training rows disagree with their recorded range")


def _refitted_auto(model: State) -> State:
    """Version 1 of ``auto`` kept its training rows, without their times."""
    detector = DETECTORS.get("auto")(**model["detector"]["settings"])
    learn(detector, [Segment(piece, None) for piece in model["detector_state"]["memory_"]])
    return detector.state()


DETECTOR_STEPS: dict[tuple[str, int], Callable[[State], State]] = {
    ("auto", 1): _refitted_auto,
    ("auto_causal", 1): relearned,
}
"""By a detector's name and state version: from the model, that state in the next version."""
