"""The command that turns speech into a table of text."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from soundmind.cli import display
from soundmind.cli.help import command
from soundmind.cli.options import data_options, reading_options, taking

app = Typer()


@command(app, "clips --language zh -o clips.csv")
@taking(reading_options, data_options)
def transcribe(
    data: Annotated[Path, Argument(metavar="DATA", help="A folder or a table of clips.")],
    output: Annotated[
        Path, Option("--output", "-o", metavar="TABLE", help="The CSV file to write or go on with.")
    ],
    size: Annotated[
        str | None, Option(metavar="NAME", help="Whisper's size: tiny, base or small (default).")
    ] = None,
    whisper: Annotated[
        str | None,
        Option(metavar="NAME", help="Any other Whisper: a folder, or a name on huggingface.co."),
    ] = None,
    language: Annotated[
        str | None, Option(metavar="CODE", help="Such as zh. By default it is guessed.")
    ] = None,
    **options: Any,
) -> None:
    """Write what is said in each clip to a table that you can correct and train on."""
    from soundmind.workflows import transcribe as workflow

    done = workflow.transcribe(
        data, output, size=size, whisper=whisper, language=language, **options
    )
    display.say(
        f"Wrote {done.table}: {done.transcribed:,} transcribed, {done.silent:,} with no speech, "
        f"{done.kept:,} kept as they were."
    )
