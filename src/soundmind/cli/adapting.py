"""The command that fits a saved model to a new person or site."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import soundmind
from soundmind.cli import display
from soundmind.cli.help import command
from soundmind.cli.options import ModelPath, data_options, reading_options, taking
from soundmind.errors import InputError
from soundmind.phrases import counted
from soundmind.storage import require_free

app = Typer()


@command(app, "run/model.smind anna -o anna.smind")
@taking(reading_options, data_options)
def adapt(
    model: ModelPath,
    data: Annotated[
        Path, Argument(metavar="DATA", help="A folder, a table or a recording; labels help.")
    ],
    output: Annotated[
        Path, Option("--output", "-o", metavar="NEW.smind", help="The model file to write.")
    ],
    ignore_labels: Annotated[
        bool, Option("--ignore-labels", help="Take every item as unlabelled.")
    ] = False,
    force: Annotated[bool, Option("--force", help="Replace a file of that name.")] = False,
    **options: Any,
) -> None:
    """Fit a model to a new person, session, microphone or site.

    DATA should hold the classes in their usual mix, or a few labelled items of each.
    """
    require_free(output.expanduser(), force=force)
    if output.suffix != ".smind":
        raise InputError(f"{output} is no name for a model file. Give one such as new.smind.")
    adapted = soundmind.load(model).adapt(data, ignore_labels=ignore_labels, **options)
    saved, done = adapted.save(output, force=force), adapted.manifest.adaptations[-1]
    display.say(
        f"Adapted to {counted(done.items, 'item')}, {done.labelled:,} of them labelled, and saved "
        f"as {saved}.{done.caution}"
    )
