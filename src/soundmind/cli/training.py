"""The commands that take a data set."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import soundmind
from soundmind.cli import display
from soundmind.cli.help import command
from soundmind.cli.options import (
    AsJson,
    ClusterAddress,
    Data,
    FalseAlarms,
    Force,
    ModelPath,
    Output,
    PerSubject,
    Preset,
    Seed,
    Unseen,
    data_options,
    detector_options,
    operating_options,
    reading_options,
    recipe_options,
    taking,
    typed_command,
)
from soundmind.errors import raise_together

app = Typer()


@command(app, "-o soundmind-demo")
def demo(output: Output = Path("soundmind-demo"), seed: Seed = 0, force: Force = False) -> None:
    """Train on a small simulated study, with no download."""
    run = soundmind.demo(output, seed=seed, force=force)
    print("This EEG is simulated: the figures say nothing about real people.\n")
    display.show_results(run.results)
    display.show_folder(output)


@command(app, "study.csv", "recordings --pattern '{label}/{subject}_{}.edf'")
@taking(reading_options, data_options)
def inspect(
    data: Data,
    as_json: AsJson = False,
    seed: Seed = 0,
    unseen: Unseen = None,
    per_subject: PerSubject = False,
    **options: Any,
) -> None:
    """Show what a data set holds, how it would be split, and its problems."""
    found = soundmind.inspect(data, seed=seed, unseen=unseen, per_subject=per_subject, **options)
    (display.show_json if as_json else display.show_inspection)(found)
    if not options["skip_unreadable"]:
        raise_together([f["message"] for f in found["findings"] if f["kind"] == "unreadable"])


@command(
    app,
    "study.csv -o run",
    "study.csv --label KSS --cut 5 --model classic -o run",
    "clips --detect --background street -o run",
)
@taking(reading_options, data_options, recipe_options, operating_options)
def train(
    data: Data,
    output: Output,
    model: Annotated[
        str, Option(metavar="NAME", help="The model to train; `soundmind models` lists them.")
    ] = "auto",
    preset: Preset = None,
    seed: Seed = 0,
    unseen: Unseen = None,
    per_subject: PerSubject = False,
    detect: Annotated[
        bool,
        Option(
            "--detect",
            rich_help_panel="Detectors",
            help="Train a detector of events in long recordings.",
        ),
    ] = False,
    background_class: Annotated[
        list[str] | None,
        Option(metavar="NAME", rich_help_panel="Detectors", help="A label that is no event."),
    ] = None,
    false_alarms: FalseAlarms = None,
    full_report: Annotated[
        bool, Option("--full-report", help="Add a learning curve and costly relevance maps.")
    ] = False,
    force: Force = False,
    cluster: ClusterAddress = None,
    **options: Any,
) -> None:
    """Train a model, score it on unseen people or sources, and write a report."""
    run = soundmind.train(
        data,
        output,
        model=model,
        preset=preset,
        seed=seed,
        unseen=unseen,
        per_subject=per_subject,
        detect=detect,
        background_class=background_class,
        false_alarms=false_alarms,
        full_report=full_report,
        force=force,
        cluster=cluster,
        command=typed_command(),
        **options,
    )
    display.show_results(run.results)
    display.show_folder(output)


@command(app, "run/model.smind new-site.csv")
@taking(reading_options, data_options, operating_options, detector_options)
def score(
    model: ModelPath,
    data: Data,
    as_json: AsJson = False,
    new_people: Annotated[
        bool, Option("--new-people", help="Ids that equal those of training are other people.")
    ] = False,
    **options: Any,
) -> None:
    """Score a saved model on new labelled data."""
    results = soundmind.score(model, data, new_people=new_people, **options)
    (display.show_json if as_json else display.show_results)(results)


@command(app, "", "eegnet")
def models(
    name: Annotated[str | None, Argument(metavar="NAME", help="Show only this model.")] = None,
    as_json: AsJson = False,
) -> None:
    """List the models and their settings."""
    (display.show_json if as_json else display.show_models)(soundmind.models(name))


@command(app, "study.csv --model auto --model classic -o comparison")
@taking(reading_options, data_options, recipe_options, operating_options)
def compare(
    data: Data,
    output: Output,
    models: Annotated[
        list[str],
        Option(
            "--model",
            metavar="NAME[:KEY=VALUE,...]",
            help="Two or more, as in classic, auto:window_s=2 or NAME:preset=paper.",
        ),
    ],
    preset: Preset = None,
    seed: Seed = 0,
    unseen: Unseen = None,
    per_subject: PerSubject = False,
    force: Force = False,
    cluster: ClusterAddress = None,
    **options: Any,
) -> None:
    """Test several models on the same folds."""
    comparison = soundmind.compare(
        data,
        output,
        models=models,
        preset=preset,
        seed=seed,
        unseen=unseen,
        per_subject=per_subject,
        force=force,
        cluster=cluster,
        command=typed_command(),
        **options,
    )
    _show_comparison(comparison.results)
    display.show_folder(output)


def _show_comparison(results: Mapping[str, Any]) -> None:
    from soundmind.report import comparing

    display.say(results["headline"])
    display.say(comparing.cost_of_choosing(results))
    display.say(comparing.advice(results))
    print()
    display.show_table(comparing.model_rows(results))
    print()
    display.show_table(comparing.difference_rows(results))
    display.show_findings(results["findings"])
