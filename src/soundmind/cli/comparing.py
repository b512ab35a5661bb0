"""The command that compares models."""

from collections.abc import Mapping
from typing import Annotated, Any

from typer import Option, Typer

import soundmind
from soundmind.cli import display
from soundmind.cli.help import command
from soundmind.cli.options import (
    ClusterAddress,
    Data,
    Force,
    Output,
    PerSubject,
    Preset,
    Seed,
    Unseen,
    data_options,
    operating_options,
    reading_options,
    recipe_options,
    taking,
    typed_command,
)

app = Typer()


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
    _show(comparison.results)
    display.show_folder(output)


def _show(results: Mapping[str, Any]) -> None:
    from soundmind.report import comparing

    display.say(results["headline"])
    display.say(comparing.cost_of_choosing(results))
    display.say(comparing.advice(results))
    print()
    display.show_table(comparing.model_rows(results))
    print()
    display.show_table(comparing.difference_rows(results))
    display.show_findings(results["findings"])
