"""The options that several commands share, and their text as values."""

import functools
import inspect
import re
import shlex
import sys
from collections.abc import Callable, Iterable
from copy import copy
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Argument, Option

from soundmind.cli.help import Command
from soundmind.errors import InputError
from soundmind.phrases import listed

Data = Annotated[
    Path, Argument(metavar="DATA", help="A folder, a table or one labelled recording.")
]
ModelPath = Annotated[
    Path, Argument(metavar="MODEL", help="A model.smind file, or the folder of its run.")
]
Output = Annotated[Path, Option("--output", "-o", metavar="RUN", help="The folder to write.")]
Force = Annotated[bool, Option("--force", help="Replace a finished run in that folder.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Seed = Annotated[
    int, Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same result.")
]
Unseen = Annotated[
    str | None,
    Option(
        metavar="WHAT",
        rich_help_panel="Evaluation",
        help="What to hold out: subject, source, session, recording or block.",
    ),
]
PerSubject = Annotated[
    bool,
    Option(
        "--per-subject", rich_help_panel="Evaluation", help="Fit and score a model for each person."
    ),
]
ClusterAddress = Annotated[
    str | None, Option(metavar="ADDRESS", help="Extract and fit on this Dask scheduler's workers.")
]
FalseAlarms = Annotated[
    float | None,
    Option(
        metavar="N", rich_help_panel="Detectors", help="How many to allow an hour; by default 5."
    ),
]
Preset = Annotated[str | None, Option(metavar="NAME", help="`paper` for the published settings.")]


def reading_options(
    rate: Annotated[
        float | None, Option(metavar="HZ", help="The sampling rate of files that state none.")
    ] = None,
    channel_names: Annotated[
        str | None, Option(metavar="A,B,...", help="The channels of files that name none.")
    ] = None,
    encoding: Annotated[
        str | None,
        Option(metavar="NAME", help="The encoding of text that is not UTF-8, such as cp1252."),
    ] = None,
    stream: Annotated[
        str | None, Option(metavar="NAME", help="The stream to read from an XDF file of several.")
    ] = None,
) -> dict[str, Any]:
    """Reading files"""
    return {"rate": rate, "channel_names": channel_names, "encoding": encoding, "stream": stream}


def data_options(
    channels: Annotated[
        str | None, Option(metavar="A,B,...", help="The electrodes or scalp regions to use.")
    ] = None,
    pattern: Annotated[
        str | None,
        Option(
            metavar="PATTERN", help="Read columns from paths, as in '{label}/{subject}_{}.wav'."
        ),
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(metavar="OURS=THEIRS", help="Name a column, as in subject=Proband."),
    ] = None,
    label: Annotated[str | None, Option(metavar="COLUMN", help="The column to predict.")] = None,
    cut: Annotated[
        float | None, Option(metavar="X", help="Split a score into low and, from X up, high.")
    ] = None,
    task: Annotated[
        str | None,
        Option(metavar="KIND", help="classes, regression or tags. By default the labels decide."),
    ] = None,
    rename: Annotated[
        list[str] | None, Option(metavar="OLD=NEW", help="Rename or merge a class or a tag.")
    ] = None,
    epoch: Annotated[
        str | None, Option(metavar="TMIN,TMAX", help="Cut a trial around each event, in seconds.")
    ] = None,
    events: Annotated[
        str | None, Option(metavar="CODE=CLASS,...", help="The events to use, and their classes.")
    ] = None,
    trials: Annotated[
        bool | None,
        Option("--trials/--no-trials", help="EEG: whether each item is one time-locked trial."),
    ] = None,
    skip_unreadable: Annotated[
        bool, Option("--skip-unreadable", help="Go on without the files that cannot be read.")
    ] = False,
) -> dict[str, Any]:
    """Labels and items"""
    return {
        "channels": channels,
        "pattern": pattern,
        "columns": pairs(column or (), "--column") or None,
        "label": label,
        "cut": cut,
        "task": task,
        "rename": pairs(_each_pair(rename or ()), "--rename") or None,
        "epoch": _span(epoch),
        "events": pairs(listed(events) or (), "--events") or None,
        "trials": trials,
        "skip_unreadable": skip_unreadable,
    }


def recipe_options(
    assignments: Annotated[
        list[str] | None,
        Option(
            "--set", metavar="KEY=VALUE", help="Change a setting that `soundmind models` lists."
        ),
    ] = None,
    effort: Annotated[
        str | None, Option(metavar="LEVEL", help="auto: `high` is slower and may be more accurate.")
    ] = None,
    background: Annotated[
        str | None,
        Option(metavar="FOLDER", help="Sound: recordings of the noise where it is used."),
    ] = None,
    band: Annotated[str | None, Option(metavar="LOW,HIGH", help="EEG: the band, in Hz.")] = None,
    notch: Annotated[
        str | None, Option(metavar="HZ", help="EEG: the mains frequency, or none.")
    ] = None,
    reference: Annotated[
        str | None, Option(metavar="A,B,...", help="EEG: `average`, or channels to refer to.")
    ] = None,
    window: Annotated[
        str | None, Option(metavar="S", help="The window's length, in seconds.")
    ] = None,
    reject: Annotated[
        str | None,
        Option(metavar="UV", help="EEG: leave out windows over this many µV, peak to peak."),
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="START,STOP", help="EEG: subtract this part of each epoch.")
    ] = None,
    frequencies: Annotated[
        str | None, Option(metavar="A,B,...", help="auto, SSVEP: the stimuli's frequencies, in Hz.")
    ] = None,
    device: Annotated[
        str | None, Option(metavar="NAME", help="Networks: cpu, cuda or mps; by default the best.")
    ] = None,
) -> dict[str, Any]:
    """Model settings"""
    named = {"band": band, "notch": notch, "reference": reference, "window": window}
    named |= {"reject": reject, "baseline": baseline, "device": device, "effort": effort}
    named |= {"frequencies": frequencies}
    named |= {"background": background}
    given = {key: value for key, value in named.items() if value is not None}
    return {"settings": given | pairs(assignments or (), "--set")}


def operating_options(
    prevalence: Annotated[
        list[str] | None,
        Option(metavar="CLASS=SHARE", help="How common a class is where the model is used."),
    ] = None,
    sensitivity: Annotated[
        str | None,
        Option(metavar="[CLASS=]X", help="Two classes: the share of the positive one to find."),
    ] = None,
) -> dict[str, Any]:
    """Operating point"""

    def shares(texts: Iterable[str], option: str) -> dict[str, float]:
        # A class's name may hold a comma, so only one after a share starts another.
        parts = (part for text in texts for part in re.split(r"(?<=[\d%]),(?=[^,]*=)", text))
        return {name: _share(text, option) for name, text in pairs(parts, option).items()}

    aim: float | dict[str, float] | None = None
    if sensitivity is not None:
        is_named = "=" in sensitivity
        option = "--sensitivity"
        aim = shares([sensitivity], option) if is_named else _share(sensitivity, option)
    return {"prevalence": shares(prevalence or (), "--prevalence") or None, "sensitivity": aim}


def detector_options(
    false_alarms: FalseAlarms = None,
    background: Annotated[
        Path | None,
        Option(metavar="FOLDER", help="Reset the thresholds from the site's background."),
    ] = None,
) -> dict[str, Any]:
    """Detectors"""
    return {"false_alarms": false_alarms, "background": background}


def taking(*groups: Callable[..., dict[str, Any]]) -> Callable[[Command], Command]:
    """Give a command the groups' options. It gets what they return as its `**options`.

    A group's docstring is its heading in --help.
    """

    def decorate(command: Command) -> Command:
        own = inspect.signature(command).parameters.values()
        added = {group: inspect.signature(group).parameters for group in groups}

        @functools.wraps(command)
        def run(**given: Any) -> None:
            for group, names in added.items():
                given |= group(**{name: given.pop(name) for name in names})
            command(**given)

        parameters = [parameter for parameter in own if parameter.kind != parameter.VAR_KEYWORD]
        parameters += (_under(group.__doc__, p) for group in groups for p in added[group].values())
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _under(heading: str | None, parameter: inspect.Parameter) -> inspect.Parameter:
    kind, option = get_args(parameter.annotation)
    option = copy(option)
    option.rich_help_panel = heading
    return parameter.replace(annotation=Annotated[kind, option])


def typed_command() -> str:
    """The command as it was given, which a report quotes as the way to repeat the run."""
    return shlex.join(["soundmind", *sys.argv[1:]])


def pairs(texts: Iterable[str], option: str) -> dict[str, str]:
    parts = [(text, *text.partition("=")) for text in texts]
    for text, key, equals, _ in parts:
        if not (key.strip() and equals):
            raise InputError(f"{option} takes NAME=VALUE, not {text!r}.")
    return {key.strip(): value.strip() for _, key, _, value in parts}


def _each_pair(texts: Iterable[str]) -> list[str]:
    """A name may hold a comma, so one splits `a=b,c=d` only where there are several pairs."""
    return [part for text in texts for part in (text.split(",") if text.count("=") > 1 else [text])]


def _share(text: str, option: str) -> float:
    try:
        return float(text.removesuffix("%").replace(",", ".")) / (100 if "%" in text else 1)
    except ValueError:
        raise InputError(f"{option} takes a share such as 0.05 or 5%, not {text!r}.") from None


def _span(text: str | None) -> tuple[float, float] | None:
    if text is None:
        return None
    try:
        start, stop = map(float, text.split(","))
    except ValueError:
        raise InputError(f"--epoch takes two times, as in -0.2,0.8, not {text!r}.") from None
    return start, stop
