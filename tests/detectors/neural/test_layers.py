import numpy as np
import pytest

torch = pytest.importorskip("torch")
pytest.importorskip("ncps")

from oddspan.detectors.neural import kernels, layers  # noqa: E402
from oddspan.detectors.neural.anomaly_transformer import _Transformer, association_loss  # noqa: E402
from oddspan.detectors.neural.lnn import Liquid  # noqa: E402
from oddspan.detectors.neural.tadgan import densest  # noqa: E402


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def assert_same_passes(fast, naive, inputs, parameters):
    def passes(function):
        outputs = function(inputs)
        return [outputs, *torch.autograd.grad(outputs.sin().sum(), [inputs, *parameters])]

    for ours, expected in zip(passes(fast), passes(naive), strict=True):
        torch.testing.assert_close(
            ours, expected, rtol=1e-3, atol=1e-4 * expected.abs().max().item()
        )


@pytest.mark.parametrize("last", [False, True])
@pytest.mark.parametrize("repeat", [0, 7])
@pytest.mark.parametrize(
    ("batch", "features", "units"), [(1, 1, 1), (21, 3, 5), (32, 9, 23), (64, 2, 7)]
)
def test_the_compiled_lstm_matches_pytorchs(last, repeat, batch, features, units):
    lstm = layers.Lstm(features, units, last=last, repeat=repeat)
    inputs = 3 * torch.randn((batch, features) if repeat else (batch, 9, features))
    assert_same_passes(lstm, lstm.native, inputs.requires_grad_(), parameters_of(lstm))
    with torch.no_grad():
        torch.testing.assert_close(lstm(inputs), lstm.native(inputs), rtol=0, atol=1e-4)


def parameters_of(*modules):
    return [parameter for module in modules for parameter in module.parameters()]


def test_stopping_where_the_gradient_has_faded_changes_nothing():
    lower, upper = layers.Lstm(1, 8), layers.Lstm(8, 8, last=True)
    inputs = torch.randn(16, 600, 1, requires_grad=True)
    assert_same_passes(
        lambda x: upper(lower(x)),
        lambda x: upper.native(lower.native(x)),
        inputs,
        parameters_of(lower, upper),
    )
    (slope,) = torch.autograd.grad(upper(lower(inputs)).sum(), inputs)
    assert not slope[:, :50].any()


def test_two_pending_passes_do_not_share_working_memory():
    lstm = layers.Lstm(2, 4)
    lstm(torch.randn(16, 5, 2)).sum().backward()
    assert_same_passes(
        lambda x: lstm(x) * lstm(-x),
        lambda x: lstm.native(x) * lstm.native(-x),
        torch.randn(16, 5, 2, requires_grad=True),
        parameters_of(lstm),
    )


@pytest.mark.parametrize("last", [False, True])
def test_a_bidirectional_lstm_matches_pytorchs(last):
    ours = layers.BidirectionalLstm(2, 3, last=last)
    theirs = torch.nn.LSTM(2, 3, batch_first=True, bidirectional=True)
    for lstm, weights in zip((ours.onward, ours.backward), theirs.all_weights, strict=True):
        for weight, value in zip(weights, [*lstm.parameters(), torch.zeros(12)], strict=True):
            weight.data.copy_(value)
    inputs = torch.randn(4, 6, 2)
    sequence, (final, _) = theirs(inputs)
    expected = torch.cat(list(final), dim=1) if last else sequence
    torch.testing.assert_close(ours(inputs), expected, rtol=0, atol=1e-5)


def test_the_fast_tanh_is_close_everywhere():
    points = np.append(np.linspace(-12, 12, 999), [-1e30, 1e30]).astype(np.float32)
    np.testing.assert_allclose([kernels._tanh(x) for x in points], np.tanh(points), atol=1e-5)


def test_dropout_masks_are_unbiased_and_independent():
    like = torch.empty(300, 20, 30).permute(2, 0, 1)
    first, second = (layers.dropout_mask(like, 0.3).flatten().numpy() for _ in range(2))
    np.testing.assert_allclose(np.unique(first), [0, 1 / 0.7], rtol=1e-6)
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.01
    assert abs(np.corrcoef(first[1:], first[:-1])[0, 1]) < 0.01


def test_a_convolution_along_time_matches_the_plain_one():
    layer, inputs = layers.AlongTime(2, 3, width=5, pool=2), torch.randn(4, 13, 2)
    plain = torch.conv1d(inputs.mT, layer.layer.weight[:, :, 0], layer.layer.bias)
    torch.testing.assert_close(layer(inputs), torch.max_pool1d(plain, 2).mT)


@pytest.mark.parametrize("outputs", [1, 3])
def test_the_sparse_liquid_layer_matches_the_dense_one_of_ncps(outputs):
    from ncps.torch import LTCCell

    liquid = Liquid(5, outputs)
    cell = LTCCell(liquid.wiring)
    for prefix, synapses in (("", liquid.inner), ("sensory_", liquid.sensory)):
        wired = getattr(cell, f"{prefix}sparsity_mask") > 0
        for name, own in zip(("w", "sigma", "mu", "erev"), synapses.parameters(), strict=True):
            getattr(cell, prefix + name).data[wired] = own.data
    cell.gleak.data, cell.vleak.data = liquid.leak.data, liquid.rest.data
    cell.cm.data = liquid.capacitance.data
    inputs, state = torch.randn(4, 6, 5), torch.zeros(4, cell.state_size)
    for step in inputs.unbind(1):
        expected, state = cell(step, state)
    torch.testing.assert_close(liquid(inputs), expected)


def test_one_association_loss_gives_the_slopes_of_both_minimax_phases():
    attention, prior = (torch.rand(2, 3, 5, 5).softmax(-1).requires_grad_() for _ in range(2))

    def both_ways(p, q):
        logs = (p + 1e-4).log() - (q + 1e-4).log()
        return (p * logs).sum(-1).mean() - (q * logs).sum(-1).mean()

    phases = both_ways(attention.detach(), prior) - both_ways(attention, prior.detach())
    torch.testing.assert_close(
        torch.autograd.grad(association_loss(attention, prior), [attention, prior]),
        torch.autograd.grad(phases, [attention, prior]),
    )


@pytest.mark.parametrize("channels", [1, 3])
def test_readings_are_projected_as_their_embedding_would_be(channels):
    network, batch = _Transformer(10, channels, 32).double(), torch.randn(2, 10, channels).double()
    project = network.blocks[0].query_key_value
    naive = project(network.embed(batch.mT).mT + network.positions)
    torch.testing.assert_close(network._projected_readings(batch, project), naive)


def test_the_densest_critic_value_matches_scipy():
    from scipy.stats import gaussian_kde

    values = np.random.default_rng(0).gamma(2, size=60)
    modes = densest(values, 10)
    for row in range(2, 67):
        covering = values[max(0, row - 9) : row + 1]
        assert modes[row] == covering[gaussian_kde(covering)(covering).argmax()]
    assert (modes[0], modes[-1]) == (values[0], values[-1])
    assert densest(np.full(5, 0.1), 3).tolist() == [0.1] * 7
