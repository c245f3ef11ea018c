"""All that ``auto_causal`` remembers of a series and of each channel, as fixed-size records."""

import numpy as np

FAST, MEDIUM, SLOW, CENTRE = range(4)
"""The level is tracked at three speeds, since a wandering series has no one level. The centre
is the long mean of the readings themselves, seasons included."""

LEVEL_OF = (FAST, MEDIUM, SLOW, CENTRE, MEDIUM, SLOW, CENTRE, -1)
SPAN_OF = (1, 1, 1, 1, 4, 16, 64, 64)
"""A test averages the residual from one level over a span of rows. The first four are numbered
as their levels. Those about the centre test the range, and the last the change from row to row."""

LEVELS, TESTS = 4, len(SPAN_OF)
SHORT_RESIDUAL, LONG_RESIDUAL, LONG_RANGE, VARIANCE, STUCK, RELATION = range(LEVELS, TESTS + 2)
UP, DOWN = range(2)

RECENT_ROWS = 4096
FEWEST_ROWS = 16
"""No level, step or phase is estimated from fewer rows."""

NORMAL, UNJUDGED, DOUBTED, CHANGING = range(4)
"""The mark of a recent row. One from training or warm-up, or doubted since it was in an event,
is for a survey to judge. One on the way to an accepted level is never learned."""

CELLS, CELL_SECONDS = 8064, 300
"""Four weeks are also kept as means of five minutes, since recent rows may span much less."""

CALENDAR, DAY_PROFILE, FOUND = range(3)
PROFILES = 4
FIRST_BIN = (0, 2016, 3456, 3968, 4480)
"""Where each profile starts: the calendar's, the day's by the minute, and two found periods."""

SPREAD_BINS, SPREAD_KNOTS = 672, 16
"""The spread has a factor for each quarter of an hour of the week, and by the seasons' height."""

MOST_MODES = 12
EXCURSIONS = 32

SERIES = np.dtype(
    [
        # Rows count empty slots too. Time is in seconds if the series is clocked, else in slots.
        ("rows", "i8"),
        ("slot", "i8"),
        ("read_slot", "i8"),
        ("clocked", "?"),
        ("is_broken", "?"),
        ("step", "f8"),
        ("time", "f8"),
        ("cell", "i8"),
        ("cell_count", "i8"),
        ("planned_row", "i8"),
        # The first rows that bring a clock to a series that learned without one.
        ("dated_rows", "i8"),
        ("dated_at", "f8"),
        ("dated_step", "f8"),
        # The channel that fits the others worst, what they predict of it, and how closely.
        ("blamed", "i8"),
        ("prediction", "f8", 2),
        ("intervals", "f4", RECENT_ROWS),
    ],
    align=True,
)

PAIR = np.dtype([("weight", "f8")])
"""Two channels: one's weight in what the others leave unexplained of the other."""

_READINGS = [
    ("readings", "i8"),
    ("last_row", "i8"),
    ("last_time", "f8"),
    ("last_reading", "f8"),
    ("value", "f8"),
    ("changes", "i8"),
    ("repeats", "i8"),
    ("most_repeats", "i8"),
    ("is_counter", "?"),
    ("is_distance", "?"),
    ("anchor", "f8"),
    ("cell_sum", "f8"),
    ("cell_rows", "i8"),
]
"""The ``value`` is what is modelled: of a counter, its rise. A channel that ``is_distance`` reads
how far the others are from their relations, which are measured from their ``anchor``."""

_SURVEYS = [
    ("started", "?"),
    ("is_young", "?"),
    ("is_accepted", "?"),
    ("needs_phase", "?"),
    ("needs_upkeep", "?"),
    ("due_row", "i8"),
    ("first_row", "i8"),
    ("surveyed_row", "i8"),
    ("surveyed_rows", "i8"),
    ("surveyed_error", "f8"),
    ("events", "i8"),
    ("resumes", "?"),
    ("trained_range", "f8", 2),
]
"""A survey learns from the rows since the ``first_row``. Young channels have shown no whole day."""

_SEASONS = [
    ("bins", "i8", PROFILES),
    ("sizes", "f8", PROFILES),
    ("paces", "f8", PROFILES),
    ("positions", "f8", PROFILES),
    ("gains", "f8", PROFILES),
    ("pulls", "f8", PROFILES),
    ("rises", "f8", PROFILES),
    ("is_dated", "?"),
    ("unphased_rows", "i8"),
    ("is_lost", "?"),
    ("amplitude", "f8"),
    ("offset", "f8"),
    ("reference", "f8"),
    ("has_timed_spread", "?"),
    ("first_knot", "f8"),
    ("knot_pace", "f8"),
    ("slip", "f8"),
]
"""With an ``offset`` seasons multiply, as in ``auto``. With a ``reference`` level, noise does."""

_MODES = [
    ("has_modes", "?"),
    ("leader", "i8"),
    ("modes", "i8"),
    ("mode_levels", "f8", MOST_MODES),
    ("mode_scale", "f8"),
    ("mode_tolerance", "f8"),
    ("mode", "f8"),
    ("former_mode", "f8"),
    ("settling_rows", "i8"),
    ("settled_rows", "i8"),
    ("adrift_rows", "i8"),
]

_LEVELS = [
    ("learned", "f8"),
    ("unlearned", "f8"),
    ("seated_at", "f8"),
    ("levels", "f8", LEVELS),
    ("slope", "f8"),
    ("has_trend", "?"),
    ("level_rows", "f8"),
    ("errors", "f8", LEVELS),
    ("previous", "f8"),
    ("roughness", "f8", 2),
    ("resolution", "f8"),
]
"""With the rows that they ``learned`` from, and the steps since they last did."""

_TESTS = [
    ("statistics", "f8", TESTS),
    ("limits", "f8", (2, TESTS)),
    ("inverse_limits", "f8", (2, TESTS)),
    ("block_peaks", "f8", (2, TESTS)),
    ("records", "f8", (2, 2, TESTS)),
    ("laws", "f8", (2, TESTS)),
    ("tails", "f8", (2, TESTS)),
    ("floors", "f8", (2, TESTS)),
    ("margins", "f8", TESTS),
    ("bursts", "f8", (2, TESTS)),
    ("is_bursty", "u1", 2),
    ("rests", "?"),
    ("fatigue", "f8"),
    ("renewed_at", "f8"),
    ("renewal_at", "f8"),
    ("supports", "f8", (2, TESTS)),
]
"""By side. ``laws`` are the limits that ``auto`` fitted, ``floors`` the least, and ``tails`` what
few rows exceed. ``records`` are the two highest peaks, and ``bursts`` the highest brief one. A
test of the range fires only if a residual reaches its support."""

_EVENT = [
    ("normal_readings", "i8"),
    ("event_rows", "i8"),
    ("event_steps", "f8"),
    ("event_area", "f8"),
    ("is_gross", "?"),
    ("event_mean", "f8"),
    ("event_square", "f8"),
    ("peaks", "f8", (2, TESTS)),
    ("recovery", "f8"),
    ("quiet_rows", "i8"),
    ("linger", "i8"),
    ("closed_at", "i8"),
    ("excused_steps", "f8"),
]

_CHANGE = [
    ("accepted_at", "f8"),
    ("changed_row", "i8"),
    ("former_level", "f8"),
    ("former_centre", "f8"),
    ("former_amplitude", "f8"),
    ("former_reach", "f8"),
    ("former_until", "i8"),
    ("returned_at", "i8"),
]
"""The last accepted change, and what it replaced."""

_VERDICT = [
    ("base", "f8"),
    ("factor", "f8"),
    ("growth", "f8"),
    ("spread", "f8"),
    ("narrowest", "i8"),
    ("band", "f8", 3),
    ("ratio", "f8"),
    ("test", "i8"),
]
"""On the latest reading. Seasons add the ``base`` to the level, or multiply it by a ``factor``."""

_TABLES = [
    ("excursion_count", "i8"),
    ("excursions", "f8", (EXCURSIONS, 3)),
    ("spread_by_season", "f8", SPREAD_KNOTS + 1),
    ("spread_by_time", "f4", SPREAD_BINS),
    ("profiles", "f4", FIRST_BIN[-1]),
    ("recent", "f8", RECENT_ROWS),
    ("marks", "i1", RECENT_ROWS),
    ("cells", "f4", CELLS),
]

CHANNEL = np.dtype(
    [
        *_READINGS,
        *_SURVEYS,
        *_SEASONS,
        *_MODES,
        *_LEVELS,
        *_TESTS,
        *_EVENT,
        *_CHANGE,
        *_VERDICT,
        *_TABLES,
    ],
    align=True,
)
