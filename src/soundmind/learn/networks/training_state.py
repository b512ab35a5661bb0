"""A network's training between two epochs: all that it takes to go on as if never stopped."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from time import monotonic

import numpy as np
import torch
from torch import Tensor, nn

from soundmind.jobs import checkpoints

# Epochs too short to be worth a save of their own, as on a GPU, share one.
MOST_SAVING_SHARE = 0.05


@dataclass
class History:
    """The loss of each epoch. That on the validation windows is taken after calibration."""

    train: list[float] = field(default_factory=list)
    validation: list[float] = field(default_factory=list)
    train_accuracy: list[float] = field(default_factory=list)
    validation_accuracy: list[float] = field(default_factory=list)
    """Balanced, and by window. Both stay empty unless the target is classes."""
    best_epoch: int = 0
    """The one whose weights were kept, counted from 1."""


class TrainingState:
    """Starts from what is saved at `path`, if anything is. Without a path nothing is saved."""

    def __init__(
        self, network: nn.Module, optimiser: torch.optim.Optimizer, seed: int, path: Path | None
    ) -> None:
        self.optimiser, self.rng = optimiser, np.random.default_rng(seed)
        self.history, self.is_finished = History(), False
        self.best: dict[str, Tensor] = {}
        self._network, self._path, self._next_save = network, path, 0.0
        self._device = next(network.parameters()).device
        self._generator = (
            torch if self._device.type == "cpu" else torch.get_device_module(self._device)
        )
        self._where = () if self._device.type == "cpu" else (self._device,)
        if path and (record := checkpoints.load(path)):
            self._restore(record)

    def keep_as_best(self) -> None:
        self.history.best_epoch = len(self.history.train)
        self.best = {
            name: tensor.to("cpu", copy=True).contiguous()
            for name, tensor in self._network.state_dict().items()
        }

    def save(self) -> None:
        started = monotonic()
        if self._path is None or (started < self._next_save and not self.is_finished):
            return
        record = {"history": asdict(self.history), "is_finished": self.is_finished}
        record |= _arrays("best:", self.best)
        if not self.is_finished:
            record["rng"] = self.rng.bit_generator.state
            record |= _arrays("generator:", {"state": self._generator.get_rng_state(*self._where)})
            record |= _arrays("weights:", self._network.state_dict())
            for name, parameter in self._network.named_parameters():
                record |= _arrays(f"moments:{name}:", self.optimiser.state.get(parameter, {}))
        checkpoints.save(self._path, record)
        self._next_save = started + (monotonic() - started) / MOST_SAVING_SHARE

    def _restore(self, record: checkpoints.Record) -> None:
        self.history, self.is_finished = History(**record["history"]), record["is_finished"]
        self.best = _tensors("best:", record)
        if self.is_finished:
            return
        self.rng.bit_generator.state = record["rng"]
        self._generator.set_rng_state(_tensors("generator:", record)["state"], *self._where)
        self._network.load_state_dict(_tensors("weights:", record))
        for name, parameter in self._network.named_parameters():
            for key, moment in _tensors(f"moments:{name}:", record).items():
                # The fused optimiser needs a moment laid out in memory as its parameter is.
                like = moment.to(self._device) if key == "step" else parameter.detach()
                self.optimiser.state[parameter][key] = torch.empty_like(like).copy_(moment)


def _arrays(prefix: str, tensors: Mapping[str, Tensor]) -> checkpoints.Record:
    return {prefix + name: tensor.cpu().numpy() for name, tensor in tensors.items()}


def _tensors(prefix: str, record: checkpoints.Record) -> dict[str, Tensor]:
    names = (name for name in record if name.startswith(prefix))
    return {name.removeprefix(prefix): torch.from_numpy(record[name]) for name in names}
