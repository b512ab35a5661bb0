"""Options in, progress and tables out."""

import atexit
import gc
import io
import sys

import typer

from soundmind import __version__
from soundmind.cli import (
    biometrics,
    caching,
    collecting,
    deploying,
    predicting,
    training,
    transcribing,
)
from soundmind.errors import SoundmindError

app = typer.Typer(
    help="Turn EEG or sound recordings into a model whose score holds on new people.",
    epilog="Start with `soundmind demo`. `soundmind COMMAND --help` gives options and examples.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    # Rich's help takes longer to import than all else that --help needs.
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in training, predicting, deploying, biometrics, collecting, transcribing, caching:
    app.add_typer(commands.app)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"soundmind {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    pass


def main() -> None:
    # The last collection of garbage would walk every library, which outlasts a prediction.
    atexit.register(gc.freeze)
    # So would the full collections that imports set off. Young objects are collected as usual.
    gc.set_threshold(700, 10, 200)
    # Redirected on Windows, they would take the local code page, which lacks most letters.
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        app(prog_name="soundmind")
    except (SoundmindError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
