"""All that ``auto_causal`` remembers of a series and of each channel, as fixed-size records."""

import numpy as np

FAST, MEDIUM, SLOW, CENTRE = range(4)
"""The level is tracked at three speeds, since a wandering series has no one level. The centre
is the long mean of the readings themselves, seasons included."""

LEVEL_OF = np.array([FAST, MEDIUM, SLOW, CENTRE, MEDIUM, SLOW, CENTRE, -1])
SPAN_OF = np.array([1, 1, 1, 1, 4, 16, 64, 64])
"""A test averages the residual from one level over a span of rows. The first four are numbered
as their levels. The last averages the change from row to row."""

LEVELS, TESTS = 4, len(SPAN_OF)
LONG_RESIDUAL, VARIANCE, STUCK, RELATION = 5, TESTS - 1, TESTS, TESTS + 1
UP, DOWN = range(2)

FOUND, SHORT, LONG = range(3)
"""The seasons: a period found in the data, and two of the calendar, such as day and week."""

FIRST_BIN = np.array([0, 256, 256 + 1440, 256 + 1440 + 2016])
"""Where each season's profile starts. A day has a bin a minute, a week one every five."""

SIZE_BINS = 128
EXCURSIONS = 16
RECENT_ROWS = 1024

SERIES = np.dtype(
    [
        ("rows", "i8"),
        ("slot", "i8"),
        ("read_slot", "i8"),
        # Time counts seconds if the series is clocked, and slots otherwise.
        ("clocked", "?"),
        ("step", "f8"),
        ("times", "f8", RECENT_ROWS),
        ("is_broken", "?"),
        # The first rows that bring a clock to a series that learned without one.
        ("dated_rows", "i8"),
        ("dated_at", "f8"),
        ("dated_step", "f8"),
        # The relations between channels.
        ("related_rows", "f8"),
        ("related_at", "f8"),
        ("blamed", "i8"),
        ("prediction", "f8", 2),
    ],
    align=True,
)

PAIR = np.dtype([("product", "f8"), ("weight", "f8")])
"""Two channels: the mean product of their deviations, and one's weight in the other's residual."""

BIN = np.dtype([("mean", "f4"), ("last", "f4"), ("visits", "u1"), ("streak", "i1")])
"""One place in a season. ``streak`` counts the cycles in a row in which it was flagged. It is
negative while a new mean is on trial, and ``last`` then holds the old one."""

CHANNEL = np.dtype(
    [
        # The readings.
        ("recent", "f8", RECENT_ROWS),
        ("readings", "i8"),
        ("last_slot", "i8"),
        ("last_time", "f8"),
        ("last_reading", "f8"),
        ("least_step", "f8"),
        ("changes", "i8"),
        ("repeats", "i8"),
        ("most_repeats", "i8"),
        ("is_counter", "?"),
        ("lowest", "f8"),
        ("falls", "i8"),
        ("is_distance", "?"),
        # Starting, and training, in which every value in the tolerated range is normal.
        ("started", "?"),
        ("due", "?"),
        ("surveyed_at", "i8"),
        ("resumes", "?"),
        ("trained_range", "f8", 2),
        ("tolerates", "?"),
        ("tolerated", "f8", 2),
        # The levels, with the rows that they learned from and the steps since they last did.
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
        ("amplitude", "f8"),
        ("phase", "f8"),
        ("jitter", "f8"),
        ("unphased_rows", "i8"),
        ("first_time", "f8"),
        ("first_level", "f8"),
        ("centred", "?"),
        ("excursions", "f8", (EXCURSIONS, 2)),
        ("excursion_count", "i8"),
        # The noise.
        ("spread_sums", "f8", 4),
        ("previous", "f8"),
        ("roughness", "f8", 2),
        ("change_share", "f8"),
        ("quantum", "f8"),
        ("resolution", "f8"),
        # The tests.
        ("statistics", "f8", TESTS),
        ("limits", "f8", (TESTS, 2)),
        ("tails", "f8", (TESTS, 2)),
        ("records", "f8", (TESTS, 2, 2)),
        ("block_peaks", "f8", (TESTS, 2)),
        ("unit", "f8"),
        ("sizes", "f4", (TESTS, 2, SIZE_BINS)),
        ("samples", "f8", TESTS),
        ("renewed_at", "f8"),
        # The open event, and what an accepted one replaced.
        ("normal_readings", "i8"),
        ("event_rows", "i8"),
        ("event_steps", "f8"),
        ("event_mean", "f8"),
        ("away_run", "i8"),
        ("longest_run", "i8"),
        ("recovery", "f8"),
        ("quiet_rows", "i8"),
        ("linger", "i8"),
        ("closed_at", "i8"),
        ("is_excused", "?"),
        ("peaks", "f8", (TESTS, 2)),
        ("accepted_at", "f8"),
        ("former_level", "f8"),
        ("former_amplitude", "f8"),
        ("former_centre", "f8"),
        ("former_resolution", "f8"),
        ("former_until", "i8"),
        ("returned_at", "i8"),
        ("is_replaying", "?"),
        # The expectation of the latest reading, and the verdict on it.
        ("season", "f8"),
        ("spread", "f8"),
        ("narrowest", "i8"),
        ("band", "f8", 3),
        ("ratio", "f8"),
        ("test", "i8"),
    ],
    align=True,
)
