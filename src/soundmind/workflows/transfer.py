"""A network that starts from an earlier model must not be tested on that model's items."""

from dataclasses import replace

from soundmind.data.screening.profiles import short_digest
from soundmind.errors import InputError
from soundmind.findings import Finding
from soundmind.phrases import counted, examples
from soundmind.recipes.recipe import Recipe
from soundmind.workflows.preparation import AuditedData

_CAVEAT = Finding(
    "overlap",
    "The network starts from an earlier model, and only exact copies of that model's items were "
    "ruled out. If it heard these recordings, people or sources, the score is too high.",
    next_step="Make sure that it did not, or leave out start_from.",
)


def refuse_inherited_items(audited: AuditedData, recipe: Recipe) -> AuditedData:
    """Returns the data with a finding on what this check cannot see."""
    earlier = recipe.starts_from()
    known = set(earlier.training_digests.split()) if earlier else set()
    pairs = zip(audited.plan.dataset.items, audited.profiles, strict=True)
    if paths := [item.path for item, profile in pairs if short_digest(profile) in known]:
        raise InputError(
            f"The model to start from was trained on {len(paths):,} of these "
            f"{counted(len(audited.profiles), 'item')}, so the score would be too high: "
            f"{examples(paths)}. Leave them out, or leave out start_from."
        )
    return replace(audited, findings=(*audited.findings, _CAVEAT)) if known else audited
