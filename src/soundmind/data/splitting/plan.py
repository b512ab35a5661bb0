"""What to hold out, and for whom: all that is decided before any fold is drawn."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import get_args

import numpy as np

from soundmind.data.dataset import Dataset, Item
from soundmind.data.labels.targets import as_quantity
from soundmind.data.splitting.groups import (
    Unseen,
    choose_unseen,
    cut_into_blocks,
    fewest_groups,
    link_groups,
    unit,
)
from soundmind.errors import SplitError
from soundmind.findings import Finding
from soundmind.phrases import counted, examples
from soundmind.recording import Array

FOLDS = 5


@dataclass(frozen=True)
class SplitPlan:
    """The items to evaluate and what to hold out, which follow from the table alone."""

    dataset: Dataset
    unseen: Unseen
    per_subject: bool
    units: tuple[str, ...]
    """The person, source, session, recording or block of each item."""
    fixed_folds: tuple[str | None, ...] | None
    """The fold that tests each item, where that is not ours to draw."""
    copies_only: bool = False
    """Whether `--unseen recording` was asked for, under which only copies tie files together."""
    exceptions: Mapping[str, Unseen] = field(default_factory=dict)
    """With `per_subject`, what is held out of the people whose data differs from the others'."""

    def unseen_of(self, person: str | None) -> Unseen:
        return self.exceptions.get(person or "", self.unseen)

    @cached_property
    def in_blocks(self) -> set[str | None]:
        """The keys of the `cohorts` that are split into blocks of time."""
        return {person for person in self.cohorts if self.unseen_of(person) == "block"}

    def groups(self, ties: Iterable[Sequence[int]] = ()) -> tuple[Array, tuple[str, ...]]:
        """Each item's group number, and the groups' names."""
        return link_groups(
            self.dataset.items,
            self.units,
            ties,
            whole_files=self.unseen != "block" or bool(self.exceptions),
            in_blocks=set(filter(None, self.in_blocks)),
            whole_sources=not self.copies_only,
        )

    @cached_property
    def y(self) -> Array:
        """Each item's label, as the target encodes it."""
        return self.dataset.target.encode([item.label for item in self.dataset.items])

    @cached_property
    def known(self) -> Array:
        return self.dataset.target.known(self.y)

    @cached_property
    def strata(self) -> Array:
        """Each item's class, or what stands in for one when folds are dealt. -1 if unlabelled."""
        strata = np.full(len(self.y), -1)
        strata[self.known] = self.dataset.target.strata(self.y[self.known])
        return strata

    @cached_property
    def cohorts(self) -> dict[str | None, Array]:
        """The items that share a model: each person's, or all of them under the key None."""
        members = defaultdict(list)
        for index, item in enumerate(self.dataset.items):
            members[item.subject if self.per_subject else None].append(index)
        return {person: np.array(indices) for person, indices in members.items()}


def plan_split(
    dataset: Dataset, unseen: str | None = None, *, per_subject: bool = False
) -> SplitPlan:
    """Choose what to hold out. With `per_subject`, people who cannot be scored are left out."""
    if "label" in dataset.questions:
        raise SplitError(dataset.questions["label"])
    # The class comes first, since the part that names it cannot name the person.
    _require_two_labels(dataset)
    if dataset.questions and unseen not in ("recording", "block"):
        raise SplitError(dataset.questions["subject"])
    plan = _strongest_plan(dataset, unseen, per_subject=per_subject)
    if per_subject and (complete := _without_incomplete_people(dataset, plan)):
        return _strongest_plan(complete, unseen, per_subject=True)
    return plan


def _strongest_plan(dataset: Dataset, unseen: str | None, *, per_subject: bool) -> SplitPlan:
    chosen = choose_unseen(dataset, unseen, per_subject=per_subject)
    if per_subject and unseen is None and _given_folds(dataset.items) is None:
        plans = _personal_plans(dataset)
        if len({plan.unseen for plan in plans.values()}) > 1:
            return _joined(dataset, plans)
    return _plan(dataset, chosen, unseen, per_subject=per_subject)


def _without_incomplete_people(dataset: Dataset, plan: SplitPlan) -> Dataset | None:
    """The data without the people who have too little of a class, if some others have enough."""
    lacking = defaultdict(list)
    for person, kind, _ in shortages(plan, plan.groups()[0]):
        lacking[person].append(kind)
    if not 0 < len(lacking) < len(plan.cohorts):
        return None
    # Numbers that most people lack some of are ratings, and become a regression.
    if 2 * len(lacking) > len(plan.cohorts) and as_quantity(dataset):
        return None
    if dataset.asked.task == "classes":
        whom = (f"{person} ({examples(kinds)})" for person, kinds in lacking.items())
        why = "too little of a class"
        next_step = "To keep them, add their recordings, or leave that class out for everybody."
    else:
        whom, why = (str(person) for person in lacking), "too little data"
        next_step = "To keep them, add more of their recordings."
    finding = Finding(
        "skipped",
        f"Left out {counted(len(lacking), 'subject')} with {why} for a model of their own: "
        f"{examples(whom, 20)}.",
        tuple(dict.fromkeys(item.path for item in dataset.items if item.subject in lacking)),
        next_step,
    )
    kept = tuple(item for item in dataset.items if item.subject not in lacking)
    return replace(dataset, items=kept, findings=(finding, *dataset.findings))


def _personal_plans(dataset: Dataset) -> dict[str, SplitPlan]:
    """For each person, the strongest claim that their own data supports."""
    items = defaultdict(list)
    for item in dataset.items:
        items[item.subject or ""].append(item)
    owns = {person: replace(dataset, items=tuple(own)) for person, own in items.items()}
    return {
        person: _plan(own, choose_unseen(own, None, per_subject=True), None, per_subject=True)
        for person, own in owns.items()
        if any(own.kinds)
    }


def _joined(dataset: Dataset, plans: Mapping[str, SplitPlan]) -> SplitPlan:
    """The headline names what is held out of most people, or in a tie the weaker claim."""
    counts = Counter(plan.unseen for plan in plans.values())
    usual = max(reversed(get_args(Unseen)), key=counts.__getitem__)
    own = plans.values()
    return SplitPlan(
        replace(dataset, items=tuple(item for plan in own for item in plan.dataset.items)),
        usual,
        True,
        tuple(name for plan in own for name in plan.units),
        tuple(fold for plan in own for fold in plan.fixed_folds or [None] * len(plan.units)),
        exceptions={who: plan.unseen for who, plan in plans.items() if plan.unseen != usual},
    )


def _plan(dataset: Dataset, chosen: Unseen, unseen: str | None, *, per_subject: bool) -> SplitPlan:
    items: Sequence[Item] = dataset.items
    fixed = _given_folds(items)
    units = [unit(item, chosen) for item in items]
    if unseen is None and not all(item.subject for item in items):
        # The claim is weaker because some people are unknown, but the known ones stay whole.
        units = [item.subject or name for item, name in zip(items, units, strict=True)]
    if chosen == "block":
        if fixed is None:
            items, blocks = cut_into_blocks(items, dataset.kinds, FOLDS)
            fixed = [str(block + 1) for block in blocks]
        units = [f"{item.path} #{fold or 0}" for item, fold in zip(items, fixed, strict=True)]
    elif chosen == "session" and fixed is None and several_known_people(items):
        fixed = _session_ranks(items)
    return SplitPlan(
        replace(dataset, items=tuple(items)),
        chosen,
        per_subject,
        tuple(units),
        None if fixed is None else tuple(fixed),
        copies_only=unseen == "recording",
    )


def natural_order(name: str) -> list[str | int]:
    """A sort key under which `fold2` comes before `fold10`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", name))]


def _require_two_labels(dataset: Dataset) -> None:
    labels = {item.label for item in dataset.items if item.label}
    # A detector tells its one class from the background.
    if len(labels) > 1 or dataset.asked.task == "events":
        return
    noun = {"classes": "class", "regression": "value", "tags": "set of tags"}[dataset.asked.task]
    found = f"only one {noun}, {labels.pop()}" if labels else "no labels"
    hints = [f"{f.message} {f.next_step}" for f in dataset.findings if f.next_step]
    raise SplitError(
        "\n".join(
            [
                f"{dataset.name} has {found}, and a model needs two or more to tell apart.",
                *(hints or ["Give each class a folder, or use a table with a label column."]),
            ]
        )
    )


def several_known_people(items: Sequence[Item]) -> bool:
    subjects = {item.subject for item in items}
    return len(subjects) > 1 and None not in subjects


def _given_folds(items: Sequence[Item]) -> list[str | None] | None:
    splits = {item.split for item in items if item.label is not None}
    if splits - {None}:
        tested = "test" if "test" in splits else "validation"
        if tested in splits:
            return [tested if item.split == tested else None for item in items]
    if any(item.fold for item in items):
        if bare := [item.path for item in items if item.label is not None and not item.fold]:
            raise SplitError(
                f"The fold column is empty for {examples(bare)}. Fill it in, or remove the column "
                "to have folds drawn."
            )
        return [item.fold for item in items]
    if splits - {None}:
        raise SplitError(
            "The split column marks no row as test or validation. Mark some, or remove the column "
            "to have folds drawn."
        )
    return None


def _session_ranks(items: Sequence[Item]) -> list[str | None]:
    """Everybody's first session is one fold, everybody's second the next, and so on."""
    sessions = defaultdict(set)
    for item in items:
        sessions[item.subject].add(item.session or "")
    ranks = {
        (subject, session): rank
        for subject, names in sessions.items()
        for rank, session in enumerate(sorted(names, key=natural_order))
    }
    return [str(ranks[item.subject, item.session or ""] % FOLDS + 1) for item in items]


def shortages(plan: SplitPlan, groups: Array) -> Iterator[tuple[str | None, str, Array]]:
    """Each cohort and class that has too few groups for a score, with the groups that it has."""
    kinds = np.array([kind or "" for kind in plan.dataset.kinds])
    classes = np.unique(kinds[plan.known]).tolist()
    for person, cohort in plan.cohorts.items():
        needed = fewest_groups(plan.unseen_of(person), plan.dataset.items)
        for kind in classes:
            if len(present := np.unique(groups[cohort[kinds[cohort] == kind]])) < needed:
                yield person, kind, present
