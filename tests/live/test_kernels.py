"""The running estimates against plain computations on all the rows."""

import numpy as np
import pytest
from live_cases import noise

from oddspan.core.component import DamagedStateError
from oddspan.detectors.live.detector import AutoCausal
from oddspan.detectors.live.memory import CENTRE, DOWN, SLOW, UP
from oddspan.detectors.live.relations import fitted_weights
from oddspan.detectors.live.tails import TAIL_SHARE


def trained(values):
    detector = AutoCausal()
    detector.fit([values.reshape(len(values), -1)])
    return detector


@pytest.mark.parametrize("law", ["normal", "exponential", "uniform"])
def test_levels_and_tails_are_the_mean_and_quantiles(law):
    values = getattr(np.random.default_rng(0), law)(size=60_000)
    channel = trained(values).learned.channels[0, 0]
    assert channel["levels"][[SLOW, CENTRE]] == pytest.approx([values.mean()] * 2, abs=0.1)
    low, high = np.quantile(values - values.mean(), [TAIL_SHARE, 1 - TAIL_SHARE])
    # Where values end at a wall, the histogram knows only the half octave.
    assert channel["tails"][CENTRE, [UP, DOWN]] == pytest.approx([high, -low], rel=0.25)


def test_relation_weights_give_standardised_regression_residuals():
    values = noise((5000, 3))
    values[:, 0] = 5 * values[:, 1] + values[:, 0]
    weights = fitted_weights(values.T @ values / len(values))
    residuals = values[:, 0] - values[:, 1:] @ np.linalg.lstsq(values[:, 1:], values[:, 0])[0]
    np.testing.assert_allclose(values @ weights[0], residuals / residuals.std(), atol=0.02)
    assert not weights[2].any()


def test_a_state_that_points_outside_its_arrays_is_refused():
    state = trained(noise(500)).state()
    state["learned"]["channels"]["fields"]["bins"] += 10**6
    with pytest.raises(DamagedStateError):
        AutoCausal().restore(state)
