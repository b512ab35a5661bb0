"""The commands that put a model to work: in another program, over HTTP, or on a live source."""

import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

import soundmind
from soundmind.cli import display
from soundmind.cli.help import command
from soundmind.cli.options import (
    AsJson,
    ModelPath,
    detector_options,
    operating_options,
    reading_options,
    taking,
)
from soundmind.phrases import printable

if TYPE_CHECKING:
    from soundmind.apps.live.session import Update

app = Typer()

_BAR_CELLS = 20
_MOST_SHOWN_CLASSES = 3


@command(app, "run/model.smind -o model.onnx")
@taking(operating_options)
def export(
    model: ModelPath,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.onnx", help="Where to write.")],
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
    **options: Any,
) -> None:
    """Write the model as one ONNX file."""
    from soundmind.runtime.export import export

    exported = export(model, output, force=force, **options)
    display.say(f"Wrote {exported.path} ({exported.path.stat().st_size / 1e6:.1f} MB).")
    for name, shape in exported.inputs.items():
        display.say(f"{name}: ({', '.join(map(str, shape))})", f"{'input':8}")
    order = f", in the order {', '.join(exported.classes)}" if exported.classes else ""
    display.say(", ".join(exported.outputs) + order, f"{'output':8}")
    print("\nBefore the graph, as its metadata also says:")
    for number, stage in enumerate(exported.preparation, 1):
        display.say(stage, f"  {number}. ")


@command(app, "run/model.smind --port 8000", "--gallery staff.gallery")
@taking(operating_options, detector_options)
def serve(
    model: Annotated[
        Path | None, Argument(metavar="MODEL", help="A model.smind file, or the folder of its run.")
    ] = None,
    gallery: Annotated[
        Path | None, Option(metavar="FILE", help="Serve this gallery's identify and verify.")
    ] = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. Any but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="The port; 0 takes a free one.")
    ] = 8000,
    token: Annotated[
        str | None,
        Option(metavar="TOKEN", help="What clients must send. Prefer to set SOUNDMIND_TOKEN."),
    ] = None,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A host name that clients use.")
    ] = None,
    max_upload: Annotated[float, Option(metavar="MB", help="The largest upload.")] = 100,
    max_duration: Annotated[float, Option(metavar="S", help="The longest upload.")] = 3600,
    **options: Any,
) -> None:
    """Serve predictions over HTTP, with a page to try them on."""
    from soundmind.apps.server.serving import serve

    with suppress(KeyboardInterrupt):
        serve(
            model,
            gallery=gallery,
            host=host,
            port=port,
            token=token,
            allow_hosts=allow_host or (),
            max_upload_mb=max_upload,
            max_duration_s=max_duration,
            **options,
        )


@command(app, "run/model.smind --lsl Muse --alert drowsy", "run/model.smind --file new.edf")
@taking(reading_options, operating_options, detector_options)
def stream(
    model: ModelPath,
    lsl: Annotated[
        str | None,
        Option(
            metavar="NAME",
            rich_help_panel="Source",
            help="Read this LSL stream, by name or source ID.",
        ),
    ] = None,
    device: Annotated[
        str | None,
        Option(
            metavar="NAME",
            rich_help_panel="Source",
            help="Read this microphone, by name or number.",
        ),
    ] = None,
    file: Annotated[
        Path | None,
        Option("--file", metavar="FILE", rich_help_panel="Source", help="Replay a file."),
    ] = None,
    speed: Annotated[
        float,
        Option(
            metavar="X",
            rich_help_panel="Source",
            help="How many times faster than real time to replay; inf never waits.",
        ),
    ] = 1.0,
    markers: Annotated[
        str | None,
        Option(
            metavar="NAME",
            rich_help_panel="Source",
            help="Classify a trial at each marker of this LSL stream.",
        ),
    ] = None,
    every: Annotated[
        float | None, Option(metavar="S", help="The time between predictions.")
    ] = None,
    alert: Annotated[
        str | None,
        Option(
            metavar="LABEL",
            rich_help_panel="Alerts",
            help="Alert once this class or tag, or '>7', has held.",
        ),
    ] = None,
    hold: Annotated[
        float, Option(metavar="S", rich_help_panel="Alerts", help="How long it must hold.")
    ] = 10.0,
    repeat: Annotated[
        float | None,
        Option(
            metavar="S", rich_help_panel="Alerts", help="Alert again this often while it lasts."
        ),
    ] = None,
    calibrate: Annotated[
        float | None, Option(metavar="SECONDS", help="Adapt the model to the stream's start.")
    ] = None,
    publish: Annotated[
        str | None, Option(metavar="NAME", help="Send the results to an LSL outlet.")
    ] = None,
    channels: Annotated[
        str | None,
        Option(
            metavar="A,B,...",
            rich_help_panel="Source",
            help="Channels of a sound, such as ch1 of stereo.",
        ),
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Predict live: by default from the one LSL stream of EEG, or from the microphone."""
    from soundmind.apps.live.streaming import stream

    options |= {"lsl": lsl, "device": device, "file": file, "speed": speed, "publish": publish}
    options |= {"alert": alert, "hold_s": hold, "repeat_s": repeat, "calibrate_s": calibrate}
    updates = stream(model, markers=markers, every_s=every, channels=channels, **options)
    with suppress(KeyboardInterrupt):
        for update in updates:
            _show(update, as_json=as_json)
            sys.stdout.flush()


def _show(update: "Update", *, as_json: bool) -> None:
    if not isinstance(update, soundmind.Prediction):
        if as_json:
            return display.show_json(asdict(update))
        bell = "\a" if update.event == "alert" and sys.stdout.isatty() else ""
        text = f"{update.time:8.1f} s  {update.event.upper()}: {update.message}"
        return print(bell + printable(text))
    if as_json:
        return display.show_prediction(update, as_json=True)
    if update.label is None:
        return display.show_line(
            f"{update.stop:8.1f} s  {display.answer(update)}{display.doubt(update)}"
        )
    ranked = sorted(update.probabilities.items(), key=lambda pair: -pair[1])[:_MOST_SHOWN_CLASSES]
    bar = "#" * round(_BAR_CELLS * ranked[0][1])
    shares = ", ".join(f"{name} {share:.0%}" for name, share in ranked)
    doubt = display.doubt(update)
    display.show_line(f"{update.stop:8.1f} s  [{bar:{_BAR_CELLS}}] {shares}{doubt}")
