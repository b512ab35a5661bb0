"""The `confound` and `small` findings: what the design of a study cannot show."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import groupby

import numpy as np

from soundmind.data.dataset import Item
from soundmind.data.splitting.groups import labels_are_people, unit
from soundmind.data.splitting.plan import SplitPlan
from soundmind.data.splitting.splits import FoldAssignment
from soundmind.evaluation.audit.association import (
    audited_classes,
    by_category,
    by_quantity,
    independent_units,
)
from soundmind.evaluation.audit.naming import files_of
from soundmind.findings import Finding
from soundmind.phrases import counted, examples
from soundmind.recording import Array

FALSE_ALARM_RATE = 0.01
"""For each test."""
ENOUGH_GROUPS = 10


def confounds(plan: SplitPlan, split: FoldAssignment) -> Iterator[Finding]:
    if not labels_are_people(plan.dataset.items):
        units = independent_units(plan, split)
        yield from _sessions(plan, split, units)
        yield from _order(plan, units)


def _sessions(plan: SplitPlan, split: FoldAssignment, units: Array) -> Iterator[Finding]:
    items = plan.dataset.items
    labelled = [item for item in items if item.label is not None]
    next_step = "Record every class in each session, or vary which session holds which class."
    sessions = {(unit(item, "session"), item.label) for item in labelled}
    one_class_each = len(sessions) == len({session for session, _ in sessions})
    if one_class_each and _sessions_straddle(items, split):
        yield Finding(
            "confound",
            "Each session or recording holds one class and lies on both sides of the split, so a "
            "model can score by recognising the session.",
            files_of(labelled),
            next_step,
        )
    elif all(item.session for item in labelled):
        labels, classes, ordered = audited_classes(plan)
        found = by_category([item.session for item in items], labels, units)
        if found and found.p_value <= FALSE_ALARM_RATE:
            names = examples(items[index].session or "" for index in found.items)
            yield Finding(
                "confound",
                f"The session alone tells the label ({found.effect}): "
                f"{classes[found.label]} go{'' if ordered else 'es'} with session {names}. "
                "Practice, tiredness or a change of equipment could pass for the class.",
                files_of(items[index] for index in found.items),
                next_step,
            )


def _sessions_straddle(items: Sequence[Item], split: FoldAssignment) -> bool:
    # Without a subject, two sources may both have a session "1" that they do not share.
    if split.unseen not in ("recording", "block"):
        return False
    sessions = np.array([unit(item, "session") for item in items])
    return any(set(sessions[fold.train]) & set(sessions[fold.test]) for fold in split.folds)


def _order(plan: SplitPlan, units: Array) -> Iterator[Finding]:
    items, (labels, classes, ordered) = plan.dataset.items, audited_classes(plan)
    positions = np.full(len(items), np.nan)
    orders = set()
    for timeline in _timelines(items):
        runs = tuple(label for label, _ in groupby(labels[timeline].tolist()))
        if len(runs) > 1:
            positions[timeline] = (np.arange(len(timeline)) + 0.5) / len(timeline)
            orders.add(runs)

    # One order throughout is a fact of the design, which needs no test and no number of people.
    if len(orders) == 1 and len(set(runs := orders.pop())) == len(runs):
        sequence = ", then ".join(classes[label] for label in runs)
        fault = f"The classes always come in one order: {sequence}."
    elif (
        found := by_quantity(positions, labels, units, ordered=ordered)
    ) and found.p_value <= FALSE_ALARM_RATE:
        when = "late" if positions[found.items].mean() > 0.5 else "early"
        fault = (
            f"The order within a recording or session tells the label ({found.effect}): "
            f"{classes[found.label]} come{'' if ordered else 's'} {when}."
        )
    else:
        return
    yield Finding(
        "confound",
        f"{fault} Drift, drying electrodes or tiredness could pass for the class.",
        files_of(items[index] for index in np.flatnonzero(~np.isnan(positions))),
        "Interleave the classes, or vary their order between people. Until then, report that "
        "class and time cannot be told apart.",
    )


def _timelines(items: Sequence[Item]) -> Iterator[list[int]]:
    """Labelled items in order of time: each session's if its files are dated, else each file's."""
    sessions = defaultdict(list)
    for index, item in enumerate(items):
        if item.label is not None:
            known = item.subject or item.session
            sessions[(item.subject, item.session) if known else item.path].append(index)
    for members in sessions.values():
        files = defaultdict(list)
        for index in sorted(members, key=lambda index: items[index].recording.offset):
            files[items[index].path].append(index)
        dated: dict[datetime, list[int]] = {
            date: file for file in files.values() if (date := items[file[0]].recording.recorded)
        }
        if len(dated) == len(files):
            yield [index for date in sorted(dated) for index in dated[date]]
        else:
            yield from files.values()


def too_few_groups(plan: SplitPlan, split: FoldAssignment) -> Iterator[Finding]:
    """Counts what the interval treats as independent, among the items that are tested."""
    items, classes = plan.dataset.items, plan.dataset.classes
    tested = np.concatenate([fold.test for fold in split.folds])
    clusters, y = split.clusters[tested], plan.y[tested]
    has = y.T > 0 if y.ndim > 1 else y == np.arange(len(classes))[:, None]
    many_people = len({item.subject for item in items}) > 1
    noun = "subject" if many_people and split.unseen != "source" else split.unseen

    total = len(set(clusters.tolist()))
    counts = [len(set(clusters[own].tolist())) for own in has]
    thin = [number for number in np.argsort(counts) if 0 < counts[number] < ENOUGH_GROUPS]
    if total < ENOUGH_GROUPS:
        fewest, concerned = total, tested
        message = f"The score rests on only {counted(total, noun)}."
    elif thin and not labels_are_people(items):
        fewest, concerned = counts[thin[0]], tested[has[thin].any(axis=0)]
        described = examples(f"{classes[number]} on {counts[number]}" for number in thin)
        message = f"Not every class is tested on {ENOUGH_GROUPS} {noun}s: {described}."
    else:
        return
    # The lower end of the exact 95% interval for `fewest` successes in as many trials.
    floor = 0.025 ** (1 / fewest)
    yield Finding(
        "small",
        f"{message} A model that is right for only {floor:.0%} of {noun}s could still get "
        f"{fewest} of {fewest} right by luck.",
        files_of(items[index] for index in np.sort(concerned)),
        f"Quote the interval with the score, and add {noun}s rather than longer recordings.",
    )
