"""Running a single-channel detector on many channels."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from oddspan.core.component import State
from oddspan.core.types import Floats
from oddspan.detectors.base import CausalDetector, Detector


class EachChannel(Detector):
    """Gives every channel its own copy of a detector. A row's score is the highest of theirs."""

    def __init__(self, template: Detector, channels: int) -> None:
        super().__init__()
        self._copies = [copy.deepcopy(template) for _ in range(channels)]

    def fit(self, segments: Sequence[Floats]) -> None:
        for channel, detector in enumerate(self._copies):
            detector.fit([segment[:, [channel]] for segment in segments])

    def score(self, values: Floats) -> Floats:
        scores = [one.score(values[:, [channel]]) for channel, one in enumerate(self._copies)]
        return np.max([np.ravel(score) for score in scores], axis=0)

    def update(self, chunk: Floats) -> Floats:
        """Follow a live signal, if the copies are causal."""
        copies = cast(list[CausalDetector], self._copies)
        scores = [one.update(chunk[:, [channel]]) for channel, one in enumerate(copies)]
        return np.max([np.ravel(score) for score in scores], axis=0)

    def state(self) -> State:
        return {"copies": [detector.state() for detector in self._copies]}

    def restore(self, state: Mapping[str, Any]) -> None:
        for detector, saved in zip(self._copies, state["copies"], strict=True):
            detector.restore(saved)
