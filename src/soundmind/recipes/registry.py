"""Finds the recipes, and builds one from a name and users' settings."""

import pkgutil
import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Any

from pydantic import ValidationError

from soundmind.errors import InputError, import_extra
from soundmind.learn.networks.training import Training
from soundmind.recipes.recipe import Recipe
from soundmind.recording import Modality

_UNIT = re.compile(r"_(hz|s|uv)$")


@cache
def all_recipes() -> tuple[type[Recipe], ...]:
    usual = "auto", "classic"
    return tuple(sorted(_recipes(), key=lambda recipe: (recipe.name not in usual, recipe.name)))


def _recipes() -> Iterator[type[Recipe]]:
    """Those that the modules of `recipes` and each paper's `recipe` list in `RECIPES`.

    A module is imported only when its turn comes.
    """
    names = [f"recipes.{name}" for name in _modules_in("recipes")]
    names += [f"papers.{name}.recipe" for name in _modules_in("papers")]
    modules = (import_module(f"soundmind.{name}") for name in names)
    return (recipe for module in modules for recipe in getattr(module, "RECIPES", ()))


def _modules_in(package: str) -> list[str]:
    path = import_module(f"soundmind.{package}").__path__
    return [module.name for module in pkgutil.iter_modules(path)]


def build_recipe(
    model: str | Recipe,
    modality: Modality,
    *,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Recipe:
    """Settings may leave out their unit (`band` for `band_hz`), and may be given as text."""
    kind = _find(model, modality) if isinstance(model, str) else type(model)
    name = kind.name
    if kind.modality != modality:
        raise InputError(f"The model {name} does not take {_noun(modality)}.")
    if preset is not None and preset not in kind.presets:
        known = f"It has {', '.join(kind.presets)}." if kind.presets else "Leave out --preset."
        raise InputError(f"The model {name} has no preset {preset}. {known}")
    values = dict(kind.presets[preset]) if preset else {}
    if not isinstance(model, str):
        values |= {field: getattr(model, field) for field in model.model_fields_set}
    fields = {_UNIT.sub("", field): field for field in kind.model_fields}
    for key, value in (settings or {}).items():
        field = key if key in kind.model_fields else fields.get(key)
        if field is None:
            raise InputError(
                f"The {_noun(modality)} model {name} has no setting {key}. "
                f"It has {', '.join(kind.model_fields)}."
            )
        values[field] = None if isinstance(value, str) and value.lower() == "none" else value
    try:
        recipe = kind(**values)
    except ValidationError as error:
        problem = error.errors()[0]
        field = str(problem["loc"][0]) if problem["loc"] else None
        where = f"{field} cannot be {values[field]}" if field else "The settings do not fit"
        hint = kind.model_fields[field].description if field else None
        raise InputError(f"{where}: {problem['msg']}. {hint or ''}".strip()) from error
    # Every paper's system has a network in it. Better to say so now than after the audit.
    if isinstance(recipe, Training) or kind.__module__.startswith("soundmind.papers."):
        import_extra("torch", "networks")
        import_extra("onnxscript", "networks")
    return recipe


def recipe_named(name: str, modality: Modality) -> type[Recipe] | None:
    return next(
        (each for each in _recipes() if (each.name, each.modality) == (name, modality)), None
    )


def _find(name: str, modality: Modality) -> type[Recipe]:
    if found := recipe_named(name, modality):
        return found
    suitable = [recipe.name for recipe in all_recipes() if recipe.modality == modality]
    exists = any(recipe.name == name for recipe in all_recipes())
    problem = (
        f"The model {name} does not take {_noun(modality)}"
        if exists
        else f"There is no model {name}"
    )
    raise InputError(f"{problem}. For {_noun(modality)} there are {', '.join(suitable)}.")


def _noun(modality: Modality) -> str:
    return "EEG" if modality == "eeg" else "sound"
