import numpy as np

from oddspan.core.events import spans_of
from oddspan.thresholds.peaks import Peaks

SCORES = np.array([0.1, 0.8, 1.2, 0.8, 0.5, 0.9, 0.9, 0.2, 3.0, 0.8, 2.5, 0.0])


def events(**settings):
    return spans_of(Peaks(**settings).flag(SCORES)).tolist()


def test_an_event_is_a_peak_with_its_shoulders():
    assert events() == [[1, 4], [8, 11]]


def test_lower_sensitivity_drops_weak_events_and_leaves_the_rest_whole():
    assert events(sensitivity=0.5) == [[8, 11]]


def test_higher_sensitivity_flags_more():
    assert events(sensitivity=1.2) == [[1, 4], [5, 7], [8, 11]]


def test_the_highest_peak_is_not_flagged_for_being_the_highest():
    assert not Peaks().flag(SCORES / 4).any()


def test_the_line_is_where_events_open():
    assert Peaks(sensitivity=2).line(SCORES).tolist() == [0.5] * len(SCORES)
