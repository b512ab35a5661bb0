"""The recipes and their settings."""

from typing import Any

from soundmind.errors import InputError
from soundmind.recipes.registry import all_recipes


def models(name: str | None = None) -> list[dict[str, Any]]:
    """List the models that `train` takes, with their settings.

    Parameters
    ----------
    name : str, optional
        List only the models of this name. There is one for each modality that it takes.

    Returns
    -------
    list of dict
        Each has a `name`, a `modality`, a `summary`, its `presets`, and its `settings` with their
        defaults and help.

    Examples
    --------
    >>> sorted(found["modality"] for found in soundmind.models("classic"))
    ['eeg', 'sound']
    """
    recipes = [recipe for recipe in all_recipes() if name in (None, recipe.name)]
    if not recipes:
        raise InputError(f"There is no model {name}. `soundmind models` lists them.")
    return [
        {
            "name": recipe.name,
            "modality": recipe.modality,
            "summary": (recipe.__doc__ or "").splitlines()[0],
            "presets": {name: dict(values) for name, values in recipe.presets.items()},
            "settings": {
                name: {
                    "default": field.default,
                    "help": " ".join((field.description or "").split()),
                }
                for name, field in recipe.model_fields.items()
            },
        }
        for recipe in recipes
    ]
