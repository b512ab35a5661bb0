"""The commands that use a saved model on recordings."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

import soundmind
from soundmind.cli import display
from soundmind.cli.options import AsJson, ModelPath, reading_options, taking

app = Typer()


@app.command()
@taking(reading_options)
def predict(
    model: ModelPath,
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Recordings.")],
    as_json: AsJson = False,
    timeline: Annotated[bool, Option("--timeline", help="A prediction for each window.")] = False,
    text: Annotated[str | None, Option(help="What is said, for a model that uses it.")] = None,
    face: Annotated[
        Path | None, Option(help="A picture, a folder or a video, for a model that uses it.")
    ] = None,
    **options: Any,
) -> None:
    """Give the label and probabilities of each file."""
    loaded = soundmind.load(model)
    parts = loaded.open(files, text=text, face=face, **options)
    for prediction in loaded.windows_of(parts) if timeline else loaded.predict_parts(parts):
        display.show_prediction(prediction, as_json=as_json)
