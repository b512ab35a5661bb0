"""The learner for every network: training on inner folds, and calibration."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import nn

from soundmind.errors import InputError
from soundmind.frontend.companions import Companion
from soundmind.frontend.windows import FoldWindows, Windows
from soundmind.learn.inner_folds import inner_folds
from soundmind.learn.learner import HeldOut, Learner, Scaling
from soundmind.learn.networks.devices import choose_device, repeatable
from soundmind.learn.networks.export import to_onnx
from soundmind.learn.networks.trainer import Trainer
from soundmind.nets.network import Network, PlainNetwork
from soundmind.recording import Array

_ADAPTING_ROWS = 512


class NetworkLearner(Learner):
    """One or more networks, each stopped and calibrated on groups that it did not train on.

    `build` makes a new module from a member's training windows, from which it may take the number
    of classes, shapes, and statistics to scale by. It runs under the seed. A `companion` that
    the networks take, such as text, is kept to one side of each inner split.
    """

    # Dropout draws from torch's one generator.
    fits_in_threads: ClassVar[bool] = False

    def __init__(
        self,
        build: Callable[[Windows], nn.Module],
        trainer: Trainer,
        *,
        seed: int = 0,
        companion: Companion | None = None,
        checkpoints: Path | None = None,
    ) -> None:
        self._build, self._trainer, self._seed = build, trainer, seed
        self._companion, self._checkpoints = companion, checkpoints

    @cached_property
    def _device(self) -> torch.device:
        """Not sought before it is needed: the machine that hands out fits may have no GPU."""
        return choose_device(self._trainer.training.device)

    def fit(self, windows: Windows) -> Self:
        """Rows without a label are left out."""
        training = self._trainer.training
        folds = inner_folds(windows.labelled(), training.inner_fold_count, seed=self._seed)
        folds = folds[: training.members]
        if self._companion:
            folds = [self._companion.separate(*pair) for pair in folds]
        return self.fit_on(folds)

    def fit_on(self, folds: Sequence[FoldWindows]) -> Self:
        """One member for each pair. No row may be in two of the validation sets."""
        self.networks: list[Network] = []
        self._histories, logits = [], []
        seeds = np.random.SeedSequence(self._seed).generate_state(2 * len(folds)).reshape(-1, 2)
        for number, (train, validation) in enumerate(folds):
            build_seed, train_seed = seeds[number].tolist()
            network = self._new_network(train, build_seed)
            path = self._checkpoints and self._checkpoints / f"member{number + 1}.safetensors"
            fits = 0 if number else len(folds)
            history = self._trainer.fit(
                network, train, validation, seed=train_seed, checkpoint=path, expect_fits=fits
            )
            self._histories.append(history)
            logits.append(self._trainer.outputs(network, validation)[0])
            # Every fold's learner is kept for the report, and a GPU should not hold them all.
            self.networks.append(network.cpu())

        held_out, held_out_logits = _joined([side for _, side in folds]), np.vstack(logits)
        self._scaling = Scaling.fit(held_out_logits, held_out)
        self.held_out = HeldOut(held_out, self._scaling(held_out_logits))
        return self

    def predict(self, windows: Windows) -> Array:
        logits = np.mean([logits for logits, _ in self._outputs(windows)], axis=0)
        return self._scaling(logits)

    def embed(self, windows: Windows) -> Array:
        return np.hstack([embedding for _, embedding in self._outputs(windows)])

    def export(self) -> bytes:
        # With one row, the exporter would fix the size of a batch at 1.
        examples = self.held_out.windows.take(np.zeros(2, dtype=int))
        tensors = self._trainer.tensors(examples, torch.device("cpu"))
        return to_onnx(self.networks, self._scaling, tensors)

    def details(self) -> dict[str, Any]:
        """The curves are the first member's."""
        first = self._histories[0]
        return {
            "loss": {"train": first.train, "validation": first.validation},
            "accuracy": {"train": first.train_accuracy, "validation": first.validation_accuracy},
            "best_epoch": first.best_epoch,
            "parameters": sum(p.numel() for net in self.networks for p in net.parameters()),
            "device": self._device.type,
        }

    def _new_network(self, train: Windows, seed: int) -> Network:
        with repeatable(seed, self._device):
            module = self._build(train)
            network = module if isinstance(module, Network) else PlainNetwork(module)
            if type(network).adapt is not Network.adapt:
                sample = train.sample(_ADAPTING_ROWS)
                network.adapt(*self._trainer.tensors(sample, torch.device("cpu")).values())
            # This also gives lazy layers their weights, under the seed.
            logits, _ = self._trainer.outputs(network.to(self._device), train.take(slice(2)))
        if logits.shape[1:] != (width := train.target.width,):
            raise InputError(
                f"The network gives logits of shape {logits.shape[1:]} for each window, but the "
                f"target needs {width}. End it with a layer of {width} outputs."
            )
        return network

    def _outputs(self, windows: Windows) -> list[tuple[Array, Array]]:
        outputs = []
        for network in self.networks:
            outputs.append(self._trainer.outputs(network.to(self._device), windows))
            network.cpu()
        return outputs


def _joined(parts: Sequence[Windows]) -> Windows:
    rows, item, group = np.hstack([(p.rows, p.item, p.group) for p in parts])
    y = np.concatenate([part.y for part in parts])
    return replace(parts[0], rows=rows, item=item, group=group, y=y)
