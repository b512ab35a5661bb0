"""A saved model on new labelled data."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from os import PathLike
from typing import Any, Unpack

import numpy as np
from pydantic import SerializeAsAny

from soundmind.cells import spelling_key
from soundmind.data.dataset import Dataset, Item
from soundmind.data.screening.linking import find_ties
from soundmind.data.screening.profiles import Profile, screen_readable, short_digest
from soundmind.data.splitting.groups import link_groups, named_units
from soundmind.errors import InputError
from soundmind.evaluation.audit.copies import copies, links
from soundmind.evaluation.audit.signals import poor_signals
from soundmind.findings import Finding
from soundmind.keywords import DataKeywords, spelled_out
from soundmind.phrases import counted, examples
from soundmind.recording import Array
from soundmind.runtime.datasets import load_as_trained
from soundmind.runtime.model import Model, load
from soundmind.runtime.model_file import Manifest
from soundmind.runtime.parts import Part
from soundmind.tasks.tags import tag_cell, tags_in
from soundmind.tasks.target import Figures, Target, Tested
from soundmind.workflows.preparation import describe_data, without_unlabelled
from soundmind.workflows.results import ModelResults, Rejected, by_person


class ScoreResults(ModelResults):
    trained_on: SerializeAsAny[Figures] | None
    """For the items that are not new to the model."""


@spelled_out
def score(
    model: Model | str | PathLike[str],
    data: Any,
    *,
    labels: Iterable[object] | None = None,
    subjects: Iterable[object] | None = None,
    new_people: bool = False,
    prevalence: Mapping[object, float] | None = None,
    sensitivity: float | Mapping[object, float] | None = None,
    false_alarms: float | None = None,
    background: Any = None,
    **options: Unpack[DataKeywords],
) -> dict[str, Any]:
    """Score a saved model on new labelled data.

    The model's own task, column and cut are used unless `label` or `cut` is given. Classes or tags
    that only one side has are reported, and `rename={"angry": "anger"}` gives the model's names. A
    detector is scored by event.

    Parameters
    ----------
    model : Model or path
        A model, its file, or the folder of its run.
    data : path, array, list, MNE Raw or Epochs, or DataFrame
        As for `train`.
    labels, subjects : iterable, shape (items,), optional
        For data in memory: each item's label and person.
    new_people : bool
        Says that ids which equal those of training belong to other people.
    prevalence, sensitivity, false_alarms, background
        The operating point, as for `Model.at`.
    **options
        How to find, read and label the data.

    Returns
    -------
    dict
        Figures in the shape of results.json. The recordings, people and sources that the model was
        trained on are kept out of the headline, and their figures are under `trained_on`. So are
        the items that it was adapted to, but not the others of their people. If nothing is left,
        the headline figure is None.

    Examples
    --------
    >>> results = soundmind.score("run/model.smind", "new-site/study.csv", new_people=True)
    >>> results["balanced_accuracy"]["value"]
    1.0
    """
    model = load(
        model,
        prevalence=prevalence,
        sensitivity=sensitivity,
        false_alarms=false_alarms,
        background=background,
    )
    target = model.manifest.target
    if options.get("task") not in (None, target.task):
        raise InputError(f"This model's task is {target.task}. Leave out --task.")
    dataset = _test_rows(load_as_trained(model.manifest, data, {**options}, labels, subjects))
    if model.manifest.detects:
        from soundmind.workflows.detect import score_detector

        return score_detector(model, dataset, new_people=new_people)
    dataset, profiles = screen_readable(_in_terms_of(target, dataset))
    items = dataset.items
    truth = target.encode([item.label for item in items])

    units = named_units(items)
    ties = find_ties(dataset, profiles, link_groups(items, units, (), whole_files=True)[0])
    groups, names = link_groups(items, units, ties.links, whole_files=True)
    parts = [Part(item.recording, text=item.text, face=item.face) for item in items]
    verdicts = [verdict for _, verdict in model.predictor.verdicts(parts)]

    tested = Tested(truth, verdicts, [names[group] for group in groups], groups, False)
    point = model.manifest.calibration.decider.describe(target.classes)

    def figures(rows: Array) -> Figures | None:
        if len(np.unique(truth[rows], axis=0)) < 2:
            return None
        mix = list(point["prevalence"].values()) if prevalence else None
        return target.figures(tested.take(np.flatnonzero(rows)), mix)

    seen, overlaps = trained_on(model.manifest, items, profiles, groups, new_people=new_people)
    used, adapted = _adapted_to(model.manifest, items, profiles)
    seen |= used
    summary, apart = figures(~seen), figures(seen)
    findings = (
        *overlaps,
        *(() if new_people else _unnamed(model.manifest, list(compress(items, ~seen)))),
        *adapted,
        *copies(items, ties.copies),
        *links(dataset, ties),
        *poor_signals(dataset, profiles),
        *_missing_channels(model.manifest, items),
        *dataset.findings,
    )
    if summary:
        part = f"the {counted(summary.items, 'new item')} of " if seen.any() else ""
        sentence = summary.sentence(f"On {part}{dataset.name}, {model.manifest.model}")
    else:
        rest = "all" if seen.all() else "all but one label"
        how = "trained on or adapted to" if used.any() else "trained on"
        sentence = (
            f"There is no score on new data, because the model was {how} {rest} of "
            f"{dataset.name}, or on the same people or sources."
        )
    new = np.flatnonzero(~seen)
    return ScoreResults(
        model=model.manifest.model,
        task=target.task,
        headline=sentence,
        split={"unseen": None, "groups": len(np.unique(groups[new])), "folds": None},
        figures=summary,
        by_person=summary and by_person(target, tested.take(new), [items[row] for row in new]),
        rejected=Rejected.among(target, tested.take(new), [items[row] for row in new]),
        trained_on=apart,
        operating_point=point,
        findings=findings,
        data=describe_data(dataset),
    ).as_dict()


def _unnamed(manifest: Manifest, items: Sequence[Item]) -> Iterator[Finding]:
    paths = tuple(dict.fromkeys(item.path for item in items if not (item.subject or item.source)))
    if paths and any(roll.hashes for roll in manifest.people):
        yield Finding(
            "overlap",
            f"Nothing names the person or source of {counted(len(paths), 'recording')}: "
            f"{examples(paths)}. If the model was trained on the same ones, the score is too high.",
            paths,
            "Name them as in training, or pass --new-people if you know that they are others.",
        )


def _missing_channels(manifest: Manifest, items: Sequence[Item]) -> Iterator[Finding]:
    needed = manifest.front_end.channels
    by_path = {item.path: item.recording.channels for item in items}
    if paths := tuple(path for path, own in by_path.items() if not set(needed) <= set(own)):
        names = [name for name in needed if any(name not in by_path[path] for path in paths)]
        message = f"Missing channels were interpolated in {examples(paths)}: {', '.join(names)}."
        yield Finding("channels", message, paths)


def _test_rows(dataset: Dataset) -> Dataset:
    tested = tuple(item for item in dataset.items if item.split == "test")
    if len(tested) in (0, len(dataset.items)):
        return dataset
    message = f"Only the {counted(len(tested), 'row')} whose split is test are scored."
    return replace(dataset, items=tested, findings=(*dataset.findings, Finding("skipped", message)))


def _in_terms_of(target: Target, dataset: Dataset) -> Dataset:
    """The labelled items under the model's names, less the classes or tags that it lacks."""
    if not any(item.label for item in dataset.items):
        raise InputError(
            f"{dataset.name} has no labels to score on. To get answers, use `soundmind predict`."
        )
    dataset = without_unlabelled(dataset)
    known = {spelling_key(name): name for name in target.classes}
    shared = {own: known[key] for own in dataset.classes if (key := spelling_key(own)) in known}
    noun, unknown = target.task, [name for name in dataset.classes if name not in shared]
    lacks = f"{dataset.name} has {noun} that the model lacks: {examples(unknown, 10)}."
    advice = (
        f"It knows {examples(target.classes, 20)}. If some are the same under another name, pass "
        "--rename DATA=MODEL."
    )

    def translated(label: str) -> str | None:
        if target.task == "tags":
            return tag_cell(shared.get(tag, "") for tag in tags_in(label))
        return shared.get(label) if target.classes else label

    labels = [translated(item.label or "") for item in dataset.items]
    if len(set(labels) - {None}) < 2:
        raise InputError(
            f"{lacks} Too little is left to score. {advice}"
            if unknown
            else f"{dataset.name} has one label, and a {target.metric} needs two or more. To get "
            "answers, use `soundmind predict`."
        )
    pairs, findings = list(zip(dataset.items, labels, strict=True)), []
    if unknown:
        left = [item.path for item, label in pairs if label is None]
        fate = f"Left out their {counted(len(left), 'item')}." if left else "They are not scored."
        findings.append(Finding("skipped", f"{lacks} {fate}", tuple(dict.fromkeys(left)), advice))
    if absent := [name for name in target.classes if name not in shared.values()]:
        message = (
            f"The model has {noun} that {dataset.name} lacks: {examples(absent, 10)}. It may still "
            f"answer them, but the score and its chance level are for the other {len(shared)}."
        )
        findings.append(Finding("skipped", message))
    items = tuple(replace(item, label=label) for item, label in pairs if label)
    return replace(dataset, items=items, findings=(*findings, *dataset.findings))


def _adapted_to(
    manifest: Manifest, items: Sequence[Item], profiles: Sequence[Profile]
) -> tuple[Array, list[Finding]]:
    """Which items the model was adapted to. Their people's other items are what it is for."""
    digests = {digest for each in manifest.adaptations for digest in each.digests.split()}
    used = np.array([short_digest(profile) in digests for profile in profiles])
    paths = tuple(dict.fromkeys(item.path for item in compress(items, used)))
    message = (
        f"The model was adapted to {used.sum():,} of these {counted(len(items), 'item')}, so they "
        f"are not in the headline: {examples(paths)}."
    )
    return used, [Finding("duplicate", message, paths)] if paths else []


def trained_on(
    manifest: Manifest,
    items: Sequence[Item],
    profiles: Sequence[Profile],
    groups: Array,
    *,
    new_people: bool,
) -> tuple[Array, list[Finding]]:
    """Which items are not new to the model, and findings that say why."""
    digests, findings = set(manifest.training_digests.split()), []
    same = np.array([short_digest(profile) in digests for profile in profiles])
    if paths := tuple(dict.fromkeys(item.path for item in compress(items, same))):
        message = (
            f"The model was trained on {same.sum():,} of these {counted(len(items), 'item')}, so "
            f"they are not in the headline: {examples(paths)}."
        )
        advice = "Score on recordings of other people, or quote the run's own results.json."
        findings.append(Finding("duplicate", message, paths, advice))
    if not manifest.people:
        return same, findings
    named = np.any([roll.holds(items) for roll in manifest.people], axis=0) & (not new_people)
    seen = np.isin(groups, groups[same | named])
    if others := list(compress(items, seen & ~same)):
        ids = dict.fromkeys(item.subject or item.source or item.path for item in others)
        message = (
            f"The model was trained on the people or sources of {counted(len(others), 'item')}, "
            f"so these are not in the headline: {examples(ids)}."
        )
        advice = "If the same ids stand for other people here, pass --new-people."
        paths = tuple(dict.fromkeys(item.path for item in others))
        findings.append(Finding("overlap", message, paths, None if new_people else advice))
    return seen, findings
