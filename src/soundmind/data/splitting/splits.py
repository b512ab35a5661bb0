"""Folds that keep every group on one side."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from soundmind.data.splitting.groups import (
    Unseen,
    fewest_groups,
    labels_are_people,
)
from soundmind.data.splitting.plan import (
    FOLDS,
    SplitPlan,
    natural_order,
    several_known_people,
    shortages,
)
from soundmind.errors import InputError, SplitError, raise_together
from soundmind.findings import Finding
from soundmind.phrases import counted, examples
from soundmind.recording import Array


@dataclass(frozen=True)
class Fold:
    name: str
    train: Array
    """Item numbers. Unlabelled items are among them, unless their group is tested."""
    test: Array


@dataclass(frozen=True)
class FoldAssignment:
    unseen: Unseen
    groups: Array
    """Each item's group, as an index into `group_names`."""
    group_names: tuple[str, ...]
    clusters: Array
    """What the interval treats as independent: the person where there are many, else the group."""
    folds: tuple[Fold, ...]
    findings: tuple[Finding, ...]


def make_split(
    plan: SplitPlan, ties: Iterable[Sequence[int]] = (), *, seed: int = 0
) -> FoldAssignment:
    """Draw the folds. `ties` are sets of item numbers that their signals hold together."""
    if seed < 0:
        raise InputError(f"The seed cannot be {seed}. Give a whole number from 0 up.")
    items, labels = plan.dataset.items, plan.strata
    groups, names = plan.groups(ties)
    _require_enough_groups(plan, groups, names)

    folds, left_out = [], set()
    for person, cohort in plan.cohorts.items():
        labelled = cohort[plan.known[cohort]]
        if plan.fixed_folds is None or (plan.exceptions and person not in plan.in_blocks):
            drawn = deal_groups(groups[labelled], labels[labelled], FOLDS, seed=seed)
            tested_in = np.array([str(fold + 1) for fold in drawn])
        else:
            tested_in = np.array([plan.fixed_folds[index] or "" for index in labelled])
        for name in sorted(set(tested_in.tolist()) - {""}, key=natural_order):
            test = labelled[tested_in == name]
            shares_a_group = np.isin(groups[cohort], groups[test])
            left_out |= set(labelled[np.isin(groups[labelled], groups[test])]) - set(test)
            folds.append(
                Fold(f"{person}/{name}" if person else name, cohort[~shares_a_group], test)
            )
    untested = _untested_classes(plan, folds)

    subjects = [item.subject or "" for item in items]
    by_person = plan.unseen not in ("subject", "source") and several_known_people(items)
    clusters = np.unique(subjects, return_inverse=True)[1] if by_person else groups
    findings = _left_out_findings([items[index].path for index in sorted(left_out)])
    return FoldAssignment(
        plan.unseen,
        groups,
        names,
        clusters,
        tuple(folds),
        (*untested, *findings, *_exceptions(plan)),
    )


def deal_groups(groups: Array, labels: Array, folds: int, *, seed: int) -> Array:
    """Each row's fold: groups stay whole, and every class is spread as evenly as they allow."""
    _, group_of_row = np.unique(groups, return_inverse=True)
    shares = np.zeros((group_of_row.max() + 1, labels.max() + 1))
    np.add.at(shares, (group_of_row, labels), 1)
    shares /= np.maximum(shares.sum(axis=0), 1)

    order = np.random.default_rng(seed).permutation(len(shares))
    # Large groups go first, while there are still small ones to even things out.
    order = order[np.argsort(-np.round(np.log2(shares[order].sum(axis=1))), kind="stable")]
    held = np.zeros((folds, shares.shape[1]))
    fold_of_group = np.empty(len(shares), dtype=int)
    for group in order:
        fold = np.lexsort((held.sum(axis=1), np.round(held @ shares[group], 12)))[0]
        fold_of_group[group] = fold
        held[fold] += shares[group]
    return fold_of_group[group_of_row]


def _require_enough_groups(plan: SplitPlan, groups: Array, names: Sequence[str]) -> None:
    items, are_classes = plan.dataset.items, plan.dataset.asked.task == "classes"
    problems = []
    for person, kind, present in shortages(plan, groups):
        unseen = plan.unseen_of(person)
        found = counted(len(present), unseen)
        if len(present):
            found += f" ({examples(names[group] for group in present)})"
        if any(" + " in names[group] for group in present):
            found += ", counting those that share a file, a source or a signal as one"
        fixes = ["Add recordings"]
        if are_classes:
            fixes.append("leave the class out")
        if unseen != "block" and not labels_are_people(items):
            weaker = "recording" if unseen in ("subject", "source") else "block"
            fixes.append(f"settle for the weaker claim of --unseen {weaker}")
        whose = (f"Class {kind}" if are_classes else "The data") + (
            f" of {person}" if person else ""
        )
        problems.append(
            f"{whose} has too few groups: {found}. A score on unseen {unseen}s needs "
            f"{fewest_groups(unseen, items)} or more. {', or '.join(fixes)}."
        )
    raise_together(problems, SplitError)


def _untested_classes(plan: SplitPlan, folds: Sequence[Fold]) -> list[Finding]:
    """Raise if a fold has nothing to learn from, or if the tests have nothing to tell apart."""
    items, kinds, problems = plan.dataset.items, np.array(plan.dataset.kinds), []
    tested = {items[index].label for fold in folds for index in fold.test}
    if len(tested) < 2 and plan.dataset.asked.task != "events":
        problems.append(
            f"Every test row has the label {examples(map(str, tested))}, so there is nothing to "
            "score. Put others in the test split."
        )
    for fold in folds:
        if missing := sorted(set(kinds[plan.known]) - set(kinds[fold.train])):
            what = examples(missing) if plan.dataset.asked.task == "classes" else "rows"
            problems.append(
                f"Fold {fold.name} leaves no {what} to train on, since no "
                f"{plan.unseen} may be on both sides. Change or remove the fold or split column, "
                "or choose what to hold out with --unseen."
            )
    raise_together(problems, SplitError)
    scored = plan.dataset.asked.over(list(tested)).classes
    if not (lacking := [name for name in plan.dataset.classes if name not in scored]):
        return []
    message = (
        f"No test row has {examples(lacking, 10)}. The model learns that too, but the score and "
        f"its chance level are for the other {len(scored)}."
    )
    return [
        Finding("small", message, next_step="To score all, put some of each in the test split.")
    ]


def _exceptions(plan: SplitPlan) -> Iterator[Finding]:
    if plan.exceptions:
        others = (f"{unseen}s for {person}" for person, unseen in plan.exceptions.items())
        message = (
            f"Each person is tested on as much as their data can hold out: {plan.unseen}s, but "
            f"{examples(others, 10)}."
        )
        advice = "Blocks of time flatter a model most. --unseen block treats everybody alike."
        yield Finding("small", message, next_step=advice)


def _left_out_findings(paths: Sequence[str]) -> tuple[Finding, ...]:
    if not paths:
        return ()
    message = (
        f"{counted(len(paths), 'training row')} share a group with a test fold, and were left out "
        f"of that fold's training: {examples(paths)}."
    )
    next_step = "Keep each person, source and duplicate within one fold."
    return (Finding("overlap", message, tuple(dict.fromkeys(paths)), next_step),)
