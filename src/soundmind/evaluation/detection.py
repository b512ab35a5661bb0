"""A detector's folds: the windows of its scenes, and the events found in those that it tests."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from soundmind.data.scenes import Scene, item_folds
from soundmind.data.splitting.plan import SplitPlan
from soundmind.data.splitting.splits import FoldAssignment
from soundmind.errors import SplitError
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.fit import Fit, Fitted
from soundmind.frontend.cache import extract_all
from soundmind.frontend.extractor import Extractor
from soundmind.frontend.faults import Fault
from soundmind.frontend.stream import Batch
from soundmind.frontend.windows import Windows, read_rows
from soundmind.jobs.checkpoints import Checkpoints
from soundmind.jobs.cluster import Cluster
from soundmind.phrases import examples
from soundmind.recipes.recipe import Recipe
from soundmind.recording import Array
from soundmind.rows import rows_by
from soundmind.tasks.events.figures import Annotated, EventFigures, Span, event_figures, event_rates
from soundmind.tasks.events.target import EventDecider
from soundmind.tasks.events.tracker import Detection, Measured, Meter, Tracker, envelope

_TRADE_OFF_AIMS = (0.2, 1, 2, 5, 10, 20, 50, 100, 300)


@dataclass(frozen=True)
class TestedScene:
    """A scene's usable windows, as a detector that was not trained on it judged them."""

    scene: Scene
    decider: EventDecider
    hop_s: float
    columns: Sequence[Array]
    """What `Meter.measure` takes."""

    @cached_property
    def _measured(self) -> Measured:
        return Meter(self.decider.usual, self.hop_s, is_sound=self._is_sound).measure(*self.columns)

    @property
    def _is_sound(self) -> bool:
        return self.scene.recording.modality == "sound"

    def detections(self, false_alarms: float | None = None) -> list[Detection]:
        thresholds = self.decider.at((), {"false_alarms": false_alarms}).thresholds
        tracker = Tracker(thresholds, is_sound=self._is_sound)
        return sorted(tracker.push(self._measured) + tracker.finish())

    def annotated(self, false_alarms: float | None = None) -> Annotated:
        scene, spans = self.scene, [Span(*each[:3]) for each in self.detections(false_alarms)]
        _, starts_s, stops_s, _ = self.columns
        watched_s = np.minimum(np.diff(stops_s, prepend=0), stops_s - starts_s).sum()
        unwatched_s = float(scene.recording.duration_s - watched_s)
        return Annotated(
            scene.site,
            scene.recording.duration_s,
            scene.truth,
            spans,
            scene.times_alarms,
            unwatched_s,
        )


def figures_of(
    tested: Sequence[TestedScene], classes: Sequence[str], *, cross_validated: bool
) -> EventFigures | None:
    recordings = [each.annotated() for each in tested]
    return event_figures(recordings, classes, cross_validated=cross_validated) if tested else None


def trade_off(tested: Sequence[TestedScene]) -> Iterator[dict[str, Any]]:
    """What other values of `--false-alarms` would have given."""
    for aim in _TRADE_OFF_AIMS:
        if rates := event_rates([each.annotated(aim) for each in tested]):
            yield {"aim": aim, **rates}


class _WithEnvelopes(Extractor):
    def arrays(self, batch: Batch) -> dict[str, Array]:
        return super().arrays(batch) | {"envelope": envelope(batch.samples)}


@dataclass(frozen=True)
class DetectorFolds:
    """The fits of all folds and of the models to save, and what they add up to."""

    experiment: Experiment
    """Its `owners` number the scenes, and each of its windows is an item."""
    scenes: Sequence[Scene]
    fits: Sequence[Fit]
    refits: Mapping[str | None, Fit]

    @classmethod
    def prepare(
        cls,
        plan: SplitPlan,
        split: FoldAssignment,
        scenes: Sequence[Scene],
        recipe: Recipe,
        seed: int,
        cluster: Cluster | None,
        checkpoints: Checkpoints,
    ) -> Self:
        front_end = recipe.front_end(plan.dataset)
        encoders = recipe.encoders().at(front_end.rate)
        front_end = front_end.model_copy(update={"encoders": encoders.digests})
        extractor, target = _WithEnvelopes(front_end, encoders.graphs), plan.dataset.target
        arrays, owners = extract_all(extractor, scenes, cluster)
        faults, starts_s, stops_s = (
            read_rows(arrays[name], np.arange(len(owners)))
            for name in ("fault", "start_s", "stop_s")
        )
        y = np.zeros((len(owners), target.width), np.float32)
        for own in rows_by(owners):
            y[own] = scenes[owners[own[0]]].presence(target.classes, starts_s[own], stops_s[own])
        rows = np.flatnonzero(~np.isin(faults, (Fault.FLAT, Fault.REJECTED)))
        # `Events` tells stretches apart by a gap in these numbers.
        item = rows + np.cumsum(np.diff(owners, prepend=0) != 0)[rows]

        folds = np.array([scene.fold for scene in scenes])[owners[rows]]
        # A soundscape joins the groups of its fold, so then the other folds are the inner ones.
        groups = folds
        if not any(scene.is_simulated for scene in scenes):
            groups = np.unique([scene.site for scene in scenes], return_inverse=True)[1]
            groups = groups[owners[rows]]
        windows = Windows(arrays, rows, item, groups, y[rows], target)
        experiment = Experiment(
            plan, split, recipe, encoders, extractor, windows, owners, seed, cluster, checkpoints
        )
        fold_of_item = item_folds(plan, split, seed)
        is_tested = np.array([scene.is_tested for scene in scenes])[owners[rows]]
        fits = []
        for number, fold in enumerate(split.folds):
            train = windows.take(np.isin(folds, fold_of_item[fold.train]) & (folds != number))
            _require_events(train, fold.name)
            test = windows.take((folds == number) & is_tested)
            fits.append(Fit.of(experiment, train, test if len(test) else None, calibrates=False))
        refits = {}
        for person, cohort in plan.cohorts.items():
            train = windows.take(np.isin(folds, fold_of_item[cohort]))
            refits[person] = Fit.of(experiment, train, exports=True)
        return cls(experiment, scenes, fits, refits)

    def tested(self, done: Mapping[Fit, Fitted], false_alarms: float | None) -> list[TestedScene]:
        """Each tested scene, even one without a usable window, whose events are missed."""
        tested, hop_s = [], self.experiment.extractor.front_end.hop_s
        for number, fit in enumerate(self.fits):
            decider = done[fit].decider
            assert isinstance(decider, EventDecider)
            decider = decider.at((), {"false_alarms": false_alarms})
            test = fit.test or fit.train.take(slice(0))
            outputs = done[fit].outputs if fit.test else test.y
            columns = outputs, test["start_s"], test["stop_s"], test["envelope"]
            owners = self.experiment.owners[test.rows]
            rows_of = {owners[own[0]]: own for own in rows_by(owners)}
            for index, scene in enumerate(self.scenes):
                if scene.fold == number and scene.is_tested:
                    own = rows_of.get(index, slice(0))
                    tested.append(
                        TestedScene(scene, decider, hop_s, [each[own] for each in columns])
                    )
        return tested


def _require_events(train: Windows, fold: str) -> None:
    present = train.y.round().sum(axis=0)
    if lacking := [
        name for name, own in zip(train.target.classes, present, strict=True) if not own
    ]:
        raise SplitError(
            f"Fold {fold} leaves no {examples(lacking)} to train on. A class needs events in two "
            "or more groups: add recordings, or pass it as --background-class."
        )
    if len(np.unique(train.group)) < 2:
        raise SplitError(
            f"Fold {fold} leaves one group to train on, and thresholds need two. Add recordings, "
            "or remove the fold column."
        )
    if train.y.round().all(axis=0).any():
        raise SplitError(
            "A detector needs time without its events too. Add recordings of that, and name "
            "their label with --background-class."
        )


def with_hop(plan: SplitPlan, hop_s: float) -> SplitPlan:
    """The plan, with a target that can turn windows into hours."""
    asked = plan.dataset.asked.model_copy(update={"hop_s": hop_s})
    return replace(plan, dataset=replace(plan.dataset, asked=asked))
