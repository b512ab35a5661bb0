"""The score that strangers seldom reach, and how much evidence stands behind it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, stdtrit

from soundmind.errors import InputError
from soundmind.recording import Array

FALSE_ACCEPTS = 0.01
_CONFIDENCE, _CHECKING_FOLDS = 0.95, 10
# The best of many scores is skewed upwards, and a bound on it as it is lets in twice the aim.
_TOP_SCORE_POWER = 2 / 3


@dataclass(frozen=True)
class Threshold:
    value: float
    aim: float | None = None
    """The share of false accepts that it aims at. This and the rest are None if it was given."""
    people: int | None = None
    """The enrolled people who were left out in turn, to stand in for strangers."""
    trials: int | None = None
    accepted: int | None = None
    """How many of those trials pass a threshold that is set in the same way without them."""
    upper_bound: float | None = None
    """On the false accepts, with 95% confidence. It counts people, whose trials hang together."""

    def __str__(self) -> str:
        if self.aim is None:
            return f"{self.value:.3f}, as given; its false accepts are not known"
        if self.value >= 1:
            return (
                f"{self.value:.3f}, which nobody can pass. Two enrolled people may be the same "
                "one: forget either, or else allow more false accepts"
            )
        return (
            f"{self.value:.3f}, aiming at {100 * self.aim:.2g}% false accepts; {self.accepted:,} "
            f"of {self.trials:,} trials by {self.people:,} left-out people passed, so the true "
            f"rate may be up to {self.upper_bound:.1%} (95% bound)"
        )


def check_request(threshold: float | None, false_accepts: float) -> None:
    if threshold is not None and not -1 <= threshold <= 1:
        raise InputError(f"The threshold cannot be {threshold:g}. Scores run from -1 to 1.")
    if not 0 < false_accepts <= 0.5:
        raise InputError(
            f"The false accepts cannot be {false_accepts:g}. Give a share above 0 and up to 0.5, "
            "such as 0.01 for 1%."
        )


def threshold_for(strangers: Array, aim: float, *, whole_gallery: bool) -> Threshold:
    """From a row for each left-out person: their top score, and then those for single people."""
    scores, power = (strangers[:, :1], _TOP_SCORE_POWER) if whole_gallery else (strangers[:, 1:], 1)
    people = len(scores)
    folds = np.arange(people) % _CHECKING_FOLDS
    accepted = sum(
        int((scores[folds == fold] > _limit(scores[folds != fold], aim, power)).sum())
        for fold in np.unique(folds)
    )
    failed = accepted / scores.size * people
    bound = betaincinv(failed + 1, people - failed, _CONFIDENCE) if failed < people else 1
    return Threshold(_limit(scores, aim, power), aim, people, scores.size, accepted, float(bound))


def _limit(scores: Array, aim: float, power: float) -> float:
    """A t prediction bound, since a few people do not reach their population's tail.

    Many people do, and show it to be longer than the normal one, so their quantile is a floor.
    """
    people, even = len(scores), np.sign(scores) * np.abs(scores) ** power
    bound = even.mean() + stdtrit(people - 1, 1 - aim) * np.sqrt(1 + 1 / people) * even.std(ddof=1)
    return float(max(np.sign(bound) * abs(bound) ** (1 / power), np.quantile(scores, 1 - aim)))
