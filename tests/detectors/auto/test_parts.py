import numpy as np
import pytest
from oddspan.detectors.auto.arrays import around, quantiles
from oddspan.detectors.auto.autoregression import Autoregression
from oddspan.detectors.auto.channels import Layout, prepare
from oddspan.detectors.auto.steps import mark_steps
from oddspan.detectors.auto.windows import running_total, summarise

from oddspan.core.events import spans_of
from oddspan.detectors.auto import memory, neighbours
from oddspan.detectors.auto.neighbours import STRETCHES, neighbour_distances
from oddspan.detectors.auto.relations import RIDGE, Relations
from oddspan.detectors.auto.tails import tamed


def random(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize(("before", "after"), [(0, 0), (2, 0), (3, 7), (60, 60)])
def test_around_matches_a_loop(before, after):
    values = random(50)
    expected = [values[max(row - before, 0) : row + after + 1].max() for row in range(50)]
    np.testing.assert_array_equal(around(values, before, after), expected)


def test_quantiles_match_numpy():
    values, shares = random(3, 100), [0, 0.3, 0.95, 1]
    values[1, ::3] = np.nan
    expected = np.nanquantile(values, shares, axis=1, keepdims=True)
    np.testing.assert_allclose(quantiles(values, shares), expected, atol=1e-6)


@pytest.mark.parametrize("trained", [0, 1000])
def test_neighbour_distances_match_a_loop(trained, monkeypatch):
    length, size = 20, 5
    monkeypatch.setattr(neighbours, "QUERY_BLOCK", 1024)
    monkeypatch.setattr(neighbours, "PRODUCT_SHAPE", (128, 400))
    queries, query_starts = random(2500, 6), np.arange(2500)
    references, starts = queries[: STRETCHES * size * 7 : 7], np.arange(STRETCHES * size) * 7
    stretches, expected = starts.reshape(STRETCHES, size), []
    for query, start in zip(queries, query_starts, strict=True):
        nearest = np.linalg.norm(references - query, axis=1).reshape(STRETCHES, size).min(axis=1)
        nearest[(stretches[:, 0] < start + length) & (start < stretches[:, -1] + length)] = np.inf
        vouched = min([np.sort(nearest)[2], *nearest[stretches[:, -1] < trained]])
        expected.append((vouched + nearest.min()) / 2 if trained else vouched)
    found = neighbour_distances(queries, query_starts, references, starts, length, trained)
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_filling_follows_a_cycle():
    cycle = np.sin(np.arange(1000) / 3).astype(np.float32) + random(1000) / 100
    unknown = np.isin(np.arange(1000), np.r_[500:506])
    holed = np.where(unknown, 0, cycle)
    model = Autoregression.fit(holed, np.zeros(1000, dtype=np.int64), unknown)
    np.testing.assert_allclose(model.filled(holed, unknown), cycle, atol=0.05)


def test_relations_are_ridge_regressions():
    values = random(4, 4) @ random(4, 1000) / 2
    covariance = np.cov(values, bias=True) + RIDGE * np.eye(4)
    expected = values[0] - np.linalg.solve(covariance[1:, 1:], covariance[1:, 0]) @ values[1:]
    found = Relations(values).unexplained(slice(0, 1))[0]
    np.testing.assert_allclose(found, expected - np.median(expected), atol=1e-3)


@pytest.mark.parametrize("lengths", [[10**6], [3000] * 52, [10] * 20_000])
def test_memory_is_bounded_and_reaches_the_end(lengths):
    rows = np.arange(sum(lengths), dtype=np.float64)[:, None]
    pieces = memory.remember(np.split(rows, np.cumsum(lengths)[:-1]))
    assert memory.MOST_ROWS / 2 < sum(map(len, pieces)) <= memory.MOST_ROWS
    assert pieces[-1][-1] == rows[-1]


@pytest.mark.parametrize(
    ("levels", "trained", "expected"),
    [
        ([0, 2, 2, 2], 0, [1000]),
        ([0, 2, 4, 4], 0, [1000, 2000]),
        ([0, 2, 0, 0], 0, [1000]),
        ([0, 2, 0, 2], 0, []),
        ([0, 2, 2, 4], 1500, []),
    ],
    ids=["one", "stairs", "a recovery", "a switch", "seen in training"],
)
def test_which_steps_are_marked(levels, trained, expected):
    layout = Layout(np.zeros(4000, dtype=int), trained, 1)
    channels = prepare(np.repeat(np.float32(levels), 1000) + random(1, 4000) / 10, layout)
    scores = np.zeros_like(channels.values)
    for windows in summarise(channels, running_total(channels.values), layout):
        if windows.length in (32, 128):
            mark_steps(scores, windows, layout)
    assert spans_of(scores[0] >= 1)[:, 0].tolist() == pytest.approx(expected, abs=4)


def test_only_white_noise_with_a_long_tail_is_tamed():
    rng = np.random.default_rng(0)
    normal, skewed = np.float32([rng.normal(size=5000), rng.exponential(size=5000)])
    bursts = np.convolve(skewed**2, np.ones(8, dtype=np.float32))
    np.testing.assert_array_equal(tamed(normal), normal)
    np.testing.assert_array_equal(tamed(bursts), bursts)
    assert tamed(skewed).max() < 0.7 * skewed.max()
    assert np.all(np.diff(tamed(skewed)[np.argsort(skewed)]) >= 0)
    np.testing.assert_allclose(tamed(-skewed), -tamed(skewed), rtol=1e-5)
