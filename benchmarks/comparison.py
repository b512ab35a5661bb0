"""Checks the paired intervals of `soundmind compare` on simulated studies.

    python benchmarks/comparison.py [--seed N] [--studies N]

Each model is a nearest-mean classifier on features of its own, cross-validated over people. Its
true score is what its folds' fits reach on 100 new people, as the mean over all studies.
"""

import argparse
from dataclasses import dataclass
from itertools import product

import numpy as np

from soundmind.data.splitting.plan import FOLDS
from soundmind.data.splitting.splits import deal_groups
from soundmind.evaluation.comparison import rank
from soundmind.progress import track
from soundmind.tasks.intervals import item_weights

FEATURES, NEW_PEOPLE = 6, 100


@dataclass(frozen=True)
class Design:
    name: str
    items: int
    shares: tuple[float, ...]
    label_is_personal: bool


DESIGNS = (
    Design("a diagnosis, 1 item each", 1, (0.5, 0.5), True),
    Design("a 30:70 diagnosis, 10 items each", 10, (0.3, 0.7), True),
    Design("4 states, 12 items each", 12, (0.25,) * 4, False),
)
# The strength of each model's features, and how much of their noise the models share.
FIELDS = {
    "2 equal": ((1, 1), 0.3),
    "2 equal, alike": ((1, 1), 0.9),
    "5 equal": ((1,) * 5, 0.5),
    "2 at chance": ((0, 0), 0.3),
    "1 of 3 better": ((1.7, 0.8, 0.8), 0.5),
}


def simulate(rng, design, people, strengths, shared):
    """Features as (models, items, features), with each item's label and person."""
    person = np.repeat(np.arange(people), design.items)
    if design.label_is_personal:
        labels = np.searchsorted(np.cumsum(design.shares), (person + 0.5) / people)
    else:
        labels = np.arange(len(person)) % len(design.shares)

    def noise(rows):
        common = rng.standard_normal((rows, FEATURES))
        own = rng.standard_normal((len(strengths), rows, FEATURES))
        return shared**0.5 * common + (1 - shared) ** 0.5 * own

    signal = np.multiply.outer(strengths, np.eye(FEATURES)[labels])
    return signal + (noise(people)[:, person] + noise(len(person))) / 2**0.5, labels, person


def classify(train, labels, test):
    means = np.stack([train[:, labels == c].mean(axis=1) for c in np.unique(labels)], axis=-1)
    return (test @ means - (means**2).sum(axis=1, keepdims=True) / 2).argmax(axis=-1)


def study(rng, design, people, field):
    """The ranking, each model's score in the study, and each one's score on new people."""
    features, labels, person = simulate(rng, design, people, *field)
    new, new_labels, _ = simulate(rng, design, NEW_PEOPLE, *field)
    folds = deal_groups(person, labels, FOLDS, seed=int(rng.integers(2**32)))
    right, on_new = np.empty(features.shape[:2]), []
    for fold in np.unique(folds):
        test = folds == fold
        fitted = features[:, ~test], labels[~test]
        right[:, test] = classify(*fitted, features[:, test]) == labels[test]
        on_new.append((classify(*fitted, new) == new_labels) @ item_weights(new_labels))
    ranking = rank(labels, right, person, cross_validated=True)
    return ranking, right @ item_weights(labels), np.mean(on_new, axis=0)


def measure(rng, design, people, field, studies):
    rankings, scores, on_new = zip(
        *(study(rng, design, people, field) for _ in range(studies)), strict=True
    )
    truth, leaders = np.mean(on_new, axis=0), [ranking.order[0] for ranking in rankings]
    strengths = np.array(field[0])
    truth = np.array([truth[strengths == strength].mean() for strength in strengths])
    deserving = 0 if strengths[0] > strengths[1] else None
    reached = np.mean([new[leader] for new, leader in zip(on_new, leaders, strict=True)])
    covered = [
        all(d.low <= truth[d.first] - truth[d.second] <= d.high for d in ranking.differences)
        for ranking in rankings
    ]
    return (
        np.mean(covered),
        np.mean([ranking.winner not in (None, deserving) for ranking in rankings]),
        np.mean([ranking.winner == 0 for ranking in rankings]) if deserving == 0 else np.nan,
        np.max(scores, axis=1).mean() - reached,
        np.mean([ranking.after_choosing for ranking in rankings]) - reached,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--studies", type=int, default=400)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    settings = list(product(DESIGNS, (10, 30, 100), FIELDS))
    rows = np.array(
        [
            measure(rng, design, people, FIELDS[field], arguments.studies)
            for design, people, field in track(settings, "Simulating")
        ]
    )
    heads = ("covered", "false win", "true win", "top bias", "corrected")
    print(f"{'design':34}{'people':>6}  {'models':16}" + "".join(f"{h:>10}" for h in heads))
    for (design, people, field), row in zip(settings, rows, strict=True):
        print(f"{design.name:34}{people:6}  {field:16}" + "".join(f"{x:10.3f}" for x in row))
    for name, summary in (("least", np.nanmin), ("mean", np.nanmean), ("most", np.nanmax)):
        print(f"{name:58}" + "".join(f"{x:10.3f}" for x in summary(rows, axis=0)))


if __name__ == "__main__":
    main()
