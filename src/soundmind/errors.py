"""The errors that users can act on. Each message gives the file, the cause and the fix."""

import sys
from collections.abc import Callable, Iterable, Sequence
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import TypeAlias, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class SoundmindError(Exception):
    """The root of our errors. The command prints the message and exits with status 2.

    Examples
    --------
    >>> try:
    ...     soundmind.models("unheard-of")
    ... except soundmind.SoundmindError as error:
    ...     print(error)
    There is no model unheard-of. `soundmind models` lists them.
    """


class InputError(SoundmindError, ValueError):
    """A recording, table or setting that cannot be used. It is also a ValueError.

    Examples
    --------
    >>> soundmind.read(np.zeros((4, 256)))
    Traceback (most recent call last):
    soundmind.errors.InputError: The array has no sampling rate...
    """


class SplitError(InputError):
    """Data with too few classes or groups to be scored honestly."""


class LabelError(InputError):
    """Labels to which the `option` label or cut cannot be applied."""

    def __init__(self, message: str, option: str = "label") -> None:
        super().__init__(message)
        self.option = option


class ModelFileError(SoundmindError):
    """A model file that is damaged, or newer than this version can read.

    Examples
    --------
    >>> soundmind.load("new.edf")
    Traceback (most recent call last):
    soundmind.errors.ModelFileError: new.edf ...
    """


class WeightsError(SoundmindError):
    """Pretrained weights that cannot be had. The message says how to supply them.

    Examples
    --------
    >>> issubclass(soundmind.WeightsError, soundmind.SoundmindError)
    True
    """


OnFailure: TypeAlias = Callable[[InputError], object] | None
"""Is given the error of each file that cannot be used, so that work goes on with the others."""


def raise_together(problems: Sequence[str], kind: type[InputError] = InputError) -> None:
    """Raise one error that lists every problem, so that all can be mended in one go."""
    distinct = list(dict.fromkeys(problems))
    if len(distinct) == 1:
        raise kind(distinct[0])
    if distinct:
        raise kind("\n  ".join([f"{len(distinct)} problems:", *distinct]))


def attempting(work: Callable[[T], R]) -> Callable[[T], R | InputError]:
    """`work`, but returning its InputError, so that one bad file does not hide the others."""

    def attempt(job: T) -> R | InputError:
        try:
            return work(job)
        except InputError as error:
            return error

    return attempt


def all_or_raise(attempts: Iterable[R | InputError], on_failure: OnFailure = None) -> list[R]:
    """The results of `attempting`. Its errors go to `on_failure`, or else are raised as one."""
    results = list(attempts)
    errors = [result for result in results if isinstance(result, InputError)]
    if on_failure is None:
        raise_together(list(map(str, errors)))
    else:
        for error in errors:
            on_failure(error)
    return [result for result in results if not isinstance(result, InputError)]


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a library that only an optional extra installs."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        # Either finds soundmind installed, and fetches only the extra's libraries. An environment
        # that uv has made has no pip.
        python = f'"{sys.executable}"' if " " in sys.executable else sys.executable
        pip = f"{python} -m pip install" if find_spec("pip") else f"uv pip install -p {python}"
        raise SoundmindError(
            f"This needs {error.name}, which comes with the {extra} extra. Run: "
            f'{pip} "soundmind[{extra}]"'
        ) from error
