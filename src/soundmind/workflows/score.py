"""A saved model on new labelled data."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, replace
from os import PathLike
from typing import Any

import numpy as np

from soundmind.data.cells import spelling_key
from soundmind.data.dataset import Dataset
from soundmind.data.duplicates import find_duplicates
from soundmind.data.groups import Unseen, link_groups, unit
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.data.screening import Profile, screen
from soundmind.errors import InputError
from soundmind.evaluation.audit.copies import copies
from soundmind.evaluation.audit.signals import poor_signals
from soundmind.evaluation.summary import summarise
from soundmind.findings import Finding
from soundmind.frontend.stream import require_all_suitable
from soundmind.phrases import counted, examples
from soundmind.recording import Array
from soundmind.runtime.model import Model, load
from soundmind.runtime.parts import Part
from soundmind.workflows.preparation import describe_data, short_digest, without_unlabelled
from soundmind.workflows.results import headline, versions


def score(
    model: Model | str | PathLike[str],
    data: Any,
    *,
    labels: Iterable[object] | None = None,
    subjects: Iterable[object] | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Figures in the shape of results.json. `data` and `options` are as for `train`."""
    model = load(model)
    trials = model.manifest.trials
    if trials and not options.get("epoch") and isinstance(data, str | PathLike):
        options |= {"epoch": trials.epoch, "events": options.get("events") or trials.events}
    try:
        dataset = load_dataset(data, DataOptions.of(options), labels=labels, subjects=subjects)
        require_all_suitable(model.manifest.front_end, [item.recording for item in dataset.items])
    except InputError as error:
        raise model.manifest.with_reading_hint(error) from None
    dataset = _test_rows(dataset)
    truth = _class_numbers(dataset, model.classes)
    dataset = without_unlabelled(dataset)
    items = dataset.items

    profiles = screen(dataset)
    duplicates = find_duplicates(dataset, profiles)
    unseen: Unseen = "subject" if items[0].subject else "source" if items[0].source else "recording"
    groups, names = link_groups(
        items, [unit(item, unseen) for item in items], duplicates, whole_files=True
    )
    predictions = model.predict_parts(
        [Part(item.recording, text=item.text, face=item.face) for item in items]
    )
    summary = summarise(
        model.classes,
        truth,
        np.array([list(prediction.probabilities.values()) for prediction in predictions]),
        sure=np.array([prediction.sure for prediction in predictions]),
        groups=[names[group] for group in groups],
        clusters=groups,
        cross_validated=False,
    )
    seen = list(_trained_on(model, dataset, profiles))
    findings = (
        *seen,
        *copies(items, duplicates),
        *poor_signals(dataset, profiles),
        *dataset.findings,
    )
    caveat = ", which it was trained on in part or whole" if seen else ""
    return {
        "model": model.manifest.model,
        "headline": headline(f"On {dataset.name}{caveat}, {model.manifest.model}", summary),
        "split": {"unseen": None, "groups": len(names), "folds": None},
        "random_split_balanced_accuracy": None,
        **summary,
        "findings": [asdict(finding) for finding in findings],
        "data": describe_data(dataset),
        "versions": versions(),
    }


def _test_rows(dataset: Dataset) -> Dataset:
    tested = tuple(item for item in dataset.items if item.split == "test")
    if len(tested) in (0, len(dataset.items)):
        return dataset
    message = f"Only the {counted(len(tested), 'row')} whose split is test are scored."
    return replace(dataset, items=tested, findings=(*dataset.findings, Finding("skipped", message)))


def _class_numbers(dataset: Dataset, classes: Sequence[str]) -> Array:
    numbers = {spelling_key(name): number for number, name in enumerate(classes)}
    if unknown := [name for name in dataset.classes if spelling_key(name) not in numbers]:
        raise InputError(
            f"{dataset.name} has classes that the model lacks: {examples(unknown, 10)}. It knows "
            f"{', '.join(classes)}. Rename them, or leave their rows out."
        )
    if len(dataset.classes) < 2:
        raise InputError(
            f"{dataset.name} has {counted(len(dataset.classes), 'label')}, and a balanced accuracy "
            "needs two or more classes. To classify recordings, use `soundmind predict`."
        )
    return np.array([numbers[spelling_key(item.label)] for item in dataset.items if item.label])


def _trained_on(model: Model, dataset: Dataset, profiles: Sequence[Profile]) -> Iterator[Finding]:
    known = set(model.manifest.training_digests.split())
    pairs = zip(dataset.items, profiles, strict=True)
    if paths := [item.path for item, profile in pairs if short_digest(profile) in known]:
        yield Finding(
            "duplicate",
            f"The model was trained on {len(paths):,} of these {counted(len(profiles), 'item')}, "
            f"so the score is too high: {examples(paths)}.",
            tuple(dict.fromkeys(paths)),
            "Score on recordings of other people, or quote the run's own results.json.",
        )
