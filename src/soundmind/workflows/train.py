"""Evaluate a recipe, refit it on all the data, and write the run."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.errors import InputError
from soundmind.evaluation.diagnostics import diagnose
from soundmind.evaluation.diagnostics.adaptation import adaptation
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.fit import Fit
from soundmind.evaluation.folds import CrossValidation
from soundmind.evaluation.random_split import RandomSplit
from soundmind.evaluation.robustness import hearing_findings, robustness
from soundmind.evaluation.scheduling import recipe_tables, run_fits
from soundmind.jobs.checkpoints import Checkpoints, resumable
from soundmind.jobs.cluster import Cluster, connect
from soundmind.keywords import DataKeywords, OperatingPoint, spelled_out
from soundmind.recipes.recipe import Recipe
from soundmind.recipes.registry import build_recipe
from soundmind.report import render_report
from soundmind.tasks.classes.decider import class_shares, class_to_find
from soundmind.tasks.target import refuse_operating_point
from soundmind.workflows.preparation import AuditedData, prepare
from soundmind.workflows.results import prediction_rows, run_results
from soundmind.workflows.run import Run, model_file, write_run
from soundmind.workflows.run_folder import staged_run
from soundmind.workflows.transfer import refuse_inherited_items


@spelled_out
def train(
    data: Any,
    output: str | PathLike[str] | None = None,
    *,
    labels: Iterable[object] | None = None,
    subjects: Iterable[object] | None = None,
    model: str | Recipe = "auto",
    preset: str | None = None,
    background: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    unseen: str | None = None,
    per_subject: bool = False,
    prevalence: Mapping[object, float] | None = None,
    sensitivity: float | Mapping[object, float] | None = None,
    detect: bool = False,
    background_class: Sequence[object] | str | None = None,
    false_alarms: float | None = None,
    full_report: bool = False,
    force: bool = False,
    cluster: str | None = None,
    command: str | None = None,
    **options: Unpack[DataKeywords],
) -> Run:
    """Score a model on people or sources that it has not seen, and then fit it on all the data.

    Parameters
    ----------
    data : path, array, list, MNE Raw or Epochs, or DataFrame
        A folder, a table of recordings, or one recording with its labels inside. In memory, it is
        an (items, channels, samples) or (items, samples) array, a list of arrays, paths or MNE
        objects, or a data frame in the table format. Arrays need `rate`. EEG is in microvolts, and
        sound has full scale at 1.
    output : path, optional
        The folder for model.smind, report.html, results.json and predictions.csv. Without it, they
        are only returned.
    labels : iterable, shape (items,), optional
        For data in memory: each item's class, number or tags.
    subjects : iterable, shape (items,), optional
        For data in memory: each item's person. Nobody is in both training and test.
    model : str or Recipe
        A name that `models` lists, or what `recipe_for` returns.
    preset : str, optional
        A named set of settings. "paper" gives the published ones.
    background : path, optional
        A folder of the noise in which a sound model will be used. For a detector, all sound in it
        counts as no event.
    settings : dict, optional
        The model's settings, such as `{"band_hz": (4, 30), "window_s": 2}`. `models` lists them.
    seed : int
        The same seed gives the same folds and the same result.
    unseen : {"subject", "source", "session", "recording", "block"}, optional
        What to hold out for testing. By default it is people, if they are known.
    per_subject : bool
        Fit and score a model for each person.
    prevalence : dict, optional
        The share of the cases, from 0 to 1, that a class has where the model is used.
    sensitivity : float or dict, optional
        With two classes, the share of one that must be found, alone or as `{class: share}`.
    detect : bool
        Train a detector of events in long recordings.
    background_class : str or sequence, optional
        For a detector: the labels that are no events.
    false_alarms : float, optional
        For a detector: how many false alarms to aim at in an hour, by default 5.
    full_report : bool
        Add a learning curve and costly relevance maps to the report.
    force : bool
        Replace a finished run in `output`.
    cluster : str, optional
        The address of a Dask scheduler, whose workers then extract and fit.
    command : str, optional
        Is quoted in the report as the way to repeat the run.
    **options
        How to find, read and label the data.

    Returns
    -------
    Run
        The scores, the findings, the report and the model.

    Raises
    ------
    InputError
        If the data or a setting cannot be used. One error lists every bad row and file.

    Examples
    --------
    >>> run = soundmind.train("study.csv", "my-run")
    >>> run.score
    1.0

    Arrays work too. Here `signals` is (items, channels, samples).

    >>> run = soundmind.train(signals, labels=labels, subjects=people, rate=128, model="classic")
    >>> run.model.classes
    ('calm', 'tense')
    """
    if options.get("task") == "events":
        detect, options["task"] = True, None
    _require_fitting_options(
        detect,
        {"background_class": background_class, "false_alarms": false_alarms},
        {"prevalence": prevalence, "sensitivity": sensitivity, "full_report": full_report or None},
    )
    data_options = DataOptions.of(options)
    if not isinstance(output, str | PathLike | None):
        raise InputError("The second argument is the folder to write. Pass labels as labels=...")
    folder = nullcontext() if output is None else staged_run(Path(output).expanduser(), force=force)
    with resumable() as checkpoints, folder as staging, connect(cluster) as workers:
        dataset = load_dataset(data, data_options, labels=labels, subjects=subjects)
        settings = {**(settings or {}), **({"background": background} if background else {})}
        site = settings.pop("background", None) if detect else None
        recipe = build_recipe(model, dataset.modality, preset=preset, settings=settings)
        if detect:
            from soundmind.workflows.detect import train_detector

            run = train_detector(
                dataset,
                recipe,
                data_options,
                background=site,
                background_class=background_class,
                false_alarms=false_alarms,
                unseen=unseen,
                per_subject=per_subject,
                seed=seed,
                cluster=workers,
                checkpoints=checkpoints,
                command=command,
            )
        else:
            audited = prepare(
                dataset,
                unseen=unseen,
                per_subject=per_subject,
                seed=seed,
                keep_unlabelled=recipe.uses_unlabelled,
            )
            run = run_recipe(
                audited,
                recipe,
                data_options,
                seed=seed,
                cluster=workers,
                checkpoints=checkpoints,
                point=OperatingPoint(prevalence=prevalence, sensitivity=sensitivity),
                full_report=full_report,
                command=command,
                folder=None if output is None else Path(output).expanduser(),
            )
        if staging:
            write_run(run, staging)
    return run


def _require_fitting_options(
    detect: bool, for_events: Mapping[str, object], for_items: Mapping[str, object]
) -> None:
    for name, value in (for_items if detect else for_events).items():
        if value is not None:
            fix = "is not for a detector. Leave it out" if detect else "needs --detect"
            raise InputError(f"--{name.replace('_', '-')} {fix}.")


def run_recipe(
    audited: AuditedData,
    recipe: Recipe,
    options: DataOptions,
    *,
    seed: int,
    cluster: Cluster | None,
    checkpoints: Checkpoints,
    point: OperatingPoint | None = None,
    full_report: bool = False,
    command: str | None = None,
    folder: Path | None = None,
) -> Run:
    recipe.require_task(audited.plan.dataset.target.task)
    audited = refuse_inherited_items(audited, recipe)
    point = _settled(audited, point or {})
    experiment = Experiment.prepare(
        audited.plan, audited.split, recipe, seed, cluster=cluster, checkpoints=checkpoints
    )
    experiment = replace(experiment, point=point)
    folds, shuffled = CrossValidation(experiment, exports=full_report), RandomSplit(experiment)
    folds.probe_channels()
    refits = {
        person: Fit.of(
            experiment,
            experiment.with_inner_groups(experiment.trainable(experiment.windows.of_items(cohort))),
            exports=True,
        )
        for person, cohort in experiment.plan.cohorts.items()
    }
    # All at once and the longest first, which leaves the fewest cores idle at the end.
    done = run_fits(
        experiment, [*refits.values(), *folds.fits, *shuffled.fits], "Fitting and testing"
    )
    outcome = folds.outcome(done)
    saved = [done[fit] for fit in refits.values()]
    first = saved[0].calibration
    audited = replace(audited, findings=(*audited.findings, *hearing_findings(experiment, saved)))
    found = run_results(
        audited,
        experiment,
        outcome,
        first.decider.at(experiment.plan.dataset.classes, point),
        random_split=shuffled.score(done),
        robustness=robustness(experiment, outcome, saved),
        tables=recipe_tables(experiment, folds.windows),
        diagnostics=diagnose(experiment, outcome, full=full_report)
        | {"adaptation": adaptation(experiment, outcome, full=full_report)},
        command=command,
    )
    results = found.as_dict()
    beats_chance = {own["subject"]: own["beats_chance"] for own in found.per_subject}
    beats_chance[None] = bool(found.figures and found.figures.beats_chance)
    files = {
        person: model_file(
            audited,
            experiment,
            person,
            done[fit],
            results,
            options,
            folds.tolerance(done, person),
            beats_chance=beats_chance.get(person, False),
        )
        for person, fit in refits.items()
    }
    report = render_report(results, experiment.plan.dataset, folder)
    return Run(results, prediction_rows(experiment, outcome), report, files, outcome.tested)


def _settled(audited: AuditedData, point: OperatingPoint) -> OperatingPoint:
    """Checked before the long work, and with one class to find for all folds."""
    plan, classes = audited.plan, audited.plan.dataset.classes
    if plan.dataset.target.task != "classes":
        refuse_operating_point(point)
        return point
    sizes = np.bincount(plan.y[plan.known]).tolist()
    mix = class_shares(classes, point.get("prevalence") or {}, sizes)
    if (sensitivity := point.get("sensitivity")) is None:
        return point
    number, share = class_to_find(classes, sensitivity, mix)
    return point | {"sensitivity": {classes[number]: share}}
