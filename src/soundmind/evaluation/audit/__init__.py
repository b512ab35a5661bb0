"""The audit: reasons not to believe a score, each with its files and a next step.

docs/audit.md describes every kind of finding.
"""

from collections.abc import Sequence

from soundmind.data.linking import Ties
from soundmind.data.screening import Profile
from soundmind.data.splits import Plan, Split
from soundmind.evaluation.audit.confounds import confounds, shared_sentences
from soundmind.evaluation.audit.copies import copies, links
from soundmind.evaluation.audit.labels import suspect_labels
from soundmind.evaluation.audit.shortcuts import shortcuts
from soundmind.evaluation.audit.signals import poor_signals
from soundmind.evaluation.audit.size import too_few_groups
from soundmind.findings import Finding

__all__ = ["audit_data", "suspect_labels"]


def audit_data(
    plan: Plan,
    split: Split,
    profiles: Sequence[Profile],
    ties: Ties,
    *,
    uses_text: bool = False,
) -> list[Finding]:
    """The findings that need no model. `profiles` and `ties` are those of `plan.dataset`."""
    return [
        *copies(plan.dataset.items, ties.copies),
        *links(plan.dataset, ties),
        *shortcuts(plan, split, profiles),
        *confounds(plan, split),
        *(shared_sentences(plan, split) if uses_text else ()),
        *too_few_groups(plan, split),
        *poor_signals(plan.dataset, profiles),
    ]
