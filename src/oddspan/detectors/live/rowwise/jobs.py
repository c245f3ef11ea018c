"""Jobs that keep a timetable, until a survey has enough cycles to make them a season."""

from oddspan.core.durations import DAY, HOUR, WEEK
from oddspan.core.jit import helper
from oddspan.detectors.live.memory import EXCURSIONS
from oddspan.detectors.live.records import Record

TIME, SIZE, ROWS = range(3)
"""What is kept of an excursion."""

JITTER_SECONDS = HOUR / 2
"""A job keeps its timetable if it starts within this of the time at which it did."""

OVERRUN, OVERRUN_STEPS = 1.25, 3
"""It may last this many times as long as it did, and these steps more."""


CYCLES, FEWEST_CYCLES = 5, 3
"""A job came in both of the last two days or weeks, or in three of the last five."""


@helper
def note_excursion(channel: Record, time: float, step: float, size: float) -> float:
    """The steps for which it is excused as a job, or as the wait for one that is late."""
    excused, past = 0.0, channel.excursions
    is_job = size > 0 or channel.base > -size / 2
    for period in (DAY, WEEK):
        cycles, last_two, longest = 0, 0, JITTER_SECONDS / step
        for back in range(1, CYCLES + 1 if is_job and step < 0.75 * period else 0):
            came = False
            for each in range(EXCURSIONS):
                is_due = abs(time - back * period - past[each, TIME]) <= JITTER_SECONDS
                if is_due and abs(size) < 2 * past[each, SIZE]:
                    came = True
                    if size > 0:
                        longest = max(longest, OVERRUN * past[each, ROWS] + OVERRUN_STEPS)
            cycles, last_two = cycles + came, last_two + (came and back <= 2)
        if cycles >= FEWEST_CYCLES or last_two == 2:
            excused = max(excused, longest)
    channel.excursion_count += 1
    latest = channel.excursion_count % EXCURSIONS
    past[latest, TIME], past[latest, SIZE], past[latest, ROWS] = time, size, 1.0
    return excused
