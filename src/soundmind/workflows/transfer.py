"""A network that starts from an earlier model must not be tested on that model's items."""

from soundmind.data.listing import counted, examples
from soundmind.errors import InputError
from soundmind.recipes.recipe import Recipe
from soundmind.workflows.preparation import Prepared, short_digest


def refuse_inherited_items(prepared: Prepared, recipe: Recipe) -> None:
    known = recipe.inherited_digests()
    pairs = zip(prepared.plan.dataset.items, prepared.profiles, strict=True)
    if paths := [item.path for item, profile in pairs if short_digest(profile) in known]:
        raise InputError(
            f"The model to start from was trained on {len(paths):,} of these "
            f"{counted(len(prepared.profiles), 'item')}, so the score would be too high: "
            f"{examples(paths)}. Leave them out, or leave out start_from."
        )
