"""A study's outcome as results.json and predictions.csv give it."""

import platform
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import cache
from importlib.metadata import version
from typing import Any

import numpy as np

from soundmind import __version__
from soundmind.evaluation.audit import suspect_labels
from soundmind.evaluation.faces import face_findings
from soundmind.evaluation.folds import OutOfFold
from soundmind.evaluation.study import Study
from soundmind.evaluation.summary import summarise
from soundmind.findings import Finding
from soundmind.frontend.faults import Fault
from soundmind.frontend.windows import read_rows
from soundmind.phrases import counted, examples
from soundmind.report.wording import GROUP_NOUNS
from soundmind.runtime.decisions import Calibration
from soundmind.workflows.preparation import Prepared, describe_data

_LIBRARIES = ("numpy", "scipy", "onnxruntime", "torch")
_version = cache(version)


def study_results(
    prepared: Prepared,
    study: Study,
    outcome: OutOfFold,
    random_split: float | None,
    calibration: Calibration,
) -> dict[str, Any]:
    dataset, split = study.plan.dataset, study.split
    summary = summarise(
        dataset.classes,
        study.plan.labels[outcome.items],
        outcome.verdicts,
        groups=[split.group_names[group] for group in split.groups[outcome.items]],
        clusters=split.clusters[outcome.items],
        cross_validated=len(split.folds) > 1,
        is_own_test=True,
        prevalence=calibration.prevalence if study.point.get("prevalence") else None,
    )
    tested = [dataset.items[index] for index in outcome.items]
    has_skill = summary["balanced_accuracy"]["low"] > summary["chance"]
    findings = (
        *prepared.findings,
        *face_findings(study),
        *_left_out_windows(study),
        *(suspect_labels(tested, dataset.classes, outcome.support) if has_skill else ()),
    )
    subject = (
        f"{study.recipe.name}, fitted to each person,"
        if study.plan.per_subject
        else study.recipe.name
    )
    unseen = GROUP_NOUNS[split.unseen] + (
        " from the same session" if split.unseen == "block" else ""
    )
    return {
        "model": study.recipe.name,
        "headline": headline(f"On unseen {unseen}, {subject}", summary),
        "split": prepared.describe_split(),
        "random_split_balanced_accuracy": random_split,
        **summary,
        **describe_point(dataset.classes, calibration),
        "findings": [asdict(finding) for finding in findings],
        "data": describe_data(dataset) | {"windows": len(study.windows)},
        "settings": study.recipe.model_dump(mode="json"),
        "front_end": study.extractor.front_end.model_dump(mode="json", exclude={"sections"}),
        "pretrained": [credit.model_dump() for credit in study.encoders.credits],
        "fold_details": outcome.details,
        "seed": study.seed,
        "versions": versions(),
    }


def headline(opening: str, summary: dict[str, Any]) -> str:
    score, chance = summary["balanced_accuracy"], summary["chance"]
    against = "against" if score["low"] > chance else "which is not clearly above"
    return (
        f"{opening} reaches {score['value']:.1%} balanced accuracy (95% interval "
        f"{score['low']:.1%} to {score['high']:.1%}), {against} {chance:.1%} by chance."
    )


def describe_point(classes: Sequence[str], calibration: Calibration) -> dict[str, Any]:
    shares = calibration.prevalence or [1 / len(classes)] * len(classes)
    aim = calibration.sensitivity
    return {
        "prevalence": dict(zip(classes, shares, strict=True)),
        "sensitivity": aim and {"class": classes[aim[0]], "aim": aim[1]},
    }


def versions() -> dict[str, str]:
    libraries = {name: _version(name) for name in _LIBRARIES}
    return {"soundmind": __version__, "python": platform.python_version(), **libraries}


def prediction_rows(study: Study, outcome: OutOfFold) -> list[dict[str, Any]]:
    dataset, split = study.plan.dataset, study.split
    items = [dataset.items[index] for index in outcome.items]
    places = [
        column
        for column in ("trial", "start", "stop")
        if any(getattr(item, column) is not None for item in items)
    ]
    rows = zip(items, outcome.items, outcome.verdicts, outcome.fold_names, strict=True)
    return [
        {
            "path": item.path,
            "label": item.label,
            "predicted": dataset.classes[verdict.label],
            "group": split.group_names[split.groups[index]],
            "fold": fold,
            **{column: getattr(item, column) for column in places},
            **_by_class(dataset.classes, verdict.probabilities.tolist()),
        }
        for item, index, verdict, fold in rows
    ]


def _by_class(classes: Sequence[str], probabilities: Sequence[float]) -> dict[str, float]:
    return {f"p:{name}": round(p, 9) for name, p in zip(classes, probabilities, strict=True)}


def _left_out_windows(study: Study) -> Iterator[Finding]:
    faults = read_rows(study.windows.arrays["fault"], np.arange(len(study.owners)))
    items = study.plan.dataset.items
    counts = np.zeros(len(faults), dtype=bool)
    counts[study.windows.rows] = True
    for fault, what in (
        (Fault.FLAT, "silent or flat"),
        (Fault.REJECTED, "over the amplitude limit"),
    ):
        if not (faults == fault).any():
            continue
        paths = tuple(dict.fromkeys(items[index].path for index in study.owners[faults == fault]))
        message = (
            f"{int((faults == fault).sum()):,} of {counted(len(faults), 'window')} are {what}, in "
            f"{examples(paths)}. {int(((faults == fault) & ~counts).sum()):,} were left out."
        )
        if ((faults == fault) & counts).any():
            message += " The rest were kept, because their items have no others."
        yield Finding("skipped", message, paths)
