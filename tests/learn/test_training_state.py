from contextlib import suppress
from itertools import count

import numpy as np
import pytest
import torch
from torch import nn

from soundmind.frontend.windows import Windows
from soundmind.jobs.checkpoints import remembered
from soundmind.learn.networks import training_state
from soundmind.learn.networks.trainer import Trainer
from soundmind.learn.networks.training import Training
from soundmind.nets.network import PlainNetwork
from soundmind.tasks.classes.target import Classes


class Pictures(PlainNetwork):
    """With all that has a state: batch norm, dropout, and weights laid out channels last."""

    suits_channels_last = True

    def __init__(self):
        torch.manual_seed(0)
        layers = (nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout(0.3), nn.Flatten())
        super().__init__(nn.Sequential(*layers, nn.Linear(36, 2)))


def trained(path, stop_at=None, **settings):
    """The history and weights, and how many epochs were run for them."""
    each = np.arange(60)
    samples = np.random.default_rng(0).standard_normal((60, 3, 5, 5), np.float32)
    samples[1::2] += 0.2
    windows = Windows({"samples": samples}, each, each, each, each % 2, Classes.numbered(2))
    epochs, network = count(), Pictures()

    def anneal(progress):
        if next(epochs) == stop_at:
            raise KeyboardInterrupt

    def work():
        trainer = Trainer(Training(**{"epochs": 6, "learning_rate": 0.05} | settings))
        sides = windows.take(each < 40), windows.take(each >= 40)
        history = trainer.fit(network, *sides, seed=0)
        weights = {name: tensor.cpu().numpy() for name, tensor in network.state_dict().items()}
        return weights | {"history": vars(history)}

    network.anneal = anneal
    return remembered(work, path), next(epochs)


@pytest.mark.parametrize("settings", [{"patience": None}, {"patience": 3, "epochs": 30}])
@pytest.mark.parametrize("stop_at", [1, 3])
def test_training_that_is_resumed_ends_with_the_same_bits(tmp_path, monkeypatch, settings, stop_at):
    monkeypatch.setattr(training_state, "MOST_SAVING_SHARE", float("inf"))
    expected, epochs = trained(None, **settings)
    with suppress(KeyboardInterrupt):
        trained(tmp_path / "job", stop_at, **settings)
    resumed, left = trained(tmp_path / "job", **settings)
    np.testing.assert_equal(resumed, expected)
    assert left == epochs - stop_at
    assert [path.name for path in tmp_path.iterdir()] == ["job"]


def test_epochs_of_other_settings_are_not_taken_up(tmp_path):
    with suppress(KeyboardInterrupt):
        trained(tmp_path / "job", 3, patience=None)
    assert trained(tmp_path / "job", patience=None, weight_decay=0.3)[1] == 6
