"""The `suspect-label` finding."""

from collections.abc import Sequence

import numpy as np

from soundmind.data.dataset import Item
from soundmind.evaluation.audit.naming import files_of, place
from soundmind.findings import Finding
from soundmind.phrases import counted, examples
from soundmind.recording import Array
from soundmind.tasks.target import Tested

LEAST_FOR_ANOTHER = 0.5
LEAST_ODDS = 20
"""Of that other class against the label. Odds ask the same of two classes as of many."""


def evidence(tested: Tested) -> Array:
    """For `suspect_labels`. A threshold that `--sensitivity` moved is no evidence against one."""
    outputs = tested.column("outputs")
    agrees = outputs.argmax(axis=1) == tested.column("answer")
    return np.where(agrees[:, None], outputs, np.nan)


def contradicted(items: Sequence[Item], classes: Sequence[str], probabilities: Array) -> list[int]:
    """The numbers of the items whose label is confidently contradicted, the least likely first.

    `probabilities` is (items, classes), calibrated and out of fold. Unlabelled items and rows of
    NaN are passed over.
    """
    numbers = {name: number for number, name in enumerate(classes)}
    doubts = sorted(
        (row[numbers[item.label]], index)
        for index, (item, row) in enumerate(zip(items, probabilities, strict=True))
        if item.label in numbers
        and row.max() >= max(LEAST_FOR_ANOTHER, LEAST_ODDS * row[numbers[item.label]])
    )
    return [index for _, index in doubts]


def suspect_labels(
    items: Sequence[Item], classes: Sequence[str], probabilities: Array
) -> list[Finding]:
    """The finding on the `contradicted` items, if there are any."""
    suspects = [(items[n], probabilities[n]) for n in contradicted(items, classes, probabilities)]
    if not suspects:
        return []
    described = examples(
        f"{place(item)} (labelled {item.label}, {row.max():.0%} {classes[int(row.argmax())]})"
        for item, row in suspects
    )
    return [
        Finding(
            "suspect-label",
            f"The held-out predictions confidently contradict {counted(len(suspects), 'label')}: "
            f"{described}. A hard case looks the same as an error.",
            files_of(item for item, _ in suspects),
            "Check these labels against your records. Do not drop or relabel an item only because "
            "the model disagrees: that inflates the score.",
        )
    ]
