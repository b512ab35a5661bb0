from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import count

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from torch import nn

from soundmind.errors import InputError, SplitError
from soundmind.frontend.windows import Windows
from soundmind.graphs import Graph
from soundmind.learn.inner_folds import inner_folds
from soundmind.learn.networks import trainer as trainer_module
from soundmind.learn.networks.learner import NetworkLearner
from soundmind.learn.networks.trainer import Trainer, draw_rows
from soundmind.learn.networks.training import Training
from soundmind.nets.network import Network, PlainNetwork
from soundmind.tasks.classes.target import Classes


def table(rows=120, shift=2.0, seed=0):
    """Ten rows to a group. Class 1 is shifted in the first column."""
    rng, each = np.random.default_rng(seed), np.arange(rows)
    samples = rng.standard_normal((rows, 6), np.float32)
    samples[:, 0] += shift * (each % 2)
    return Windows({"samples": samples}, each, each, each // 10, each % 2, Classes.numbered(2))


def perceptron(train=None):
    return nn.Sequential(nn.Linear(6, 32), nn.ReLU(), nn.Dropout(0.2), nn.Linear(32, 2))


def quick(**settings):
    return Training(**{"epochs": 4, "learning_rate": 0.02} | settings)


def learner(build=perceptron, seed=0, **settings):
    return NetworkLearner(build, Trainer(quick(**settings)), seed=seed)


class Watched(Network):
    """Notes what it is given."""

    def __init__(self, train=None):
        super().__init__()
        self.body, self.head = nn.Linear(6, 6), nn.Linear(6, 2)
        self.seen = {"adapt": [], "train": [], "eval": []}
        self.types, self.progress = {}, []

    def adapt(self, samples):
        self.seen["adapt"] += samples[:, 1].tolist()

    def embed(self, samples):
        mode, embedding = "train" if self.training else "eval", self.body(samples)
        self.seen[mode] += samples[:, 1].tolist()
        self.types[mode] = embedding.dtype
        return embedding

    def pretrained_parameters(self):
        return self.body.parameters()

    def anneal(self, progress):
        self.progress.append(progress)


def test_rows_are_drawn_as_often_as_their_weights_say():
    rng = np.random.default_rng(0)
    assert sorted(draw_rows(np.ones(50), rng)) == list(range(50))
    weights = rng.exponential(size=200)
    counts = np.bincount(draw_rows(weights, rng), minlength=200)
    assert np.abs(counts - 200 * weights / weights.sum()).max() < 1


@pytest.mark.parametrize(("balance", "share"), [(True, 0.5), (False, 0.1)])
def test_balancing_shows_a_rare_class_half_of_the_time(balance, share):
    windows = table(200)
    windows = replace(windows, y=(windows.rows % 10 == 0).astype(int))
    (network,) = learner(Watched, balance=balance).fit(windows).networks
    rare = windows["samples"][windows.y == 1, 1]
    assert np.isin(network.seen["train"], rare).mean() == pytest.approx(share, abs=0.05)


def test_a_member_is_neither_trained_nor_adapted_on_its_validation_groups_or_unlabelled_rows():
    windows = table()
    windows = replace(windows, y=np.where(windows.group == 0, -1, windows.y))
    fitted = learner(Watched, members=3, inner_folds=3, epochs=1).fit(windows)
    assert sorted(fitted.held_out.windows.rows) == list(range(10, 120))
    times_used = np.zeros(12)
    for network in fitted.networks:
        used = np.isin(windows["samples"][:, 1], network.seen["train"] + network.seen["adapt"])
        times_used[np.unique(windows.group[used])] += 1
    assert times_used.tolist() == [0] + [2] * 11


def test_inner_training_keeps_a_class_that_has_one_group():
    windows = table()
    windows = replace(
        windows, y=np.where(windows.group == 4, 2, windows.y), target=Classes.numbered(3)
    )
    for train, validation in inner_folds(windows, 5, seed=0):
        assert set(train.y) == {0, 1, 2}
        assert not set(train.group) & set(validation.group)
    with pytest.raises(SplitError, match="only one of its class"):
        inner_folds(replace(windows, group=windows.y), 5, seed=0)


@pytest.mark.parametrize("augment", [True, False])
def test_only_training_batches_are_augmented(augment):
    trainer = Trainer(quick(augment=augment), augmentations={"samples": lambda x: x + 100})
    (network,) = NetworkLearner(Watched, trainer).fit(table()).networks
    assert (min(network.seen["train"]) > 50) == augment
    assert max(network.seen["eval"] + network.seen["adapt"]) < 50


def test_it_stops_early_and_keeps_the_best_epoch_in_memory_and_on_disk(tmp_path):
    train, misleading = table(), table(shift=-2.0, seed=1)
    trainer, network = Trainer(quick(epochs=50, patience=2)), PlainNetwork(perceptron())
    history = trainer.fit(network, train, misleading, seed=0, checkpoint=tmp_path / "best")
    assert history.best_epoch == np.argmin(history.validation) + 1
    assert len(history.train) == history.best_epoch + 2 < 50
    assert history.validation_accuracy[-1] < 0.5 < history.train_accuracy[-1]
    torch.testing.assert_close(load_file(tmp_path / "best"), network.cpu().state_dict())


def test_without_patience_the_last_epoch_is_kept():
    details = learner(patience=None).fit(table(shift=0)).details()
    assert details["best_epoch"] == len(details["loss"]["validation"]) == 4


def test_pretrained_weights_learn_at_their_own_rate_and_annealing_is_told_the_progress():
    network = Watched()
    body, head = network.body.weight.clone(), network.head.weight.clone()
    Trainer(quick(), pretrained_rate=1e-3).fit(network, table(), table(seed=1), seed=0)
    network.cpu()
    assert (network.body.weight - body).abs().max() < 0.01 * (
        network.head.weight - head
    ).abs().max()
    assert network.progress == [0, 0.25, 0.5, 0.75]


def test_a_seed_decides_the_result_even_in_threads_and_the_callers_generator_is_untouched():
    def probabilities(seed):
        return learner(seed=seed).fit(table()).predict(table(seed=1))

    state = torch.get_rng_state()
    with ThreadPoolExecutor(3) as pool:
        first, again, other = pool.map(probabilities, [0, 0, 1])
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)
    assert torch.equal(state, torch.get_rng_state())


def test_probabilities_are_calibrated_however_overconfident_the_network():
    fitted = learner(members=3, epochs=10, patience=None).fit(table(300, shift=1.0))
    new = table(2000, shift=1.0, seed=1)
    probabilities = fitted.predict(new)
    accuracy = (probabilities.argmax(axis=1) == new.y).mean()
    assert accuracy > 0.6
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.06)


class Rooted(nn.Module):
    def forward(self, logits):
        return logits.sqrt()


def test_a_loss_that_is_not_finite_is_an_error_with_its_cause():
    for row in range(0, 60, 10):  # Some lie in the training groups, and one in validation.
        spoilt = table(60)
        spoilt.arrays["samples"][row] = np.nan
        with pytest.raises(InputError, match="input samples holds NaN"):
            learner().fit(spoilt)
    with pytest.raises(InputError, match="before any training"):
        learner(lambda train: nn.Sequential(perceptron(), Rooted())).fit(table())
    with pytest.raises(InputError, match=r"diverged\. Lower learning_rate from 1e"):
        learner(learning_rate=1e30).fit(table())


def test_a_wrong_head_and_a_missing_device_are_named():
    with pytest.raises(InputError, match="layer of 2 outputs"):
        learner(lambda train: nn.Linear(6, 5)).fit(table())
    with pytest.raises(InputError, match=r"no device cuda:99 here.*cpu"):
        learner(device="cuda:99").fit(table())


@pytest.mark.parametrize(
    ("suits", "native", "precision", "expected"),
    [
        (True, True, "auto", torch.bfloat16),
        (True, False, "auto", torch.float32),
        (False, True, "auto", torch.float32),
        (True, True, "float32", torch.float32),
        (False, False, "bfloat16", torch.bfloat16),
    ],
)
def test_bfloat16_is_for_training_where_it_helps(suits, native, precision, expected, monkeypatch):
    monkeypatch.setattr(Watched, "suits_bfloat16", suits)
    monkeypatch.setattr(trainer_module, "has_native_bfloat16", lambda device: native)
    (network,) = learner(Watched, precision=precision, epochs=1).fit(table()).networks
    assert network.types == {"train": expected, "eval": torch.float32}


def test_a_long_fit_says_once_how_long_it_will_take(monkeypatch, capsys):
    monkeypatch.setattr(trainer_module, "monotonic", count().__next__)
    learner(members=2).fit(table())
    assert capsys.readouterr().err.count("about 64 s") == 1


class WithTokens(Network):
    def __init__(self, train):
        super().__init__()
        self.words, self.head = nn.Embedding(4, 3), nn.Linear(9, 2)

    def embed(self, tokens, samples):
        return torch.cat([self.words(tokens).mean(dim=1), samples], dim=1)


def test_members_with_several_inputs_learn_from_tokens_and_export_as_one_graph():
    windows = table(shift=0)
    tokens = np.column_stack([windows.y + 2, np.arange(120) % 3]).astype(np.int64)
    windows = replace(windows, arrays={**windows.arrays, "tokens": tokens})
    trainer = Trainer(quick(members=2, epochs=8), ("tokens", "samples"))
    fitted = NetworkLearner(WithTokens, trainer).fit(windows)
    probabilities = fitted.predict(windows)
    assert (probabilities.argmax(axis=1) == windows.y).mean() > 0.95

    outputs = Graph(fitted.export())(windows.arrays)
    np.testing.assert_allclose(outputs["probabilities"], probabilities, atol=1e-5)
    np.testing.assert_allclose(outputs["embedding"], fitted.embed(windows), atol=1e-5)
