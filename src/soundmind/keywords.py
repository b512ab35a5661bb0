"""The keywords that several public functions share, each described once.

A function takes them as `**options: Unpack[Group]`, which editors and mypy understand.
`spelled_out` shows the same to `help()`.
"""

import functools
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypedDict, TypeVar, cast, get_args

from soundmind.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])
_AFTER_PARAMETERS = re.compile(r"(?=(?:Returns|Yields|Examples)\n-)")


class Reading(TypedDict, total=False):
    """The keywords that say how to read one file or array.

    Attributes
    ----------
    rate : float, optional
        The sampling rate in Hz, for arrays and for files that state none.
    channel_names : sequence of str, optional
        A name for each channel, for arrays and for files that state none.
    encoding : str, optional
        That of tables, annotations and side files that are not UTF-8, such as "cp1252" or "gbk".
    stream : str, optional
        The name of the stream to read from an XDF file that holds several.
    """

    rate: float | None
    channel_names: Sequence[str] | None
    encoding: str | None
    stream: str | None


class DataKeywords(Reading, total=False):
    """The keywords that say how to find, label and cut a data set, beside those of `Reading`.

    Attributes
    ----------
    name : str, optional
        What the report calls the data, by default the folder's or the table's name.
    channels : sequence of str, optional
        The electrodes or scalp regions to use.
    pattern : str, optional
        Reads columns from the files' paths, as in `"{label}/{subject}_{}.wav"`.
    columns : dict, optional
        Our name for a column and the name that it has in your table, as in `{"subject": "ID"}`.
    label : str, optional
        The column to predict.
    cut : float, optional
        Splits a score into the classes `low` and, from this value up, `high`.
    task : {"classes", "regression", "tags"}, optional
        What is predicted. By default the labels decide.
    rename : dict, optional
        The data's name for a class or tag, and its new one. An empty one leaves it out.
    epoch : (float, float), optional
        Cuts a trial around each event, between these times in seconds after it.
    events : dict, optional
        The class of each event code. Other events are left out.
    trials : bool, optional
        Whether each EEG item is one trial, locked to its start. By default, short items of about
        one length are.
    skip_unreadable : bool
        Leave out the files that cannot be read, with a finding.
    """

    name: str | None
    channels: Sequence[str] | None
    pattern: str | None
    columns: Mapping[str, str] | None
    label: str | None
    cut: float | None
    task: str | None
    rename: Mapping[Any, Any] | None
    epoch: tuple[float, float] | None
    events: Mapping[str, str] | Mapping[int, str] | None
    trials: bool | None
    skip_unreadable: bool


class OperatingPoint(TypedDict, total=False):
    """The keywords that fit a model's answers to the place where it is used.

    Attributes
    ----------
    prevalence : dict, optional
        The share of the cases, from 0 to 1, that a class has there. The other classes divide the
        rest as they did before.
    sensitivity : float or dict, optional
        With two classes, the share of one that must be found, alone or as `{class: share}`.
    false_alarms : float, optional
        For a detector: how many false alarms to aim at in an hour, over all classes.
    background : path, array or list, optional
        For a detector: a few minutes of the site without events, from which its thresholds are
        reset.
    """

    prevalence: Mapping[object, float] | None
    sensitivity: float | Mapping[object, float] | None
    false_alarms: float | None
    background: Any


class UnknownKeywordError(InputError, TypeError):
    """A keyword that the function does not take."""


def spelled_out(function: Function) -> Function:
    """List a function's unpacked keywords in its signature and docstring, and refuse others."""
    signature = inspect.signature(function)
    *own, packed = signature.parameters.values()
    (group,) = get_args(packed.annotation)
    shared = (
        inspect.Parameter(
            name, packed.KEYWORD_ONLY, default=False if kind is bool else None, annotation=kind
        )
        for name, kind in group.__annotations__.items()
    )
    signature = signature.replace(parameters=[*own, *shared])
    known = signature.parameters

    @functools.wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Any:
        for name in keywords:
            if name not in known:
                raise _unknown(function.__qualname__, name, [*known])
        return function(*arguments, **keywords)

    checked.__signature__ = signature  # type: ignore[attr-defined]
    if docstring := inspect.getdoc(function):
        section = f"Other Parameters\n----------------\n{_descriptions(group)}\n\n"
        checked.__doc__ = _AFTER_PARAMETERS.sub(lambda _: section, docstring, count=1)
    return cast(Function, checked)


def _descriptions(group: type) -> str:
    # Before Python 3.12, a TypedDict forgets its bases.
    keys = group.__annotations__.keys()
    bases = [base for base in (Reading, OperatingPoint) if base.__annotations__.keys() < keys]
    return "\n".join((inspect.getdoc(part) or "").partition("--\n")[2] for part in (*bases, group))


def _unknown(function: str, name: str, known: Sequence[str]) -> UnknownKeywordError:
    from difflib import get_close_matches

    options = [option for option in known if option != "self"]
    close = get_close_matches(name, options, 1, cutoff=0.75)
    advice = f"Did you mean {close[0]}?" if close else f"It takes {', '.join(options)}."
    if not close and {"subjects", "settings"} <= set(options):
        advice += " People go in subjects=, and a model's settings in settings={...}."
    return UnknownKeywordError(f"{function} has no option {name}. {advice}")
