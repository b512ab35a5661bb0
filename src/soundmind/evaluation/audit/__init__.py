"""The audit: reasons not to believe a score, each with its files and a next step.

docs/reference/findings.md describes every kind of finding.
"""

from collections.abc import Sequence

from soundmind.data.screening.linking import Ties
from soundmind.data.screening.profiles import Profile
from soundmind.data.splitting.plan import SplitPlan
from soundmind.data.splitting.splits import FoldAssignment
from soundmind.evaluation.audit.confounds import confounds, too_few_groups
from soundmind.evaluation.audit.copies import copies, links
from soundmind.evaluation.audit.labels import evidence, suspect_labels
from soundmind.evaluation.audit.shortcuts import shortcuts
from soundmind.evaluation.audit.signals import poor_signals
from soundmind.findings import Finding

__all__ = ["audit_data", "evidence", "suspect_labels"]


def audit_data(
    plan: SplitPlan, split: FoldAssignment, profiles: Sequence[Profile], ties: Ties
) -> list[Finding]:
    """The findings that need no model. `profiles` and `ties` are those of `plan.dataset`."""
    # A detector judges windows, so what sets whole recordings apart does not give it their labels.
    by_item = plan.dataset.asked.task != "events"
    return [
        *copies(plan.dataset.items, ties.copies),
        *links(plan.dataset, ties),
        *(shortcuts(plan, split, profiles) if by_item else ()),
        *(confounds(plan, split) if by_item else ()),
        *too_few_groups(plan, split),
        *poor_signals(plan.dataset, profiles),
    ]
