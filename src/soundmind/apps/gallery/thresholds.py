"""The score that strangers seldom reach, and how much evidence stands behind it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, stdtrit

from soundmind.errors import InputError
from soundmind.recording import Array

FALSE_ACCEPTS = 0.01
_CONFIDENCE, _CHECKING_FOLDS, _MOST_TOP_AIM = 0.95, 10, 0.5
# The square roots of strangers' top scores are about normal, and spread alike on all the headsets
# that were measured: by up to this much, and by up to this share of their mean. A small gallery
# cannot measure its own spread, so this prior counts for as much as so many people.
_PRIOR_SD, _PRIOR_SD_SHARE, _PRIOR_PEOPLE = 0.08, 1 / 3, 20
# Look-alikes keep the tail longer than the normal one, however many people are enrolled.
_DEGREES_OF_FREEDOM = 10
_OUT_OF_REACH = 0.9


@dataclass(frozen=True)
class Threshold:
    """The score above which a person is accepted, and what is known of its false accepts.

    Attributes
    ----------
    value : float
        The score, from -1 to 1.
    aim : float or None
        The share of false accepts that it aims at. This and the rest are None if it was given.
    people : int or None
        How many enrolled people were left out in turn, to stand in for strangers.
    trials : int or None
        How many of their probes were tried.
    accepted : int or None
        How many of those trials pass a threshold that is set in the same way without them.
    upper_bound : float or None
        On the false accepts, with 95% confidence. It counts people, whose trials hang together.
    """

    value: float
    aim: float | None = None
    people: int | None = None
    trials: int | None = None
    accepted: int | None = None
    upper_bound: float | None = None

    def __str__(self) -> str:
        if self.aim is None:
            return f"{self.value:.3f}, as given; its false accepts are not known"
        if self.value >= _OUT_OF_REACH:
            return (
                f"{self.value:.3f}, which hardly anybody can pass. Two enrolled people may be the "
                "same one: forget either, or else allow more false accepts"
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
    people = len(strangers)
    trials = strangers[:, :1] if whole_gallery else strangers[:, 1:]
    # If a share of single claims pass, a stranger's best claim passes so many times as often.
    top_aim = aim if whole_gallery else aim * people

    def limit(kept: Array) -> float:
        # Many people reach their population's tail, and may show it to be longer than normal.
        scores = trials[kept]
        observed = float(np.quantile(scores[np.isfinite(scores)], 1 - aim))
        if top_aim > _MOST_TOP_AIM:
            return observed
        return max(observed, _prediction_bound(strangers[kept, 0], top_aim))

    folds = np.arange(people) % _CHECKING_FOLDS
    accepted = sum(
        int((trials[folds == fold] > limit(folds != fold)).sum()) for fold in np.unique(folds)
    )
    count = int(np.isfinite(trials).sum())
    failed = accepted / count * people
    bound = betaincinv(failed + 1, people - failed, _CONFIDENCE) if failed < people else 1
    return Threshold(limit(folds >= 0), aim, people, count, accepted, float(bound))


def _prediction_bound(tops: Array, aim: float) -> float:
    """What a new stranger's top score exceeds with this probability, by Student's t."""
    people = len(tops)
    # Each of them met a gallery that was smaller by one, and top scores grow with its size.
    roots = np.sqrt(np.maximum(tops, 0) * people / (people - 1))
    prior_sd = min(_PRIOR_SD, _PRIOR_SD_SHARE * roots.mean())
    variance = (_PRIOR_PEOPLE * prior_sd**2 + people * roots.var()) / (_PRIOR_PEOPLE + people - 1)
    margin = stdtrit(_DEGREES_OF_FREEDOM, 1 - aim) * np.sqrt(variance * (1 + 1 / people))
    return float((roots.mean() + margin) ** 2)
