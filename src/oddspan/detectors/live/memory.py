"""All that ``auto_causal`` remembers of a series and of each channel, as fixed-size records."""

import numpy as np

FAST, MEDIUM, SLOW = range(3)
"""The level is tracked at three speeds, since a wandering series has no one level."""

LEVEL_OF = np.array([FAST, MEDIUM, SLOW, MEDIUM, SLOW, SLOW, SLOW])
SPAN_OF = np.array([1, 1, 1, 4, 4, 16, 64, 64, 4, 1])
"""A test averages the residual from one level over a span. The last two test other things."""

LEVELS, RESIDUALS, TESTS = 3, len(LEVEL_OF), len(SPAN_OF)
VARIANCE, RELATION, RANGE, STUCK = range(RESIDUALS, RESIDUALS + 4)
UP, DOWN = range(2)

FOUND, SHORT, LONG = range(3)
"""The seasons: a period found in the data, and two of the calendar, such as day and week."""

FIRST_BIN = np.array([0, 512, 512 + 1440, 512 + 1440 + 2016])
"""Where each season's profile starts. A day has a bin a minute, a week one every five."""

SIZE_BINS = 128
RECENT_ROWS = 1024

SERIES = np.dtype(
    [
        ("rows", "i8"),
        ("slot", "i8"),
        ("read_slot", "i8"),
        ("clocked", "?"),
        ("step", "f8"),
        ("is_broken", "?"),
        ("dated_rows", "i8"),
        ("dated_at", "f8"),
        ("dated_step", "f8"),
        ("times", "f8", RECENT_ROWS),
    ],
    align=True,
)
"""Time counts seconds if the series is ``clocked``, and slots otherwise."""

BIN = np.dtype([("mean", "f4"), ("odd", "f4"), ("visits", "u1"), ("streak", "i1")])
"""One place in a season: its usual value, and how many cycles in a row it was flagged."""

CHANNEL = np.dtype(
    [
        ("recent", "f8", RECENT_ROWS),
        ("readings", "i8"),
        ("readings_before", "i8"),
        ("started", "?"),
        ("due", "?"),
        ("searched_at", "i8"),
        ("tolerates", "?"),
        ("tolerated", "f8", 2),
        ("last_slot", "i8"),
        ("last_time", "f8"),
        ("last_reading", "f8"),
        ("is_counter", "?"),
        ("falls", "i8"),
        # The level.
        ("learned", "f8"),
        ("unlearned", "f8"),
        ("levels", "f8", LEVELS),
        ("slope", "f8"),
        ("level_rows", "f8"),
        ("errors", "f8", LEVELS),
        # The seasons.
        ("periods", "f8", 3),
        ("bins", "i8", 3),
        ("bin", "i8", 3),
        ("bin_sums", "f8", (3, 3)),
        ("gain_sums", "f8", (3, 2)),
        ("offers", "f8", 3),
        ("parts", "f8", 3),
        ("coarse", "f8"),
        ("phase", "f8"),
        ("unphased_rows", "i8"),
        ("first_time", "f8"),
        ("first_level", "f8"),
        ("centred", "?"),
        # The spread.
        ("spread_sums", "f8", 4),
        ("previous", "f8"),
        ("roughness", "f8", 2),
        ("quantum", "f8"),
        ("least_step", "f8"),
        ("resolution", "f8"),
        # The tests.
        ("statistics", "f8", TESTS),
        ("limits", "f8", (TESTS, 2)),
        ("closing", "f8", (TESTS, 2)),
        ("records", "f8", (TESTS, 2)),
        ("changes", "i8"),
        ("centre", "f8"),
        ("unit", "f8"),
        ("sizes", "f4", (TESTS, 2, SIZE_BINS)),
        ("samples", "f8", TESTS),
        ("renewed_at", "f8"),
        ("repeats", "i8"),
        ("most_repeats", "i8"),
        # The open event.
        ("event_rows", "i8"),
        ("event_steps", "f8"),
        ("event_mean", "f8"),
        ("recovery", "f8"),
        ("quiet_rows", "i8"),
        ("linger", "i8"),
        ("closed_at", "i8"),
        ("peaks", "f8", (TESTS, 2)),
        # The verdict on the latest reading.
        ("ratio", "f8"),
        ("test", "i8"),
        ("band", "f8", 3),
    ],
    align=True,
)
