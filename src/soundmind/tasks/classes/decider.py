"""From the probabilities of windows to a label, for a stated mix of classes and threshold."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field

from soundmind.cells import as_text, spelling_key
from soundmind.errors import InputError
from soundmind.keywords import OperatingPoint
from soundmind.recording import Array
from soundmind.rows import mean_by
from soundmind.tasks.target import (
    Decider,
    InnerFolds,
    Plain,
    Verdict,
    log_of,
    softmax,
)

FLAGGED = "flagged"
_CONFORMAL_COVERAGE = 0.9
# On easy data the conformal limit nears 1, and would doubt a tenth of all items for nothing.
_HIGHEST_LIMIT = 0.7
_CORRELATIONS = (0.02, 1.0)
_MOST_LOG_ODDS = 399
_NEGATIVE_NAMES = frozenset(
    {"0", "no", "false", "negative", "neg", "none", "absent", "background", "nontarget", "low"}
    | {"control", "controls", "healthy", "normal", "hc", "td", "well", "rest", "baseline"}
)
_CLEARLY_RARER = 0.4

Share = Annotated[float, Field(gt=0, lt=1)]


class Thresholds(Plain):
    probability: float
    """Classes at or above it make up the conformal set."""
    log_odds: tuple[tuple[float, ...], ...] = ()
    """For each of two classes, the rising log-odds that its own held-out cases were given."""

    @classmethod
    def fit(cls, probabilities: Array, labels: Array) -> Self:
        true = np.sort(probabilities[np.arange(len(labels)), labels])
        conformal = true[max(int((len(labels) + 1) * (1 - _CONFORMAL_COVERAGE)) - 1, 0)]
        return cls(
            probability=min(conformal, _HIGHEST_LIMIT),
            log_odds=_own_log_odds(probabilities, labels),
        )


class ClassDecider(Decider):
    """A learner's probabilities take all classes as equally common, and so does the label."""

    task: Literal["classes"] = "classes"
    correlation: float = Field(gt=0, le=1)
    """Between the errors of one item's windows: see `_pooled`."""
    item: Thresholds
    window: Thresholds
    prevalence: tuple[Share, ...] | None = None
    """The mix of classes for which the shown probabilities are true. None means equal shares."""
    sensitivity: tuple[int, Share] | None = None
    """A class, and the share of it that the label is to find."""

    @classmethod
    def fit(cls, inner: InnerFolds, item_weights: Array) -> Self:
        _, firsts, counts = np.unique(inner.item, return_index=True, return_counts=True)
        mean_logs, labels = mean_by(inner.item, log_of(inner.outputs)), inner.y[firsts]
        correlation = 1.0
        if np.median(counts) > 1:
            correlation = least_loss(
                lambda c: _pooled(mean_logs, counts, c), _CORRELATIONS, labels, item_weights
            )
        sizes = np.bincount(inner.training_y, minlength=inner.outputs.shape[1]).clip(1)
        return cls(
            correlation=correlation,
            item=Thresholds.fit(_pooled(mean_logs, counts, correlation), labels),
            window=Thresholds.fit(inner.outputs, inner.y),
            prevalence=(sizes / sizes.sum()).tolist(),
        )

    def suits(self, width: int) -> bool:
        odds = [own.log_odds for own in (self.item, self.window)]
        has_odds = width == 2 and all(len(own) == 2 and all(own) for own in odds)
        can_aim = self.sensitivity is None or (has_odds and self.sensitivity[0] in (0, 1))
        has_mix = self.prevalence is None or len(self.prevalence) == width
        return width > 1 and has_mix and can_aim and (has_odds or not any(odds))

    def at(self, names: Sequence[str], point: OperatingPoint) -> Self:
        changes: dict[str, object] = {}
        if prevalence := point.get("prevalence"):
            changes["prevalence"] = class_shares(names, prevalence, self.prevalence)
        if (sensitivity := point.get("sensitivity")) is not None:
            mix = class_shares(names, prevalence or {}, self._mix(len(names)))
            if len(names) == 2 and not self.item.log_odds:
                raise _too_old("--sensitivity needs the scores of its inner folds")
            changes["sensitivity"] = class_to_find(names, sensitivity, mix)
        return self.model_copy(update=changes)

    def describe(self, names: Sequence[str]) -> dict[str, Any]:
        aim = self.sensitivity
        return {
            "prevalence": dict(zip(names, self._mix(len(names)), strict=True)),
            "sensitivity": aim and {"class": names[aim[0]], "aim": aim[1]},
        }

    def pool(self, outputs: Array) -> Array:
        return _pooled(log_of(outputs).mean(axis=0), len(outputs), self.correlation)

    def verdicts(self, names: Sequence[str], outputs: Array, *, pooled: bool) -> Iterator[Verdict]:
        thresholds = self.item if pooled else self.window
        balanced = outputs if pooled else softmax(log_of(outputs))
        weights = self._label_weights(len(names), thresholds)
        support = _reweighted(balanced, weights) if self.sensitivity else balanced
        shown = _reweighted(balanced, self.prevalence) if self.prevalence else balanced
        for row, label in enumerate(support.argmax(axis=1).tolist()):
            doubt = _ambiguity(label, support[row], thresholds.probability)
            reason = self._flag(names, label, shown[row]) or doubt or _ambiguity(label, shown[row])
            yield Verdict(label, shown[row], balanced[row], support[row], reason, doubt is None)

    def export(self, graph: Any, outputs: str, width: int) -> dict[str, str]:
        odds = graph.op("Mul", outputs, self._mix(width))
        support = graph.op("Mul", outputs, self._label_weights(width, self.window))
        return {
            "probabilities": graph.op("LpNormalization", odds, p=1),
            "label": graph.op("ArgMax", support, axis=1, keepdims=0),
            "balanced_probabilities": outputs,
        }

    def _mix(self, count: int) -> Sequence[float]:
        return self.prevalence or [1 / count] * count

    def _label_weights(self, count: int, thresholds: Thresholds) -> Array:
        """The label is the class whose balanced probability is highest when multiplied by these."""
        weights = np.ones(count)
        if self.sensitivity:
            number, share = self.sensitivity
            own = thresholds.log_odds[number]
            # A new case falls below the k-th lowest of n with a chance of k / (n + 1).
            threshold = own[max(int((len(own) + 1) * (1 - share) + 1e-9) - 1, 0)]
            weights[number] = np.exp(np.clip(1e-6 - threshold, -30, 30))
        return weights

    def _flag(self, names: Sequence[str], label: int, shown: Array) -> str | None:
        if shown[label] >= shown.max():
            return None
        own, usual = _percent(shown[label]), _percent(self._mix(len(names))[label])
        return f"{FLAGGED}: {names[label]} ({own}; usually {usual})"


def least_loss(
    probabilities_at: Callable[[float], Array],
    bounds: tuple[float, float],
    y: Array,
    weights: Array,
) -> float:
    """The setting within the bounds that gives held-out rows the least log loss."""
    from scipy.optimize import minimize_scalar

    # As Platt does, allow for a mistake that so few items did not happen to show. Without it,
    # separable classes would get probabilities of exactly 0 and 1.
    slip, rows = 1 / (weights.sum() + 2), np.arange(len(y))

    def loss(exponent: float) -> float:
        logs = log_of(probabilities_at(np.exp(exponent)))
        return -weights @ ((1 - slip) * logs[rows, y] + slip * logs.mean(axis=1))

    return float(np.exp(minimize_scalar(loss, bounds=np.log(bounds), options={"xatol": 1e-3}).x))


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


def _pooled(mean_logs: Array, counts: Array | int, correlation: float) -> Array:
    """An item's probabilities from the mean log-probabilities of its windows.

    Correlated windows are worth fewer independent ones, and never more than 1 / `correlation`, so
    a long recording does not become certain by its length alone.
    """
    worth = np.asarray(counts / (1 + (counts - 1) * correlation))
    return softmax(mean_logs * worth[..., None])


def _own_log_odds(probabilities: Array, labels: Array) -> tuple[tuple[float, ...], ...]:
    """Of many cases, evenly spaced ranks give the same thresholds."""
    if probabilities.shape[1] != 2 or len(np.unique(labels)) < 2:
        return ()
    odds = log_of(probabilities) @ [1, -1]
    ranked = np.sort(odds[labels == 0]), np.sort(-odds[labels == 1])
    steps = np.arange(1, _MOST_LOG_ODDS + 1) / (_MOST_LOG_ODDS + 1)
    kept = (own[np.unique((steps * len(own)).astype(int))] for own in ranked)
    return tuple(tuple((np.floor(own * 1e4) / 1e4).tolist()) for own in kept)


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


def _ambiguity(label: int, probabilities: Array, least: float | None = None) -> str | None:
    others = probabilities.tolist()
    own = others.pop(label)
    # A model that knows nothing has a tiny conformal margin, which 0.51 against 0.49 would clear.
    if max(others) >= min(1 if least is None else least, own / 2):
        return "more than one class fits"
    return "no class fits well" if own < (least or 0) else None
