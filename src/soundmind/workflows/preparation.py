"""All that comes before a model: the data checked, split and audited."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from soundmind.data.dataset import Dataset
from soundmind.data.labels.targets import as_quantity
from soundmind.data.screening.linking import Ties, find_ties, has_unnamed_groups
from soundmind.data.screening.profiles import Profile, screen, screen_readable
from soundmind.data.splitting.groups import fewest_groups
from soundmind.data.splitting.plan import SplitPlan, plan_split
from soundmind.data.splitting.splits import FoldAssignment, make_split
from soundmind.errors import SplitError
from soundmind.evaluation.audit import audit_data
from soundmind.findings import Finding
from soundmind.phrases import counted, examples


@dataclass(frozen=True)
class AuditedData:
    plan: SplitPlan
    split: FoldAssignment
    profiles: tuple[Profile, ...]
    findings: tuple[Finding, ...]
    ties: Ties

    def describe_split(self) -> dict[str, Any]:
        return {
            "unseen": self.split.unseen,
            "groups": len(set(self.split.groups[self.plan.known].tolist())),
            "folds": len(self.split.folds),
            "per_subject": self.plan.per_subject,
            "linked": len(self.ties.alike),
        }


def prepare(
    dataset: Dataset,
    *,
    unseen: str | None = None,
    per_subject: bool = False,
    seed: int = 0,
    keep_unlabelled: bool = False,
) -> AuditedData:
    """Numbers that cannot be split as classes are taken as a quantity, unless the task is given."""
    choices = (unseen, per_subject, seed, keep_unlabelled)
    try:
        return _audited(dataset, *choices)
    except SplitError:
        if not (quantity := as_quantity(dataset)):
            raise
    return _audited(quantity, *choices)


def _audited(
    dataset: Dataset,
    unseen: str | None,
    per_subject: bool,
    seed: int,
    keep_unlabelled: bool,
) -> AuditedData:
    plan = plan_split(dataset, unseen, per_subject=per_subject)
    if not keep_unlabelled and any(item.label is None for item in dataset.items):
        plan = plan_split(without_unlabelled(dataset), unseen, per_subject=per_subject)
    # What the table alone rules out is refused before any file is read through.
    split = make_split(plan, seed=seed)
    # A guess does not overrule the user's own choice of folds or of what to hold out.
    by_likeness = unseen is None and plan.fixed_folds is None and has_unnamed_groups(plan.dataset)
    readable, profiles = screen_readable(plan.dataset, describes=by_likeness)
    if readable is not plan.dataset:
        plan = plan_split(readable, unseen, per_subject=per_subject)
        split = make_split(plan, seed=seed)
        if plan.dataset.items != readable.items:
            # It was cut into blocks anew.
            profiles = screen(plan.dataset)
    ties = find_ties(
        plan.dataset,
        profiles,
        split.groups,
        copies_only=plan.copies_only,
        by_likeness=by_likeness and plan.fixed_folds is None,
        fewest_groups=fewest_groups(plan.unseen, plan.dataset.items),
    )
    if ties.links:
        split = make_split(plan, ties.links, seed=seed)
    doubts = audit_data(plan, split, profiles, ties)
    # Nothing needs the likenesses again, and for thousands of files they are large.
    profiles = tuple(replace(profile, likeness=None) for profile in profiles)
    findings = (*doubts, *split.findings, *plan.dataset.findings)
    return AuditedData(plan, split, profiles, findings, ties)


def without_unlabelled(dataset: Dataset) -> Dataset:
    unlabelled = [item.path for item in dataset.items if item.label is None]
    if not unlabelled:
        return dataset
    message = f"Left out {counted(len(unlabelled), 'item')} with no label: {examples(unlabelled)}."
    return replace(
        dataset,
        items=tuple(item for item in dataset.items if item.label is not None),
        findings=(*dataset.findings, Finding("skipped", message, tuple(dict.fromkeys(unlabelled)))),
    )


def describe_data(dataset: Dataset) -> dict[str, Any]:
    items = dataset.items
    durations = [item.recording.duration_s for item in items]
    labels = [item.label for item in items if item.label]
    return {
        "name": dataset.name,
        "modality": dataset.modality if dataset.has_signals else "text",
        "items": len(items),
        "recordings": len({item.path for item in items}),
        "task": dataset.target.task,
        **dataset.target.summary(labels),
        "unlabelled": len(items) - len(labels),
        "people": len({item.subject for item in items if item.subject}) or None,
        "sessions": len({(item.subject, item.session) for item in items if item.session}) or None,
        "sources": len({item.source for item in items if item.source}) or None,
        "duration_s": {
            "total": sum(durations),
            "shortest": min(durations),
            "median": float(np.median(durations)),
            "longest": max(durations),
        },
        "rates": dict(Counter(f"{item.recording.rate:g}" for item in items).most_common()),
        "formats": dict(Counter(item.recording.format for item in items).most_common()),
        "channels": list(dataset.channels),
        "trials": dataset.trials and dataset.trials.model_dump(mode="json"),
    }
