"""What `train`, `score` and `compare` found, as results.json and predictions.csv give it."""

import platform
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from itertools import compress
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, SerializeAsAny

from soundmind import __version__
from soundmind.data.dataset import Item
from soundmind.data.splitting.groups import has_one_label_each, labels_are_people
from soundmind.evaluation.audit import evidence, suspect_labels
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.folds import OutOfFold, subject_scores
from soundmind.findings import Finding
from soundmind.frontend.faults import Fault
from soundmind.frontend.windows import read_rows
from soundmind.phrases import counted, examples
from soundmind.report.wording import groups_noun
from soundmind.runtime.decisions import is_rejected
from soundmind.tasks import TARGETS
from soundmind.tasks.target import Decider, Figures, Target, Tested, rows_of_groups
from soundmind.workflows.preparation import AuditedData, describe_data

_LIBRARIES = ("numpy", "scipy", "onnxruntime", "torch")


@cache
def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in _LIBRARIES if find_spec(name)}
    return {"soundmind": __version__, "python": platform.python_version(), **libraries}


class Results(BaseModel):
    """What every command reports. The fields are the keys of its JSON."""

    task: str
    headline: str
    split: dict[str, Any]
    findings: tuple[Finding, ...]
    data: dict[str, Any]
    versions: dict[str, str] = Field(default_factory=_versions)

    def as_dict(self) -> dict[str, Any]:
        """Plain data, as in the JSON."""
        plain = self.model_dump()
        return plain | {"findings": list(plain["findings"])}


class Rejected(BaseModel):
    """The tested items that are over the limit of `--reject`. The headline includes them."""

    items: int
    by_class: dict[str, int]
    without: SerializeAsAny[Figures] | None
    """The figures for the others, if they can be scored."""

    @classmethod
    def among(cls, target: Target, tested: Tested, items: Sequence[Item]) -> "Rejected | None":
        over = np.array(list(map(is_rejected, tested.verdicts)), bool)
        if not over.any():
            return None
        rest = tested.take(np.flatnonzero(~over))
        without = target.figures(rest) if len(np.unique(rest.y, axis=0)) > 1 else None
        by_class = _by_class(target, list(compress(items, over)))
        return cls(items=over.sum(), by_class=by_class, without=without)


class ModelResults(Results):
    """The test of one model. In the JSON, `figures` and `operating_point` are spread out."""

    model: str
    figures: SerializeAsAny[Figures] | None
    """None if nothing could be scored."""
    by_person: SerializeAsAny[Figures] | None = None
    """With each person's items pooled, where they have several and one label."""
    rejected: Rejected | None = None
    random_split: float | None = None
    operating_point: dict[str, Any]

    def as_dict(self) -> dict[str, Any]:
        plain, key = super().as_dict(), TARGETS[self.task].headline
        opening = {name: plain.pop(name) for name in ("model", "task", "headline", "split")}
        opening[f"random_split_{key}"] = plain.pop("random_split")
        figures = plain.pop("figures") or {"items": 0}
        return opening | {key: None} | figures | plain.pop("operating_point") | plain


class RunResults(ModelResults):
    settings: dict[str, Any]
    front_end: dict[str, Any]
    pretrained: list[dict[str, Any]]
    fold_details: list[dict[str, Any]]
    seed: int
    command: str | None = None
    robustness: dict[str, Any] | None = None
    """Of a sound model: its scores in noise, in a room and over a phone, and what it hears."""
    per_subject: list[dict[str, Any]] = []
    """Each person's own figures, if each has a model."""
    tables: list[dict[str, Any]] = []
    diagnostics: dict[str, Any] = {}
    """What the report shows beyond the score. It is spread out too."""

    def as_dict(self) -> dict[str, Any]:
        plain = super().as_dict()
        diagnostics = plain.pop("diagnostics")
        return plain | diagnostics


def run_results(
    audited: AuditedData, experiment: Experiment, outcome: OutOfFold, decider: Decider, **more: Any
) -> RunResults:
    """`decider` is the saved model's, and `more` are further fields."""
    dataset, tested = experiment.plan.dataset, outcome.tested
    target, items = dataset.target, [dataset.items[index] for index in outcome.items]
    point = decider.describe(target.classes)
    mix = list(point["prevalence"].values()) if experiment.point.get("prevalence") else None
    figures, doubted = target.figures(tested, mix), []
    if not figures.beats_chance:
        # Such a model is saved as never sure.
        figures = figures.model_copy(update={"sure": dict.fromkeys(figures.sure) | {"share": 0.0}})
    elif target.task == "classes":
        doubted = suspect_labels(items, target.classes, evidence(tested))
    fitted = ", fitted to each person," if experiment.plan.per_subject else ""
    return RunResults(
        **describe_run(audited, experiment),
        headline=figures.sentence(f"{on_unseen(audited)}, {experiment.recipe.name}{fitted}"),
        figures=figures,
        by_person=by_person(target, tested, items),
        rejected=Rejected.among(target, tested, items),
        operating_point=point,
        findings=(
            *experiment.companion_findings(),
            *audited.findings,
            *_left_out_windows(experiment),
            *_interpolated_channels(experiment),
            *doubted,
        ),
        data=describe_data(dataset) | {"windows": len(experiment.windows)},
        settings=experiment.recipe.model_dump(
            mode="json", exclude=experiment.recipe.unused(dataset)
        ),
        fold_details=outcome.details,
        per_subject=subject_scores(experiment, outcome),
        **more,
    )


def describe_run(audited: AuditedData, experiment: Experiment) -> dict[str, Any]:
    """The fields of `RunResults` that say what was run, whatever the task."""
    return {
        "model": experiment.recipe.name,
        "task": experiment.plan.dataset.target.task,
        "split": audited.describe_split(),
        "front_end": experiment.extractor.front_end.model_dump(mode="json", exclude={"sections"}),
        "pretrained": [credit.model_dump() for credit in experiment.encoders.credits],
        "seed": experiment.seed,
    }


def on_unseen(audited: AuditedData) -> str:
    """How a headline opens, such as `On unseen people`."""
    plan, words = audited.plan, f"On unseen {groups_noun({'split': audited.describe_split()})}"
    if audited.split.unseen == "block":
        words += " from the same session"
    if plan.exceptions:
        words += f" (for all but {len(plan.exceptions):,} of {len(plan.cohorts):,} people)"
    return words


def by_person(target: Target, tested: Tested, items: Sequence[Item]) -> Figures | None:
    """The figures for one verdict on each person, if people have several items and one label."""
    if not has_one_label_each(items) or labels_are_people(items):
        return None
    people = rows_of_groups([item.subject or "" for item in items])
    if len(people) == len(items):
        return None
    joined = [target.joined([tested.verdicts[row] for row in own]) for own in people.values()]
    if not all(joined):
        return None
    firsts = [own[0] for own in people.values()]
    verdicts, clusters = list(filter(None, joined)), tested.clusters[firsts]
    return target.figures(
        Tested(tested.y[firsts], verdicts, list(people), clusters, tested.cross_validated)
    )


def prediction_rows(experiment: Experiment, outcome: OutOfFold) -> list[dict[str, Any]]:
    dataset, tested = experiment.plan.dataset, outcome.tested
    items = [dataset.items[index] for index in outcome.items]
    places = [
        column
        for column in ("trial", "start", "stop")
        if any(getattr(item, column) is not None for item in items)
    ]
    answers = map(dataset.target.cells, tested.verdicts)
    return [
        {
            "path": item.path,
            "label": item.label,
            "predicted": cells["predicted"],
            "group": group,
            "fold": fold,
            **{column: getattr(item, column) for column in places},
            **cells,
        }
        for item, cells, group, fold in zip(
            items, answers, tested.groups, outcome.fold_names, strict=True
        )
    ]


def _left_out_windows(experiment: Experiment) -> Iterator[Finding]:
    faults = read_rows(experiment.windows.arrays["fault"], np.arange(len(experiment.owners)))
    dataset = experiment.plan.dataset
    items = dataset.items
    counts = np.zeros(len(faults), dtype=bool)
    counts[experiment.windows.rows] = True
    for fault, what in (
        (Fault.FLAT, "silent or flat"),
        (Fault.REJECTED, "over the amplitude limit"),
    ):
        if not (faults == fault).any():
            continue
        paths = tuple(
            dict.fromkeys(items[index].path for index in experiment.owners[faults == fault])
        )
        message = (
            f"{int((faults == fault).sum()):,} of {counted(len(faults), 'window')} are {what}, in "
            f"{examples(paths)}. They were left out"
        )
        wholly = [items[n] for n in np.unique(experiment.owners[(faults == fault) & counts])]
        if wholly and fault == Fault.REJECTED and dataset.trials:
            by_class = _by_class(dataset.target, wholly)
            each = f" ({', '.join(f'{n}: {k:,}' for n, k in by_class.items())})" if by_class else ""
            message = (
                f"{len(wholly):,} of {counted(len(items), 'trial')} are {what}{each}, in "
                f"{examples(paths)}. They were left out of training."
            )
        elif wholly:
            kept = int(((faults == fault) & counts).sum())
            message += f", except for {kept:,} in items that have no others."
        else:
            message += "."
        yield Finding("skipped", message, paths)


def _by_class(target: Target, items: Sequence[Item]) -> dict[str, int]:
    labels = Counter(item.label for item in items)
    return {name: labels[name] for name in target.classes if target.task == "classes"}


def _interpolated_channels(experiment: Experiment) -> Iterator[Finding]:
    windows, items = experiment.windows, experiment.plan.dataset.items
    if not (experiment.extractor.front_end.repairs and (lost := windows["interpolated"]).any()):
        return
    counts = Counter(dict(zip(experiment.extractor.front_end.channels, lost.sum(0), strict=True)))
    each = (f"{name} in {count:,}" for name, count in counts.most_common() if count)
    paths = tuple(dict.fromkeys(items[index].path for index in windows.item[lost.any(axis=1)]))
    yield Finding(
        "channels",
        f"Dead or railed channels were interpolated from the others in {lost.any(axis=1).sum():,} "
        f"of {counted(len(windows), 'window')} ({examples(each, 8)}), in {examples(paths)}.",
        paths,
        "Check that this is not confined to one class. --set repair=false turns it off.",
    )
