import numpy as np
import pytest

from oddspan.core.errors import InputError
from oddspan.detectors import DETECTORS

torch = pytest.importorskip("torch")

from oddspan.detectors.neural import training  # noqa: E402

CPU = torch.device("cpu")


class Scripted(training.Network):
    """Its validation losses are given, and its one weight counts the epochs."""

    def __init__(self, losses):
        super().__init__()
        self.losses = losses
        self.epochs = torch.nn.Parameter(torch.zeros(()))
        self.batches = []

    def loss(self, batch):
        return torch.tensor(self.losses[int(self.epochs) - 1])

    def update(self, batch, epoch):
        self.epochs.data.fill_(epoch + 1)
        self.batches.append(batch[:, 0, 0].tolist())


def trained(losses, validation=0.2, **schedule):
    network = Scripted(losses)
    examples = training.Examples([np.arange(12.0)[:, None]], 3, 1, validation, CPU)
    defaults = {"epochs": len(losses), "batch_size": 3, "patience": 2, "min_gain": 0.1}
    training.train(network, network.update, examples, training.Schedule(**defaults | schedule))
    return network


@pytest.mark.parametrize(
    ("settings", "epochs"),
    [({}, 4), ({"keep_best": True}, 2), ({"patience": None}, 6), ({"validation": 0}, 6)],
)
def test_training_stops_when_gains_are_too_small(settings, epochs):
    assert trained([5, 4, 3.95, 3.93, 1, 0], **settings).epochs == epochs


def test_an_epoch_shows_each_training_window_once():
    batches = trained([1]).batches
    assert [len(batch) for batch in batches] == [3, 3, 2]
    assert sorted(np.concatenate(batches)) == list(range(8))
    assert [len(batch) for batch in trained([1], whole_batches=True).batches] == [3, 3]


def test_validation_takes_the_end_of_each_segment():
    examples = training.Examples(
        [np.zeros((10, 1)), np.zeros((3, 1)), np.zeros((6, 1))], 3, 2, 0.25, CPU
    )
    assert examples.training.tolist() == [0, 2, 4, 10, 13]
    assert examples.validation.tolist() == [6, 15]


def test_adam_matches_pytorchs_class_even_on_transposed_gradients():
    target = torch.arange(6.0).reshape(2, 3)
    ours, theirs = (torch.ones(3, 2, requires_grad=True) for _ in range(2))
    adam, reference = training.Adam([ours], 0.1), torch.optim.Adam([theirs], 0.1, eps=1e-7)
    for _ in range(5):
        adam.minimise((ours.T.contiguous() - target).square().sum())
        reference.zero_grad()
        (theirs.T - target).square().sum().backward()
        reference.step()
    torch.testing.assert_close(ours, theirs)


def test_seeding_leaves_the_callers_state_alone():
    before = torch.get_rng_state()
    with training.seeded(3, CPU):
        torch.rand(4)
    assert torch.equal(before, torch.get_rng_state())
    assert np.float32(1e-38) / np.float32(100) > 0


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA device")
def test_only_training_needs_the_device_that_was_asked_for():
    values = np.sin(np.arange(80.0))[:, None]
    trained = DETECTORS.get("dense_autoencoder")(window=8, epochs=1)
    trained.fit([values])
    moved = trained.with_settings({"device": "cuda"})
    moved.restore(trained.state())
    np.testing.assert_array_equal(moved.score(values), trained.score(values))
    with pytest.raises(InputError, match="no CUDA device"):
        moved.fit([values])
