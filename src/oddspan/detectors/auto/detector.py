"""The default detector."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from oddspan.core.component import DamagedStateError
from oddspan.core.types import Floats
from oddspan.detectors.auto.survey import Learned, Mapper, Survey
from oddspan.detectors.evidence import Evidence, ExpectingDetector
from oddspan.prepare.calendar import Clock
from oddspan.thresholds import Threshold
from oddspan.thresholds.peaks import Peaks

MOST_TRAINING_ROWS = 2**21
THREADED_ROWS = 20_000
THREADED_VALUES = 2**19


class Auto(ExpectingDetector):
    """Learns what to expect of each channel, and scores what departs from that. It has no setting.

    Scores are comparable between series: 1 is where an event opens.
    """

    state_version = 2
    unsupervised = True

    learned_: Learned | None

    def learn(self, segments: Sequence[Floats], clocks: Sequence[Clock | None]) -> None:
        self.learned_ = None
        if segments:
            values = np.concatenate(segments) if len(segments) > 1 else segments[0]
            timed = [clock for clock in clocks if clock]
            clock = None
            if len(timed) == len(clocks):
                clock = Clock(np.concatenate([one.seconds for one in timed]), timed[0].step)
            latest = slice(-MOST_TRAINING_ROWS, None)
            with _threads(values) as mapper:
                self.learned_ = Survey(values[latest], clock and clock[latest], None).learn(mapper)

    def examine(self, values: Floats, clock: Clock | None) -> Evidence:
        with _threads(values) as mapper:
            return Survey(values, clock, self.learned_).examine(mapper)

    def restore(self, state: Mapping[str, Any]) -> None:
        from pydantic import ConfigDict, TypeAdapter, ValidationError

        # A file holds plain tuples, which get their names back here.
        adapter: Any = TypeAdapter(Learned | None, config=ConfigDict(arbitrary_types_allowed=True))
        try:
            self.learned_ = adapter.validate_python(state["learned_"])
        except ValidationError:
            raise DamagedStateError("its detector auto lacks part of what it learned") from None

    def default_threshold(self) -> Threshold:
        return Peaks()


@contextmanager
def _threads(values: Floats) -> Iterator[Mapper]:
    """A ``map`` that, for a large input, takes over the threads that NumPy's BLAS may use.

    BLAS's own threads gain nothing on these small products, and cost tenfold on a busy machine.
    """
    blas = _blas()
    workers = max((library.num_threads for library in blas.lib_controllers), default=1)
    with blas.limit(limits=1):
        if workers == 1 or values.size < THREADED_VALUES or len(values) < THREADED_ROWS:
            yield map
            return
        with ThreadPoolExecutor(workers) as pool:

            def in_turns(job: Any, items: Any) -> Iterator[Any]:
                # A few at a time, since results are large and wait to be pooled in order.
                items = list(items)
                for start in range(0, len(items), 2 * workers):
                    yield from pool.map(job, items[start : start + 2 * workers])

            yield in_turns


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
