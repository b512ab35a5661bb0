"""Several recipes or settings on the same folds."""

import re
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.errors import InputError
from soundmind.evaluation.comparison import Ranking, rank
from soundmind.jobs.checkpoints import resumable
from soundmind.jobs.cluster import connect
from soundmind.keywords import DataKeywords, OperatingPoint, spelled_out
from soundmind.progress import announce
from soundmind.recipes.recipe import Recipe
from soundmind.recipes.registry import all_recipes, build_recipe
from soundmind.recording import Modality
from soundmind.report import comparing, render_comparison, wording
from soundmind.tasks import TARGETS
from soundmind.workflows.preparation import AuditedData, prepare
from soundmind.workflows.results import Results
from soundmind.workflows.run import Run, write_run
from soundmind.workflows.run_folder import staged_run, write_results
from soundmind.workflows.train import run_recipe

# A value may hold commas, as `band=4,30` does, so only one before `KEY=` starts a new setting.
_BEFORE_A_SETTING = re.compile(r",(?=\s*\w+\s*=)")
_SHARED = ("task", "split", "chance", "items", "data", "seed", "command")


class ComparisonResults(Results):
    winner: str | None
    contenders: list[str]
    after_choosing: float
    """In the JSON, the headline figure's key comes before it."""
    models: list[dict[str, Any]]
    differences: list[dict[str, Any]]
    chance: float
    items: int
    classes: list[str]
    seed: int
    command: str | None

    def as_dict(self) -> dict[str, Any]:
        plain = super().as_dict()
        plain[f"{TARGETS[self.task].headline}_after_choosing"] = plain.pop("after_choosing")
        return plain


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found.

    Attributes
    ----------
    results : dict
        The figures of each model and of each difference, as in results.json.
    report : str
        The text of report.html.
    runs : dict of Run
        Each model's own run, by the name that it was given.

    Examples
    --------
    >>> models = {"short": "classic:window_s=2", "long": "classic:window_s=4"}
    >>> comparison = soundmind.compare("study.csv", models=models)
    >>> comparison.runs["short"].score
    1.0
    """

    results: dict[str, Any]
    report: str
    runs: Mapping[str, Run]

    def __repr__(self) -> str:
        return f"<Comparison: {self.headline}>"

    @property
    def headline(self) -> str:
        """The result in one sentence."""
        return self.results["headline"]

    @property
    def winner(self) -> str | None:
        """The model that clearly beats all others, if there is one."""
        return self.results["winner"]


@spelled_out
def compare(
    data: Any,
    output: str | PathLike[str] | None = None,
    *,
    models: Sequence[str] | Mapping[str, str | Recipe],
    labels: Iterable[object] | None = None,
    subjects: Iterable[object] | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    unseen: str | None = None,
    per_subject: bool = False,
    prevalence: Mapping[object, float] | None = None,
    sensitivity: float | Mapping[object, float] | None = None,
    force: bool = False,
    cluster: str | None = None,
    command: str | None = None,
    **options: Unpack[DataKeywords],
) -> Comparison:
    """Train several models on the same folds, and say which differences hold.

    Parameters
    ----------
    data : path, array, list, MNE Raw or Epochs, or DataFrame
        As for `train`.
    output : path, optional
        The folder for the report, the results and each model's own run.
    models : sequence of str, or dict
        Two or more, each as "NAME" or "NAME:KEY=VALUE,...", where `preset` is also a key. In a
        dictionary, each has a name of your own and may be a `Recipe`.
    labels, subjects : iterable, shape (items,), optional
        For data in memory: each item's label and person.
    preset : str, optional
        A named set of settings, for the models that have it.
    settings : dict, optional
        Settings for all the models.
    seed, unseen, per_subject
        How the data is split, as for `train`.
    prevalence, sensitivity
        The operating point, as for `train`.
    force, cluster, command
        As for `train`.
    **options
        How to find, read and label the data.

    Returns
    -------
    Comparison
        Each model's run, and the differences between them with their intervals.

    Examples
    --------
    >>> comparison = soundmind.compare("study.csv", models=["auto", "classic"])
    >>> list(comparison.runs)
    ['auto', 'classic']
    >>> print(comparison.winner)  # neither is clearly better
    None
    """
    data_options = DataOptions.of(options)
    folder = _folder(output, force=force)
    with resumable() as checkpoints, folder as staging, connect(cluster) as workers:
        dataset = load_dataset(data, data_options, labels=labels, subjects=subjects)
        recipes = _recipes(models, dataset.modality, preset, settings or {})
        for recipe in recipes.values():
            # Settings that do not fit the data are refused before the first model's long work.
            recipe.require_task(dataset.target.task)
            recipe.front_end(dataset)
        prepare_once = cache(
            partial(prepare, dataset, unseen=unseen, per_subject=per_subject, seed=seed)
        )
        audited = [prepare_once(keep_unlabelled=r.uses_unlabelled) for r in recipes.values()]
        _require_the_same_folds(audited)
        for recipe in recipes.values():
            # Only now is it known whether numbers could be split as classes.
            recipe.require_task(audited[0].plan.dataset.target.task)

        runs, rows = {}, []
        for number, (name, own) in enumerate(zip(recipes, audited, strict=True), 1):
            recipe = recipes[name]
            announce(f"Model {number} of {len(recipes)}: {recipe.name}")
            own_folder = "-".join([str(number), *re.findall(r"\w+", name[:50])])
            started, resumed = time.perf_counter(), checkpoints.resumed
            runs[name] = run_recipe(
                own,
                recipe,
                data_options,
                seed=seed,
                cluster=workers,
                checkpoints=checkpoints,
                point=OperatingPoint(prevalence=prevalence, sensitivity=sensitivity),
                command=command,
                folder=None if output is None else Path(output).expanduser() / own_folder,
            )
            elapsed_s = time.perf_counter() - started if checkpoints.resumed == resumed else None
            rows.append(_save(name, runs[name], elapsed_s, Path(staging) / own_folder))

        results = _results(list(runs.values()), rows, audited, seed)
        report = render_comparison(results, linked=output is not None)
        (Path(staging) / "report.html").write_text(report, encoding="utf-8")
        write_results(Path(staging), results)
    return Comparison(results, report, runs)


def _folder(
    output: str | PathLike[str] | None, *, force: bool
) -> AbstractContextManager[str | Path]:
    """Without an output the models are still written, to measure them."""
    if output is None:
        return tempfile.TemporaryDirectory()
    return staged_run(Path(output).expanduser(), force=force)


def _recipes(
    models: Sequence[str] | Mapping[str, str | Recipe],
    modality: Modality,
    preset: str | None,
    settings: Mapping[str, Any],
) -> dict[str, Recipe]:
    if isinstance(models, str) or len(models) < 2:
        raise InputError(
            "A comparison needs two or more models, as in --model auto --model classic."
        )
    named = list(models.items()) if isinstance(models, Mapping) else [(m, m) for m in models]
    takers = {r.name for r in all_recipes() if r.modality == modality and preset in r.presets}
    recipes: dict[str, Recipe] = {}
    is_preset_used = False
    for name, given in named:
        model, own = _parse(given) if isinstance(given, str) else (given, {})
        if isinstance(model, str) and model in takers and "preset" not in own:
            own["preset"], is_preset_used = str(preset), True
        own_preset = own.pop("preset", None)
        recipe = build_recipe(model, modality, preset=own_preset, settings={**settings, **own})
        if twin := next((other for other in recipes if recipes[other] == recipe), None):
            raise InputError(f"{twin} and {name} are the same model. Leave one out.")
        recipes[name] = recipe
    if preset is not None and not is_preset_used:
        raise InputError(f"None of these models takes the preset {preset}. Leave out --preset.")
    return recipes


def _parse(text: str) -> tuple[str, dict[str, str]]:
    name, colon, rest = text.partition(":")
    parts = [part.partition("=") for part in _BEFORE_A_SETTING.split(rest) if colon]
    if not all(key.strip() and equals for key, equals, _ in parts):
        raise InputError(
            f"A model is NAME or NAME:KEY=VALUE,..., as in auto:window_s=2,band=4,30, not {text!r}."
        )
    return name.strip(), {key.strip(): value.strip() for key, _, value in parts}


def _require_the_same_folds(audited: Sequence[AuditedData]) -> None:
    """Unlabelled items can join groups, for the recipes that are handed them."""
    layouts = [
        [[own.plan.dataset.items[i].path for i in fold.test] for fold in own.split.folds]
        for own in audited
    ]
    if any(layout != layouts[0] for layout in layouts):
        raise InputError(
            "The unlabelled items change the folds, and only some of these models use them. Give "
            "the table a fold column, or leave those items out."
        )


def _save(name: str, run: Run, elapsed_s: float | None, folder: Path) -> dict[str, Any]:
    """Write a model's own run, and return its row of the results."""
    folder.mkdir()
    write_run(run, folder)
    figure = TARGETS[run.results["task"]].headline
    own = ("model", "settings", figure, "p_value", f"random_split_{figure}")
    return {
        "name": name,
        **{key: run.results[key] for key in own},
        "expected_calibration_error": run.results.get("calibration", {}).get("expected_error"),
        "verdict": dict(zip(("tone", "words"), wording.verdict(run.results), strict=True)),
        "time_s": elapsed_s,
        "model_bytes": sum(path.stat().st_size for path in folder.rglob("*.smind")),
        "folder": folder.name,
    }


def _results(
    runs: Sequence[Run], rows: Sequence[dict[str, Any]], audited: Sequence[AuditedData], seed: int
) -> dict[str, Any]:
    ranking = _ranking(runs, audited[0], seed)
    names = [row["name"] for row in rows]
    confounds = (each for run in runs for each in run.findings if each.kind == "confound")
    findings = dict.fromkeys([*confounds, *(each for own in audited for each in own.findings)])
    leader = runs[ranking.order[0]].results
    results = ComparisonResults(
        headline="",
        winner=None if ranking.winner is None else names[ranking.winner],
        contenders=[names[model] for model in ranking.contenders],
        after_choosing=abs(ranking.after_choosing),
        classes=list(leader["data"]["classes"]),
        models=[rows[model] for model in ranking.order],
        differences=[
            asdict(pair) | {"first": names[pair.first], "second": names[pair.second]}
            for pair in ranking.differences
        ],
        # What a model finds, such as a suspect label, is in its own run.
        findings=tuple(findings),
        **{key: leader[key] for key in _SHARED},
    ).as_dict()
    return results | {"headline": comparing.headline(results)}


def _ranking(runs: Sequence[Run], audited: AuditedData, seed: int) -> Ranking:
    tested, target = runs[0].tested, audited.plan.dataset.target
    strata, merits = zip(*(target.merits(run.tested) for run in runs), strict=True)
    return rank(
        strata[0],
        np.array(merits),
        tested.clusters,
        cross_validated=tested.cross_validated,
        are_errors=target.is_error,
        seed=seed,
    )
