"""The commands that use a saved model on recordings."""

import gc
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

from typer import Argument, Option, Typer

import soundmind
from soundmind.cli import display
from soundmind.cli.help import command
from soundmind.cli.options import (
    AsJson,
    ModelPath,
    data_options,
    detector_options,
    operating_options,
    pairs,
    reading_options,
    taking,
)
from soundmind.errors import InputError, raise_together
from soundmind.phrases import counted, printable
from soundmind.storage import require_free

if TYPE_CHECKING:
    from soundmind.runtime.events import Event
    from soundmind.runtime.model import Model
    from soundmind.runtime.prediction import Prediction

app = Typer()


@command(app, "run/model.smind new.edf", "run/model.smind night.wav --timeline -o events")
@taking(reading_options, operating_options, detector_options)
def predict(
    model: ModelPath,
    files: Annotated[
        list[Path] | None,
        Argument(
            metavar="DATA...",
            help="Recordings, folders or tables. A model of text alone also takes --text.",
        ),
    ] = None,
    as_json: AsJson = False,
    timeline: Annotated[
        bool,
        Option(
            "--timeline",
            rich_help_panel="Events",
            help="Events over time; with --json, a line for each window.",
        ),
    ] = False,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="DIR",
            rich_help_panel="Events",
            help="Write the events as CSV, labels and a page.",
        ),
    ] = None,
    hop: Annotated[
        float | None,
        Option(
            metavar="S",
            rich_help_panel="Events",
            help="Seconds between windows, for events. Longer is quicker.",
        ),
    ] = None,
    force: Annotated[
        bool, Option("--force", rich_help_panel="Events", help="Replace earlier events in DIR.")
    ] = False,
    channels: Annotated[
        str | None, Option(metavar="A,B,...", help="The channels to use, such as ch1 of stereo.")
    ] = None,
    column: Annotated[
        list[str] | None, Option(metavar="OURS=THEIRS", help="Map one of a table's column names.")
    ] = None,
    text: Annotated[
        str | None, Option(metavar="TEXT", help="What is said, for a model that uses it.")
    ] = None,
    face: Annotated[
        Path | None,
        Option(metavar="PATH", help="A picture, a folder or a video, for a model that uses it."),
    ] = None,
    **options: Any,
) -> None:
    """Give the answer for each file, or the events in it.

    Files that cannot be used are listed after the others' results, and the exit status is 2.
    """
    if not files and (timeline or text is None):
        raise InputError("Name one or more recordings after the model.")
    # Importing makes many objects and no garbage. Searching them is a tenth of a short prediction.
    gc.disable()
    try:
        loaded = soundmind.load(model)
        gc.freeze()
    finally:
        gc.enable()
    # A number has no events, so its timeline is a line for each window.
    has_events = loaded.manifest.target.task != "regression"
    finds_events = timeline and (output is not None or (has_events and not as_json))
    if not finds_events and (output is not None or hop is not None):
        raise InputError("-o and --hop are for events. Pass --timeline, and with --json also -o.")
    options |= {"channels": channels, "text": text, "face": face}
    failures: list[InputError] = []
    options |= {"columns": pairs(column or (), "--column"), "on_failure": failures.append}
    told: set[str] = set()

    def tell(prediction: "Prediction") -> None:
        for finding in prediction.findings:
            if finding.message not in told:
                told.add(finding.message)
                print(
                    printable(f"{finding.message} {finding.next_step or ''}".strip()),
                    file=sys.stderr,
                )

    def show(prediction: "Prediction") -> None:
        tell(prediction)
        display.show_prediction(prediction, as_json=as_json)

    if not finds_events:
        predicting = loaded.timeline if timeline else loaded.predict
        for prediction in cast("Iterable[Prediction]", predicting(files or [None], **options)):
            show(prediction)
    elif as_json:
        soundmind.monitor(loaded, files, output, hop_s=hop, force=force, on_window=show, **options)
    else:
        _monitor(loaded, files or [], output, hop_s=hop, force=force, on_window=tell, **options)
    raise_together(list(map(str, failures)))


def _monitor(model: "Model", files: list[Path], output: Path | None, **options: Any) -> None:
    from soundmind.runtime.events import LEVEL_UNITS
    from soundmind.workflows.monitor import PAGE, monitor

    show = partial(_show_event, unit=LEVEL_UNITS[model.manifest.front_end.modality])
    found = monitor(model, files, output, on_event=show, **options)
    for name in (track.name for track in found.tracks if not track.events):
        display.say(f"{name}: no event that the model is sure of. --json gives its reasons.")
    if output and found.tracks:
        display.say(f"Saved in {output}. Open {output / PAGE} for the timeline.")


def _show_event(event: "Event", unit: str) -> None:
    from tqdm import tqdm

    from soundmind.runtime.events import clock

    place = f"{event.path} {clock(event.start, 1)}-{clock(event.stop, 1)}"
    line = f"{place}: {event.label}  ({event.confidence:.1%}, {event.level:g} {unit})"
    # Above the progress bar, and not through it.
    tqdm.write(printable(line))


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
