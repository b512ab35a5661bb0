"""Finds the signal, its rate, its channel names and its labels among a file's named arrays."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Self, TypeVar

import numpy as np

from soundmind.io.arrays import from_stored
from soundmind.io.channels import Hints
from soundmind.io.marks import LABEL_NAME, breaks_at, label_stretches, mark_text, relabelled
from soundmind.io.refusals import Refusal
from soundmind.phrases import examples
from soundmind.recording import Annotation, Array, Recording

Shapes = dict[str, tuple[int, ...]]
"""The shape of each numeric array. A field of a structure is named like `EEG.srate`."""
Texts = dict[str, Callable[[], list[str]]]
"""What loads each list of strings."""
Take = Callable[[str, tuple[slice, ...]], Array]
"""Gives a part of a numeric array, or with no slices all of it."""
T = TypeVar("T")

_RATE = re.compile(r"fs|sr|s_?freq|s?rate|fsample|sampl(e|ing)_?(rate|freq|frequency)", re.I)
_NAMES = re.compile(r"(ch|chan|channel)_?(names?|labels?)|channels|electrodes|clab|labels?", re.I)
_SIGNAL = re.compile(r"(eeg|raw)?_?(data|signals?)|eeg|x|audio", re.I)
_TIME = re.compile(r"t|times?|time_?stamps?", re.I)
ONSETS = re.compile(r"trial|pos|(event|onset|trial)_?samples?", re.I)
"""The samples at which trials or events begin, as BNCI Horizon and the BBCI toolbox name them."""
# The place in a cell or an array of structures, or a variable such as run2.
_RUN_NUMBER = re.compile(r"(?:(?<=\.)|(?<=run)|(?<=run_))\d+(?=\.|$)", re.I)


@dataclass(frozen=True)
class Variables:
    numbers: Shapes
    texts: Texts
    take: Take
    first_index: int = 0
    """The number of the first sample, which is 1 in MATLAB."""

    def vectors(self, is_wanted: Callable[[str], bool]) -> dict[str, Array]:
        """The wanted vectors of numbers or of strings."""
        found = {
            name: self.take(name, ()).ravel()
            for name, shape in self.numbers.items()
            if max(shape, default=1) >= math.prod(shape) and is_wanted(name)
        }
        return found | {n: np.array(load()) for n, load in self.texts.items() if is_wanted(n)}

    def without(self, name: str) -> Self:
        numbers = {other: shape for other, shape in self.numbers.items() if other != name}
        texts = {other: load for other, load in self.texts.items() if other != name}
        return replace(self, numbers=numbers, texts=texts)


def from_variables(variables: Variables, hints: Hints) -> Recording:
    signals = _signal_names(variables.numbers)
    if len(signals) == 1:
        return _run(signals[0], variables, hints, is_alone=True)
    runs = []
    for name in signals:
        numbers, texts = _beside(name, variables.numbers), _beside(name, variables.texts)
        runs.append(_run(name, replace(variables, numbers=numbers, texts=texts), hints))
    recording = _joined(runs)
    return _with_labels(recording, variables, hints) if recording.trials else recording


def _run(signal: str, variables: Variables, hints: Hints, *, is_alone: bool = False) -> Recording:
    """One signal, with the rate, channel names and labels that the other variables give."""
    shape, others = variables.numbers[signal], variables.without(signal)
    for name, size in others.numbers.items():
        if math.prod(size) == 1 and _is(_RATE, name):
            hints = replace(hints, rate=float(others.take(name, ()).item()))
            break
    for name, load in others.texts.items():
        # FieldTrip and EEGLAB call their channel names "label", as others do their classes.
        if _is(_NAMES, name) and len(set(names := load())) == len(names) and len(names) in shape:
            hints, others = replace(hints, channel_names=tuple(names)), others.without(name)
            break
    labels = others.vectors(partial(_is_label, hints))
    if hints.label_column and not labels and is_alone:
        raise Refusal(
            f"has no variable {hints.label_column}. "
            f"Name one of these as the label: {examples([*others.numbers, *others.texts], 12)}."
        )
    counts = {len(column) for column in labels.values()}
    recording = from_stored(partial(variables.take, signal), shape, hints, counts)
    if recording.trials:
        return _with_labels(recording, others, hints)
    onsets = others.vectors(lambda name: name in others.numbers and _is(ONSETS, name))
    marks = _marks(recording, labels, onsets, variables.first_index)
    return replace(recording, annotations=[*recording.annotations, *marks])


def _with_labels(recording: Recording, variables: Variables, hints: Hints) -> Recording:
    """A recording of trials, with whatever the file holds once for each."""
    count = len(recording.trials)
    sizes = {name: math.prod(shape) for name, shape in variables.numbers.items()}
    found = variables.vectors(lambda name: sizes.get(name, count) == count)
    columns = {name: column for name, column in found.items() if len(column) == count}
    if labels := [columns.pop(name) for name in list(columns) if _is_label(hints, name)]:
        recording = relabelled(recording, labels[0])
    elif hints.label_column:
        raise Refusal(
            f"has no variable {hints.label_column} with a value for each of its {count} trials. "
            "Name another as the label."
        )
    others = {_field(name): list(map(mark_text, cells)) for name, cells in columns.items()}
    return replace(recording, trial_columns=others)


def _marks(
    recording: Recording, labels: dict[str, Array], onsets: dict[str, Array], first_index: int
) -> list[Annotation]:
    """From labels that are given for each sample, or for each of a list of onsets."""
    rate = recording.rate
    for column in labels.values():
        if len(column) == recording.n_samples:
            return label_stretches(column, rate)
        for name, samples in onsets.items():
            starts = samples.astype(float) - first_index
            spacing = np.diff(starts, append=recording.n_samples)
            if len(starts) == len(column) > 0 and spacing.min() > 1:
                # A trial lasts until the next could begin. Other events have no length.
                is_trial = name.lower().endswith("trial")
                length = (spacing[:-1] if len(starts) > 1 else spacing).min() if is_trial else 0
                return [
                    Annotation(
                        float(start / rate), float((start + length) / rate), mark_text(label)
                    )
                    for start, label in zip(starts, column, strict=True)
                ]
    return []


def _beside(signal: str, variables: dict[str, T]) -> dict[str, T]:
    """The variables of a signal's own run, and then those that belong to no run."""
    number = _RUN_NUMBER.findall(signal)
    return {
        name: value
        for wanted in (number, [])
        for name, value in variables.items()
        if _RUN_NUMBER.findall(name) == wanted
    }


def _joined(runs: Sequence[Recording]) -> Recording:
    """Runs laid end to end with a break between. Without events inside, each is a trial."""
    first = runs[0]
    if any(run.trials or (run.rate, run.channels) != (first.rate, first.channels) for run in runs):
        raise Refusal(
            f"holds {len(runs)} runs that differ in their rate or channels, or are cut into "
            "trials. Save each in a file of its own."
        )
    edges = [0, *accumulate(run.n_samples for run in runs)]

    def fetch(start: int, stop: int) -> Iterator[Array]:
        for run, (low, high) in zip(runs, pairwise(edges), strict=True):
            if start < high and low < stop:
                yield from run.fetch(max(start, low) - low, min(stop, high) - low)

    bounds_s = list(pairwise(edge / first.rate for edge in edges))
    marks = [
        Annotation(low_s + mark.start_s, min(low_s + mark.stop_s, high_s), mark.text)
        for run, (low_s, high_s) in zip(runs, bounds_s, strict=True)
        for mark in run.annotations
    ]
    return replace(
        first,
        n_samples=edges[-1],
        fetch=fetch,
        gaps=breaks_at(edges),
        annotations=marks,
        trials=() if marks else tuple(Annotation(*bounds, "") for bounds in bounds_s),
    )


def _is_label(hints: Hints, name: str) -> bool:
    if hints.label_column:
        return hints.label_column.casefold() in (name.casefold(), _field(name).casefold())
    return _is(LABEL_NAME, name)


def _field(name: str) -> str:
    return name.rpartition(".")[2]


def _is(pattern: re.Pattern[str], name: str) -> bool:
    return bool(pattern.fullmatch(_field(name)))


def _signal_names(numbers: Shapes) -> list[str]:
    """The array that holds the signal, or one for each run."""
    sizes = {name: math.prod(shape) for name, shape in numbers.items() if not _is(_TIME, name)}
    largest = max(sizes.values(), default=0)
    if largest < 2:
        raise Refusal("holds no array of samples. Save the signal as one numeric array.")
    # A vector beside a matrix is its time or its labels, however long it is.
    large = [name for name, size in sizes.items() if size * 10 > largest]
    large = [name for name in large if max(numbers[name], default=1) < sizes[name]] or large
    large = [name for name in large if _is(_SIGNAL, name)] or large
    # Runs are numbered alike, and may differ much in length.
    kinds = {_RUN_NUMBER.sub("#", name) for name in large}
    runs = [name for name in sizes if _RUN_NUMBER.sub("#", name) in kinds and sizes[name]]
    if len(kinds) == 1 and all(len(numbers[name]) == 2 for name in runs):
        return sorted(runs, key=lambda name: list(map(int, _RUN_NUMBER.findall(name))))
    if len(large) > 1:
        raise Refusal(
            f"holds several arrays that could be the signal: {', '.join(large[:8])}. "
            "Save each in a file of its own, or name the right one 'data'."
        )
    return large
