"""Making probabilities mean what they say, from predictions on inner folds."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize_scalar

from soundmind.frontend.faults import Fault
from soundmind.frontend.windows import Windows, mean_by
from soundmind.learn.learner import HeldOut
from soundmind.recording import Array
from soundmind.runtime.decisions import Calibration, Thresholds, log_of, pool, softmax

CONFORMAL_COVERAGE = 0.9
NOVELTY_COVERAGE = 0.95
# On easy data the conformal limit nears 1, and would doubt a tenth of all items for nothing.
_HIGHEST_LIMIT = 0.7
# The least still leaves a ranking of the classes where the scores are worthless.
_LOGIT_SPREADS = (0.02, 50.0)
_CORRELATIONS = (0.02, 1.0)
_MOST_LOG_ODDS = 399
_USUAL_NOISE = 0.01


def log_loss(windows: Windows) -> Callable[[Array], tuple[float, Array]]:
    """A function from these rows' logits to their weighted log loss and its gradient."""
    truth, weights = np.eye(windows.n_classes)[windows.label], windows.weights()[:, None]

    def loss(logits: Array) -> tuple[float, Array]:
        probabilities = softmax(logits)
        return -(weights * truth * log_of(probabilities)).sum(), weights * (probabilities - truth)

    return loss


def fit_sharpness(logits: Array, windows: Windows) -> float:
    """The factor, 1 / temperature, that calibrates held-out (windows, classes) logits."""
    spread = float((logits - logits.mean(axis=1, keepdims=True)).std()) + 1e-9
    return _least_loss(lambda s: softmax(logits * (s / spread)), _LOGIT_SPREADS, windows) / spread


def calibrate(
    held_out: HeldOut, training: Windows, novelties: Array, novelty_items: Array
) -> Calibration:
    """`novelties` are those of some or all held-out windows, and `novelty_items` their items."""
    windows, items = held_out.windows, held_out.windows.one_per_item()
    mean_logs = mean_by(windows.item, log_of(held_out.probabilities))
    counts = np.unique(windows.item, return_counts=True)[1]
    correlation = 1.0
    if np.median(counts) > 1:
        correlation = _least_loss(lambda c: pool(mean_logs, counts, c), _CORRELATIONS, items)
    pooled = pool(mean_logs, counts, correlation)
    sizes = np.bincount(training.one_per_item().label, minlength=training.n_classes).clip(1)
    return Calibration(
        correlation=correlation,
        item=_thresholds(pooled, items.label, mean_by(novelty_items, novelties)),
        window=_thresholds(held_out.probabilities, windows.label, novelties),
        prevalence=(sizes / sizes.sum()).tolist(),
        expects_noise=bool(np.mean(training["fault"] == Fault.NOISE) > _USUAL_NOISE),
    )


def _least_loss(
    probabilities_at: Callable[[float], Array], bounds: tuple[float, float], windows: Windows
) -> float:
    weights = windows.weights()
    # As Platt does, allow for a mistake that so few items did not happen to show. Without it,
    # separable classes would get probabilities of exactly 0 and 1.
    slip = 1 / (weights.sum() + 2)
    targets = np.eye(windows.n_classes)[windows.label] * (1 - slip) + slip / windows.n_classes

    def loss(exponent: float) -> float:
        return -weights @ (targets * log_of(probabilities_at(np.exp(exponent)))).sum(axis=1)

    return float(np.exp(minimize_scalar(loss, bounds=np.log(bounds), options={"xatol": 1e-3}).x))


def _thresholds(probabilities: Array, labels: Array, novelties: Array) -> Thresholds:
    count = len(labels)
    true = np.sort(probabilities[np.arange(count), labels])
    conformal = true[max(int((count + 1) * (1 - CONFORMAL_COVERAGE)) - 1, 0)]
    # A few items do not reach their population's percentile, so the limit is set past them.
    highest = np.quantile(novelties, NOVELTY_COVERAGE, method="higher")
    margin = max(np.log((1 / (1 - NOVELTY_COVERAGE)) / len(novelties)), 0) * np.std(novelties)
    return Thresholds(
        probability=min(conformal, _HIGHEST_LIMIT),
        novelty=highest + margin,
        log_odds=_own_log_odds(probabilities, labels),
    )


def _own_log_odds(probabilities: Array, labels: Array) -> tuple[tuple[float, ...], ...]:
    """Of many cases, evenly spaced ranks give the same thresholds."""
    if probabilities.shape[1] != 2 or len(np.unique(labels)) < 2:
        return ()
    odds = log_of(probabilities) @ [1, -1]
    ranked = np.sort(odds[labels == 0]), np.sort(-odds[labels == 1])
    steps = np.arange(1, _MOST_LOG_ODDS + 1) / (_MOST_LOG_ODDS + 1)
    kept = (own[np.unique((steps * len(own)).astype(int))] for own in ranked)
    return tuple(tuple((np.floor(own * 1e4) / 1e4).tolist()) for own in kept)
