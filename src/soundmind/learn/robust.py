"""A ridge ensemble for sound, which lets inner folds decide what it hears and trains on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from soundmind.frontend.description import FrontEnd
from soundmind.frontend.windows import TRAINING, WHOLE, Windows
from soundmind.learn.ensemble import RidgeEnsemble, View
from soundmind.learn.learner import HeldOut, Learner
from soundmind.recording import Array
from soundmind.rows import mean_by

# These are shares of the squared error of guessing. 0.03 is about two points of accuracy.
_LEAST_GAIN, _NEAR_CHANCE = 0.03, 0.8
# A clear difference shows on this many, so only the last fit grows with the data.
_MOST_TRIAL_WINDOWS = 1500


@dataclass(frozen=True)
class _Trial:
    views: tuple[View, ...]
    ensemble: RidgeEnsemble
    copies: tuple[str, ...]
    held_out: HeldOut
    """Of the original windows alone."""

    def errors(self) -> Array:
        """Each item's squared error. Their mean is 1 for guessing, and 0 for no mistakes."""
        windows, outputs = self.held_out.windows, self.held_out.outputs
        items = windows.one_per_item()
        weights = items.weights()
        truth, answers = (
            each - np.average(each, axis=0, weights=weights)
            for each in (items.target.regressands(items.y), mean_by(windows.item, outputs))
        )
        guessing = weights @ (truth**2).sum(axis=1) / len(items)
        return weights * ((answers - truth) ** 2).sum(axis=1) / (guessing or 1)

    def clearly_beats(self, other: Self) -> bool:
        gains = other.errors() - self.errors()
        return bool(gains.mean() > max(_LEAST_GAIN, _margin(gains)))

    def may_be_near_chance(self) -> bool:
        errors = self.errors()
        return bool(errors.mean() + _margin(errors) > _NEAR_CHANCE)


def _margin(values: Array) -> float:
    return float(2 * values.std() / math.sqrt(len(values)))


class RobustEnsemble(Learner):
    """Prefers what carries over to other places: degraded copies, and only the usual `views`.

    `full_band` needs recordings at a high rate, so it is added only if it is clearly better; the
    others hear no more than at `usual_rate`.
    `level` changes with the microphone, so the others must also be near chance. The copies are
    left out if that is clearly better, as it is where noise or the room is itself the label.
    """

    def __init__(
        self,
        views: Sequence[View],
        *,
        full_band: Sequence[View] = (),
        level: Sequence[View] = (),
        usual_rate: float = math.inf,
        seed: int = 0,
    ) -> None:
        self._views, self._full_band, self._level = tuple(views), full_band, level
        self._usual_rate, self._seed = usual_rate, seed

    def fit(self, windows: Windows) -> Self:
        sample = windows
        if len(windows) > _MOST_TRIAL_WINDOWS:
            # Windows with copies come first, or the copies would be too few to show any harm.
            draws = np.random.default_rng(self._seed).random(len(windows))
            rows = np.argsort(draws - windows.has_copy(*TRAINING))[:_MOST_TRIAL_WINDOWS]
            sample = windows.take(np.sort(rows))
        usual = self._try(self._views, sample)
        best = self._adding(self._full_band, usual, sample)
        # A narrow channel removes what the full band was added for.
        kinds = TRAINING if best is usual else (WHOLE,)
        if best.may_be_near_chance():
            best = self._adding(self._level, best, sample)
        if sample.has_copy(*kinds).any():
            augmented = self._try(best.views, sample, kinds)
            best = best if best.clearly_beats(augmented) else augmented
        if sample is not windows:
            best = self._try(best.views, windows, best.copies)
        self._ensemble, self._chosen, self.held_out = best.ensemble, best.views, best.held_out
        self.trained_on_copies = best.copies
        return self

    def _adding(self, views: Sequence[View], best: _Trial, windows: Windows) -> _Trial:
        if not views:
            return best
        trial = self._try((*best.views, *views), windows)
        return trial if trial.clearly_beats(best) else best

    def _try(
        self, views: tuple[View, ...], windows: Windows, copies: tuple[str, ...] = ()
    ) -> _Trial:
        watched = [name for view in self._views for name in view.arrays]
        ensemble = RidgeEnsemble(views, watched=watched, seed=self._seed)
        outputs = ensemble.fit(windows.with_copies(*copies)).held_out.outputs
        return _Trial(views, ensemble, copies, HeldOut(windows, outputs[: len(windows)]))

    def predict(self, windows: Windows) -> Array:
        return self._ensemble.predict(windows)

    def embed(self, windows: Windows) -> Array:
        return self._ensemble.embed(windows)

    def export(self) -> bytes:
        return self._ensemble.export()

    def needs(self, front_end: FrontEnd) -> FrontEnd:
        arrays = {name for view in self._chosen for name in view.arrays}
        kept = self._ensemble.needs(front_end).steps
        steps = {name: version for name, version in kept.items() if name in arrays}
        is_wide = any(name in steps for view in self._full_band for name in view.arrays)
        rate = front_end.rate if is_wide else min(front_end.rate, self._usual_rate)
        return front_end.model_copy(update={"steps": steps, "rate": float(rate)})

    def details(self) -> dict[str, Any]:
        return self._ensemble.details() | {"trained_on_copies": bool(self.trained_on_copies)}
