"""Each kind of situation over several draws, through the default call."""

import numpy as np
import pytest
from made_up_situations import RECIPES

import oddspan

DRAWS = 10


@pytest.mark.parametrize("kind", RECIPES)
def test_four_draws_in_five_are_wholly_right(kind):
    situations = [RECIPES[kind](seed) for seed in range(1000, 1000 + DRAWS)]
    mistakes = [situation.mistakes(situation.detect().flags) for situation in situations]
    assert mistakes.count({}) >= 0.8 * DRAWS, mistakes


@pytest.mark.parametrize(
    ("recipe", "kind", "direction"),
    [
        ("glitch_in_training", "spike", "up"),
        ("bearing_warms", "drift", "up"),
        ("traffic_halves", "shift", "down"),
        ("stuck_sensor", "stuck", "other"),
        ("broken_relation", "relation", "up"),
        ("newest_row_is_zero", "spike", "down"),
    ],
)
def test_an_event_has_its_kind_and_direction(recipe, kind, direction):
    event = RECIPES[recipe](0).detect().events.iloc[0]
    assert (event["kind"], event["direction"]) == (kind, direction)


@pytest.mark.parametrize(
    ("recipe", "channel"),
    [("one_host_steps_up", "c17"), ("pump_vibrates", "c3"), ("broken_relation", "c1")],
)
def test_an_event_blames_its_channel_first(recipe, channel):
    assert RECIPES[recipe](0).detect().events["channels"][0][0] == channel


def test_the_expected_value_stays_where_it_was_during_a_drift():
    result = RECIPES["bearing_warms"](0).detect()
    np.testing.assert_allclose(result.expected, 120, atol=0.5)


def test_a_counter_is_expected_in_its_own_units():
    situation = RECIPES["counter_with_resets"](0)
    result = situation.detect()
    errors = result.expected.to_numpy()[:, 0] - situation.values
    assert np.median(np.abs(errors)) < 0.05 * np.median(np.diff(situation.values))


@pytest.mark.parametrize("detector", ["auto", "auto_causal"])
@pytest.mark.parametrize("seed", range(5))
def test_a_heap_that_falls_back_to_a_floor_is_no_counter(detector, seed):
    rng, heap = np.random.default_rng(seed), np.full(6000, 200.0)
    for row in range(1, len(heap)):
        heap[row] = heap[row - 1] + rng.uniform(5, 15)
        if heap[row] > 800 and not 4000 <= row < 4150:
            heap[row] = rng.normal(200, 10)
    assert oddspan.detect(heap, detector=detector).flags[4140:4150].all()
