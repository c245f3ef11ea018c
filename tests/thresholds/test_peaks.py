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
    assert events(sensitivity=1.2) == [[1, 11]]


def test_peaks_are_one_event_across_a_lull_no_longer_than_either():
    scores = np.repeat([2.0, 0, 2, 0, 2], [10, 10, 12, 11, 10])
    assert spans_of(Peaks().flag(scores)).tolist() == [[0, 32], [43, 53]]


def test_a_flapping_fault_is_one_event():
    flap = np.repeat([2.0, 0], [3, 8])
    assert len(spans_of(Peaks().flag(np.tile(flap, 4)))) == 4
    assert spans_of(Peaks().flag(np.tile(flap, 8))).tolist() == [[0, 80]]


def test_the_highest_peak_is_not_flagged_for_being_the_highest():
    assert not Peaks().flag(SCORES / 4).any()


def test_the_line_is_where_events_open():
    assert Peaks(sensitivity=2).line(SCORES).tolist() == [0.5] * len(SCORES)
