"""The `small` finding."""

from collections.abc import Iterator

import numpy as np

from soundmind.data.groups import labels_are_people
from soundmind.data.splits import Plan, Split
from soundmind.evaluation.audit.naming import files_of
from soundmind.findings import Finding
from soundmind.phrases import counted, examples

ENOUGH_GROUPS = 10


def too_few_groups(plan: Plan, split: Split) -> Iterator[Finding]:
    """Counts what the interval treats as independent, among the items that are tested."""
    items, classes = plan.dataset.items, plan.dataset.classes
    tested = np.concatenate([fold.test for fold in split.folds])
    clusters, labels = split.clusters[tested], plan.y[tested]
    many_people = len({item.subject for item in items}) > 1
    noun = "subject" if many_people and split.unseen != "source" else split.unseen

    total = len(set(clusters.tolist()))
    counts = [len(set(clusters[labels == number].tolist())) for number in range(len(classes))]
    thin = [number for number in np.argsort(counts) if counts[number] < ENOUGH_GROUPS]
    if total < ENOUGH_GROUPS:
        fewest, concerned = total, tested
        message = f"The score rests on only {counted(total, noun)}."
    elif thin and not labels_are_people(items):
        fewest, concerned = min(counts), tested[np.isin(labels, thin)]
        described = examples(f"{classes[number]} on {counts[number]}" for number in thin)
        message = f"Not every class is tested on {ENOUGH_GROUPS} {noun}s: {described}."
    else:
        return
    # The lower end of the exact 95% interval for `fewest` successes in as many trials.
    floor = 0.025 ** (1 / fewest)
    yield Finding(
        "small",
        f"{message} A model that is right for only {floor:.0%} of {noun}s could still get "
        f"{fewest} of {fewest} right by luck.",
        files_of(items[index] for index in np.sort(concerned)),
        f"Quote the interval with the score, and add {noun}s rather than longer recordings.",
    )
