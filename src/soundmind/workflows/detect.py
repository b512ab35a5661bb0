"""`train --detect`: a detector scored on unseen sources and sites, and refitted on all."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress, pairwise
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from soundmind.cells import as_text, spelling_key
from soundmind.data.dataset import Dataset, Item
from soundmind.data.options import DataOptions
from soundmind.data.scenes import Marks, in_blocks, make_scenes, recorded_scene, whole_recordings
from soundmind.data.screening.profiles import screen, screen_readable, short_digest
from soundmind.data.splitting.groups import choose_unseen, link_groups, named_units
from soundmind.errors import InputError
from soundmind.evaluation.audit.signals import poor_signals
from soundmind.evaluation.detection import (
    DetectorFolds,
    TestedScene,
    figures_of,
    trade_off,
    with_hop,
)
from soundmind.evaluation.scheduling import run_fits
from soundmind.findings import Finding
from soundmind.frontend.augmentation import Backgrounds
from soundmind.jobs.checkpoints import Checkpoints
from soundmind.jobs.cluster import Cluster
from soundmind.keywords import OperatingPoint
from soundmind.phrases import counted, examples
from soundmind.progress import in_parallel
from soundmind.recipes.detection import for_events
from soundmind.recipes.recipe import Recipe
from soundmind.report.events import render_detector_report
from soundmind.runtime.decisions import Tolerance
from soundmind.runtime.events import tracked_part
from soundmind.runtime.model import Model
from soundmind.runtime.parts import Part
from soundmind.tasks.events.figures import Span, match_events
from soundmind.tasks.events.target import EventDecider, Events, require_rate
from soundmind.tasks.tags import NO_TAGS, tags_in
from soundmind.tasks.target import Tested
from soundmind.workflows.preparation import describe_data, prepare
from soundmind.workflows.results import RunResults, describe_run, on_unseen
from soundmind.workflows.run import Run, model_file
from soundmind.workflows.score import ScoreResults, trained_on

_CROWDED_SHARE = 0.2


class DetectorResults(RunResults):
    simulated: bool
    """Whether any tested event is in a soundscape that we mixed."""
    background: dict[str, Any]
    """In what the false alarms were counted."""
    trade_off: list[dict[str, Any]]


def train_detector(
    dataset: Dataset,
    recipe: Recipe,
    options: DataOptions,
    *,
    background: str | PathLike[str] | None,
    background_class: Sequence[object] | str | None,
    false_alarms: float | None,
    unseen: str | None,
    per_subject: bool,
    seed: int,
    cluster: Cluster | None,
    checkpoints: Checkpoints,
    command: str | None,
) -> Run:
    """What `run_recipe` does for items, for events. The arguments are those of `train`."""
    require_rate(false_alarms)
    background = background or getattr(recipe, "background", None)
    recipe = for_events(recipe)
    whole, marks = whole_recordings(dataset, _background_classes(dataset, background_class))
    if not whole.classes:
        raise InputError(
            f"{dataset.name} has no event to detect. Give clips in a folder for each class, or "
            "recordings with labelled spans."
        )
    by_time = marks and choose_unseen(whole, unseen, per_subject=per_subject) == "block"
    blocks = in_blocks(whole, marks) if by_time else whole
    audited = prepare(
        blocks, unseen="block" if by_time else unseen, per_subject=per_subject, seed=seed
    )
    backgrounds = _backgrounds(background, whole)
    # `score` must know these again too.
    further = [*backgrounds, *(whole.items if by_time else ())]
    profiles = screen(replace(whole, items=tuple(further))) if further else ()
    digests = list(map(short_digest, profiles))
    sites = _distinct(backgrounds, digests, set(map(short_digest, audited.profiles)))

    front_end = recipe.front_end(audited.plan.dataset)
    plan, split = with_hop(audited.plan, front_end.hop_s), audited.split
    classes, recordings = plan.dataset.classes, [item.recording for item in sites]
    scenes = make_scenes(plan, split, marks, recordings, front_end.rate, seed)
    folds = DetectorFolds.prepare(plan, split, scenes, recipe, seed, cluster, checkpoints)
    experiment = replace(folds.experiment, point=OperatingPoint(false_alarms=false_alarms))
    done = run_fits(experiment, [*folds.refits.values(), *folds.fits], "Fitting and testing")
    tested = folds.tested(done, false_alarms)
    figures = figures_of(tested, classes, cross_validated=len(split.folds) > 1)
    if not (figures and figures.items):
        raise InputError("No event is in the test split, so there is nothing to score. Add some.")

    saved = done[next(iter(folds.refits.values()))].calibration.at(classes, experiment.point)
    timed = [each.scene for each in tested if each.scene.times_alarms]
    is_synthetic = any(scene.is_simulated for scene in timed)
    results = DetectorResults(
        **describe_run(audited, experiment),
        headline=figures.sentence(f"{on_unseen(audited)}{_if_simulated(tested)}, {recipe.name}")
        + (" That background is simulated too." if is_synthetic else ""),
        figures=figures,
        operating_point=saved.decider.describe(classes),
        findings=(
            *_site_findings(sites, is_synthetic=is_synthetic),
            *_crowded(marks, front_end.window_s),
            *audited.findings,
        ),
        data=_event_data(plan.dataset, marks) | {"windows": len(experiment.windows)},
        settings=recipe.model_dump(mode="json"),
        fold_details=[
            {"fold": fold.name, **done[fit].details}
            for fold, fit in zip(split.folds, folds.fits, strict=True)
        ],
        command=command,
        simulated=bool(_if_simulated(tested)),
        background={"simulated": is_synthetic, "sites": len({scene.site for scene in timed})},
        trade_off=list(trade_off(tested)),
    ).as_dict()

    def beats_chance(person: str | None) -> bool:
        if person is None:
            return figures.beats_chance
        theirs = [e for e in tested if split.folds[e.scene.fold].test[0] in plan.cohorts[person]]
        own = figures_of(theirs, classes, cross_validated=True)
        return bool(own and own.beats_chance)

    files = {
        person: model_file(
            audited,
            experiment,
            person,
            done[fit],
            results,
            options,
            Tolerance(),
            beats_chance=beats_chance(person),
            also_heard=digests,
        )
        for person, fit in folds.refits.items()
    }
    rows = [
        row for each in tested for row in _rows(each, classes, split.folds[each.scene.fold].name)
    ]
    nothing = Tested(np.empty(0), (), (), np.empty(0), cross_validated=True)
    return Run(results, rows, render_detector_report(results), files, nothing)


def _if_simulated(tested: Sequence[TestedScene]) -> str:
    """Words for the headline, if any tested event is in a soundscape that we mixed."""
    are_mixed = [each.scene.is_simulated for each in tested if each.scene.truth]
    if not any(are_mixed):
        return ""
    return ", in simulated soundscapes" if all(are_mixed) else ", partly in simulated soundscapes"


def score_detector(model: Model, dataset: Dataset, *, new_people: bool) -> dict[str, Any]:
    """`score`, by event. The recordings are taken as they are, and nothing is mixed."""
    manifest, decider = model.manifest, model.manifest.calibration.decider
    assert isinstance(manifest.target, Events)
    assert isinstance(decider, EventDecider)
    background = (*manifest.target.background, "background")
    whole, marks = whole_recordings(dataset, background, unlabelled_is_background=True)
    whole, profiles = screen_readable(whole)
    items, classes = whole.items, manifest.classes
    groups, names = link_groups(items, named_units(items), (), whole_files=True)
    seen, findings = trained_on(manifest, items, profiles, groups, new_people=new_people)
    known = set(map(spelling_key, classes))
    if others := [name for name in whole.classes if spelling_key(name) not in known]:
        message = f"The model does not detect {examples(others, 10)}, so that counts as background."
        advice = f"If one of {', '.join(classes)} is meant, pass --rename OLD=NEW."
        findings.append(Finding("skipped", message, next_step=advice))

    def follow(number: int) -> TestedScene:
        scene = recorded_scene(items[number], marks, classes, names[groups[number]])
        columns = tracked_part(model.predictor, Part(scene.recording))
        return TestedScene(scene, decider, manifest.front_end.hop_s, columns)

    tested = list(in_parallel(follow, range(len(items)), "Finding events"))
    new, old = list(compress(tested, ~seen)), list(compress(tested, seen))
    figures = figures_of(new, classes, cross_validated=False)
    part = f"the {counted(len(new), 'new recording')} of " if old else ""
    results = ScoreResults(
        model=manifest.model,
        task="events",
        headline=figures.sentence(f"On {part}{whole.name}, {manifest.model}")
        if figures
        else f"There is no score on new data, because the model was trained on all of "
        f"{whole.name}, or on the same people or sources.",
        split={"unseen": None, "groups": len(np.unique(groups[~seen])), "folds": None},
        figures=figures,
        trained_on=figures_of(old, classes, cross_validated=False),
        operating_point=decider.describe(classes),
        findings=(*findings, *poor_signals(whole, profiles), *whole.findings),
        data=_event_data(whole, marks),
    ).as_dict()
    absent = {"precision": None, "false_alarms_per_hour": None}
    return absent | results | {"trade_off": list(trade_off(new))}


def _event_data(dataset: Dataset, marks: Marks) -> dict[str, Any]:
    """`describe_data`, with the events of each class counted."""
    counts = Counter(mark.text for own in marks.values() for mark in own)
    clips = (item for item in dataset.items if item.path not in marks)
    counts.update(tag for item in clips for tag in tags_in(item.label or NO_TAGS))
    return describe_data(dataset) | {"classes": {name: counts[name] for name in dataset.classes}}


def _background_classes(dataset: Dataset, given: Sequence[object] | str | None) -> list[str]:
    """Those that were named, and a class called background."""
    names = {spelling_key(name): name for name in dataset.classes}
    given = given if isinstance(given, list | tuple) else [] if given is None else [given]
    # A name may hold a comma, so a list is split only where it is no name.
    asked = [
        part
        for text in map(as_text, given)
        for part in ([text] if spelling_key(text) in names else text.split(","))
    ]
    if unknown := [name for name in asked if spelling_key(name) not in {*names, NO_TAGS}]:
        raise InputError(
            f"--background-class names {examples(unknown)}, which no item has. The labels are "
            f"{examples(dataset.classes, 20)}."
        )
    return sorted({names[key] for key in map(spelling_key, [*asked, "background"]) if key in names})


def _backgrounds(folder: str | PathLike[str] | None, dataset: Dataset) -> list[Item]:
    if folder is None:
        return []
    if dataset.modality == "eeg":
        raise InputError(
            "--background is for sound. Put EEG without events into the data, where its people "
            "are held out too, with no label or with one that --background-class names."
        )
    place = Path(folder).expanduser().absolute()
    inside, items = place if place.is_dir() else place.parent, []
    for each in Backgrounds.read(Path(folder)).recordings:
        name = each.files[0].relative_to(inside).as_posix()
        items.append(Item(name, replace(each, name=name), NO_TAGS))
    return items


def _distinct(backgrounds: Sequence[Item], digests: Sequence[str], data: set[str]) -> list[Item]:
    """A copy of a background would be on both sides of a split."""
    firsts: dict[str, Item] = {}
    for item, digest in zip(backgrounds, digests, strict=False):
        if digest in data:
            raise InputError(
                f"{item.path} is in --background and in the data. Move the backgrounds out of the "
                "data, or name their label with --background-class instead."
            )
        firsts.setdefault(digest, item)
    return list(firsts.values())


def _site_findings(sites: Sequence[Item], *, is_synthetic: bool) -> Iterator[Finding]:
    if is_synthetic:
        yield Finding(
            "small",
            "The detector has heard no real background, and its false alarms were counted in "
            "synthetic noise. A real place may give many more.",
            next_step="Train with --background FOLDER, or pass a few minutes of the site's own "
            "background to predict, as --background.",
        )
    elif len(sites) == 1:
        yield Finding(
            "small",
            f"--background holds {counted(1, 'recording')}, which was held out in blocks of time. "
            "So its false alarms say nothing of other sites.",
            (sites[0].path,),
            "If the detector is to be used elsewhere too, add recordings of other places.",
        )


def _crowded(marks: Marks, window_s: float) -> Iterator[Finding]:
    """An event may pause for a window, and half a window on each side still hears it."""
    pauses_s = np.array(
        [
            after.start_s - before.stop_s
            for own in marks.values()
            for before, after in pairwise(sorted(own, key=lambda mark: (mark.text, mark.start_s)))
            if before.text == after.text
        ]
    )
    short_s = pauses_s[(pauses_s > 0) & (pauses_s < 2 * window_s)]
    if len(short_s) > _CROWDED_SHARE * sum(map(len, marks.values())):
        yield Finding(
            "layout",
            f"{counted(len(short_s), 'event')} follow another of their class within "
            f"{2 * window_s:g} s, which is two windows. Such events may be detected as one, and "
            "the others then count as missed.",
            next_step=f"To count each, try --window {np.median(short_s) / 2:.2g}. Or mark each "
            "bout as one event.",
        )


def _rows(tested: TestedScene, classes: Sequence[str], fold: str) -> Iterator[dict[str, Any]]:
    """For predictions.csv: each true event, and each detection that found none."""
    scene, detections = tested.scene, tested.detections()
    origin_s = scene.recording.offset / scene.recording.rate
    matches = match_events(scene.truth, [Span(*each[:3]) for each in detections]).tolist()
    pairs: list[tuple[Span | None, int]] = list(zip(scene.truth, matches, strict=True))
    pairs += [(None, number) for number in sorted(set(range(len(detections))) - set(matches))]
    for true, number in pairs:
        found = detections[number] if number >= 0 else None
        start_s, stop_s, *_ = true or detections[number]
        yield {
            "path": scene.path,
            "label": classes[true.label] if true else NO_TAGS,
            "predicted": classes[found.label] if found else NO_TAGS,
            "group": true.group if true else scene.site,
            "fold": fold,
            "start": round(origin_s + start_s, 3),
            "stop": round(origin_s + stop_s, 3),
            "confidence": round(found.confidence, 3) if found else None,
        }
