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
from soundmind.cli.help import command
from soundmind.cli.options import (
    AsJson,
    Data,
    data_options,
    reading_options,
    recipe_options,
    taking,
)
from soundmind.errors import InputError

app = Typer()

# Any real time, pasted from an example, would place the rests wrongly.
_TIME_FORM = "YYYY-MM-DDTHH:MM:SS"
_MEASURES = {
    "sleepiness_before": ("Sleepiness before", ".2g"),
    "sleepiness_after": ("Sleepiness after", ".2g"),
    "accuracy": ("Correct", ".0%"),
    "reaction_s": ("Reaction (s)", ".3f"),
}
_CHANGES = {
    "sleepiness": ("Change in sleepiness", "+.1f"),
    "reaction_s": ("Change in reaction time from the first half to the second, in s", "+.3f"),
    "accuracy": ("Change in accuracy from the first half to the second", "+.1%"),
}


@command(app, "study.csv --features rhythms --per item -o features.csv")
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


@command(app, "-o study --subject p01", "-o study --subject p01 --eeg p01.edf")
@taking(reading_options)
def nback(
    study: Annotated[
        Path, Option("--output", "-o", metavar="STUDY", help="The folder of all sittings.")
    ] = Path("nback-study"),
    subject: Annotated[str | None, Option(metavar="ID", help="Who takes part.")] = None,
    trials: Annotated[
        int, Option(metavar="N", rich_help_panel="Task", help="The number of stimuli.")
    ] = Task.trials,
    stimulus: Annotated[
        float, Option(metavar="S", rich_help_panel="Task", help="How long each stimulus shows.")
    ] = Task.stimulus_s,
    blank: Annotated[
        float, Option(metavar="S", rich_help_panel="Task", help="The pause after each stimulus.")
    ] = Task.blank_s,
    rest: Annotated[
        float, Option(metavar="S", rich_help_panel="Task", help="How long each rest lasts.")
    ] = Task.rest_s,
    seed: Annotated[
        int | None, Option(metavar="N", rich_help_panel="Task", help="Fixes the stimuli.")
    ] = None,
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="The port; 0 takes a free one.")
    ] = 0,
    browser: Annotated[bool, Option(help="Open the page, or only print its address.")] = True,
    resume: Annotated[
        bool | None,
        Option("--resume/--new", help="Take up an unfinished sitting; by default within an hour."),
    ] = None,
    eeg: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            rich_help_panel="After the task",
            help="Run no task, but add this recording's rests to study.csv.",
        ),
    ] = None,
    eeg_start: Annotated[
        str | None,
        Option(
            metavar="TIME",
            rich_help_panel="After the task",
            help=f"When its first sample was taken, as {_TIME_FORM}.",
        ),
    ] = None,
    force: Annotated[
        bool,
        Option(
            "--force",
            rich_help_panel="After the task",
            help="Replace a study.csv that is not this task's.",
        ),
    ] = False,
    summary: Annotated[
        bool,
        Option(
            "--summary",
            rich_help_panel="After the task",
            help="Run no task, but summarise the study across people.",
        ),
    ] = False,
    as_json: AsJson = False,
    **reading: Any,
) -> None:
    """Run the 1-back task, and label the EEG recorded meanwhile."""
    task = Task(trials, stimulus, blank, rest)
    is_linking = bool(eeg or eeg_start or any(value is not None for value in reading.values()))
    if summary and (is_linking or subject):
        raise InputError(
            "--summary is of the whole study. Give it only -o, and --json if you like."
        )
    if as_json and not summary:
        raise InputError("--json prints the summary. Give --summary too.")
    if summary:
        _summarise(study, as_json=as_json)
    elif eeg and subject:
        _link(study, eeg, subject, eeg_start, force=force, **reading)
    elif is_linking:
        raise InputError("To label a recording after the task, give both --eeg and --subject.")
    else:
        _run_task(study, task, port, browser=browser, subject=subject, seed=seed, resume=resume)


def _run_task(study: Path, task: Task, port: int, *, browser: bool, **options: Any) -> None:
    from soundmind.apps.nback.server import TaskServer
    from soundmind.apps.nback.sitting import Sitting
    from soundmind.apps.nback.summary import measure_sitting

    with (
        Sitting(study, task, **options) as sitting,
        TaskServer(sitting, port) as server,
        suppress(KeyboardInterrupt),
    ):
        print(f"Start the EEG recording, and go to {server.url}")
        if sitting.is_resumed:
            tab = "cannot reach this new address" if server.has_moved else "goes on by itself"
            display.say(
                f"This takes up the unfinished sitting of {sitting.progress.subject}. A tab that "
                f"is still open {tab}. To begin another sitting, pass --new."
            )
        print("Ctrl-C stops.", flush=True)
        # A new tab would hide the one in which the person may be in the middle of a trial.
        if browser and (server.has_moved or not sitting.is_resumed):
            # With some browsers, opening returns only when they are closed.
            Thread(target=webbrowser.open, args=[server.url], daemon=True).start()
        server.serve_forever()

    if not sitting.progress.rests:
        display.say("Stopped before the first rest. Nothing was measured.")
        return
    subject, measures = measure_sitting(sitting.folder)
    display.show_table(
        [
            (title, format(measures[name], form))
            for name, (title, form) in _MEASURES.items()
            if name in measures
        ]
    )
    if not sitting.finished:
        display.say("The sitting is unfinished. The same command takes it up.")
    words = ["soundmind", "nback", "-o", str(study), "--subject", subject]
    display.say(f"Saved in {sitting.folder}. Stop the EEG recording, and label it with:")
    display.show_line(f"  {shlex.join(words)} --eeg FILE")


def _summarise(study: Path, *, as_json: bool) -> None:
    from soundmind.apps.nback.summary import FATIGUED, summarise_study

    summary = summarise_study(study)
    if as_json:
        return display.show_json(summary)
    people = summary["people"]
    rows = [["Person", "Sittings", *(title for title, _ in _MEASURES.values())]]
    for person in (*people, {"subject": "Mean", "sittings": ""} | summary["mean"]):
        cells = (
            format(person[n], form) if n in person else "-" for n, (_, form) in _MEASURES.items()
        )
        rows.append([person["subject"], str(person["sittings"]), *cells])
    display.show_table(rows)
    before, after = summary["fatigued"].values()
    display.say(
        f"Of {len(people)}, {before} had a sleepiness of {FATIGUED} or more before the task, and "
        f"{after} after it."
    )
    for name, change in summary["change"].items():
        title, form = _CHANGES[name]
        value, low, high = (x if x is None else format(x, form) for x in change.values())
        display.say(f"{title}: {value}" + (f" (95% interval {low} to {high})." if low else "."))
    if summary["unfinished"]:
        display.say(f"Left out as unfinished: {', '.join(summary['unfinished'])}.")


def _link(study: Path, eeg: Path, subject: str, start: str | None, **options: Any) -> None:
    from soundmind.apps.nback.linking import link_recording

    try:
        started = datetime.fromisoformat(start) if start else None
    except ValueError:
        raise InputError(
            f"--eeg-start takes a date and time, as {_TIME_FORM}, not {start!r}."
        ) from None
    linked = link_recording(study, eeg, subject, started=started, **options)
    display.show_table([list(linked.rows[0]), *(list(row.values()) for row in linked.rows)])
    for warning in linked.warnings:
        display.say(warning, "Warning: ")
    words = ["soundmind", "train", str(linked.table), "--cut", "5", "--model", "fatigue-crbm"]
    display.say(f"Wrote {linked.table}. Once it holds enough people:")
    display.show_line(f"  {shlex.join(words)} -o RUN")
