"""From the probabilities of windows to the verdict on an item, and whether it is sure."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self, TypedDict

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from soundmind.data.cells import as_text, spelling_key
from soundmind.errors import InputError
from soundmind.frontend.faults import Fault, usable
from soundmind.recording import Array

LEAST_PROBABILITY = 1e-12
NO_SKILL = "the model did not beat chance when it was tested"
_FAULTS = {
    Fault.FLAT: "the signal is silent or flat",
    Fault.REJECTED: "the amplitude is past the rejection limit",
    Fault.CLIPPED: "the signal is clipped or railed",
    Fault.NOISE: "the signal looks like white noise",
    Fault.LOW_RATE: "the sampling rate is too low for this model",
}
_NEGATIVE_NAMES = frozenset(
    {"0", "no", "false", "negative", "neg", "none", "absent", "background", "nontarget", "low"}
    | {"control", "controls", "healthy", "normal", "hc", "td", "well", "rest", "baseline"}
)
_CLEARLY_RARER = 0.4

Share = Annotated[float, Field(gt=0, lt=1)]


class OperatingPoint(TypedDict, total=False):
    """The options that fit a model's answers to the place where it is used."""

    prevalence: Mapping[object, float] | None
    """Class -> its share of the cases. The other classes divide the rest as they did before."""
    sensitivity: float | Mapping[object, float] | None
    """The share of one of two classes that must be found, alone or as {class: share}."""


def operating_point(options: Mapping[str, Any]) -> OperatingPoint:
    return OperatingPoint(
        prevalence=options.get("prevalence"), sensitivity=options.get("sensitivity")
    )


class Thresholds(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    probability: float
    """Classes at or above it make up the conformal set."""
    novelty: float
    """Above it, an input is unlike the training data."""
    log_odds: tuple[tuple[float, ...], ...] = ()
    """For each of two classes, the rising log-odds that its own held-out cases were given."""


@dataclass(frozen=True)
class Verdict:
    label: int
    probabilities: Array
    """For the mix of classes that the model assumes."""
    balanced: Array
    """The probabilities if all classes were equally common."""
    support: Array
    """`balanced`, moved by the threshold of a sensitivity. The label has the most."""
    reason: str | None
    """Why it is not sure, or None if it is."""
    is_clear: bool
    """Whether it would be sure but for the mix of classes. Timelines go by this."""


class Calibration(BaseModel):
    """What inner folds showed about pooling windows and about being sure."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    correlation: float = Field(gt=0, le=1)
    """Between the errors of one item's windows: see `pool`."""
    item: Thresholds
    window: Thresholds
    prevalence: tuple[Share, ...] | None = None
    """The mix of classes for which probabilities are true. None means equal shares."""
    sensitivity: tuple[int, Share] | None = None
    """A class, and the share of it that the label is to find."""
    beats_chance: bool = True
    expects_noise: bool = False
    """Whether training windows looked like white noise too, so that it is no fault."""

    def at(self, classes: Sequence[str], point: OperatingPoint) -> Self:
        """The same calibration for another mix of classes, or another threshold."""
        changes: dict[str, object] = {}
        if prevalence := point.get("prevalence"):
            changes["prevalence"] = class_shares(classes, prevalence, self.prevalence)
        if (sensitivity := point.get("sensitivity")) is not None:
            mix = class_shares(classes, prevalence or {}, self.prevalence or [1] * len(classes))
            if len(classes) == 2 and not self.item.log_odds:
                raise _too_old("--sensitivity needs the scores of its inner folds")
            changes["sensitivity"] = class_to_find(classes, sensitivity, mix)
        return self.model_copy(update=changes)

    def faults(self, surveyed: Array) -> Array:
        """Each window's `Fault`, less those that are normal for this model."""
        return surveyed * (surveyed != Fault.NOISE) if self.expects_noise else surveyed

    def decide(
        self, classes: Sequence[str], balanced: Array, novelties: Array, faults: Array
    ) -> Verdict:
        """The verdict on one item, from all of its windows."""
        counted = usable(faults, np.zeros(len(faults), dtype=int))
        mean_logs = log_of(balanced[counted]).mean(axis=0)
        pooled = pool(mean_logs, int(counted.sum()), self.correlation)
        # One window is judged as a window, since the model may have been trained on longer items.
        thresholds = self.item if counted.sum() > 1 else self.window
        fault = np.bincount(self.faults(faults[counted])).argmax(keepdims=True)
        novelty = novelties[counted].mean(keepdims=True)
        return next(self._verdicts(classes, pooled[None], novelty, fault, thresholds))

    def decide_each(
        self, classes: Sequence[str], balanced: Array, novelties: Array, faults: Array
    ) -> Iterator[Verdict]:
        """What `decide` makes of each window alone."""
        normalised = softmax(log_of(balanced))
        return self._verdicts(classes, normalised, novelties, self.faults(faults), self.window)

    def label_weights(self, count: int, thresholds: Thresholds) -> Array:
        """The label is the class whose balanced probability is highest when multiplied by these."""
        weights = np.ones(count)
        if self.sensitivity:
            number, share = self.sensitivity
            own = thresholds.log_odds[number]
            # A new case falls below the k-th lowest of n with a chance of k / (n + 1).
            threshold = own[max(int((len(own) + 1) * (1 - share) + 1e-9) - 1, 0)]
            weights[number] = np.exp(np.clip(1e-6 - threshold, -30, 30))
        return weights

    def _verdicts(
        self,
        classes: Sequence[str],
        balanced: Array,
        novelties: Array,
        faults: Array,
        thresholds: Thresholds,
    ) -> Iterator[Verdict]:
        weights = self.label_weights(len(classes), thresholds)
        support = _reweighted(balanced, weights) if self.sensitivity else balanced
        shown = _reweighted(balanced, self.prevalence) if self.prevalence else balanced
        for row, label in enumerate(support.argmax(axis=1).tolist()):
            doubt: str | None = None
            if faults[row]:
                doubt = _FAULTS[Fault(int(faults[row]))]
            elif novelties[row] > thresholds.novelty:
                doubt = "the input is unlike the training data"
            reason = doubt or self._flag(classes, label, shown[row])
            doubt = doubt or (None if self.beats_chance else NO_SKILL)
            doubt = doubt or _ambiguity(label, support[row], thresholds.probability)
            reason = reason or doubt or _ambiguity(label, shown[row], None)
            yield Verdict(label, shown[row], balanced[row], support[row], reason, doubt is None)

    def _flag(self, classes: Sequence[str], label: int, shown: Array) -> str | None:
        if shown[label] >= shown.max():
            return None
        usual = self.prevalence[label] if self.prevalence else 1 / len(classes)
        return f"flagged: {classes[label]} ({_percent(shown[label])}; usually {_percent(usual)})"


def softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def log_of(probabilities: Array) -> Array:
    return np.log(np.maximum(probabilities, LEAST_PROBABILITY), dtype=np.float64)


def pool(mean_logs: Array, counts: Array | int, correlation: float) -> Array:
    """An item's probabilities from the mean log-probabilities of its windows.

    Correlated windows are worth fewer independent ones, and never more than 1 / `correlation`, so
    a long recording does not become certain by its length alone.
    """
    worth = np.asarray(counts / (1 + (counts - 1) * correlation))
    return softmax(mean_logs * worth[..., None])


def class_shares(
    classes: Sequence[str], given: Mapping[object, float], before: Sequence[float] | None
) -> tuple[float, ...]:
    """The given shares, with the rest divided among the other classes as it was `before`."""
    named = {_number(classes, name, "--prevalence"): share for name, share in given.items()}
    others = [number for number in range(len(classes)) if number not in named]
    rest = 1 - sum(named.values())
    # Thirds are typed as 0.33.
    adds_up = rest > 1e-9 if others else abs(rest) <= 0.02
    if not (adds_up and all(0 < share < 1 for share in named.values())):
        raise InputError(
            "--prevalence takes shares above 0 that add up to 1, or that leave room for the "
            f"classes not named, as in --prevalence {classes[0]}=0.05."
        )
    if before is None and len(others) > 1:
        raise _too_old("--prevalence needs its mix of classes, unless you give every share")
    shares = np.array(before or [1] * len(classes), dtype=float)
    shares *= rest / (shares[others].sum() or 1)
    shares[list(named)] = list(named.values())
    return tuple((shares / shares.sum()).tolist())


def class_to_find(
    classes: Sequence[str], sensitivity: float | Mapping[object, float], mix: Sequence[float]
) -> tuple[int, float]:
    """The class that a sensitivity is about, by default the positive one, and its share."""
    if len(classes) != 2:
        raise InputError(f"--sensitivity needs two classes, and there are {len(classes)}.")
    if isinstance(sensitivity, Mapping):
        if len(sensitivity) != 1:
            raise InputError("--sensitivity is about one class. Name only that one.")
        [(name, share)] = sensitivity.items()
        number = _number(classes, name, "--sensitivity")
    else:
        share = sensitivity
        negative = ["".join(filter(str.isalnum, c.casefold())) in _NEGATIVE_NAMES for c in classes]
        if sum(negative) != 1 and min(mix) > _CLEARLY_RARER:
            raise InputError(
                f"Say which class is to be found: --sensitivity {classes[0]}={share:g} or "
                f"--sensitivity {classes[1]}={share:g}."
            )
        number = negative.index(False) if sum(negative) == 1 else int(np.argmin(mix))
    if not 0 < share < 1:
        raise InputError(f"--sensitivity takes a share below 1, such as 0.9, not {share:g}.")
    return number, share


def _number(classes: Sequence[str], name: object, option: str) -> int:
    keys = [spelling_key(own) for own in classes]
    if (key := spelling_key(as_text(name))) not in keys:
        raise InputError(f"{option} names {name}, but the classes are {', '.join(classes)}.")
    return keys.index(key)


def _too_old(need: str) -> InputError:
    return InputError(f"{need}. This model is from a release that did not store that: retrain it.")


def _reweighted(probabilities: Array, weights: Array | Sequence[float]) -> Array:
    odds = probabilities * weights
    return odds / odds.sum(axis=-1, keepdims=True)


def _percent(share: float) -> str:
    return f"{share:.{max(-2 - math.floor(math.log10(max(share, 1e-6))), 0)}%}"


def _ambiguity(label: int, probabilities: Array, least: float | None) -> str | None:
    others = probabilities.tolist()
    own = others.pop(label)
    # A model that knows nothing has a tiny conformal margin, which 0.51 against 0.49 would clear.
    if max(others) >= min(1 if least is None else least, own / 2):
        return "more than one class fits"
    return "no class fits well" if own < (least or 0) else None
