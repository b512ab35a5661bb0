"""The learner for every network: training on inner folds, calibration and export."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from soundmind.errors import InputError
from soundmind.frontend.windows import FoldWindows, Windows
from soundmind.learn.inner_folds import member_folds
from soundmind.learn.learner import HeldOut, Learner, Scaling
from soundmind.learn.networks.devices import choose_device, repeatable
from soundmind.learn.networks.trainer import Trainer
from soundmind.nets.export import to_onnx
from soundmind.nets.network import Network, PlainNetwork
from soundmind.recording import Array

_ADAPTING_ROWS = 512
_STAND_IN = "embedding output"
_ACTIVATIONS = {"Softmax": nn.Softmax(dim=-1), "Sigmoid": nn.Sigmoid(), "Identity": nn.Identity()}


class NetworkLearner(Learner):
    """One or more networks, each stopped and calibrated on groups that it did not train on.

    `build` makes a new module from a member's training windows, from which it may take the number
    of classes, shapes, and statistics to scale by. It runs under the seed.
    """

    # Dropout draws from torch's one generator.
    fits_in_threads: ClassVar[bool] = False

    def __init__(
        self,
        build: Callable[[Windows], nn.Module],
        trainer: Trainer,
        *,
        seed: int = 0,
        checkpoints: Path | None = None,
    ) -> None:
        self._build, self._trainer, self._seed = build, trainer, seed
        self._checkpoints = checkpoints

    @cached_property
    def _device(self) -> torch.device:
        """Not sought before it is needed: the machine that hands out fits may have no GPU."""
        return choose_device(self._trainer.training.device)

    def fit(self, windows: Windows) -> Self:
        """Rows without a label are left out."""
        return self.fit_on(member_folds(windows, self._trainer.training, seed=self._seed))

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
        module = _Calibrated(self.networks, self._scaling)
        # Unoptimised, the weights keep their names and can be recovered for fine-tuning.
        graph = to_onnx(module, tensors, [examples.target.output, _STAND_IN], optimise=False)
        return _with_embedding_output(graph)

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


def _with_embedding_output(serialised: bytes) -> bytes:
    """The exporter calls the result of a token look-up `embedding` too, and lets the two clash."""
    import onnx

    model = onnx.load_from_string(serialised)
    names = {"embedding": "looked up", _STAND_IN: "embedding"}
    for node in model.graph.node:
        for values in (node.input, node.output):
            values[:] = [names.get(value, value) for value in values]
    model.graph.output[1].name = "embedding"
    return model.SerializeToString()


class _Calibrated(nn.Module):
    def __init__(self, networks: Sequence[Network], scaling: Scaling) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)
        self.factor = nn.Buffer(torch.tensor(scaling.factor / len(networks)).float())
        self.offset = nn.Buffer(torch.tensor(scaling.offset).float())
        self.activation = _ACTIVATIONS[scaling.target.activation]

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        networks = [network for network in self.networks if isinstance(network, Network)]
        embeddings = [network.embed(*inputs) for network in networks]
        logits = [network.head(x) for network, x in zip(networks, embeddings, strict=True)]
        outputs = self.activation(torch.stack(logits).sum(dim=0) * self.factor + self.offset)
        return outputs, torch.cat(embeddings, dim=-1)
