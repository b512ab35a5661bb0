"""The items that the models got most confidently wrong."""

from collections import Counter
from typing import Any

import numpy as np

from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.folds import OutOfFold

_MOST_MISTAKES = 6


def worst_mistakes(experiment: Experiment, outcome: OutOfFold) -> list[dict[str, Any]]:
    """The most confident mistake of each group comes first, so that one group cannot fill the list.

    `window_s` is the part of the item that spoke most for the wrong class.
    """
    dataset, labels = experiment.plan.dataset, outcome.tested.y
    verdicts, predicted = outcome.tested.verdicts, outcome.tested.column("answer")
    confidence = np.array([verdict.support[verdict.answer] for verdict in verdicts])
    wrong = np.flatnonzero(predicted != labels)
    seen: Counter[int] = Counter()
    ranked = []
    for row in wrong[np.argsort(-confidence[wrong], kind="stable")]:
        group = experiment.split.groups[outcome.items[row]]
        ranked.append((seen[group], -confidence[row], row))
        seen[group] += 1

    mistakes = []
    for _, _, row in sorted(sorted(ranked)[:_MOST_MISTAKES], key=lambda rank: rank[1]):
        number = int(outcome.items[row])
        item = dataset.items[number]
        result = next(result for result in outcome.folds if number in result.verdicts)
        own = np.flatnonzero(result.test.item == number)
        window = result.test.take(own[[result.fitted.outputs[own, predicted[row]].argmax()]])
        mistakes.append(
            {
                "item": number,
                "path": item.path,
                "trial": item.trial,
                "start": item.start,
                "group": experiment.split.group_names[experiment.split.groups[number]],
                "label": item.label,
                "predicted": dataset.classes[predicted[row]],
                "probability": float(verdicts[row].shown[predicted[row]]),
                "reason": verdicts[row].reason,
                "window_s": [float(window["start_s"][0]), float(window["stop_s"][0])],
            }
        )
    return mistakes
