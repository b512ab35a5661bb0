"""What a detector is trained and tested on: scenes, which are recordings with their events.

Long recordings are scenes as they are. Clips of sound are mixed into soundscapes, each from the
clips and backgrounds of one fold alone, so that no source or site is on both sides of a split.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator

from soundmind.cells import spelling_key
from soundmind.data.dataset import Dataset, Item
from soundmind.data.soundscapes import (
    Clip,
    Placement,
    Soundscape,
    plan_background,
    plan_soundscapes,
)
from soundmind.data.splitting.plan import FOLDS, SplitPlan
from soundmind.data.splitting.splits import FoldAssignment, deal_groups
from soundmind.errors import InputError
from soundmind.findings import Finding
from soundmind.phrases import counted, examples
from soundmind.progress import in_parallel
from soundmind.recording import Annotation, Array, Recording
from soundmind.tasks.events.figures import Span
from soundmind.tasks.events.target import NOT_BACKGROUND, Events
from soundmind.tasks.tags import NO_TAGS, tag_cell, tags_in

Marks: TypeAlias = Mapping[str, Sequence[Annotation]]
"""The events of each long recording, by its path. Clips are not in it."""

_BLOCK_GAP_S, _LONGEST_WAIT_S, _SHORTEST_BACKGROUND_S = 4.0, 15.0, 10.0
_ENOUGH_SITES = 5
# Few clips are used several times over. Of many, one round of mixtures is enough.
_VARIED_EVENTS, _MOST_VARIED_ROUNDS, _MANY_CLIPS = 480, 6, 1000


class Background(NamedTuple):
    """A stretch without events, to lay clips over."""

    site: str
    recording: Recording


@dataclass(frozen=True, eq=False)
class Scene:
    """A `Source` for the front end."""

    path: str
    recording: Recording
    truth: Sequence[Span]
    site: str
    """The group of its background, by which false alarms are counted."""
    fold: int = 0
    """The number of the fold that tests it. Higher numbers are parts that are only trained on."""
    is_tested: bool = True
    is_simulated: bool = False
    times_alarms: bool = True
    sets_thresholds: bool = True
    placements: Sequence[Placement] = ()
    text: None = None
    face: None = None

    def presence(self, classes: Sequence[str], start_s: Array, stop_s: Array) -> Array:
        """`y` for the windows between these times, which are in order: see `Events`."""
        y = np.full((len(start_s), len(classes)), NOT_BACKGROUND * (not self.sets_thresholds))
        for span in self.truth:
            rows = slice(stop_s.searchsorted(span.start_s), start_s.searchsorted(span.stop_s))
            starts_s, stops_s = start_s[rows], stop_s[rows]
            shared_s = np.minimum(stops_s, span.stop_s) - np.maximum(starts_s, span.start_s)
            most_s = np.minimum(stops_s - starts_s, span.stop_s - span.start_s)
            own = (shared_s > 0) * NOT_BACKGROUND if self.placements else shared_s / most_s
            y[rows, span.label] = np.maximum(y[rows, span.label], own)
        for each in self.placements:
            numbers = [classes.index(label) for label in each.clip.labels]
            y[:, numbers] = np.maximum(y[:, numbers], each.audibility(start_s, stop_s)[:, None])
        return y


def whole_recordings(
    dataset: Dataset, background: Sequence[str], *, unlabelled_is_background: bool = False
) -> tuple[Dataset, Marks]:
    """One item for each clip or long recording, tagged with its events, and where those lie.

    The labels in `background` are no events. Beside recordings with spans, nor is one with none.
    """
    if dataset.target.task == "regression" or not dataset.has_signals:
        raise InputError(
            "A detector needs recordings whose labels name events. If numbers name them, pass "
            "--task classes."
        )
    quiet = set(map(spelling_key, background))

    def events_in(item: Item) -> list[str]:
        return [tag for tag in tags_in(item.label or NO_TAGS) if spelling_key(tag) not in quiet]

    clips, spans = [], defaultdict(list)
    for item in dataset.items:
        if item.trial is None and (item.start, item.stop) != (None, None):
            spans[item.path].append(item)
        else:
            clips.append(item)
    marks = {
        path: list(dict.fromkeys(_mark(item, tag) for item in own for tag in events_in(item)))
        for path, own in spans.items()
    }
    items = [_whole(own, dataset.opened[path], marks[path]) for path, own in spans.items()]
    findings, bare = list(dataset.findings), [item.path for item in clips if item.label is None]
    unlabelled_is_background |= bool(spans)
    if bare and unlabelled_is_background:
        message = (
            f"No event is marked in {counted(len(bare), 'recording')}, so all of that is taken "
            f"for background: {examples(bare)}."
        )
        advice = "Leave out the recordings that nobody has annotated."
        findings.append(Finding("layout", message, tuple(bare), advice))
    items += [
        replace(i, label=tag_cell(events_in(i))) if i.label or unlabelled_is_background else i
        for i in clips
    ]
    target = Events(column=dataset.asked.column, type=dataset.asked.type, background=background)
    whole = replace(
        dataset,
        items=tuple(replace(item, text=None, face=None) for item in items),
        findings=tuple(findings),
        asked=target,
        epoch=None,
        whole_trials=False,
    )
    return whole, marks


def _mark(item: Item, tag: str) -> Annotation:
    start_s = item.recording.offset / item.recording.rate
    return Annotation(start_s, start_s + item.recording.duration_s, tag)


def _whole(spans: Sequence[Item], recording: Recording, marks: Sequence[Annotation]) -> Item:
    # What differs among a recording's spans says nothing of the recording.
    mixed: dict[str, Any] = {
        column: None
        for column in ("subject", "session", "source", "fold", "split")
        if len({getattr(span, column) for span in spans}) > 1
    }
    label = tag_cell(mark.text for mark in marks)
    return replace(spans[0], recording=recording, label=label, start=None, stop=None, **mixed)


def in_blocks(dataset: Dataset, marks: Marks) -> Dataset:
    """Each long recording as a block of time for each fold, with a gap that cuts no event."""
    if any(item.fold or item.split for item in dataset.items):
        return dataset
    items = []
    for number, item in enumerate(dataset.items):
        if item.path not in marks:
            items.append(replace(item, fold=str(number % FOLDS + 1)))
            continue
        duration_s, events = item.recording.duration_s, marks[item.path]
        block_s, gaps_s = duration_s / FOLDS, [(0.0, 0.0)]
        for due_s in (fold * block_s for fold in range(1, FOLDS)):
            edge_s = _next_pause(events, due_s, _BLOCK_GAP_S)
            # Where events never pause for that long, those in the gap are given up.
            if edge_s > due_s + max(block_s / 2, _LONGEST_WAIT_S):
                edge_s = _next_pause(events, due_s, 0)
            gaps_s.append((min(edge_s, duration_s), _next_pause(events, edge_s + _BLOCK_GAP_S, 0)))
        gaps_s.append((duration_s, duration_s))
        for fold, ((_, start_s), (stop_s, _)) in enumerate(pairwise(gaps_s), 1):
            if start_s + 1 <= stop_s:
                label = tag_cell(mark.text for mark in events if start_s <= mark.start_s < stop_s)
                block = replace(item, recording=item.recording.span(start_s, stop_s), label=label)
                items.append(replace(block, fold=str(fold), start=start_s, stop=stop_s))
    return replace(dataset, items=tuple(items))


def _next_pause(events: Sequence[Annotation], from_s: float, length_s: float) -> float:
    """When the first stretch of this length without an event starts."""
    for mark in sorted(events, key=lambda mark: mark.start_s):
        if mark.start_s < from_s + length_s and from_s < mark.stop_s:
            from_s = mark.stop_s
    return from_s


def recorded_scene(item: Item, marks: Marks, classes: Sequence[str], group: str) -> Scene:
    """An item as it is. A clip's event fills it. Events of other classes count as background."""
    origin_s, duration_s = item.start or 0.0, item.recording.duration_s
    own = [Annotation(origin_s, origin_s + duration_s, tag) for tag in tags_in(item.label or "")]
    numbers = {spelling_key(name): number for number, name in enumerate(classes)}
    truth = [
        Span(max(mark.start_s - origin_s, 0), mark.stop_s - origin_s, numbers[key], group)
        for mark in marks.get(item.path, own)
        if (key := spelling_key(mark.text)) in numbers
        and origin_s - 1e-6 <= mark.start_s < origin_s + duration_s
    ]
    return Scene(item.path, item.recording, truth, group)


def item_folds(plan: SplitPlan, split: FoldAssignment, seed: int) -> Array:
    """Each item's `Scene.fold`. A group that two given folds share goes to the first."""
    by_group = np.full(len(split.group_names), -1)
    for number, fold in reversed(list(enumerate(split.folds))):
        by_group[split.groups[fold.test]] = number
    folds = by_group[split.groups]
    if (rest := folds < 0).any():
        dealt = deal_groups(split.groups[rest], plan.strata[rest], FOLDS - 1, seed=seed)
        folds[rest] = len(split.folds) + dealt
    return folds


def make_scenes(
    plan: SplitPlan,
    split: FoldAssignment,
    marks: Marks,
    backgrounds: Sequence[Recording],
    rate: float,
    seed: int,
) -> list[Scene]:
    """The scenes of all folds. `backgrounds` are dealt among them, and `rate` is for mixing."""
    dataset, folds = plan.dataset, item_folds(plan, split, seed).tolist()
    tested = set(np.concatenate([fold.test for fold in split.folds]).tolist())
    scenes, unmixed = [], []
    for number, item in enumerate(dataset.items):
        group, fold = split.group_names[split.groups[number]], folds[number]
        if fold < len(split.folds) and number not in tested:
            continue  # A training row of a given split, whose group is tested.
        if dataset.modality == "sound" and item.path not in marks and item.label != NO_TAGS:
            unmixed.append((fold, item, group))
        else:
            scenes.append(replace(recorded_scene(item, marks, dataset.classes, group), fold=fold))
    scenes += _dealt(backgrounds, sorted(set(folds)))
    if not unmixed:
        return scenes
    if plan.per_subject:
        raise InputError("Clips are mixed across people. Leave out --per-subject or --detect.")

    def trimmed(entry: tuple[int, Item, str]) -> Clip | None:
        return Clip.of(entry[1].recording, tags_in(entry[1].label or ""), entry[2])

    clips: dict[int, list[Clip]] = defaultdict(list)
    quiet: dict[int, list[Background]] = defaultdict(list)
    for (fold, *_), clip in zip(unmixed, in_parallel(trimmed, unmixed, "Mixing"), strict=True):
        clips[fold] += [clip] if clip else []
    for scene in scenes:
        quiet[scene.fold] += _backgrounds_in(scene)
    sites = {each.site for own in quiet.values() for each in own}
    mixer = _Mixer(dataset.classes, rate, len(unmixed), len(sites))
    for fold in sorted(clips):
        mixed = mixer.scenes(clips[fold], quiet[fold], np.random.default_rng([seed, fold]))
        for number, scene in enumerate(mixed, 1):
            name = f"soundscape {fold + 1}.{number}"
            site = scene.site or f"synthetic noise {fold + 1}.{number}"
            scenes.append(replace(scene, path=f"{name} over {site}", site=site, fold=fold))
    return scenes


def _dealt(backgrounds: Sequence[Recording], folds: Sequence[int]) -> Iterator[Scene]:
    """Whole files in turn. A single file must serve every fold, so it is cut into blocks."""
    if len(backgrounds) == 1:
        edges_s = np.linspace(0, backgrounds[0].duration_s, len(folds) + 1).tolist()
        backgrounds = [backgrounds[0].span(*edges) for edges in pairwise(edges_s)]
    for number, each in enumerate(backgrounds):
        yield Scene(each.name, each, (), each.name, folds[number % len(folds)])


def _backgrounds_in(scene: Scene) -> Iterator[Background]:
    """The stretches without an event."""
    if not scene.truth:
        yield Background(scene.site, scene.recording)
        return
    reached_s = 0.0
    for span in [*sorted(scene.truth), Span(scene.recording.duration_s, 0, 0)]:
        if span.start_s - reached_s >= _SHORTEST_BACKGROUND_S:
            yield Background(scene.site, scene.recording.span(reached_s + 1, span.start_s - 1))
        reached_s = max(reached_s, span.stop_s)


@dataclass(frozen=True)
class _Mixer:
    classes: Sequence[str]
    rate: float
    clips: int
    sites: int
    """The real backgrounds. Both counts are over all folds."""

    def scenes(
        self, clips: Sequence[Clip], quiet: Sequence[Background], rng: Generator
    ) -> Iterator[Scene]:
        """Each clip is tested alone and in a pair, over real background if there is any."""
        sites = {each.recording: each.site for each in quiet}
        real: list[Recording | None] = [*sites] or [None]

        def scene(scape: Soundscape, *, is_tested: bool) -> Scene:
            truth = [
                Span(each.start_s, each.stop_s, self.classes.index(label), each.clip.group)
                for each in scape.placements
                for label in each.clip.labels
            ]
            return Scene(
                "",
                scape.recording("a soundscape"),
                truth,
                sites[scape.background] if scape.background else "",
                is_tested=is_tested,
                is_simulated=True,
                times_alarms=not self.sites,
                placements=scape.placements,
            )

        for overlapped in (0.0, 1.0) if self.clips <= _MANY_CLIPS else (0.33,):
            for scape in plan_soundscapes(clips, real, self.rate, rng, overlapped=overlapped):
                yield scene(scape, is_tested=True)
        for turn in range(min(round(_VARIED_EVENTS / self.clips), _MOST_VARIED_ROUNDS)):
            under = real if turn % 2 else [None]
            for scape in plan_soundscapes(clips, under, self.rate, rng, varied=True):
                yield scene(scape, is_tested=False)
        for background in None, real[rng.integers(len(real))]:
            distracting = scene(plan_background(background, self.rate, rng), is_tested=False)
            # They stand in for the surprises of a new site, unless enough real ones were heard.
            yield replace(distracting, sets_thresholds=self.sites < _ENOUGH_SITES)
