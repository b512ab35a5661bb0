"""One recipe on one split data set, with its windows extracted: all that a fold needs."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from soundmind.data.splitting.groups import labels_are_people
from soundmind.data.splitting.plan import SplitPlan
from soundmind.data.splitting.splits import Fold, FoldAssignment
from soundmind.errors import InputError
from soundmind.findings import Finding
from soundmind.frontend.augmentation import pair_rows
from soundmind.frontend.cache import extract_all
from soundmind.frontend.companions import companions_of
from soundmind.frontend.extractor import Extractor
from soundmind.frontend.faults import Fault, usable
from soundmind.frontend.windows import FoldWindows, Windows, read_rows
from soundmind.jobs.checkpoints import Checkpoints
from soundmind.jobs.cluster import Cluster
from soundmind.keywords import OperatingPoint
from soundmind.learn.learner import Learner
from soundmind.recipes.recipe import Encoders, Recipe
from soundmind.recording import Array
from soundmind.rows import rows_by

_SHORTEST_GAP_S = 2.0
_INNER_BLOCKS = 4


@dataclass(frozen=True)
class Experiment:
    plan: SplitPlan
    split: FoldAssignment
    recipe: Recipe
    encoders: Encoders
    extractor: Extractor
    windows: Windows
    """Those that count. The arrays also hold the flat and rejected ones."""
    owners: Array
    """The item of every row of the arrays, up to those of the degraded copies."""
    seed: int
    cluster: Cluster | None = None
    checkpoints: Checkpoints | None = None
    point: OperatingPoint = field(default_factory=OperatingPoint)

    @classmethod
    def prepare(
        cls,
        plan: SplitPlan,
        split: FoldAssignment,
        recipe: Recipe,
        seed: int,
        *,
        cluster: Cluster | None = None,
        checkpoints: Checkpoints | None = None,
    ) -> Self:
        front_end, items, copies = recipe.front_end(plan.dataset), plan.dataset.items, []
        encoders = recipe.encoders().at(front_end.rate) if plan.dataset.has_signals else Encoders()
        front_end = front_end.model_copy(update={"encoders": encoders.digests})
        extractor = Extractor(front_end, encoders.graphs)
        if (augmentation := recipe.augmentation(plan.dataset)) and front_end.reads_signal:
            tested = np.unique(np.concatenate([fold.test for fold in split.folds]))
            copies = augmentation.make(items, front_end, tested, plan.strata[tested], seed)
        arrays, owners = extract_all(extractor, [*items, *copies], cluster)
        pairs = pair_rows(copies, owners, arrays["start_s"])
        owners = owners[owners < len(items)]
        rows = np.flatnonzero(usable(read_rows(arrays["fault"], np.arange(len(owners))), owners))
        item = owners[rows]
        windows = Windows(
            arrays, rows, item, split.groups[item], plan.y[item], plan.dataset.target, pairs
        )
        return cls(
            plan, split, recipe, encoders, extractor, windows, owners, seed, cluster, checkpoints
        )

    def new_learner(self) -> Learner:
        return self.recipe.learner(self.extractor.front_end, self.seed)

    def fold_windows(self, fold: Fold) -> FoldWindows:
        """The fold's training and test windows, which share nothing of a companion."""
        train, test = self._unseparated(fold)
        for companion in companions_of(self.extractor.front_end).values():
            train, test = companion.separate(train, test)
        return train, test

    def companion_findings(self) -> Iterator[Finding]:
        for companion in companions_of(self.extractor.front_end).values():
            folds = [self._unseparated(fold) for fold in self.split.folds]
            yield from companion.findings(self.plan.dataset.items, self.windows, folds)

    def ablations(self) -> dict[str, dict[str, Array]]:
        """For `Fit.ablations`: the signal alone and a companion alone, if both name people."""
        front_end, arrays = self.extractor.front_end, self.windows.arrays
        for name, companion in companions_of(front_end).items():
            takes_part = companion.identifies_people and companion.present(self.windows).any()
            if takes_part and labels_are_people(self.plan.dataset.items):
                silence = np.zeros((1, front_end.width, front_end.window_samples))
                return {
                    "signal": {own: np.zeros_like(arrays[own][:1]) for own in companion.arrays},
                    name: self.extractor.describe(silence),
                }
        return {}

    def _unseparated(self, fold: Fold) -> FoldWindows:
        train, test = self.windows.of_items(fold.train), self.windows.of_items(fold.test)
        if self.plan.in_blocks:
            train = train.take(~self._near(train, test))
        return self.trainable(train), test

    def trainable(self, windows: Windows) -> Windows:
        """Without the trials that `--reject` leaves out. They are still tested."""
        if not (self.plan.dataset.trials and self.extractor.front_end.reject_uv):
            return windows
        kept = windows.take(windows["fault"] != Fault.REJECTED)
        if (lost := self.lacking(kept)) and not self.lacking(windows):
            raise InputError(
                f"{lost} has no trial within {self.extractor.front_end.reject_uv:g} µV to train "
                "on, in one fold or all. Raise --reject, or check the recordings' unit."
            )
        return kept

    def lacking(self, train: Windows) -> str | None:
        """Names a class, or the data, if these windows hold nothing of it to train on."""
        target = train.target
        needed, held = (target.essential(each.labelled().y) for each in (self.windows, train))
        lost = np.setdiff1d(needed, held)
        if not len(lost):
            return None
        return f"Class {target.classes[lost[0]]}" if target.task == "classes" else "The data"

    def with_inner_groups(self, windows: Windows) -> Windows:
        """Where a class has a single session to train on, inner folds are blocks of its time."""
        if not self._is_within_people:
            return windows
        # Unlabelled rows are a kind of their own, -1.
        kinds = np.where(windows.known, windows.target.essential(windows.y), -1)
        labels, _ = np.unique(np.stack([kinds, windows.group]), axis=1)
        if np.bincount(labels[labels >= 0]).min() > 1:
            return windows
        blocks = np.empty(len(windows), dtype=int)
        starts, _ = self._times(windows)
        for run in rows_by(windows.group * (windows.target.width + 1) + kinds):
            rows = run[np.argsort(starts[run], kind="stable")]
            blocks[rows] = np.arange(len(rows)) * _INNER_BLOCKS // len(rows)
        return replace(
            windows,
            item=windows.item * _INNER_BLOCKS + blocks,
            group=windows.group * _INNER_BLOCKS + blocks,
        )

    @cached_property
    def _is_within_people(self) -> bool:
        by_time = self.split.unseen in ("session", "block") or bool(self.plan.exceptions)
        return by_time or labels_are_people(self.plan.dataset.items)

    def _near(self, train: Windows, test: Windows) -> Array:
        """Which training windows come within the gap of a test window."""
        (starts, stops), (test_starts, test_stops) = self._times(train), self._times(test)
        begun = np.searchsorted(np.sort(test_starts), stops + self.gap_s - 1e-6)
        ended = np.searchsorted(np.sort(test_stops), starts - self.gap_s + 1e-6)
        return begun > ended

    @property
    def gap_s(self) -> float:
        """The least time between a training and a test window, in a split by blocks."""
        return max(self.extractor.front_end.window_s, _SHORTEST_GAP_S)

    def _times(self, windows: Windows) -> tuple[Array, Array]:
        origins = self._origins_s[windows.item]
        return origins + windows["start_s"], origins + windows["stop_s"]

    @cached_property
    def _origins_s(self) -> Array:
        """Where each item starts on one clock, on which the files lie far apart."""
        items = self.plan.dataset.items
        offsets = np.array([item.recording.offset / item.recording.rate for item in items])
        longest = (offsets + [item.recording.duration_s for item in items]).max()
        files = np.unique([item.path for item in items], return_inverse=True)[1]
        return offsets + files * (longest + 2 * self.gap_s)
