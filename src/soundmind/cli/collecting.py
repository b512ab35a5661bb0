"""The commands that make data: feature tables, and labelled rests around the 1-back task."""

import shlex
import webbrowser
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from threading import Thread
from typing import Annotated, Any

from typer import Option, Typer

from soundmind.apps.nback.task import Task
from soundmind.cli import display
from soundmind.cli.options import Data, data_options, reading_options, recipe_options, taking
from soundmind.errors import InputError

app = Typer()


@app.command()
@taking(reading_options, data_options, recipe_options)
def features(
    data: Data,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.csv", help="The table.")],
    features: Annotated[
        str | None,
        Option(
            metavar="A,B,...",
            help="EEG: measures (default), fatigue, rhythms, coupling, synchrony, partial, lags, "
            "influence, waveform. "
            "Sound: timbre.",
        ),
    ] = None,
    per: Annotated[str, Option(metavar="WHAT", help="A row per window or per item.")] = "window",
    clean: Annotated[bool, Option("--clean", help="EEG: remove blinks and muscle bursts.")] = False,
    force: Annotated[bool, Option("--force", help="Replace the file if it exists.")] = False,
    **options: Any,
) -> None:
    """Write the feature table, for use elsewhere."""
    from soundmind.workflows.features import features_table

    table = features_table(
        data, output, features=features, per=per, clean=clean, force=force, **options
    )
    display.say(f"Wrote {output}: {table.shape[1]:,} columns, and {len(table):,} rows.")


@app.command()
@taking(reading_options)
def nback(
    study: Annotated[
        Path, Option("--output", "-o", metavar="STUDY", help="The folder of all sittings.")
    ] = Path("nback-study"),
    subject: Annotated[str | None, Option(metavar="ID", help="Who takes part.")] = None,
    trials: Annotated[int, Option(metavar="N", help="The number of stimuli.")] = Task.trials,
    stimulus: Annotated[float, Option(metavar="S", help="How long each shows.")] = Task.stimulus_s,
    blank: Annotated[float, Option(metavar="S", help="The pause after each.")] = Task.blank_s,
    rest: Annotated[float, Option(metavar="S", help="How long each rest lasts.")] = Task.rest_s,
    seed: Annotated[int | None, Option(metavar="N", help="Fixes the stimuli.")] = None,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="0 takes a free one.")] = 0,
    browser: Annotated[bool, Option(help="Open the page, or only print its address.")] = True,
    eeg: Annotated[
        Path | None,
        Option(metavar="FILE", help="Run no task, but add this recording's rests to study.csv."),
    ] = None,
    eeg_start: Annotated[
        str | None,
        Option(metavar="TIME", help="When its first sample was taken, as in 2025-03-14T09:30:00."),
    ] = None,
    **reading: Any,
) -> None:
    """Run the 1-back task, and label the EEG recorded meanwhile."""
    if eeg and subject:
        _link(study, eeg, subject, eeg_start, reading)
    elif eeg or eeg_start:
        raise InputError("To label a recording after the task, give both --eeg and --subject.")
    else:
        _run_task(study, Task(trials, stimulus, blank, rest), subject, seed, port, browser=browser)


def _run_task(
    study: Path, task: Task, subject: str | None, seed: int | None, port: int, *, browser: bool
) -> None:
    from soundmind.apps.nback.server import TaskServer
    from soundmind.apps.nback.sitting import Sitting

    with (
        Sitting(study, task, subject=subject, seed=seed) as sitting,
        TaskServer(sitting, port) as server,
        suppress(KeyboardInterrupt),
    ):
        print(f"Start the EEG recording, and go to {server.url}\nCtrl-C stops.", flush=True)
        if browser:
            # With some browsers, opening returns only when they are closed.
            Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()

    summary = sitting.summary()
    if not summary["scores"]:
        display.say("Stopped before the first rest. Nothing was saved.")
        return
    rows = [(f"Sleepiness {block}", str(score)) for block, score in summary["scores"].items()]
    if summary["accuracy"] is not None:
        rows.append(("Correct", f"{summary['accuracy']:.0%}"))
    if summary["reaction_s"] is not None:
        rows.append(("Mean reaction time", f"{summary['reaction_s']:.3f} s"))
    display.show_table(rows)
    command = ["soundmind", "nback", "-o", str(study), "--subject", str(sitting.subject)]
    display.say(f"Saved in {sitting.folder}. Stop the EEG recording, and label it with:")
    display.show_line(f"  {shlex.join(command)} --eeg FILE")


def _link(study: Path, eeg: Path, subject: str, start: str | None, reading: dict[str, Any]) -> None:
    from soundmind.apps.nback.linking import link_recording

    try:
        started = datetime.fromisoformat(start) if start else None
    except ValueError:
        raise InputError(
            f"--eeg-start takes a date and time, as in 2025-03-14T09:30:00, not {start!r}."
        ) from None
    linked = link_recording(study, eeg, subject, started=started, **reading)
    display.show_table([list(linked.rows[0]), *(list(row.values()) for row in linked.rows)])
    for warning in linked.warnings:
        display.say(warning, "Warning: ")
    command = ["soundmind", "train", str(linked.table), "--cut", "5", "--model", "fatigue-crbm"]
    display.say(f"Wrote {linked.table}. Once it holds enough people:")
    display.show_line(f"  {shlex.join(command)} -o RUN")
