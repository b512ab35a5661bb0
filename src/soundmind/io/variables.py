"""Finds the signal, its rate, its channel names and its labels among a file's named arrays."""

import math
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from soundmind.io.arrays import from_stored
from soundmind.io.channels import Hints
from soundmind.io.marks import LABEL_NAME, label_stretches, mark_text
from soundmind.io.refusals import Refusal
from soundmind.recording import Array, Recording

Shapes = dict[str, tuple[int, ...]]
"""The shape of each numeric array. A field of a structure is named like `EEG.srate`."""
Texts = dict[str, Callable[[], list[str]]]
"""What loads each list of strings."""

MATLAB_NUMBERS = {"double", "single", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64))}

_RATE = re.compile(r"fs|sr|s_?freq|s?rate|fsample|sampl(e|ing)_?(rate|freq|frequency)", re.I)
_NAMES = re.compile(r"(ch|chan|channel)_?(names?|labels?)|channels|electrodes|clab|labels?", re.I)
_SIGNAL = re.compile(r"(eeg|raw)?_?(data|signals?)|eeg|x|audio", re.I)
_TIME = re.compile(r"t|times?|time_?stamps?", re.I)


def squeezed(shape: tuple[int, ...]) -> tuple[int, ...]:
    """MATLAB has no vectors, only matrices of one row or column."""
    return (math.prod(shape),) if len(shape) == 2 and 1 in shape else shape


def from_variables(
    numbers: Shapes, texts: Texts, take: Callable[[str, tuple[slice, ...]], Array], hints: Hints
) -> Recording:
    """`take` gives a part of a numeric array, or with no slices all of it."""
    signal = _signal_name(numbers)
    shape = numbers[signal]
    sizes = {name: math.prod(other) for name, other in numbers.items() if name != signal}

    rates = [name for name in sizes if sizes[name] == 1 and _is(_RATE, name)]
    if rates:
        hints = replace(hints, rate=float(take(rates[0], ()).item()))
    for name, load in texts.items():
        # FieldTrip and EEGLAB call their channel names "label", as others do their classes.
        if _is(_NAMES, name) and len(set(names := load())) == len(names) and len(names) in shape:
            hints = replace(hints, channel_names=tuple(names))
            break
    recording = from_stored(lambda part: take(signal, part), shape, hints)

    count = len(recording.trials) or recording.n_samples
    is_wanted = (lambda name: True) if recording.trials else partial(_is, LABEL_NAME)
    columns = {
        name: take(name, ()).ravel() for name in sizes if is_wanted(name) and sizes[name] == count
    }
    columns |= {
        name: np.array(words)
        for name, load in texts.items()
        if is_wanted(name) and len(words := load()) == count
    }
    if labels := [columns.pop(name) for name in list(columns) if _is(LABEL_NAME, name)]:
        recording = _labelled(recording, labels[0])
    others = {
        name.rpartition(".")[2]: list(map(mark_text, cells)) for name, cells in columns.items()
    }
    return replace(recording, trial_columns=others)


def _is(pattern: re.Pattern[str], name: str) -> bool:
    return bool(pattern.fullmatch(name.rpartition(".")[2]))


def _signal_name(numbers: Shapes) -> str:
    sizes = {name: math.prod(shape) for name, shape in numbers.items() if not _is(_TIME, name)}
    largest = max(sizes.values(), default=0)
    if largest < 2:
        raise Refusal("holds no array of samples. Save the signal as one numeric array.")
    # A vector beside a matrix is its time or its labels, however long it is.
    large = [name for name, size in sizes.items() if size * 10 > largest]
    large = [name for name in large if max(numbers[name]) < sizes[name]] or large
    large = [name for name in large if _is(_SIGNAL, name)] or large
    if len(large) > 1:
        raise Refusal(
            f"holds several arrays that could be the signal: {', '.join(large[:8])}. "
            "Save each in a file of its own, or name the right one 'data'."
        )
    return large[0]


def _labelled(recording: Recording, labels: Array) -> Recording:
    if not recording.trials:
        return replace(recording, annotations=tuple(label_stretches(labels, recording.rate)))
    pairs = zip(recording.trials, labels, strict=True)
    return replace(recording, trials=tuple(replace(t, text=mark_text(label)) for t, label in pairs))
