"""The command that shows and clears the cache."""

from typing import Annotated

from typer import Option, Typer

import soundmind
from soundmind.cli import display
from soundmind.cli.help import command
from soundmind.cli.options import AsJson

app = Typer()

_PARTS = {
    "windows": "features of recordings",
    "checkpoints": "runs that can be resumed",
    "encoders": "prepared encoders",
    "running": "windows of running or killed runs",
}


@command(app, "", "--clear")
def cache(
    clear: Annotated[
        bool, Option("--clear", help="Delete all but what running jobs are reading.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Show or clear the cache."""
    if clear:
        soundmind.clear_cache()
    usage = soundmind.cache_usage()
    if as_json:
        display.show_json(usage)
        return
    display.show_line(usage["folder"])
    rows = [
        (_PARTS[name], f"{part['files']:,}", _size(part["bytes"]))
        for name, part in usage["parts"].items()
    ]
    display.show_table([("holds", "files", "size"), *rows])
    display.say(
        f"{_size(usage['bytes'])} in all. The first two rows are limited to "
        f"{usage['limit_bytes'] / 1e9:g} GB; SOUNDMIND_CACHE_GB changes that."
    )


def _size(count: int) -> str:
    return f"{count / 1e6:,.1f} MB"
