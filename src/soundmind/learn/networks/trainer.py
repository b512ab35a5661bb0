"""The one training loop, for every network."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Any, TypeAlias

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor

from soundmind.errors import InputError
from soundmind.frontend.windows import Windows
from soundmind.jobs.checkpoints import digest_of, stage_path
from soundmind.learn.networks.devices import (
    choose_device,
    exact_inference,
    has_native_bfloat16,
    repeatable,
)
from soundmind.learn.networks.training import Training
from soundmind.learn.networks.training_state import History, TrainingState
from soundmind.nets.network import Network
from soundmind.progress import announce, track
from soundmind.recording import Array
from soundmind.storage import atomically
from soundmind.tasks.classes.target import Classes
from soundmind.tasks.quantity import ROUNDING, Quantity

Augmentation: TypeAlias = Callable[[Tensor], Tensor]
"""One input's training batch, on the device, to a varied one. It draws from torch's generator."""

_WARM_UP = 0.1
_FEWEST_STEPS, _SMALL_BATCH = 8, 8
_LONGEST_GRADIENT = 5.0
# Accuracy in training is only shown, so a few windows will do.
_ACCURACY_ROWS = 64
_TIMED_AFTER_S, _WORTH_ANNOUNCING_S = 2.0, 15.0


@dataclass(frozen=True)
class Trainer:
    """Trains a network on the arrays named in `inputs`, which it is given in that order."""

    training: Training
    inputs: Sequence[str] = ("samples",)
    augmentations: Mapping[str, Augmentation] = field(default_factory=dict)
    """By the name of the input."""
    pretrained_rate: float = 0.1
    """The share of the learning rate that `Network.pretrained_parameters` get."""

    def fit(
        self,
        network: Network,
        train: Windows,
        validation: Windows,
        *,
        seed: int,
        checkpoint: Path | None = None,
        expect_fits: int = 1,
    ) -> History:
        """Go on from the network's present weights, and leave it with the best epoch's.

        Each new best is also written to `checkpoint`, as safetensors. If `expect_fits` such fits
        will take long, it says so after the first seconds. In a run that is resumed, it goes on
        from the last saved epoch.
        """
        device, patience = choose_device(self.training.device), self.training.patience
        network.to(device)
        if network.suits_channels_last and device.type != "mps":
            network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        kind = torch.optim.Adam if self.training.optimiser == "adam" else torch.optim.AdamW
        optimiser = kind(self._parameter_groups(network), fused=True)
        path = stage_path(partial(self._identity, network, train, validation, seed, device))
        with repeatable(seed, device):
            state = TrainingState(network, optimiser, seed, path)
            history = state.history
            losses = () if state.is_finished else self._epochs(network, train, state, expect_fits)
            for loss in losses:
                history.train.append(loss)
                epoch = len(history.train)
                self._validate(network, train, validation, history)
                if patience is None or history.validation[-1] <= min(history.validation):
                    state.keep_as_best()
                    if checkpoint:
                        _write_weights(checkpoint, state.best)
                is_stuck = patience is not None and epoch - history.best_epoch >= patience
                state.is_finished = is_stuck or epoch == self.training.epochs
                state.save()
                if state.is_finished:
                    break
        network.load_state_dict(state.best)
        return history

    def outputs(self, network: Network, windows: Windows) -> tuple[Array, Array]:
        """Logits and embeddings, computed in float32 as the saved graph does."""
        device, size = next(network.parameters()).device, self.training.batch_size
        logits, embeddings = [], []
        network.eval()
        with exact_inference():
            for start in range(0, len(windows), size):
                batch = windows.take(slice(start, start + size))
                embedding = network.embed(*self.tensors(batch, device).values())
                logits.append(network.head(embedding))
                embeddings.append(embedding)
        return torch.cat(logits).cpu().double().numpy(), torch.cat(embeddings).cpu().numpy()

    def tensors(self, windows: Windows, device: torch.device) -> dict[str, Tensor]:
        """Each input in the type that its array has."""
        return {name: _on_device(windows[name], device) for name in self.inputs}

    def _identity(
        self, network: Network, train: Windows, validation: Windows, *settings: object
    ) -> str:
        """What tells this training from the others that one learner does."""
        weights = (tensor.cpu().numpy() for tensor in network.state_dict().values())
        first = (train.take(slice(1))[name] for name in self.inputs)
        rows = (train.rows, train.y, validation.rows)
        return digest_of(self.training, self.inputs, *settings, *rows, *first, *weights)

    def _epochs(
        self, network: Network, train: Windows, state: TrainingState, expect_fits: int
    ) -> Iterator[float]:
        """Train on from the state's last epoch, yielding the mean loss after each."""
        training, optimiser, rng = self.training, state.optimiser, state.rng
        device = next(network.parameters()).device
        steps = _steps_in_epoch(len(train), training.batch_size)
        total = steps * training.epochs
        left = range(steps * len(state.history.train), total)
        weights = train.weights() if training.balance else np.ones(len(train))
        bfloat16 = self._uses_bfloat16(network, device)
        for step in track(_announcing_time(left, expect_fits, device), "Training", total=len(left)):
            epoch, position = divmod(step, steps)
            if position == 0:
                network.train().anneal(epoch / training.epochs)
                batches, losses = np.array_split(draw_rows(weights, rng), steps), []
            batch = train.take(np.sort(batches[position]))
            inputs = self._augmented(self.tensors(batch, device))
            with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
                loss = self._loss(network, inputs, batch)
            loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), _LONGEST_GRADIENT)
            share = 1 if training.schedule == "constant" else _cosine(step, total)
            for group in optimiser.param_groups:
                group["lr"] = group["peak"] * share
            optimiser.step()
            optimiser.zero_grad()
            losses.append(loss.detach())
            if position == steps - 1:
                # Read once an epoch, since reading makes the CPU wait for the GPU.
                values = torch.stack(losses).cpu().numpy()
                if len(broken := np.flatnonzero(~np.isfinite(values))):
                    culprit = train.take(batches[broken[0]])
                    raise self._not_finite(culprit, epoch + 1, untrained=epoch + broken[0] == 0)
                yield float(values.mean())

    def _loss(self, network: Network, inputs: list[Tensor], batch: Windows) -> Tensor:
        target, device, smoothing = batch.target, inputs[0].device, self.training.label_smoothing
        if isinstance(target, Classes):
            return network.loss(inputs, _on_device(batch.y.astype(np.int64), device), smoothing)
        scores, truth = network(*inputs).float(), _on_device(target.regressands(batch.y), device)
        if isinstance(target, Quantity):
            return torch.nn.functional.smooth_l1_loss(scores, truth, beta=ROUNDING)
        shares = 0.5 + truth * (1 - smoothing)
        return torch.nn.functional.binary_cross_entropy_with_logits(scores, shares)

    def _augmented(self, tensors: Mapping[str, Tensor]) -> list[Tensor]:
        varied = self.augmentations if self.training.augment else {}
        return [varied[name](x) if name in varied else x for name, x in tensors.items()]

    def _uses_bfloat16(self, network: Network, device: torch.device) -> bool:
        if self.training.precision == "auto":
            return network.suits_bfloat16 and has_native_bfloat16(device)
        return self.training.precision == "bfloat16"

    def _parameter_groups(self, network: Network) -> list[dict[str, Any]]:
        pretrained = set(network.pretrained_parameters())
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for parameter in network.parameters():
            if parameter.requires_grad:
                share = self.pretrained_rate if parameter in pretrained else 1
                decays = parameter.ndim > 1 or self.training.optimiser == "adam"
                decay = self.training.weight_decay if decays else 0
                groups.setdefault((share, decay), []).append(parameter)
        return [
            {"params": own, "peak": share * self.training.learning_rate, "weight_decay": decay}
            for (share, decay), own in groups.items()
        ]

    def _validate(
        self, network: Network, train: Windows, validation: Windows, history: History
    ) -> None:
        """The loss is calibrated, as the model will be: overconfidence is no reason to stop."""
        logits, _ = self.outputs(network, validation)
        broken = np.flatnonzero(~np.isfinite(logits.sum(axis=1)))
        if len(broken):
            raise self._not_finite(validation.take(broken), len(history.train), untrained=False)
        loss = validation.target.held_out_loss(logits, validation.y, validation.weights())
        history.validation.append(float(loss))
        if isinstance(train.target, Classes):
            sample = train.sample(_ACCURACY_ROWS)
            history.train_accuracy.append(_accuracy(self.outputs(network, sample)[0], sample))
            history.validation_accuracy.append(_accuracy(logits, validation))

    def _not_finite(self, batch: Windows, epoch: int, *, untrained: bool) -> InputError:
        if spoilt := [name for name in self.inputs if not np.isfinite(batch[name]).all()]:
            cause = f"the input {spoilt[0]} holds NaN or infinity. Mend or leave out those windows"
        elif untrained:
            cause = (
                "the network gives it before any training. Look in the network and its "
                "augmentation for a division by zero, or a logarithm or root of it"
            )
        else:
            rate = self.training.learning_rate
            cause = f"training diverged. Lower learning_rate from {rate:g}, say to {rate / 10:g}"
        return InputError(f"The loss is not a finite number in epoch {epoch}: {cause}.")


def draw_rows(weights: Array, rng: np.random.Generator) -> Array:
    """One epoch's rows, shuffled. Each comes as often as its weight says, to within one."""
    order = rng.permutation(len(weights))
    edges = np.cumsum(weights[order]) * (len(weights) / weights.sum())
    drawn = np.searchsorted(edges[:-1], np.arange(len(weights)) + rng.random())
    return rng.permutation(order[drawn])


def _accuracy(logits: Array, windows: Windows) -> float:
    return float(np.average(logits.argmax(axis=1) == windows.y, weights=windows.weights()))


def _on_device(array: Array, device: torch.device) -> Tensor:
    tensor = torch.from_numpy(array)
    if device.type == "cuda":
        return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)


def _steps_in_epoch(rows: int, batch_size: int) -> int:
    """A small data set gets smaller batches, or it would hardly be trained. Batch norm needs 2."""
    steps = max(math.ceil(rows / batch_size), min(_FEWEST_STEPS, rows // _SMALL_BATCH))
    return max(min(steps, rows // 2), 1)


def _cosine(step: int, total: int) -> float:
    warm_up = max(round(_WARM_UP * total), 1)
    if step < warm_up:
        return (step + 1) / warm_up
    return (1 + math.cos(math.pi * (step + 1 - warm_up) / (total + 1 - warm_up))) / 2


def _write_weights(path: Path, weights: dict[str, Tensor]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomically(path) as partial_path:
        partial_path.write_bytes(save(weights))


def _announcing_time(steps: range, fits: int, device: torch.device) -> Iterator[int]:
    """The step numbers. After the first seconds it says how long all will take, if that is long."""
    # The first step is left out, because it loads kernels.
    yield steps[0]
    start, timed = monotonic(), False
    for done, step in enumerate(steps[1:], start=1):
        yield step
        if not timed and (elapsed_s := monotonic() - start) > _TIMED_AFTER_S:
            timed, expected_s = True, elapsed_s * fits * len(steps) / done
            if expected_s > _WORTH_ANNOUNCING_S:
                amount = f"{expected_s:.0f} s" if expected_s < 120 else f"{expected_s / 60:.0f} min"
                announce(f"This fit takes up to about {amount} on {device.type}.")
